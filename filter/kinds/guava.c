/* The BloomFilter of Google's Guava, strategy MURMUR128_MITZ_64, as its writeTo saves it. */
#include "filter/bytes.h"
#include "filter/rate.h"

#include <math.h>
#include <murmurhash.h>

enum { AT_STRATEGY = 0, AT_PROBE_COUNT = 1, AT_WORD_COUNT = 2, HEADER_SIZE = 6 };
enum { STRATEGY_MITZ_64 = 1, WORD_BITS = 64 };
#define MAX_BIT_COUNT ((uint64_t)INT32_MAX * WORD_BITS)

typedef struct {
    uint64_t halves[2];
} murmur_hash;

static murmur_hash hash_of(const void *key, size_t size)
{
    murmur_hash hash;
    lmmh_x64_128(key, (unsigned)size, 0, hash.halves);
    return hash;
}

static uint64_t position_of(const siftkv_filter *filter, murmur_hash hash, uint64_t probe)
{
    const uint64_t bit =
        ((hash.halves[0] + probe * hash.halves[1]) & INT64_MAX) % filter->layout.bit_count;
    /* The words stay big-endian, as saved: this mirrors the byte within its word. */
    return bit ^ (WORD_BITS - 8);
}

static bool add(siftkv_filter *filter, const void *key, size_t size)
{
    const murmur_hash hash = hash_of(key, size);
    bool was_there = true;
    for (uint64_t probe = 0; probe < filter->layout.probe_count; probe++) {
        was_there &= filter_set_bit(filter->own_bits, position_of(filter, hash, probe));
    }
    return was_there;
}

static bool may_contain(const siftkv_filter *filter, const void *key, size_t size)
{
    const murmur_hash hash = hash_of(key, size);
    for (uint64_t probe = 0; probe < filter->layout.probe_count; probe++) {
        if (!filter_test_bit(filter->bits, position_of(filter, hash, probe))) {
            return false;
        }
    }
    return true;
}

static void prefetch(const siftkv_filter *filter, const void *key, size_t size,
                     uint64_t probe_count)
{
    const murmur_hash hash = hash_of(key, size);
    for (uint64_t probe = 0; probe < probe_count; probe++) {
        __builtin_prefetch(filter->bits + position_of(filter, hash, probe) / 8);
    }
}

/* The probes lie on a line. About one key in `bit_count` has a step so short that they coincide,
 * and as many follow the line of a stored key. The true excess depends on the divisors of the bit
 * count, and this is within a factor of three of it. Two probes are still independent. */
static double excess_rate(const filter_layout *layout, double share)
{
    return layout->probe_count > 2 ? 2 * share / (double)layout->bit_count : 0;
}

static double expected_rate(const filter_layout *layout)
{
    const double throws = (double)layout->items * (double)layout->probe_count;
    const double share = -expm1(-throws / (double)layout->bit_count);
    return fmin(siftkv_filter_scattered_rate(layout) + excess_rate(layout, share), 1);
}

/* As Guava 31 does. Where it arrives at no bits and throws, this gives one word. */
static void size_as_original(filter_layout *layout, double rate)
{
    const double items = (double)layout->items;
    const double bits = floor(-items * log(rate) / (M_LN2 * M_LN2));
    const double past_the_limit = (double)MAX_BIT_COUNT + 1;
    layout->bit_count = (uint64_t)ceil(fmin(fmax(bits, 1), past_the_limit) / WORD_BITS) * WORD_BITS;
    layout->probe_count = (uint64_t)fmax(1, round(bits / items * M_LN2));
}

static filter_wrapping wrap(const filter_layout *layout, const uint8_t *bits)
{
    (void)bits;
    filter_wrapping wrapping = {.head = {STRATEGY_MITZ_64, (uint8_t)layout->probe_count},
                                .head_size = HEADER_SIZE};
    const uint32_t word_count = (uint32_t)(layout->bit_count / WORD_BITS);
    write_little_endian(wrapping.head + AT_WORD_COUNT, 4, __builtin_bswap32(word_count));
    return wrapping;
}

extern const filter_kind siftkv_filter_guava;

static siftkv_filter_status unwrap(const uint8_t *bytes, size_t size, siftkv_filter *filter)
{
    if (size < HEADER_SIZE) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "the guava filter is cut short inside its header");
    }
    if (bytes[AT_STRATEGY] != STRATEGY_MITZ_64) {
        return FAIL(SIFTKV_FILTER_CORRUPT,
                    "not a guava filter from writeTo: its strategy is %d, and only 1 "
                    "(MURMUR128_MITZ_64) is supported",
                    bytes[AT_STRATEGY]);
    }
    const uint32_t word_count =
        __builtin_bswap32((uint32_t)read_little_endian(bytes + AT_WORD_COUNT, 4));
    if (bytes[AT_PROBE_COUNT] == 0 || word_count == 0 || word_count > INT32_MAX) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "no guava filter has %u words and %d probes", word_count,
                    bytes[AT_PROBE_COUNT]);
    }
    filter->layout = (filter_layout){.kind = &siftkv_filter_guava,
                                     .bit_count = (uint64_t)word_count * WORD_BITS,
                                     .probe_count = bytes[AT_PROBE_COUNT]};
    filter->bits = bytes + HEADER_SIZE;
    return siftkv_filter_check_saved_size(siftkv_filter_guava.foreign_form, &filter->layout, size);
}

static const filter_form form = {wrap, unwrap};

const filter_kind siftkv_filter_guava = {
    .id = SIFTKV_FILTER_GUAVA,
    .name = "guava",
    .cell_bits = 1,
    .bit_count_step = WORD_BITS,
    .max_bit_count = MAX_BIT_COUNT,
    .max_probe_count = UINT8_MAX,
    .foreign_form = &form,
    .rate = expected_rate,
    .excess_rate = excess_rate,
    .size_as_original = size_as_original,
    .add = add,
    .prefetch = prefetch,
    .queries = {.one = may_contain},
};
