#include "engine/memtable/ordering.h"
#include "sst/base/memory.h"
#include "sst/merge.h"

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
        const size_t rank = siftkv_ordering_rank(iterator->arena, iterator->ordering, *key);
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
        const size_t low = range.from ? siftkv_ordering_rank(arena, ordering, *range.from) : 0;
        const size_t high =
            range.to ? siftkv_ordering_rank(arena, ordering, *range.to) : ordering->count;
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
