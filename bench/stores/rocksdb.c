#include "bench/harness/process.h"
#include "bench/harness/support.h"
#include "bench/stores/driver.h"

#include <rocksdb/c.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

/* The C API has had the batched MultiGet since 7.3, and the Ribbon filter since before that. */
#define IS_RECENT (100 * BENCH_ROCKSDB_MAJOR + BENCH_ROCKSDB_MINOR >= 703)

/* From version 9 on this cache sizes its own table, and it is faster than the LRU cache. */
#if BENCH_ROCKSDB_MAJOR >= 9
#define CACHE_NAME "HyperClock"
#define create_cache(bytes) rocksdb_cache_create_hyper_clock(bytes, 0)
#else
#define CACHE_NAME "LRU"
#define create_cache(bytes) rocksdb_cache_create_lru(bytes)
#endif

enum { BRIEF_OPEN_FILES = 20, EXPIRY_BYTES = sizeof(uint64_t) };

typedef struct {
    rocksdb_t *db;
    rocksdb_column_family_handle_t *family;
    rocksdb_writeoptions_t *write_options;
    rocksdb_writebatch_t *batch;
    rocksdb_compactionfilter_t *expiry_filter;
    _Atomic uint64_t now; /* for the filter, which runs on RocksDB's threads */
    bool written, has_prefixes;
} store_state;

typedef struct {
    const store_state *store;
    rocksdb_readoptions_t *options;
    rocksdb_pinnableslice_t *values[LOOKUP_BATCH_KEYS]; /* those of the last lookup */
    size_t value_count;
    rocksdb_iterator_t *cursor; /* NULL until a seek, and after a refresh */
} reader_state;

static void check(const char *error)
{
    if (error != NULL) {
        die("rocksdb: %s", error);
    }
}

/* The probe is chosen when RocksDB is compiled. The vector one has a table of the powers of its
 * multiplier, and the plain one has none. */
static bool has_vector_probe(void)
{
    const uint32_t multiplier = 0x9E3779B9, square = multiplier * multiplier;
    const uint32_t powers[] = {square, square * multiplier};
    return library_contains("rocksdb_open", powers, sizeof powers);
}

static char *describe(void)
{
    return text_of("%s, memtable filter, block hash index, %spinned gets, %s "
                   "block cache that holds the data, no compression, perf counters off%s%s",
                   BENCH_ROCKSDB_VERSION, IS_RECENT ? "batched MultiGet, " : "", CACHE_NAME,
                   library_assertions("rocksdb_open"),
                   has_vector_probe() ? "" : "; this build lacks the AVX2 Bloom probe");
}

static rocksdb_filterpolicy_t *make_filter(const store_settings *settings)
{
    const uint16_t bits = (uint16_t)filter_bits(settings);
#if IS_RECENT
    if (settings->dense_filter) {
        return rocksdb_filterpolicy_create_ribbon(bits);
    }
#endif
    return rocksdb_filterpolicy_create_bloom_full(bits);
}

/* Filters and indexes stay with the open files, outside the block cache, which is fastest. */
static void set_table_options(rocksdb_options_t *options, const open_request *request)
{
    rocksdb_block_based_table_options_t *const table = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_filter_policy(table, make_filter(&request->settings));
#if !IS_RECENT /* later versions write the faster Bloom filter of this format unasked */
    rocksdb_block_based_options_set_format_version(table, 5);
#endif
    rocksdb_block_based_options_set_data_block_index_type(
        table, rocksdb_block_based_table_data_block_index_type_binary_search_and_hash);
    if (request->mode == OPEN_WRITER || request->mode == OPEN_WINDOW) {
        rocksdb_cache_t *const cache = create_cache(resident_bytes(request));
        rocksdb_block_based_options_set_block_cache(table, cache);
        rocksdb_cache_destroy(cache);
    } else {
        rocksdb_block_based_options_set_no_block_cache(table, true);
    }
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
}

/* For settings that some version's C API has no call for. Destroys `options`. */
static rocksdb_options_t *amended(rocksdb_options_t *options, const char *settings)
{
    rocksdb_options_t *const result = rocksdb_options_create();
    char *error = NULL;
    rocksdb_get_options_from_string(options, settings, result, &error);
    check(error);
    rocksdb_options_destroy(options);
    return result;
}

