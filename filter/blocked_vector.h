/* The blocked filter's test on AVX2 and NEON. It gives the same answers as the portable one. */
#ifndef SIFTKV_FILTER_BLOCKED_VECTOR_H
#define SIFTKV_FILTER_BLOCKED_VECTOR_H

#include "filter/blocked.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__ORDER_LITTLE_ENDIAN__) &&                                  \
    __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include <arm_neon.h>
#define BLOCKED_NEON
#endif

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

#endif
