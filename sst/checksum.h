/* XXH3-64 of many bytes, on the widest vectors that the CPU has. */
#ifndef SIFTKV_SST_CHECKSUM_H
#define SIFTKV_SST_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

#include "filter/hash.h"

uint64_t siftkv_checksum_avx2(const void *data, size_t size);

static inline uint64_t checksum(const void *data, size_t size)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) {
        return siftkv_checksum_avx2(data, size);
    }
#endif
    return XXH3_64bits(data, size);
}

#endif