static rocksdb_options_t *make_options(const open_request *request)
{
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, true);
    rocksdb_options_set_compression(options, rocksdb_no_compression);
    rocksdb_options_set_write_buffer_size(options, WRITE_BUFFER_BYTES);
    rocksdb_options_set_use_direct_reads(options, request->mode == OPEN_DIRECT);
    if (request->mode == OPEN_BRIEF_READER || request->mode == OPEN_BRIEF_WRITER) {
        /* With no limit it would read every file's filter and index before returning. */
        rocksdb_options_set_max_open_files(options, BRIEF_OPEN_FILES);
        rocksdb_options_set_max_file_opening_threads(options, 1);
        rocksdb_options_set_skip_stats_update_on_db_open(options, true);
    } else {
        options = amended(options, "memtable_whole_key_filtering=true");
        rocksdb_options_increase_parallelism(options, (int)larger(2, (uint64_t)get_nprocs()));
        rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.02);
    }
    if (request->settings.prefix_size > 0) {
        rocksdb_options_set_prefix_extractor(
            options, rocksdb_slicetransform_create_fixed_prefix(request->settings.prefix_size));
    }
    set_table_options(options, request);
    return options;
}

/* In a window each value starts with its expiry. Lookups check it, and compactions drop by it.
 * RocksDB's own TTL databases would return an expired key until it is compacted. */
static bool has_expired(siftkv_slice value, uint64_t now)
{
    return key_word(value, 0) <= now;
}

/* NOLINTBEGIN(readability-non-const-parameter): RocksDB fixes this signature */
static unsigned char drop_if_expired(void *store, int level, const char *key, size_t key_size,
                                     const char *value, size_t value_size, char **new_value,
                                     size_t *new_size, unsigned char *changed)
{
    (void)level, (void)key, (void)key_size, (void)new_value, (void)new_size, (void)changed;
    return has_expired((siftkv_slice){value, value_size}, ((store_state *)store)->now);
}
/* NOLINTEND(readability-non-const-parameter) */

static const char *name_filter(void *store)
{
    (void)store;
    return "expiry";
}

static void leave_alone(void *store)
{
    (void)store;
}

static void *open_store(const char *path, const open_request *request)
{
    store_state *const self = allocate(1, sizeof *self);
    rocksdb_options_t *const options = make_options(request);
    self->has_prefixes = request->settings.prefix_size > 0;
    self->expiry_filter =
        rocksdb_compactionfilter_create(self, leave_alone, drop_if_expired, name_filter);
    if (request->mode == OPEN_WINDOW) {
        rocksdb_options_set_compaction_filter(options, self->expiry_filter);
    }
    /* The batched MultiGet needs the column family's handle, which only these calls return. */
    const char *names[] = {"default"};
    const rocksdb_options_t *families[] = {options};
    char *error = NULL;
    if (is_writer(request->mode)) {
        self->db =
            rocksdb_open_column_families(options, path, 1, names, families, &self->family, &error);
    } else {
        self->db = rocksdb_open_for_read_only_column_families(options, path, 1, names, families,
                                                              &self->family, false, &error);
    }
    check(error);
    rocksdb_options_destroy(options);
    self->write_options = rocksdb_writeoptions_create();
    self->batch = rocksdb_writebatch_create();
    return self;
}

static void flush(void *store)
{
    rocksdb_flushoptions_t *const options = rocksdb_flushoptions_create();
    char *error = NULL;
    rocksdb_flush(((const store_state *)store)->db, options, &error);
    check(error);
    rocksdb_flushoptions_destroy(options);
}

static void close_store(void *store)
{
    store_state *const self = store;
    if (self->written) { /* or every later open would replay the log */
        flush(self);
        process_wait_until_quiet();
    }
    rocksdb_writebatch_destroy(self->batch);
    rocksdb_writeoptions_destroy(self->write_options);
    rocksdb_column_family_handle_destroy(self->family);
    rocksdb_close(self->db);
    rocksdb_compactionfilter_destroy(self->expiry_filter);
    free(self);
}

