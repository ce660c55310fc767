#include "engine/memtable/ordering.h"
#include "sst/base/memory.h"

typedef struct {
    iterator base;
    entry found;
    ordering *over;
    uint32_t limit;
    size_t low, high;   /* the items in range */
    size_t first, past; /* the versions of the current key */
    direction way;
} ordering_iterator;

static size_t count_below(const ordering *in, siftkv_slice key)
{
    size_t low = 0;
    for (size_t high = in->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_keys(arena_entry(in->arena, item_offset(in->items[middle])).key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool move_to_next_key(ordering_iterator *it)
{
    const uint64_t *const items = it->over->items;
    if (it->way == FORWARD) {
        it->first = it->past;
        if (it->first >= it->high) {
            return false;
        }
        while (++it->past < it->high && item_repeats_key(items[it->past])) {
        }
    } else {
        it->past = it->first;
        if (it->past <= it->low) {
            return false;
        }
        while (item_repeats_key(items[--it->first])) {
        }
    }
    return true;
}

/* Key order is random order in the arena, so each entry would be a cache miss. */
PREFETCHER prefetch_ahead(const ordering_iterator *it)
{
    enum { LOOKAHEAD = 12, PREFETCH_SIZE = 3 * CACHE_LINE_SIZE };
    const size_t ahead = it->first + (size_t)(it->way * LOOKAHEAD);
    if (ahead < it->over->count) {
        prefetch_bytes(it->over->arena + item_offset(it->over->items[ahead]), PREFETCH_SIZE);
    }
}

static siftkv_status ordering_step(iterator *self)
{
    ordering_iterator *const it = (ordering_iterator *)self;
    while (move_to_next_key(it)) {
        prefetch_ahead(it);
        for (size_t version = it->first; version < it->past; version++) {
            const uint32_t offset = item_offset(it->over->items[version]);
            if (offset < it->limit) {
                it->found = arena_entry(it->over->arena, offset);
                return SIFTKV_OK;
            }
        }
    }
    return SIFTKV_END;
}

static siftkv_status ordering_seek(iterator *self, const siftkv_slice *key, direction way)
{
    ordering_iterator *const it = (ordering_iterator *)self;
    size_t at = way == FORWARD ? it->low : it->high;
    if (key) {
        const size_t below = count_below(it->over, *key);
        at = way == FORWARD ? MAX(at, below) : MIN(at, below);
    }
    it->way = way;
    it->first = it->past = at;
    return ordering_step(self);
}

static void ordering_close(iterator *self)
{
    siftkv_ordering_release(((ordering_iterator *)self)->over);
    siftkv_release(self);
}

siftkv_status siftkv_ordering_iterate(ordering *over, uint32_t limit, key_range range,
                                      iterator **entries)
{
    ordering_iterator *const it = siftkv_allocate(1, sizeof *it);
    if (!it) {
        return FAIL_NO_MEMORY();
    }
    add_reference(&over->references);
    *it = (ordering_iterator){
        .base = {.seek = ordering_seek, .step = ordering_step, .close = ordering_close},
        .over = over,
        .limit = limit,
        .low = range.from ? count_below(over, *range.from) : 0,
        .high = range.to ? count_below(over, *range.to) : over->count,
    };
    it->base.current = &it->found;
    *entries = &it->base;
    return SIFTKV_OK;
}
