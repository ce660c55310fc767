/* A classic filter with a four-bit counter for each bit, so that an add can be undone. */
#include "filter/kinds/scatter.h"
#include "filter/rate.h"

/* A counter that reaches this has lost count. It stays, since lowering it could lose a key. */
enum { SATURATED = 15, COUNTER_BITS = 4 };

static unsigned shift_of(uint64_t position)
{
    return position % 2 == 0 ? 0 : COUNTER_BITS;
}

static unsigned read_counter(const siftkv_filter *filter, uint64_t position)
{
    return (filter->bits[position / 2] >> shift_of(position)) & SATURATED;
}

static bool add(siftkv_filter *filter, const void *key, size_t size)
{
    const uint64_t hash = hash_key(key, size, filter->layout.seed);
    bool was_there = true;
    for (uint64_t probe = 0; probe < filter->layout.probe_count; probe++) {
        const uint64_t position = scatter_position(filter, hash, probe);
        const unsigned count = read_counter(filter, position);
        was_there &= count > 0;
        if (count < SATURATED) {
            filter->own_bits[position / 2] += (uint8_t)(1U << shift_of(position));
        }
    }
    return was_there;
}

static bool all_counted(const siftkv_filter *filter, uint64_t hash)
{
    for (uint64_t probe = 0; probe < filter->layout.probe_count; probe++) {
        if (read_counter(filter, scatter_position(filter, hash, probe)) == 0) {
            return false;
        }
    }
    return true;
}

static bool may_contain(const siftkv_filter *filter, const void *key, size_t size)
{
    return all_counted(filter, hash_key(key, size, filter->layout.seed));
}

siftkv_filter_status siftkv_filter_remove(siftkv_filter *filter, const void *key, size_t size)
{
    if (filter == NULL || filter->layout.kind->id != SIFTKV_FILTER_COUNTING ||
        filter->own_bits == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "only a counting filter, and no view, can remove keys");
    }
    const uint64_t hash = hash_key(key, size, filter->layout.seed);
    if (!all_counted(filter, hash)) {
        return SIFTKV_FILTER_NOT_FOUND;
    }
    for (uint64_t probe = 0; probe < filter->layout.probe_count; probe++) {
        const uint64_t position = scatter_position(filter, hash, probe);
        const unsigned count = read_counter(filter, position);
        /* Zero is possible when a false positive probes one counter twice. */
        if (count > 0 && count < SATURATED) {
            filter->own_bits[position / 2] -= (uint8_t)(1U << shift_of(position));
        }
    }
    return SIFTKV_FILTER_OK;
}

static unsigned saturating_sum(unsigned ours, unsigned theirs)
{
    const unsigned sum = (ours & SATURATED) + (theirs & SATURATED);
    return sum < SATURATED ? sum : SATURATED;
}

/* The sums stop at the limit. */
static void merge(uint8_t *counters, const uint8_t *other, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const unsigned high = saturating_sum(counters[i] >> COUNTER_BITS, other[i] >> COUNTER_BITS);
        counters[i] = (uint8_t)(high << COUNTER_BITS | saturating_sum(counters[i], other[i]));
    }
}

const filter_kind siftkv_filter_counting = {
    .id = SIFTKV_FILTER_COUNTING,
    .name = "counting",
    .cell_bits = COUNTER_BITS,
    .bit_count_step = 1,
    .max_bit_count = FILTER_MAX_BIT_COUNT,
    .max_probe_count = SCATTER_MAX_PROBES,
    .max_seed = UINT64_MAX,
    .rate = siftkv_filter_classic_rate,
    .add = add,
    .merge = merge,
    .prefetch = scatter_prefetch,
    .queries = {.one = may_contain},
};
