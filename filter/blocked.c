#include "filter/blocked.h"

#include <math.h>

/* Odd, with no simple ratio between any two: the fractions of the square roots of 2 to 19. */
#define M0 0x6A09E667U
#define M1 0xBB67AE85U
#define M2 0x3C6EF373U
#define M3 0xA54FF53BU
#define M4 0x510E527FU
#define M5 0x9B05688DU
#define M6 0x1F83D9ABU
#define M7 0x5BE0CD19U

_Alignas(32) const uint32_t siftkv_blocked_multipliers[BLOCKED_MAX_PROBES][BLOCKED_MAX_PROBES] = {
    {M0, M0, M0, M0, M0, M0, M0, M0}, {M0, M1, M0, M0, M0, M0, M0, M0},
    {M0, M1, M2, M0, M0, M0, M0, M0}, {M0, M1, M2, M3, M0, M0, M0, M0},
    {M0, M1, M2, M3, M4, M0, M0, M0}, {M0, M1, M2, M3, M4, M5, M0, M0},
    {M0, M1, M2, M3, M4, M5, M6, M0}, {M0, M1, M2, M3, M4, M5, M6, M7},
};

void siftkv_blocked_add_hashes(const blocked_shape *restrict shape, uint8_t *restrict blocks,
                               const uint64_t *restrict hashes, size_t count)
{
    enum { LOOKAHEAD = 16 };
    for (size_t i = 0; i < count; i++) {
        if (i + LOOKAHEAD < count) {
            __builtin_prefetch(blocks + blocked_locate(shape, hashes[i + LOOKAHEAD]).offset, 1);
        }
        const blocked_spot spot = blocked_locate(shape, hashes[i]);
        blocked_set(blocks + spot.offset, spot.pattern, shape->probe_count);
    }
}

void siftkv_blocked_fold(const uint8_t *restrict blocks, size_t first, size_t count, size_t fold,
                         uint8_t *restrict folded)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t *const to = folded + (first + i) / fold * BLOCKED_BLOCK_BYTES;
        for (size_t byte = 0; byte < BLOCKED_BLOCK_BYTES; byte++) {
            to[byte] |= blocks[i * BLOCKED_BLOCK_BYTES + byte];
        }
    }
}

/* The chance that `bit_count` given bits of a block are all set, by inclusion and exclusion over
 * those that are clear. The keys in a block are Poisson distributed, and that is why the textbook
 * formula is too hopeful here: crowded blocks lose more than sparse ones gain. */
static long double chance_all_set(uint32_t bit_count, double keys_per_block, uint32_t probe_count)
{
    long double sum = 0;
    long double ways = 1;
    for (uint32_t clear = 1; clear <= bit_count; clear++) {
        ways *= -(long double)(bit_count - clear + 1) / clear;
        const long double key_misses_them =
            powl(1 - (long double)clear / BLOCKED_BLOCK_BITS, probe_count);
        sum += ways * expm1l(keys_per_block * (key_misses_them - 1));
    }
    return sum;
}

double siftkv_blocked_rate(double bits_per_key, uint32_t probe_count)
{
    /* A key's probes may coincide: distinct[n] is the chance that they hit n different bits. */
    double distinct[BLOCKED_MAX_PROBES + 1] = {1};
    for (uint32_t probe = 1; probe <= probe_count; probe++) {
        for (uint32_t n = probe; n > 0; n--) {
            distinct[n] = (distinct[n] * n + distinct[n - 1] * (BLOCKED_BLOCK_BITS - n + 1)) /
                          BLOCKED_BLOCK_BITS;
        }
        distinct[0] = 0;
    }
    long double rate = 0;
    for (uint32_t n = 1; n <= probe_count; n++) {
        rate += distinct[n] * chance_all_set(n, BLOCKED_BLOCK_BITS / bits_per_key, probe_count);
    }
    return fmin(fmax((double)rate, 0), 1);
}

uint32_t siftkv_blocked_best_probe_count(double bits_per_key)
{
    /* The bits a key at which the rate above starts to favour one more probe. */
    static const double crossings[BLOCKED_MAX_PROBES - 1] = {2.08, 3.58,  5.10, 6.67,
                                                             8.32, 10.06, 11.92};
    uint32_t best = 1;
    while (best < BLOCKED_MAX_PROBES && bits_per_key >= crossings[best - 1]) {
        best++;
    }
    return best;
}
