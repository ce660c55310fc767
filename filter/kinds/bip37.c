/* The filter of Bitcoin's BIP 37, as the payload of a filterload message. */
#include "filter/bytes.h"
#include "filter/rate.h"

#include <math.h>
#include <murmurhash.h>

enum { MAX_SIZE = 36000, MAX_PROBES = 50 };
enum { TWO_BYTE_LENGTH = 253 }; /* a CompactSize below this is its own one byte */
enum { AT_PROBE_COUNT = 0, AT_TWEAK = 4, AT_FLAGS = 8, TAIL_SIZE = 9 };

static uint64_t position_of(const siftkv_filter *filter, const void *key, size_t size,
                            uint64_t probe)
{
    uint32_t hash = 0;
    lmmh_x86_32(key, (unsigned)size, (uint32_t)(probe * 0xFBA4C795 + filter->layout.seed), &hash);
    return hash % filter->layout.bit_count;
}

/* A filter may have no bits. It then tests nothing, and so matches everything. */
static uint64_t probe_count_of(const siftkv_filter *filter)
{
    return filter->layout.bit_count > 0 ? filter->layout.probe_count : 0;
}

static bool add(siftkv_filter *filter, const void *key, size_t size)
{
    bool was_there = true;
    for (uint64_t probe = 0; probe < probe_count_of(filter); probe++) {
        was_there &= filter_set_bit(filter->own_bits, position_of(filter, key, size, probe));
    }
    return was_there;
}

static bool may_contain(const siftkv_filter *filter, const void *key, size_t size)
{
    for (uint64_t probe = 0; probe < probe_count_of(filter); probe++) {
        if (!filter_test_bit(filter->bits, position_of(filter, key, size, probe))) {
            return false;
        }
    }
    return true;
}

/* As Bitcoin Core does, with all its rounding down. Its count of items has 32 bits. */
static void size_as_original(filter_layout *layout, double rate)
{
    const double bits = -1 / (M_LN2 * M_LN2) * (double)layout->items * log(rate);
    layout->bit_count = (uint64_t)fmin(bits, 8 * MAX_SIZE) / 8 * 8;
    const uint64_t bits_per_item = layout->bit_count / layout->items;
    layout->probe_count = (uint64_t)fmin((double)bits_per_item * M_LN2, MAX_PROBES);
    if (layout->items > UINT32_MAX) {
        layout->bit_count = UINT64_MAX;
    }
}

static filter_wrapping wrap(const filter_layout *layout, const uint8_t *bits)
{
    (void)bits;
    const uint64_t size = layout->bit_count / 8;
    filter_wrapping wrapping = {.head = {(uint8_t)size}, .head_size = 1, .tail_size = TAIL_SIZE};
    if (size >= TWO_BYTE_LENGTH) {
        wrapping.head[0] = TWO_BYTE_LENGTH;
        write_little_endian(wrapping.head + 1, 2, size);
        wrapping.head_size = 3;
    }
    write_little_endian(wrapping.tail + AT_PROBE_COUNT, 4, layout->probe_count);
    write_little_endian(wrapping.tail + AT_TWEAK, 4, layout->seed);
    wrapping.tail[AT_FLAGS] = (uint8_t)layout->flags;
    return wrapping;
}

extern const filter_kind siftkv_filter_bip37;

static siftkv_filter_status unwrap(const uint8_t *bytes, size_t size, siftkv_filter *filter)
{
    if (size < 1 + TAIL_SIZE) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "the bip37 filter is cut short");
    }
    const bool one_byte = bytes[0] < TWO_BYTE_LENGTH;
    const uint64_t length = one_byte ? bytes[0] : read_little_endian(bytes + 1, 2);
    if (bytes[0] > TWO_BYTE_LENGTH || length > MAX_SIZE) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "not a bip37 filter: it claims more than %d bytes",
                    MAX_SIZE);
    }
    if (!one_byte && length < TWO_BYTE_LENGTH) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "not a bip37 filter: its length is not canonical");
    }
    const uint8_t *const tail = bytes + size - TAIL_SIZE;
    filter->layout = (filter_layout){.kind = &siftkv_filter_bip37,
                                     .bit_count = 8 * length,
                                     .probe_count = read_little_endian(tail + AT_PROBE_COUNT, 4),
                                     .seed = read_little_endian(tail + AT_TWEAK, 4),
                                     .flags = tail[AT_FLAGS]};
    TRY_FILTER(
        siftkv_filter_check_saved_size(siftkv_filter_bip37.foreign_form, &filter->layout, size));
    if (filter->layout.probe_count > MAX_PROBES) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "not a bip37 filter: it claims more than %d probes",
                    MAX_PROBES);
    }
    filter->bits = tail - length;
    return SIFTKV_FILTER_OK;
}

static const filter_form form = {wrap, unwrap};

const filter_kind siftkv_filter_bip37 = {
    .id = SIFTKV_FILTER_BIP37,
    .name = "bip37",
    .cell_bits = 1,
    .bit_count_step = 8,
    .max_bit_count = 8 * MAX_SIZE,
    .max_probe_count = MAX_PROBES,
    .max_seed = UINT32_MAX,
    .max_flags = UINT8_MAX,
    .foreign_form = &form,
    .rate = siftkv_filter_scattered_rate,
    .size_as_original = size_as_original,
    .add = add,
    .queries = {.one = may_contain},
};
