#include "filter/own_form.h"

#include "filter/bytes.h"
#include "filter/hash.h"
#include "filter/kind_table.h"

#include <inttypes.h>
#include <string.h>

/* The first byte is not text, and the last shows a transfer that changed line ends. */
static const uint8_t magic[8] = {0x89, 'S', 'I', 'F', 'T', 'B', 'F', '\n'};

/* Later versions keep the magic, the version and the header's checksum where they are. */
enum {
    AT_VERSION = 8,
    AT_KIND = 12,
    AT_BIT_COUNT = 16,
    AT_PROBE_COUNT = 24,
    AT_HASH = 28,
    AT_SEED = 32,
    AT_ITEMS = 40,
    AT_BITS_CHECKSUM = 48,
    AT_HEADER_CHECKSUM = 56,
    HEADER_SIZE = 64 /* keeps the blocks of a mapped file on cache lines */
};
enum { VERSION = 1, HASH_XXH3_64 = 1 };

bool siftkv_filter_has_magic(const uint8_t *bytes, size_t size)
{
    return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

static filter_wrapping wrap(const filter_layout *layout, const uint8_t *bits)
{
    filter_wrapping wrapping = {.head_size = HEADER_SIZE};
    if (bits == NULL) {
        return wrapping;
    }
    uint8_t *const header = wrapping.head;
    memcpy(header, magic, sizeof magic);
    write_little_endian(header + AT_VERSION, 4, VERSION);
    write_little_endian(header + AT_KIND, 4, layout->kind->id);
    write_little_endian(header + AT_BIT_COUNT, 8, layout->bit_count);
    write_little_endian(header + AT_PROBE_COUNT, 4, layout->probe_count);
    write_little_endian(header + AT_HASH, 4, HASH_XXH3_64);
    write_little_endian(header + AT_SEED, 8, layout->seed);
    write_little_endian(header + AT_ITEMS, 8, layout->items);
    write_little_endian(header + AT_BITS_CHECKSUM, 8,
                        XXH3_64bits(bits, filter_memory_bytes(layout)));
    write_little_endian(header + AT_HEADER_CHECKSUM, 8, XXH3_64bits(header, AT_HEADER_CHECKSUM));
    return wrapping;
}

static siftkv_filter_status check_header(const uint8_t *header, size_t size)
{
    if (!siftkv_filter_has_magic(header, size)) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "not a siftkv filter: the magic number is missing (for "
                                           "a guava or bip37 filter, name the kind)");
    }
    if (size < HEADER_SIZE) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "the filter is cut short inside its header");
    }
    if (read_little_endian(header + AT_HEADER_CHECKSUM, 8) !=
        XXH3_64bits(header, AT_HEADER_CHECKSUM)) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "the filter is damaged: its header fails the checksum");
    }
    return SIFTKV_FILTER_OK;
}

static siftkv_filter_status read_layout(const uint8_t *header, filter_layout *layout)
{
    const uint64_t version = read_little_endian(header + AT_VERSION, 4);
    const uint64_t id = read_little_endian(header + AT_KIND, 4);
    const uint64_t hash = read_little_endian(header + AT_HASH, 4);
    const filter_kind *const kind = siftkv_filter_find_kind(id);
    if (version != VERSION || hash != HASH_XXH3_64 || kind == NULL || kind->foreign_form != NULL) {
        return FAIL(SIFTKV_FILTER_NEWER_FORMAT,
                    "the filter needs a later siftkv: it has version %" PRIu64 ", kind %" PRIu64
                    " and hash %" PRIu64,
                    version, id, hash);
    }
    *layout = (filter_layout){.kind = kind,
                              .bit_count = read_little_endian(header + AT_BIT_COUNT, 8),
                              .probe_count = read_little_endian(header + AT_PROBE_COUNT, 4),
                              .seed = read_little_endian(header + AT_SEED, 8),
                              .items = read_little_endian(header + AT_ITEMS, 8)};
    if (layout->bit_count == 0 || layout->bit_count > kind->max_bit_count ||
        layout->bit_count % kind->bit_count_step != 0 || layout->probe_count == 0 ||
        layout->probe_count > kind->max_probe_count) {
        return FAIL(SIFTKV_FILTER_CORRUPT,
                    "no %s filter has %" PRIu64 " bits and %" PRIu64 " probes", kind->name,
                    layout->bit_count, layout->probe_count);
    }
    return SIFTKV_FILTER_OK;
}

static siftkv_filter_status unwrap(const uint8_t *bytes, size_t size, siftkv_filter *filter)
{
    filter_layout *const layout = &filter->layout;
    TRY_FILTER(check_header(bytes, size));
    TRY_FILTER(read_layout(bytes, layout));
    TRY_FILTER(siftkv_filter_check_saved_size(&siftkv_filter_own_form, layout, size));
    filter->bits = bytes + HEADER_SIZE;
    if (read_little_endian(bytes + AT_BITS_CHECKSUM, 8) !=
        XXH3_64bits(filter->bits, size - HEADER_SIZE)) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "the filter is damaged: its bits fail the checksum");
    }
    const uint64_t used_of_last_byte = layout->bit_count * layout->kind->cell_bits % 8;
    if (used_of_last_byte != 0 && bytes[size - 1] >> used_of_last_byte != 0) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "the filter has bits set past its end");
    }
    return SIFTKV_FILTER_OK;
}

const filter_form siftkv_filter_own_form = {wrap, unwrap};
