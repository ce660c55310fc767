#include "engine/memtable/ordering.h"

#include "sst/base/memory.h"
#include "sst/merge.h"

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

/* How many of this one ordering's keys are below `key`. The digits decide most steps of the search,
 * which then need not look into the arena. */
static size_t rank_of(const uint8_t *arena, const struct ordering *ordering, siftkv_slice key)
{
    if (ordering->prefix_size > 0 && !starts_with(key, prefix_of(arena, ordering))) {
        return compare_keys(key, prefix_of(arena, ordering)) < 0 ? 0 : ordering->count;
    }
    const uint32_t digit = key_digit(key, ordering->prefix_size);
    size_t low = 0;
    for (size_t left = ordering->count; left > 0; left /= 2) {
        /* Without a branch the CPU does not run ahead, so both of the next steps are fetched. */
        __builtin_prefetch(&ordering->items[low + left / 4]);
        __builtin_prefetch(&ordering->items[low + left - left / 4]);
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
        const size_t rank = rank_of(arena, large, item_key(arena, small->items[i]));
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

/* ---- Iterating ---- */

struct ordering_iterator {
    struct iterator base;
    struct entry found;
    const uint8_t *arena;
    struct ordering *ordering;
    uint32_t limit;
    size_t low, high; /* the items in range */
    direction way;
    const uint64_t *next;
    size_t left_count;       /* of items from `next` to the end of the range */
    size_t prefetched_count; /* of those */
};

/* Key order is random order in the arena, so each entry would be a cache miss. The distance builds
 * up step by step, for a short scan takes only an entry or two from here. */
static void prefetch_ahead(struct ordering_iterator *iterator)
{
    enum { LOOKAHEAD = 12, PREFETCH_SIZE = 3 * CACHE_LINE_SIZE };
    const size_t wanted =
        MIN(MIN(iterator->prefetched_count + 2, (size_t)LOOKAHEAD), iterator->left_count);
    for (; iterator->prefetched_count < wanted; iterator->prefetched_count++) {
        const uint64_t item = iterator->next[iterator->way * (ptrdiff_t)iterator->prefetched_count];
        prefetch_bytes(iterator->arena + item_offset(item), PREFETCH_SIZE);
    }
}

static siftkv_status ordering_step(struct iterator *self)
{
    struct ordering_iterator *const iterator = (struct ordering_iterator *)self;
    while (iterator->left_count > 0) {
        prefetch_ahead(iterator);
        const uint32_t first = item_offset(*iterator->next);
        iterator->next += iterator->way;
        iterator->left_count--;
        iterator->prefetched_count--;
        if (first < iterator->limit) {
            iterator->found = arena_entry(
                iterator->arena, arena_version_below(iterator->arena, first, iterator->limit));
            return SIFTKV_OK;
        }
    }
    return SIFTKV_END;
}

static siftkv_status ordering_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    struct ordering_iterator *const iterator = (struct ordering_iterator *)self;
    size_t low = iterator->low;
    size_t high = iterator->high;
    if (key) {
        const size_t rank = rank_of(iterator->arena, iterator->ordering, *key);
        low = way == FORWARD ? MAX(low, rank) : low;
        high = way == FORWARD ? high : MIN(high, rank);
    }
    if (low >= high) {
        return SIFTKV_END;
    }
    iterator->way = way;
    iterator->next = &iterator->ordering->items[way == FORWARD ? low : high - 1];
    iterator->left_count = high - low;
    iterator->prefetched_count = 0;
    return ordering_step(self);
}

static void ordering_close(struct iterator *self)
{
    siftkv_ordering_release(((struct ordering_iterator *)self)->ordering);
    siftkv_release(self);
}

siftkv_status siftkv_ordering_iterate(const uint8_t *arena, struct ordering *list, uint32_t limit,
                                      struct key_range range, struct iterator *merge)
{
    for (struct ordering *ordering = list; ordering; ordering = ordering->older) {
        const size_t low = range.from ? rank_of(arena, ordering, *range.from) : 0;
        const size_t high = range.to ? rank_of(arena, ordering, *range.to) : ordering->count;
        if (low >= high || ordering->start >= limit) {
            continue;
        }
        struct ordering_iterator *const iterator = siftkv_allocate(1, sizeof *iterator);
        if (!iterator) {
            return FAIL_NO_MEMORY();
        }
        add_reference(&ordering->references);
        iterator->base = (struct iterator){.seek = ordering_seek,
                                           .step = ordering_step,
                                           .close = ordering_close,
                                           .current = &iterator->found};
        iterator->arena = arena;
        iterator->ordering = ordering;
        iterator->limit = limit;
        iterator->low = low;
        iterator->high = high;
        TRY(siftkv_merge_add(merge, &iterator->base));
    }
    return SIFTKV_OK;
}
