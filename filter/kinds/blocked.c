/* The store's filter, on its own: one cache line and no branch for each key. */
#include "filter/blocked_vector.h"
#include "filter/hash.h"
#include "filter/rate.h"

/* A miss waits for memory, and the CPU overlaps only as many misses as fit in its window of
 * instructions. So each entry point is one flat function, the hash included. */
#define FLAT __attribute__((flatten))
#define INLINE __attribute__((always_inline)) static inline

static inline blocked_spot locate(const siftkv_filter *filter, const void *key, size_t size)
{
    /* The store salts one hash for many filters. Here the seed is the filter's own. */
    const blocked_shape shape = {.block_count = filter->layout.bit_count / BLOCKED_BLOCK_BITS,
                                 .salt = 1};
    return blocked_locate(&shape, hash_key(key, size, filter->layout.seed));
}

FLAT static bool add(siftkv_filter *filter, const void *key, size_t size)
{
    const blocked_spot spot = locate(filter, key, size);
    uint8_t *const block = filter->own_bits + spot.offset;
    const uint32_t probe_count = (uint32_t)filter->layout.probe_count;
    bool was_there = true;
    for (uint32_t probe = 0; probe < probe_count; probe++) {
        was_there &= filter_set_bit(block, blocked_position(spot.pattern, probe));
    }
    return was_there;
}

FLAT static void prefetch(const siftkv_filter *filter, const void *key, size_t size,
                          uint64_t probe_count)
{
    (void)probe_count;
    __builtin_prefetch(filter->bits + locate(filter, key, size).offset);
}

INLINE bool test_one(const siftkv_filter *filter, const void *key, size_t size,
                     blocked_test_fn test)
{
    const blocked_spot spot = locate(filter, key, size);
    return test(filter->bits + spot.offset, spot.pattern, (uint32_t)filter->layout.probe_count);
}

/* Locates and prefetches a group of keys, and only then tests them. */
INLINE void test_many(const siftkv_filter *filter, const siftkv_filter_key *keys, size_t count,
                      bool *maybe, blocked_test_fn test)
{
    enum { GROUP = 64 };
    const uint8_t *const blocks = filter->bits;
    const uint32_t probe_count = (uint32_t)filter->layout.probe_count;
    for (size_t first = 0; first < count; first += GROUP) {
        const size_t group = count - first < GROUP ? count - first : GROUP;
        blocked_spot spots[GROUP];
        for (size_t i = 0; i < group; i++) {
            spots[i] = locate(filter, keys[first + i].data, keys[first + i].size);
            __builtin_prefetch(blocks + spots[i].offset);
        }
        for (size_t i = 0; i < group; i++) {
            maybe[first + i] = test(blocks + spots[i].offset, spots[i].pattern, probe_count);
        }
    }
}

FLAT static bool one_portable(const siftkv_filter *filter, const void *key, size_t size)
{
    return test_one(filter, key, size, blocked_test_portable);
}

__attribute__((noinline)) BLOCKED_VECTOR_TARGET FLAT static bool
one_long_vector(const siftkv_filter *filter, const void *key, size_t size)
{
    return test_one(filter, key, size, blocked_test_vector);
}

/* Short keys hash in so few registers that, on their own, they need no stack frame. */
BLOCKED_VECTOR_TARGET FLAT static bool one_vector(const siftkv_filter *filter, const void *key,
                                                  size_t size)
{
    enum { SHORT_KEY_SIZE = 16 };
    return size <= SHORT_KEY_SIZE ? test_one(filter, key, size, blocked_test_vector)
                                  : one_long_vector(filter, key, size);
}

FLAT static void many_portable(const siftkv_filter *filter, const siftkv_filter_key *keys,
                               size_t count, bool *maybe)
{
    test_many(filter, keys, count, maybe, blocked_test_portable);
}

BLOCKED_VECTOR_TARGET FLAT static void
many_vector(const siftkv_filter *filter, const siftkv_filter_key *keys, size_t count, bool *maybe)
{
    test_many(filter, keys, count, maybe, blocked_test_vector);
}

const filter_kind siftkv_filter_blocked = {
    .id = SIFTKV_FILTER_BLOCKED,
    .name = "blocked",
    .cell_bits = 1,
    .block_bits = BLOCKED_BLOCK_BITS,
    .bit_count_step = BLOCKED_BLOCK_BITS,
    .max_bit_count = FILTER_MAX_BIT_COUNT,
    .max_probe_count = BLOCKED_MAX_PROBES,
    .max_seed = UINT64_MAX,
    .rate = siftkv_filter_blocked_rate,
    .add = add,
    .prefetch = prefetch,
    .queries = {one_portable, many_portable},
    .vector_queries = {one_vector, many_vector},
};