static void write_batch(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                        size_t count)
{
    store_state *const self = store;
    rocksdb_set_perf_level(rocksdb_disable);
    rocksdb_writebatch_clear(self->batch);
    for (size_t i = 0; i < count; i++) {
        if (values != NULL) {
            rocksdb_writebatch_put(self->batch, keys[i].data, keys[i].size, values[i].data,
                                   values[i].size);
        } else {
            rocksdb_writebatch_delete(self->batch, keys[i].data, keys[i].size);
        }
    }
    char *error = NULL;
    rocksdb_write(self->db, self->write_options, self->batch, &error);
    check(error);
    self->written = true;
}

static void settle(void *store)
{
    (void)store;
    process_wait_until_quiet(); /* version 7 has no call that waits */
}

static void compact(void *store)
{
    rocksdb_compact_range(((const store_state *)store)->db, NULL, 0, NULL, 0);
}

static uint64_t lookup_bytes(void *store)
{
    uint64_t bytes;
    if (rocksdb_property_int(((const store_state *)store)->db, "rocksdb.estimate-table-readers-mem",
                             &bytes) != 0) {
        die("rocksdb: it does not tell the memory of its filters and indexes");
    }
    return bytes;
}

static void *open_reader(void *store)
{
    reader_state *const self = allocate(1, sizeof *self);
    self->store = store;
    self->options = rocksdb_readoptions_create();
    rocksdb_set_perf_level(rocksdb_disable);
    return self;
}

static void drop_values(reader_state *self)
{
    while (self->value_count > 0) {
        rocksdb_pinnableslice_destroy(self->values[--self->value_count]);
    }
}

static siftkv_slice hold_value(reader_state *self, rocksdb_pinnableslice_t *pinned)
{
    self->values[self->value_count++] = pinned;
    siftkv_slice value;
    value.data = rocksdb_pinnableslice_value(pinned, &value.size);
    return value;
}

static void refresh(void *reader)
{
    reader_state *const self = reader;
    if (self->cursor != NULL) {
        rocksdb_iter_destroy(self->cursor);
    }
    self->cursor = NULL;
}

static void close_reader(void *reader)
{
    reader_state *const self = reader;
    refresh(self);
    drop_values(self);
    rocksdb_readoptions_destroy(self->options);
    free(self);
}

static rocksdb_pinnableslice_t *find(const reader_state *self, siftkv_slice key)
{
    char *error = NULL;
    rocksdb_pinnableslice_t *const pinned =
        rocksdb_get_pinned(self->store->db, self->options, key.data, key.size, &error);
    check(error);
    return pinned;
}

static bool get(void *reader, siftkv_slice key, siftkv_slice *value)
{
    drop_values(reader);
    rocksdb_pinnableslice_t *const pinned = find(reader, key);
    if (pinned != NULL) {
        *value = hold_value(reader, pinned);
    }
    return pinned != NULL;
}

/* Sets each of `found` to its key's value, or to NULL. */
static void find_many(const reader_state *self, const siftkv_slice *keys, size_t count,
                      rocksdb_pinnableslice_t **found)
{
#if IS_RECENT
    const char *starts[LOOKUP_BATCH_KEYS] = {0};
    size_t sizes[LOOKUP_BATCH_KEYS] = {0};
    for (size_t i = 0; i < count; i++) {
        starts[i] = keys[i].data;
        sizes[i] = keys[i].size;
    }
    char *errors[LOOKUP_BATCH_KEYS];
    rocksdb_batched_multi_get_cf(self->store->db, self->options, self->store->family, count, starts,
                                 sizes, found, errors, false);
    for (size_t i = 0; i < count; i++) {
        check(errors[i]);
    }
#else
    for (size_t i = 0; i < count; i++) {
        found[i] = find(self, keys[i]);
    }
#endif
}

static size_t get_many(void *reader, const siftkv_slice *keys, size_t count, siftkv_slice *values)
{
    drop_values(reader);
    rocksdb_pinnableslice_t *found[LOOKUP_BATCH_KEYS];
    find_many(reader, keys, count, found);
    size_t found_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (found[i] != NULL) {
            values[found_count++] = hold_value(reader, found[i]);
        }
    }
    return found_count;
}

