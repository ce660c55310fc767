#include "filter/rate.h"

#include <math.h>

/* of[n] is the chance that the throws so far have hit exactly n different bits. */
typedef struct {
    double of[FILTER_MAX_PROBES + 1];
} hit_chances;

static void throw_once(hit_chances *hits, uint64_t most, double bit_count)
{
    for (uint64_t n = most; n > 0; n--) {
        const double repeat = (double)n / bit_count;
        const double fresh = 1 - (double)(n - 1) / bit_count;
        hits->of[n] = hits->of[n] * repeat + hits->of[n - 1] * fresh;
    }
    hits->of[0] = 0;
}

/* How many different bits the probes of one key test. */
static hit_chances distinct_probes(uint64_t probe_count, double bit_count)
{
    hit_chances hits = {{1}};
    for (uint64_t probe = 1; probe <= probe_count; probe++) {
        throw_once(&hits, probe, bit_count);
    }
    return hits;
}

/* A query's probes fall among some `watched` bits. The result's of[n] is the chance that it passes
 * when n of those are set. */
static hit_chances pass_chances(const filter_layout *layout, uint64_t watched)
{
    const hit_chances tested = distinct_probes(layout->probe_count, (double)layout->bit_count);
    hit_chances passes = {{0}};
    for (uint64_t set = 1; set <= watched; set++) {
        double all_set = 1;
        for (uint64_t n = 1; n <= set; n++) {
            all_set *= (double)(set - n + 1) / (double)(watched - n + 1);
            passes.of[set] += tested.of[n] * all_set;
        }
    }
    return passes;
}

/* Sums over the number of the stored keys' probes that land on the watched bits, which is binomial.
 * Every term is positive. Inclusion and exclusion would be shorter, but with dozens of probes it
 * cancels to noise. */
double siftkv_filter_scattered_rate(const filter_layout *layout)
{
    const double bit_count = (double)layout->bit_count;
    const double throws = (double)layout->items * (double)layout->probe_count;
    const double throws_that_fill_a_bit = 45; /* it stays clear with chance e^-45 */
    if (layout->probe_count == 0 || throws >= throws_that_fill_a_bit * bit_count) {
        return 1;
    }
    const uint64_t watched =
        layout->probe_count < layout->bit_count ? layout->probe_count : layout->bit_count;
    const double share = (double)watched / bit_count;
    const hit_chances passes = pass_chances(layout, watched);

    hit_chances set = {{1}};
    double rate = 0;
    double log_landing = 0;
    for (uint64_t count = 1; (double)count <= throws; count++) {
        const double landed = (double)count;
        log_landing += log((throws - landed + 1) / landed * share);
        const double log_missing = landed < throws ? (throws - landed) * log1p(-share) : 0;
        const double chance = exp(log_landing + log_missing);
        if (landed > throws * share && chance <= rate * 0x1p-60) {
            break;
        }
        throw_once(&set, watched, (double)watched);
        for (uint64_t n = 1; n <= watched; n++) {
            rate += chance * set.of[n] * passes.of[n];
        }
    }
    return fmin(rate, 1);
}

double siftkv_filter_classic_rate(const filter_layout *layout)
{
    const double same_hash = (double)layout->items * 0x1p-64;
    return fmin(siftkv_filter_scattered_rate(layout) + same_hash, 1);
}

/* By inclusion and exclusion over the tested bits that stay clear. The keys in a block are
 * binomial; siftkv_blocked_rate is the limit of this for many blocks. */
double siftkv_filter_blocked_rate(const filter_layout *layout)
{
    const long double block_bits = layout->kind->block_bits;
    const long double block_count = layout->bit_count / block_bits;
    const hit_chances tested = distinct_probes(layout->probe_count, (double)block_bits);
    long double rate = 0;
    for (uint64_t clear = 1; clear <= layout->probe_count; clear++) {
        const long double key_hits_them =
            (1 - powl(1 - clear / block_bits, layout->probe_count)) / block_count;
        const long double some_key_does = -expm1l(layout->items * log1pl(-key_hits_them));
        long double ways = clear % 2 == 1 ? 1 : -1; /* signed: n choose `clear` */
        for (uint64_t n = clear; n <= layout->probe_count; n++) {
            rate += tested.of[n] * ways * some_key_does;
            ways = ways * (n + 1) / (n + 1 - clear);
        }
    }
    /* 32 bits of the hash make the pattern, so two keys of a block can share all their probes. */
    const long double same_pattern = layout->items * (0x1p-32L / block_count + 0x1p-64L);
    return fmin((double)(rate + same_pattern), 1);
}
