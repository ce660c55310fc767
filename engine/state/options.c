#include "engine/state/options.h"

#include "engine/os/random.h"
#include "engine/tuning.h"

enum { SMALLEST_WRITE_BUFFER = 256 };

static siftkv_status copy_known_fields(const siftkv_options *given, siftkv_options *copy)
{
    const size_t size = given->struct_size;
    const size_t first_version_size = offsetof(siftkv_options, hash_seed) + sizeof(uint64_t);
    if (size < first_version_size || size > MAX_STRUCT_SIZE) {
        return FAIL(SIFTKV_INVALID, "struct_size is %zu; start from SIFTKV_OPTIONS_INIT", size);
    }
    for (size_t at = sizeof *copy; at < size; at++) {
        if (((const uint8_t *)given)[at] != 0) {
            return FAIL(SIFTKV_INVALID,
                        "the option at byte %zu is set, and siftkv " SIFTKV_VERSION
                        " does not know it",
                        at);
        }
    }
    memcpy(copy, given, MIN(size, sizeof *copy));
    return SIFTKV_OK;
}

/* Zero is always a choice. */
static siftkv_status check_choice(const char *name, unsigned value, unsigned first, unsigned last)
{
    return value == 0 || (value >= first && value <= last)
               ? SIFTKV_OK
               : FAIL(SIFTKV_INVALID, "%d is not a choice of `%s`", (int)value, name);
}

siftkv_status siftkv_options_resolve(const siftkv_options *given, siftkv_options *resolved)
{
    *resolved = (siftkv_options)SIFTKV_OPTIONS_INIT;
    if (given) {
        TRY(copy_known_fields(given, resolved));
    }
    TRY(check_choice("access", resolved->access, SIFTKV_ACCESS_MMAP, SIFTKV_ACCESS_DIRECT));
    TRY(check_choice("filtering", resolved->filtering, SIFTKV_FILTER_NONE, SIFTKV_FILTER_FUSE));
    TRY(check_choice("compression", resolved->compression, SIFTKV_COMPRESSION_NONE,
                     SIFTKV_COMPRESSION_LZ4));
    const double bits = resolved->filter_bits_per_key;
    if (bits != 0 && !(bits >= 1 && bits <= MAX_FILTER_BITS_PER_KEY)) {
        return FAIL(SIFTKV_INVALID, "filter_bits_per_key is %g; it must be from 1 to %d", bits,
                    MAX_FILTER_BITS_PER_KEY);
    }
    if (resolved->prefix_size > SIFTKV_MAX_KEY_SIZE &&
        resolved->prefix_size != SIFTKV_PREFIX_NONE) {
        return FAIL(SIFTKV_INVALID, "prefix_size is %zu; no key is longer than %zu bytes",
                    resolved->prefix_size, SIFTKV_MAX_KEY_SIZE);
    }
    if ((resolved->flags & ~(uint64_t)SIFTKV_SHARED) != 0) {
        return FAIL(SIFTKV_INVALID, "flags is %#" PRIx64 "; the only flag is SIFTKV_SHARED",
                    resolved->flags);
    }
    if (resolved->flags == SIFTKV_SHARED && resolved->read_only) {
        return FAIL(SIFTKV_INVALID, "SIFTKV_SHARED is for writers; a read-only handle works beside "
                                    "them without it");
    }
    if (resolved->write_buffer_bytes == 0) {
        resolved->write_buffer_bytes = resolved->flags == SIFTKV_SHARED
                                           ? SHARED_WRITE_BUFFER_BYTES
                                           : DEFAULT_WRITE_BUFFER_BYTES;
    }
    if (resolved->write_buffer_bytes < SMALLEST_WRITE_BUFFER ||
        resolved->write_buffer_bytes > MAX_MEMTABLE_CAPACITY) {
        return FAIL(SIFTKV_INVALID, "write_buffer_bytes is %zu; it must be from %d to %d (1 GiB)",
                    resolved->write_buffer_bytes, SMALLEST_WRITE_BUFFER, MAX_MEMTABLE_CAPACITY);
    }
    resolved->must_exist |= resolved->read_only;
    return SIFTKV_OK;
}

siftkv_status siftkv_settings_new(const siftkv_options *options, struct settings *made)
{
    *made = (struct settings){.hash_seed = options->hash_seed,
                              .has_filters = true,
                              .filter_bits_per_key = DEFAULT_FILTER_BITS_PER_KEY};
    TRY(random_number(&made->store_id));
    if (made->hash_seed == 0) {
        TRY(random_number(&made->hash_seed));
    }
    (void)siftkv_settings_update(made, options);
    return SIFTKV_OK;
}

bool siftkv_settings_update(struct settings *settings, const siftkv_options *options)
{
    const struct settings before = *settings;
    if (options->filtering != SIFTKV_FILTER_DEFAULT || options->filter_bits_per_key != 0) {
        settings->has_filters = options->filtering != SIFTKV_FILTER_NONE;
    }
    if (options->filtering != SIFTKV_FILTER_DEFAULT) {
        settings->has_fuse = options->filtering == SIFTKV_FILTER_FUSE;
    }
    if (options->compression != SIFTKV_COMPRESSION_DEFAULT) {
        settings->has_lz4 = options->compression == SIFTKV_COMPRESSION_LZ4;
    }
    if (options->filter_bits_per_key != 0) {
        settings->filter_bits_per_key = options->filter_bits_per_key;
    }
    if (options->prefix_size != 0) {
        settings->prefix_size =
            options->prefix_size == SIFTKV_PREFIX_NONE ? 0 : options->prefix_size;
    }
    return !settings_equal(settings, &before);
}
