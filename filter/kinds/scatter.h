/* Where the probes of the classic and counting kinds land. */
#ifndef SIFTKV_FILTER_KINDS_SCATTER_H
#define SIFTKV_FILTER_KINDS_SCATTER_H

#include "filter/hash.h"
#include "filter/kind.h"

enum { SCATTER_MAX_PROBES = 64 }; /* more would aim at a rate that a 64-bit hash cannot give */

/* Plain double hashing puts a key's probes on a line, and the lines of a small filter overlap often
 * enough to miss its rate. So each point goes through the finaliser of SplitMix64. */
static inline uint64_t scatter_position(const siftkv_filter *filter, uint64_t hash, uint64_t probe)
{
    __extension__ typedef unsigned __int128 wide;
    uint64_t point = hash + probe * (hash << 32 | hash >> 32 | 1);
    point = (point ^ point >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    point = (point ^ point >> 27) * UINT64_C(0x94D049BB133111EB);
    return (uint64_t)(((wide)point * filter->layout.bit_count) >> 64);
}

static inline void scatter_prefetch(const siftkv_filter *filter, const void *key, size_t size,
                                    uint64_t probe_count)
{
    const uint64_t hash = hash_key(key, size, filter->layout.seed);
    const uint64_t cell_bits = filter->layout.kind->cell_bits;
    for (uint64_t probe = 0; probe < probe_count; probe++) {
        __builtin_prefetch(filter->bits + scatter_position(filter, hash, probe) * cell_bits / 8);
    }
}

#endif
