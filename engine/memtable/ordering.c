#include "engine/memtable/ordering.h"

#include "sst/base/memory.h"

/* Every cursor searches every ordering, while joining two is mostly one memcpy. So an ordering is
 * kept apart only if it is far larger than the next, and a million keys make at most three. */
enum { SIZE_RATIO = 64, SMALLEST_SEPARATE_COUNT = 1024 };

static size_t size_for(size_t count)
{
    return sizeof(struct ordering) + count * sizeof(uint64_t);
}

static struct ordering *new_ordering(uint32_t start, uint32_t end, size_t count)
{
    struct ordering *const made = siftkv_allocate_pages(size_for(count), PAGES_DENSE);
    if (made) {
        *made = (struct ordering){
            .references = 1, .start = start, .end = end, .room = count, .count = count};
    }
    return made;
}

void siftkv_ordering_release(struct ordering *ordering)
{
    while (ordering && drop_reference(&ordering->references)) {
        struct ordering *const older = ordering->older;
        siftkv_release_pages(ordering, size_for(ordering->room));
        ordering = older;
    }
}

static siftkv_slice prefix_of(const uint8_t *arena, const struct ordering *ordering)
{
    return (siftkv_slice){item_key(arena, ordering->items[0]).data, ordering->prefix_size};
}

/* The digits settle most steps of the search, which then need not look into the arena. */
size_t siftkv_ordering_rank(const uint8_t *arena, const struct ordering *ordering, siftkv_slice key)
{
    if (ordering->prefix_size > 0 && !starts_with(key, prefix_of(arena, ordering))) {
        return compare_keys(key, prefix_of(arena, ordering)) < 0 ? 0 : ordering->count;
    }
    const uint32_t digit = key_digit(key, ordering->prefix_size);
    size_t low = 0;
    for (size_t left = ordering->count; left > 0; left /= 2) {
        const uint64_t middle = ordering->items[low + left / 2];
        size_t is_below = item_digit(middle) < digit;
        if (UNLIKELY(item_digit(middle) == digit)) {
            is_below = compare_keys(item_key(arena, middle), key) < 0;
        }
        low += -is_below & (left - left / 2); /* a branch would be guessed wrong half the time */
    }
    return low;
}

/* NULL for lack of memory, as below. */
static struct ordering *sort_stretch(const uint8_t *arena, uint32_t start, uint32_t end)
{
    size_t count = 0;
    for (uint32_t offset = start; offset < end; offset = arena_next(arena, offset)) {
        count += !arena_is_overwrite(arena, offset);
    }
    struct ordering *const sorted = new_ordering(start, end, count);
    if (!sorted || count == 0) {
        return sorted;
    }
    uint64_t *const spare = siftkv_allocate_pages(size_for(count), PAGES_DENSE);
    if (!spare) {
        siftkv_ordering_release(sorted);
        return NULL;
    }
    uint64_t *item = sorted->items;
    for (uint32_t offset = start; offset < end; offset = arena_next(arena, offset)) {
        if (!arena_is_overwrite(arena, offset)) {
            *item++ = offset;
        }
    }
    sorted->prefix_size = siftkv_sort_keys(arena, sorted->items, &sorted->count, spare);
    siftkv_release_pages(spare, size_for(count));
    return sorted;
}

/* Adds the items [first, past) of `from`, with new digits if `to` has a shorter prefix. */
static void append_items(const uint8_t *arena, struct ordering *to, const struct ordering *from,
                         size_t first, size_t past)
{
    uint64_t *const added = to->items + to->count;
    memcpy(added, from->items + first, (past - first) * sizeof *added);
    for (size_t i = 0; to->prefix_size != from->prefix_size && i < past - first; i++) {
        added[i] = item_with_digit(added[i], key_digit(item_key(arena, added[i]), to->prefix_size));
    }
    to->count += past - first;
}

/* The two have no key in common. Each key of the smaller is looked up in the larger. */
static struct ordering *join(const uint8_t *arena, const struct ordering *older,
                             const struct ordering *newer)
{
    struct ordering *const joined =
        new_ordering(older->start, newer->end, older->count + newer->count);
    if (!joined) {
        return NULL;
    }
    const struct ordering *const small = older->count < newer->count ? older : newer;
    const struct ordering *const large = small == older ? newer : older;
    joined->prefix_size =
        small->count == 0 ? large->prefix_size
                          : shared_prefix_size(prefix_of(arena, small), prefix_of(arena, large));
    joined->count = 0;
    size_t taken = 0;
    for (size_t i = 0; i < small->count; i++) {
        const size_t rank = siftkv_ordering_rank(arena, large, item_key(arena, small->items[i]));
        append_items(arena, joined, large, taken, rank);
        append_items(arena, joined, small, i, i + 1);
        taken = rank;
    }
    append_items(arena, joined, large, taken, large->count);
    return joined;
}

siftkv_status siftkv_ordering_extend(const uint8_t *arena, struct ordering *known, uint32_t end,
                                     struct ordering **made)
{
    struct ordering *newest = sort_stretch(arena, known ? known->end : 0, end);
    while (newest && known &&
           known->count < MAX(SIZE_RATIO * newest->count, (size_t)SMALLEST_SEPARATE_COUNT)) {
        struct ordering *const joined = join(arena, known, newest);
        siftkv_ordering_release(newest);
        newest = joined;
        known = known->older;
    }
    if (!newest) {
        return FAIL_NO_MEMORY();
    }
    if (known) {
        add_reference(&known->references);
    }
    newest->older = known;
    *made = newest;
    return SIFTKV_OK;
}
