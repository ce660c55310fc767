/* The blocked Bloom filter: all the bits of a key lie in one 512-bit block, so a probe costs one
 * cache miss. This is the arithmetic alone. The caller owns the memory and hashes the key. */
#ifndef SIFTKV_FILTER_BLOCKED_H
#define SIFTKV_FILTER_BLOCKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__ORDER_LITTLE_ENDIAN__) &&                                  \
    __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include <arm_neon.h>
#define BLOCKED_NEON
#endif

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

/* The tests below give the same answers. A caller picks one above its loop, so that it inlines. */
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

/* BLOCKED_VECTOR_TARGET marks a function that may inline blocked_test_vector. Call such a function
 * only if blocked_has_vector(). */
#if defined(__x86_64__)
#define BLOCKED_VECTOR_NAME "avx2"
#define BLOCKED_VECTOR_TARGET __attribute__((target("avx2,bmi2")))

static inline bool blocked_has_vector(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

BLOCKED_VECTOR_TARGET static inline bool blocked_test_vector(const uint8_t *block, uint32_t pattern,
                                                             uint32_t probe_count)
{
    const __m256i *const halves = (const void *)block;
    const __m256i products = _mm256_mullo_epi32(
        _mm256_set1_epi32((int)pattern),
        _mm256_loadu_si256((const void *)siftkv_blocked_multipliers[probe_count - 1]));
    /* A product's top bit picks the half, the next three the word, the next five the bit. */
    const __m256i word = _mm256_srli_epi32(products, 28);
    const __m256 low =
        _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(_mm256_loadu_si256(halves), word));
    const __m256 high =
        _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(_mm256_loadu_si256(halves + 1), word));
    const __m256 words = _mm256_blendv_ps(low, high, _mm256_castsi256_ps(products));
    const __m256i bit = _mm256_srli_epi32(_mm256_slli_epi32(products, 4), 27);
    return _mm256_testc_si256(_mm256_castps_si256(words),
                              _mm256_sllv_epi32(_mm256_set1_epi32(1), bit)) != 0;
}

#elif defined(BLOCKED_NEON)
#define BLOCKED_VECTOR_NAME "neon"
#define BLOCKED_VECTOR_TARGET

static inline bool blocked_has_vector(void)
{
    return true;
}

static inline bool blocked_test_vector(const uint8_t *block, uint32_t pattern, uint32_t probe_count)
{
    const uint32_t *const multipliers = siftkv_blocked_multipliers[probe_count - 1];
    const uint16x8_t tops =
        vcombine_u16(vshrn_n_u32(vmulq_n_u32(vld1q_u32(multipliers), pattern), 16),
                     vshrn_n_u32(vmulq_n_u32(vld1q_u32(multipliers + 4), pattern), 16));
    const uint16x8_t positions = vshrq_n_u16(tops, BLOCKED_POSITION_SHIFT - 16);
    const uint8x8_t bytes = vqtbl4_u8(vld1q_u8_x4(block), vshrn_n_u16(positions, 3));
    const int8x8_t bit = vreinterpret_s8_u8(vand_u8(vmovn_u16(positions), vdup_n_u8(7)));
    return vminv_u8(vtst_u8(bytes, vshl_u8(vdup_n_u8(1), bit))) != 0;
}

#else
#define BLOCKED_VECTOR_NAME "portable"
#define BLOCKED_VECTOR_TARGET
#define blocked_test_vector blocked_test_portable

static inline bool blocked_has_vector(void)
{
    return false;
}
#endif

/* Sets the bits of `count` hashes, overlapping their cache misses. */
void siftkv_blocked_add_hashes(const blocked_shape *shape, uint8_t *blocks, const uint64_t *hashes,
                               size_t count);

/* The expected share of absent keys that pass a filter with this many bits for each stored key. */
double siftkv_blocked_rate(double bits_per_key, uint32_t probe_count);

/* The probe count that makes that rate lowest. */
uint32_t siftkv_blocked_best_probe_count(double bits_per_key);

#endif
