/* The one hash of a key that serves every filter: XXH3-64, inlined because keys are short. */
#ifndef SIFTKV_FILTER_HASH_H
#define SIFTKV_FILTER_HASH_H

#include <stddef.h>
#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t hash_key(const void *key, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(key, size, seed);
}

#endif
