/* Bloom's filter of 1970: each probe sets or tests one bit, anywhere in the array. */
#include "filter/kinds/scatter.h"
#include "filter/rate.h"

static bool add(siftkv_filter *filter, const void *key, size_t size)
{
    const uint64_t hash = hash_key(key, size, filter->layout.seed);
    bool was_there = true;
    for (uint64_t probe = 0; probe < filter->layout.probe_count; probe++) {
        was_there &= filter_set_bit(filter->own_bits, scatter_position(filter, hash, probe));
    }
    return was_there;
}

static bool may_contain(const siftkv_filter *filter, const void *key, size_t size)
{
    const uint64_t hash = hash_key(key, size, filter->layout.seed);
    for (uint64_t probe = 0; probe < filter->layout.probe_count; probe++) {
        if (!filter_test_bit(filter->bits, scatter_position(filter, hash, probe))) {
            return false;
        }
    }
    return true;
}

const filter_kind siftkv_filter_classic = {
    .id = SIFTKV_FILTER_CLASSIC,
    .name = "classic",
    .cell_bits = 1,
    .bit_count_step = 1,
    .max_bit_count = FILTER_MAX_BIT_COUNT,
    .max_probe_count = SCATTER_MAX_PROBES,
    .max_seed = UINT64_MAX,
    .rate = siftkv_filter_classic_rate,
    .add = add,
    .prefetch = scatter_prefetch,
    .queries = {.one = may_contain},
};
