/* The blocked Bloom filter: all the bits of a key lie in one 512-bit block, so a probe costs one
 * cache miss. This is the arithmetic alone. The caller owns the memory and hashes the key. */
#ifndef SIFTKV_FILTER_BLOCKED_H
#define SIFTKV_FILTER_BLOCKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BLOCKED_BLOCK_BYTES = 64, /* a constant of the format, whatever the CPU's line size */
    BLOCKED_BLOCK_BITS = 8 * BLOCKED_BLOCK_BYTES,
    BLOCKED_MAX_PROBES = 8,     /* the lanes of one vector */
    BLOCKED_POSITION_SHIFT = 23 /* leaves the top nine bits of a 32-bit product */
};
_Static_assert(1 << (32 - BLOCKED_POSITION_SHIFT) == BLOCKED_BLOCK_BITS, "positions span a block");

typedef struct {
    uint64_t block_count; /* at least 1 */
    uint64_t salt;        /* odd; filters with other salts err on other keys */
    uint32_t probe_count; /* 1 to BLOCKED_MAX_PROBES */
} blocked_shape;

/* Where a key's bits are. */
typedef struct {
    size_t offset;    /* of its block, in bytes */
    uint32_t pattern; /* each probe multiplies this to get its bit */
} blocked_spot;

/* Row k - 1 holds the multipliers of k probes. Spare lanes repeat the first, so that vector code
 * needs no mask. */
extern const uint32_t siftkv_blocked_multipliers[BLOCKED_MAX_PROBES][BLOCKED_MAX_PROBES];

static inline blocked_spot blocked_locate(const blocked_shape *shape, uint64_t hash)
{
    __extension__ typedef unsigned __int128 wide;
    const uint64_t mixed = hash * shape->salt;
    const uint64_t block = (uint64_t)(((wide)mixed * shape->block_count) >> 64);
    return (blocked_spot){block * BLOCKED_BLOCK_BYTES, (uint32_t)mixed};
}

static inline uint32_t blocked_position(uint32_t pattern, uint32_t probe)
{
    const uint32_t multiplier = siftkv_blocked_multipliers[BLOCKED_MAX_PROBES - 1][probe];
    return (pattern * multiplier) >> BLOCKED_POSITION_SHIFT;
}

static inline void blocked_set(uint8_t *block, uint32_t pattern, uint32_t probe_count)
{
    for (uint32_t probe = 0; probe < probe_count; probe++) {
        const uint32_t position = blocked_position(pattern, probe);
        block[position / 8] |= (uint8_t)(1U << (position % 8));
    }
}

/* This test or the one in blocked_vector.h. A caller picks above its loop, so that it inlines. */
typedef bool (*blocked_test_fn)(const uint8_t *block, uint32_t pattern, uint32_t probe_count);

static inline bool blocked_test_portable(const uint8_t *block, uint32_t pattern,
                                         uint32_t probe_count)
{
    uint32_t all = 1;
    for (uint32_t probe = 0; probe < probe_count; probe++) {
        const uint32_t position = blocked_position(pattern, probe);
        all &= (uint32_t)block[position / 8] >> (position % 8);
    }
    return all != 0;
}

/* Sets the bits of `count` hashes, overlapping their cache misses. */
void siftkv_blocked_add_hashes(const blocked_shape *shape, uint8_t *blocks, const uint64_t *hashes,
                               size_t count);

/* Makes a filter smaller by ORing each `fold` neighbouring blocks into one. A key's bits are then
 * in block `number / fold`, so it still passes. This adds `count` blocks, from number `first` on,
 * to the `folded` filter, which starts as zeros. */
void siftkv_blocked_fold(const uint8_t *blocks, size_t first, size_t count, size_t fold,
                         uint8_t *folded);

/* The expected share of absent keys that pass a filter with this many bits for each stored key. */
double siftkv_blocked_rate(double bits_per_key, uint32_t probe_count);

/* The probe count that makes that rate lowest. */
uint32_t siftkv_blocked_best_probe_count(double bits_per_key);

#endif
