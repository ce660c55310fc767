/* Sorts a memtable's entries. Comparing whole keys would miss the cache at every step. So each item
 * carries a *digit* of its key: the next three bytes, then how many bytes were left, up to 4. Items
 * are sorted as plain numbers, and only those that tie fetch the next digit of their keys.
 *
 *     key          first digit   second digit
 *     "ab"         a b 0 2
 *     "ab\0"       a b 0 3                      the count tells a zero byte from padding
 *     "abcd"       a b c 4       d 0 0 1        4 means "goes on", so these two need another
 *     "abcxy"      a b c 4       x y 0 2
 *
 * Equal digits that do not go on belong to equal keys. Below the digit lies the entry's offset,
 * inverted, which puts the versions of one key newest first. */
#include "engine/memtable/ordering.h"

#include "sst/base/memory.h"

enum {
    DIGIT_KEY_BYTES = 3, /* the fourth byte of a digit is how many were left, up to GOES_ON */
    GOES_ON = DIGIT_KEY_BYTES + 1,
    SMALLEST_RADIX_COUNT = 48,
    LOOKAHEAD = 8
};

struct group {
    uint64_t *items;
    size_t count;
};

static void insertion_sort(struct group sorted)
{
    for (size_t i = 1; i < sorted.count; i++) {
        const uint64_t item = sorted.items[i];
        size_t at = i;
        for (; at > 0 && sorted.items[at - 1] > item; at--) {
            sorted.items[at] = sorted.items[at - 1];
        }
        sorted.items[at] = item;
    }
}

/* Sorts by the high half. It is stable, so the low halves of ties stay in order. */
static void radix_sort(struct group sorted, uint64_t *spare)
{
    uint64_t *from = sorted.items;
    for (unsigned shift = 32; shift < 64; shift += 8) {
        uint32_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < sorted.count; i++) {
            starts[(uint8_t)(from[i] >> shift) + 1]++;
        }
        if (starts[(uint8_t)(from[0] >> shift) + 1] == sorted.count) {
            continue;
        }
        for (size_t byte = 1; byte <= UINT8_MAX; byte++) {
            starts[byte] += starts[byte - 1];
        }
        uint64_t *const to = from == spare ? sorted.items : spare;
        for (size_t i = 0; i < sorted.count; i++) {
            to[starts[(uint8_t)(from[i] >> shift)]++] = from[i];
        }
        from = to;
    }
    if (from == spare) {
        memcpy(sorted.items, spare, sorted.count * sizeof *spare);
    }
}

static siftkv_slice key_from(const uint8_t *arena, uint64_t item, size_t depth)
{
    return slice_after(arena_entry(arena, item_offset(item)).key, depth);
}

/* Skips what all the keys share past `depth`, takes their next digits, and returns where from. */
static size_t take_digits(const uint8_t *arena, struct group group, size_t depth)
{
    siftkv_slice shared = key_from(arena, group.items[0], depth);
    for (size_t i = 1; i < group.count && shared.size > 0; i++) {
        shared.size = shared_prefix_size(shared, key_from(arena, group.items[i], depth));
    }
    depth += shared.size;
    for (size_t i = 0; i < group.count; i++) {
        if (i + LOOKAHEAD < group.count) {
            __builtin_prefetch(arena + item_offset(group.items[i + LOOKAHEAD]));
        }
        const siftkv_slice rest = key_from(arena, group.items[i], depth);
        const uint64_t digit = key_head(rest) >> 40 << 8 | MIN(rest.size, (size_t)GOES_ON);
        group.items[i] = digit << 32 | (uint32_t)group.items[i];
    }
    return depth;
}

static void mark_as_one_key(struct group same)
{
    for (size_t i = 0; i < same.count; i++) {
        same.items[i] = (uint64_t)(i > 0) << 32 | (uint32_t)same.items[i];
    }
}

/* The keys agree in their first `depth` bytes. The largest tie goes round the loop and the others
 * recurse, so the stack stays shallow whatever the keys. */
static void sort_group(const uint8_t *arena, struct group whole, size_t depth, uint64_t *spare)
{
    while (whole.count > 0) {
        depth = take_digits(arena, whole, depth) + DIGIT_KEY_BYTES;
        if (whole.count < SMALLEST_RADIX_COUNT) {
            insertion_sort(whole);
        } else {
            radix_sort(whole, spare);
        }
        struct group largest = {0};
        for (size_t start = 0, end = 0; start < whole.count; start = end) {
            const uint64_t digit = whole.items[start] >> 32;
            while (end < whole.count && whole.items[end] >> 32 == digit) {
                end++;
            }
            const struct group tied = {whole.items + start, end - start};
            if (tied.count == 1 || (uint8_t)digit != GOES_ON) {
                mark_as_one_key(tied);
            } else if (tied.count > largest.count) {
                sort_group(arena, largest, depth, spare);
                largest = tied;
            } else {
                sort_group(arena, tied, depth, spare);
            }
        }
        whole = largest;
    }
}

static size_t size_for(size_t count)
{
    return sizeof(struct ordering) + count * sizeof(uint64_t);
}

siftkv_status siftkv_ordering_make(const uint8_t *arena, uint32_t start, uint32_t end,
                                   struct ordering **made)
{
    size_t count = 0;
    for (uint32_t offset = start; offset < end; offset = arena_next(arena, offset)) {
        count++;
    }
    struct ordering *const order = siftkv_allocate_pages(size_for(count), PAGES_DENSE);
    uint64_t *const spare = siftkv_allocate_pages(size_for(count), PAGES_DENSE);
    if (!order || !spare) {
        siftkv_release_pages(order, size_for(count));
        siftkv_release_pages(spare, size_for(count));
        return FAIL_NO_MEMORY();
    }
    *order = (struct ordering){
        .references = 1, .arena = arena, .start = start, .end = end, .count = count};
    uint32_t offset = start;
    for (size_t i = count; i-- > 0; offset = arena_next(arena, offset)) {
        order->items[i] = (uint32_t)~offset;
    }
    sort_group(arena, (struct group){order->items, count}, 0, spare);
    siftkv_release_pages(spare, size_for(count));
    *made = order;
    return SIFTKV_OK;
}

void siftkv_ordering_release(struct ordering *ordering)
{
    if (ordering && drop_reference(&ordering->references)) {
        siftkv_release_pages(ordering, size_for(ordering->count));
    }
}
