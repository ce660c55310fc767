#include "engine/memtable/ordering.h"
#include "sst/base/memory.h"

struct ordering_iterator {
    struct iterator base;
    struct entry found;
    struct ordering *ordering;
    uint32_t limit;
    size_t low, high;   /* the items in range */
    size_t first, past; /* the versions of the current key */
    direction way;
};

static size_t count_below(const struct ordering *ordering, siftkv_slice key)
{
    size_t low = 0;
    for (size_t high = ordering->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_keys(arena_entry(ordering->arena, item_offset(ordering->items[middle])).key,
                         key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool move_to_next_key(struct ordering_iterator *iterator)
{
    const uint64_t *const items = iterator->ordering->items;
    if (iterator->way == FORWARD) {
        iterator->first = iterator->past;
        if (iterator->first >= iterator->high) {
            return false;
        }
        while (++iterator->past < iterator->high && item_repeats_key(items[iterator->past])) {
        }
    } else {
        iterator->past = iterator->first;
        if (iterator->past <= iterator->low) {
            return false;
        }
        while (item_repeats_key(items[--iterator->first])) {
        }
    }
    return true;
}

/* Key order is random order in the arena, so each entry would be a cache miss. */
PREFETCHER prefetch_ahead(const struct ordering_iterator *iterator)
{
    enum { LOOKAHEAD = 12, PREFETCH_SIZE = 3 * CACHE_LINE_SIZE };
    const size_t ahead = iterator->first + (size_t)(iterator->way * LOOKAHEAD);
    if (ahead < iterator->ordering->count) {
        prefetch_bytes(iterator->ordering->arena + item_offset(iterator->ordering->items[ahead]),
                       PREFETCH_SIZE);
    }
}

static siftkv_status ordering_step(struct iterator *self)
{
    struct ordering_iterator *const iterator = (struct ordering_iterator *)self;
    while (move_to_next_key(iterator)) {
        prefetch_ahead(iterator);
        for (size_t version = iterator->first; version < iterator->past; version++) {
            const uint32_t offset = item_offset(iterator->ordering->items[version]);
            if (offset < iterator->limit) {
                iterator->found = arena_entry(iterator->ordering->arena, offset);
                return SIFTKV_OK;
            }
        }
    }
    return SIFTKV_END;
}

static siftkv_status ordering_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    struct ordering_iterator *const iterator = (struct ordering_iterator *)self;
    size_t at = way == FORWARD ? iterator->low : iterator->high;
    if (key) {
        const size_t below = count_below(iterator->ordering, *key);
        at = way == FORWARD ? MAX(at, below) : MIN(at, below);
    }
    iterator->way = way;
    iterator->first = iterator->past = at;
    return ordering_step(self);
}

static void ordering_close(struct iterator *self)
{
    siftkv_ordering_release(((struct ordering_iterator *)self)->ordering);
    siftkv_release(self);
}

siftkv_status siftkv_ordering_iterate(struct ordering *ordering, uint32_t limit,
                                      struct key_range range, struct iterator **entries)
{
    struct ordering_iterator *const iterator = siftkv_allocate(1, sizeof *iterator);
    if (!iterator) {
        return FAIL_NO_MEMORY();
    }
    add_reference(&ordering->references);
    *iterator = (struct ordering_iterator){
        .base = {.seek = ordering_seek, .step = ordering_step, .close = ordering_close},
        .ordering = ordering,
        .limit = limit,
        .low = range.from ? count_below(ordering, *range.from) : 0,
        .high = range.to ? count_below(ordering, *range.to) : ordering->count,
    };
    iterator->base.current = &iterator->found;
    *entries = &iterator->base;
    return SIFTKV_OK;
}