/* With one writer a lookup and a write need no transaction. No new id comes twice in a batch. */
static void admit(void *store, const arrivals *batch, bool *admitted)
{
    static char records[WRITE_BATCH_KEYS][EXPIRY_BYTES + VALUE_BYTES];
    static siftkv_slice keys[WRITE_BATCH_KEYS], values[WRITE_BATCH_KEYS];
    ((store_state *)store)->now = batch->now;
    const uint64_t expiry = htobe64(batch->expiry);
    reader_state *const reader = open_reader(store);
    rocksdb_pinnableslice_t *found[LOOKUP_BATCH_KEYS];
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (i % LOOKUP_BATCH_KEYS == 0) {
            drop_values(reader);
            find_many(reader, batch->ids + i, smaller(LOOKUP_BATCH_KEYS, batch->count - i), found);
        }
        rocksdb_pinnableslice_t *const pinned = found[i % LOOKUP_BATCH_KEYS];
        admitted[i] = pinned == NULL || has_expired(hold_value(reader, pinned), batch->now);
        if (admitted[i]) {
            memcpy(records[i], &expiry, EXPIRY_BYTES);
            memcpy(records[i] + EXPIRY_BYTES, batch->values[i].data, VALUE_BYTES);
            keys[count] = batch->ids[i];
            values[count++] = (siftkv_slice){records[i], sizeof records[i]};
        }
    }
    close_reader(reader);
    write_batch(store, keys, values, count);
}

static bool on_entry(const rocksdb_iterator_t *cursor)
{
    if (rocksdb_iter_valid(cursor)) {
        return true;
    }
    char *error = NULL;
    rocksdb_iter_get_error(cursor, &error);
    check(error);
    return false;
}

/* A reader either scans or asks for prefixes. Only the latter may use the prefix filters. */
static bool seek(reader_state *self, siftkv_slice key, bool within_prefix)
{
    if (self->cursor == NULL) {
        rocksdb_readoptions_set_total_order_seek(self->options, !within_prefix);
        rocksdb_readoptions_set_prefix_same_as_start(self->options, within_prefix);
        self->cursor = rocksdb_create_iterator(self->store->db, self->options);
    }
    rocksdb_iter_seek(self->cursor, key.data, key.size);
    return on_entry(self->cursor);
}

static siftkv_slice key_at(const rocksdb_iterator_t *cursor)
{
    siftkv_slice key;
    key.data = rocksdb_iter_key(cursor, &key.size);
    return key;
}

static void scan(void *reader, siftkv_slice from, uint64_t limit, scan_tally *tally)
{
    reader_state *const self = reader;
    for (bool more = seek(self, from, false); more; more = on_entry(self->cursor)) {
        siftkv_slice value;
        value.data = rocksdb_iter_value(self->cursor, &value.size);
        tally_entry(tally, key_at(self->cursor), value);
        if (--limit == 0) {
            break;
        }
        rocksdb_iter_next(self->cursor);
    }
}

static bool has_prefix(void *reader, siftkv_slice prefix)
{
    reader_state *const self = reader;
    return seek(self, prefix, self->store->has_prefixes) &&
           starts_with(key_at(self->cursor), prefix);
}

const store_driver driver_rocksdb = {
    .name = "rocksdb",
    .max_key_size = SIFTKV_MAX_KEY_SIZE,
    .disk_factor = 2,
    .caches_data = true,
    .has_filters = true,
    .dense_filter = IS_RECENT ? "Ribbon" : NULL,
    .describe = describe,
    .open = open_store,
    .close = close_store,
    .write = write_batch,
    .admit = admit,
    .settle = settle,
    .flush = flush,
    .compact = compact,
    .lookup_bytes = lookup_bytes,
    .open_reader = open_reader,
    .close_reader = close_reader,
    .refresh = refresh,
    .get = get,
    .get_many = get_many,
    .scan = scan,
    .has_prefix = has_prefix,
};
