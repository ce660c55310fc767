#include "engine/memtable/key_sort.h"

#include <stdlib.h>

enum {
    SMALLEST_RADIX_COUNT = 48,
    LOOKAHEAD = 8,
    /* Keys such as a, aa, aaa, ... would lose only three of their number to each digit. So those
     * that still tie after this many are compared whole. */
    MAX_DIGIT_COUNT = 8
};

/* In place of the offset of an entry whose key comes again later. */
static const uint32_t superseded = UINT32_MAX;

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

/* Skips what all the keys share past `depth`, takes their next digits, and returns where from. */
static size_t take_digits(const uint8_t *arena, struct group group, size_t depth)
{
    siftkv_slice shared = slice_after(item_key(arena, group.items[0]), depth);
    for (size_t i = 1; i < group.count && shared.size > 0; i++) {
        shared.size =
            shared_prefix_size(shared, slice_after(item_key(arena, group.items[i]), depth));
    }
    depth += shared.size;
    for (size_t i = 0; i < group.count; i++) {
        if (i + LOOKAHEAD < group.count) {
            __builtin_prefetch(arena + item_offset(group.items[i + LOOKAHEAD]));
        }
        group.items[i] =
            item_with_digit(group.items[i], key_digit(item_key(arena, group.items[i]), depth));
    }
    return depth;
}

static int compare_items(const void *a, const void *b, void *context)
{
    const uint8_t *const arena = *(const uint8_t **)context;
    const uint64_t left = *(const uint64_t *)a;
    const uint64_t right = *(const uint64_t *)b;
    const int order = compare_keys(item_key(arena, left), item_key(arena, right));
    return order != 0 ? order : (left > right) - (left < right);
}

static void sort_by_whole_keys(const uint8_t *arena, struct group tied)
{
    qsort_r(tied.items, tied.count, sizeof *tied.items, compare_items, &arena);
    for (size_t i = 0; i + 1 < tied.count; i++) {
        if (keys_equal(item_key(arena, tied.items[i]), item_key(arena, tied.items[i + 1]))) {
            tied.items[i] |= superseded;
        }
    }
}

/* The keys agree in their first `depth` bytes. Returns in how many they turned out to. */
static size_t sort_group(const uint8_t *arena, struct group whole, size_t depth, size_t digits_left,
                         uint64_t *spare)
{
    depth = take_digits(arena, whole, depth);
    if (whole.count < SMALLEST_RADIX_COUNT) {
        insertion_sort(whole);
    } else {
        radix_sort(whole, spare);
    }
    for (size_t start = 0, end = 0; start < whole.count; start = end) {
        const uint32_t digit = item_digit(whole.items[start]);
        while (++end < whole.count && item_digit(whole.items[end]) == digit) {
        }
        const struct group tied = {whole.items + start, end - start};
        if (tied.count == 1 || (uint8_t)digit != DIGIT_GOES_ON) {
            for (size_t i = 0; i + 1 < tied.count; i++) {
                tied.items[i] |= superseded;
            }
        } else if (digits_left == 1) {
            sort_by_whole_keys(arena, tied);
        } else {
            sort_group(arena, tied, depth + DIGIT_KEY_BYTES, digits_left - 1, spare);
            for (size_t i = 0; i < tied.count; i++) {
                tied.items[i] = item_with_digit(tied.items[i], digit);
            }
        }
    }
    return depth;
}

size_t siftkv_sort_keys(const uint8_t *arena, uint64_t *items, size_t *count, uint64_t *spare)
{
    const struct group all = {items, *count};
    const size_t prefix_size = sort_group(arena, all, 0, MAX_DIGIT_COUNT, spare);
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        items[kept] = items[i];
        kept += item_offset(items[i]) != superseded;
    }
    *count = kept;
    return prefix_size;
}
