#include "filter/filter.h"

#include "filter/blocked_vector.h"
#include "filter/sizing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    CACHE_LINE_BYTES = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    CACHED_BIT_COUNT = 16 << 20, /* a smaller filter stays in cache, and prefetching only costs */
    LOOKAHEAD = 12,              /* keys whose memory is on its way during a batch */
    PROBES_OF_MOST_MISSES = 3    /* seven absent keys in eight meet a clear bit by then */
};

siftkv_filter_status siftkv_filter_borrow(const filter_layout *layout, const uint8_t *bits,
                                          siftkv_filter **filter)
{
    *filter = malloc(sizeof **filter);
    if (*filter == NULL) {
        return FAIL(SIFTKV_FILTER_NO_MEMORY, "out of memory");
    }
    const filter_kind *const kind = layout->kind;
    const bool vector = kind->vector_queries.one != NULL && blocked_has_vector();
    **filter = (siftkv_filter){
        .queries = vector ? kind->vector_queries : kind->queries, .layout = *layout, .bits = bits};
    return SIFTKV_FILTER_OK;
}

siftkv_filter_status siftkv_filter_allocate(const filter_layout *layout, siftkv_filter **filter)
{
    const size_t size = filter_memory_bytes(layout);
    const size_t alignment = size >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES;
    /* Unlike aligned_alloc and memset, calloc leaves pages untouched until they are used. */
    uint8_t *const allocation = calloc(1, size + alignment);
    if (allocation == NULL) {
        return FAIL(SIFTKV_FILTER_NO_MEMORY, "out of memory for a filter of %zu bytes", size);
    }
    uint8_t *const bits = allocation + (-(uintptr_t)allocation & (alignment - 1));
    if (alignment == HUGE_PAGE_BYTES) {
        /* Random probes miss the TLB as often as the cache. A refusal costs only speed. */
        (void)madvise(bits, size, MADV_HUGEPAGE);
    }
    const siftkv_filter_status status = siftkv_filter_borrow(layout, bits, filter);
    if (status != SIFTKV_FILTER_OK) {
        free(allocation);
        return status;
    }
    (*filter)->own_bits = bits;
    (*filter)->allocation = allocation;
    return SIFTKV_FILTER_OK;
}

siftkv_filter_status siftkv_filter_new(const siftkv_filter_options *options, siftkv_filter **filter)
{
    if (filter == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "the place for the filter is NULL");
    }
    *filter = NULL;
    filter_layout layout;
    TRY_FILTER(siftkv_filter_plan(options, &layout));
    return siftkv_filter_allocate(&layout, filter);
}

void siftkv_filter_free(const siftkv_filter *filter)
{
    /* A view is const to its user, but its handle came from malloc like any other. */
    const union {
        const siftkv_filter *given;
        siftkv_filter *owned;
    } handle = {filter};
    if (handle.owned != NULL) {
        free(handle.owned->allocation);
        free(handle.owned);
    }
}

bool siftkv_filter_add(siftkv_filter *filter, const void *key, size_t size)
{
    return filter->layout.kind->add(filter, key, size);
}

bool siftkv_filter_may_contain(const siftkv_filter *filter, const void *key, size_t size)
{
    return filter->queries.one(filter, key, size);
}

/* Hashing a key a second time costs far less than the cache misses that this hides. */
static void look_ahead(const siftkv_filter *filter, const siftkv_filter_key *keys, size_t count,
                       size_t at, uint64_t probe_count)
{
    if (filter->layout.bit_count > CACHED_BIT_COUNT && filter->layout.kind->prefetch != NULL &&
        at + LOOKAHEAD < count) {
        const siftkv_filter_key key = keys[at + LOOKAHEAD];
        filter->layout.kind->prefetch(filter, key.data, key.size, probe_count);
    }
}

void siftkv_filter_add_many(siftkv_filter *filter, const siftkv_filter_key *keys, size_t count,
                            bool *was_there)
{
    for (size_t i = 0; i < count; i++) {
        look_ahead(filter, keys, count, i, filter->layout.probe_count);
        const bool answer = filter->layout.kind->add(filter, keys[i].data, keys[i].size);
        if (was_there != NULL) {
            was_there[i] = answer;
        }
    }
}

void siftkv_filter_may_contain_many(const siftkv_filter *filter, const siftkv_filter_key *keys,
                                    size_t count, bool *maybe)
{
    if (filter->queries.many != NULL) {
        filter->queries.many(filter, keys, count, maybe);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        look_ahead(filter, keys, count, i, PROBES_OF_MOST_MISSES);
        maybe[i] = filter->queries.one(filter, keys[i].data, keys[i].size);
    }
}

static siftkv_filter_status check_same(const char *what, uint64_t ours, uint64_t theirs)
{
    if (ours != theirs) {
        return FAIL(SIFTKV_FILTER_MISMATCH,
                    "cannot merge filters whose %s differ: %" PRIu64 " and %" PRIu64, what, ours,
                    theirs);
    }
    return SIFTKV_FILTER_OK;
}

siftkv_filter_status siftkv_filter_merge(siftkv_filter *filter, const siftkv_filter *other)
{
    if (filter == NULL || other == NULL || filter->own_bits == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "a merge needs two filters, the first not a view");
    }
    const filter_layout *const ours = &filter->layout;
    const filter_layout *const theirs = &other->layout;
    if (ours->kind != theirs->kind) {
        return FAIL(SIFTKV_FILTER_MISMATCH, "cannot merge a %s filter into a %s one",
                    theirs->kind->name, ours->kind->name);
    }
    TRY_FILTER(check_same("bit counts", ours->bit_count, theirs->bit_count));
    TRY_FILTER(check_same("probe counts", ours->probe_count, theirs->probe_count));
    TRY_FILTER(check_same("seeds", ours->seed, theirs->seed));

    const size_t size = filter_memory_bytes(ours);
    uint8_t *const into = filter->own_bits;
    const uint8_t *const from = other->bits;
    if (ours->kind->merge != NULL) {
        ours->kind->merge(into, from, size);
        return SIFTKV_FILTER_OK;
    }
    for (size_t i = 0; i < size; i++) {
        into[i] |= from[i];
    }
    return SIFTKV_FILTER_OK;
}
