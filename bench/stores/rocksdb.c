#include "bench/harness/process.h"
#include "bench/harness/support.h"
#include "bench/stores/driver.h"

#include <rocksdb/c.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

/* From version 9 on this cache sizes its own table, and it is faster than the LRU cache. */
#if BENCH_ROCKSDB_MAJOR >= 9
#define CACHE_NAME "HyperClock"
#define create_cache(bytes) rocksdb_cache_create_hyper_clock(bytes, 0)
#else
#define CACHE_NAME "LRU"
#define create_cache(bytes) rocksdb_cache_create_lru(bytes)
#endif

enum { SPARE_CACHE_BYTES = 256 << 20, BRIEF_OPEN_FILES = 20 };

typedef struct {
    rocksdb_t *db;
    rocksdb_column_family_handle_t *family;
    rocksdb_writeoptions_t *write_options;
    rocksdb_writebatch_t *batch;
    bool written;
} store_state;

typedef struct {
    const store_state *store;
    rocksdb_readoptions_t *options;
    rocksdb_pinnableslice_t *value;
} reader_state;

static void check(const char *error)
{
    if (error != NULL) {
        die("rocksdb: %s", error);
    }
}

static char *describe(void)
{
    return text_of("%s, %d-bit Bloom filters, memtable filter, block hash index, batched MultiGet, "
                   "pinned gets, %s block cache that holds the data, no compression, perf "
                   "counters off",
                   BENCH_ROCKSDB_VERSION, FILTER_BITS_PER_KEY, CACHE_NAME);
}

/* Filters and indexes stay with the open files, outside the block cache, which is fastest. */
static void set_table_options(rocksdb_options_t *options, const open_request *request)
{
    rocksdb_block_based_table_options_t *const table = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_filter_policy(
        table, rocksdb_filterpolicy_create_bloom_full(FILTER_BITS_PER_KEY));
    rocksdb_block_based_options_set_data_block_index_type(
        table, rocksdb_block_based_table_data_block_index_type_binary_search_and_hash);
    if (request->mode == OPEN_WRITER) {
        rocksdb_cache_t *const cache = create_cache(2 * request->data_bytes + SPARE_CACHE_BYTES);
        rocksdb_block_based_options_set_block_cache(table, cache);
        rocksdb_cache_destroy(cache);
    } else {
        rocksdb_block_based_options_set_no_block_cache(table, true);
    }
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
}

static rocksdb_options_t *make_options(const open_request *request)
{
    rocksdb_options_t *const options = rocksdb_options_create();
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
        rocksdb_options_increase_parallelism(options, (int)larger(2, (uint64_t)get_nprocs()));
        rocksdb_options_set_memtable_whole_key_filtering(options, true);
        rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.02);
    }
    set_table_options(options, request);
    return options;
}

static void *open_store(const char *path, const open_request *request)
{
    store_state *const self = allocate(1, sizeof *self);
    rocksdb_options_t *const options = make_options(request);
    /* The batched MultiGet needs the column family's handle, which only these calls return. */
    const char *names[] = {"default"};
    const rocksdb_options_t *families[] = {options};
    char *error = NULL;
    if (request->mode == OPEN_WRITER || request->mode == OPEN_BRIEF_WRITER) {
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

static void close_store(void *store)
{
    store_state *const self = store;
    if (self->written) { /* or every later open would replay the log */
        rocksdb_flushoptions_t *const options = rocksdb_flushoptions_create();
        char *error = NULL;
        rocksdb_flush(self->db, options, &error);
        check(error);
        rocksdb_flushoptions_destroy(options);
        process_wait_until_quiet();
    }
    rocksdb_writebatch_destroy(self->batch);
    rocksdb_writeoptions_destroy(self->write_options);
    rocksdb_column_family_handle_destroy(self->family);
    rocksdb_close(self->db);
    free(self);
}

static void write_batch(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                        size_t count)
{
    store_state *const self = store;
    rocksdb_set_perf_level(rocksdb_disable);
    rocksdb_writebatch_clear(self->batch);
    for (size_t i = 0; i < count; i++) {
        rocksdb_writebatch_put(self->batch, keys[i].data, keys[i].size, values[i].data,
                               values[i].size);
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

static void *open_reader(void *store)
{
    reader_state *const self = allocate(1, sizeof *self);
    self->store = store;
    self->options = rocksdb_readoptions_create();
    rocksdb_set_perf_level(rocksdb_disable);
    return self;
}

static void close_reader(void *reader)
{
    reader_state *const self = reader;
    rocksdb_pinnableslice_destroy(self->value);
    rocksdb_readoptions_destroy(self->options);
    free(self);
}

static bool get(void *reader, siftkv_slice key, siftkv_slice *value)
{
    reader_state *const self = reader;
    if (self->value != NULL) {
        rocksdb_pinnableslice_destroy(self->value);
    }
    char *error = NULL;
    self->value = rocksdb_get_pinned(self->store->db, self->options, key.data, key.size, &error);
    check(error);
    if (self->value == NULL) {
        return false;
    }
    value->data = rocksdb_pinnableslice_value(self->value, &value->size);
    return true;
}

static size_t get_many(void *reader, const siftkv_slice *keys, size_t count)
{
    const reader_state *const self = reader;
    const char *starts[LOOKUP_BATCH_KEYS] = {0};
    size_t sizes[LOOKUP_BATCH_KEYS] = {0};
    for (size_t i = 0; i < count; i++) {
        starts[i] = keys[i].data;
        sizes[i] = keys[i].size;
    }
    rocksdb_pinnableslice_t *values[LOOKUP_BATCH_KEYS];
    char *errors[LOOKUP_BATCH_KEYS];
    rocksdb_batched_multi_get_cf(self->store->db, self->options, self->store->family, count, starts,
                                 sizes, values, errors, false);
    size_t found_count = 0;
    for (size_t i = 0; i < count; i++) {
        check(errors[i]);
        if (values[i] != NULL) {
            found_count++;
            rocksdb_pinnableslice_destroy(values[i]);
        }
    }
    return found_count;
}

static void scan(void *reader, scan_tally *tally)
{
    const reader_state *const self = reader;
    rocksdb_iterator_t *const cursor = rocksdb_create_iterator(self->store->db, self->options);
    for (rocksdb_iter_seek_to_first(cursor); rocksdb_iter_valid(cursor);
         rocksdb_iter_next(cursor)) {
        siftkv_slice key, value;
        key.data = rocksdb_iter_key(cursor, &key.size);
        value.data = rocksdb_iter_value(cursor, &value.size);
        tally_entry(tally, key, value);
    }
    char *error = NULL;
    rocksdb_iter_get_error(cursor, &error);
    check(error);
    rocksdb_iter_destroy(cursor);
}

const store_driver driver_rocksdb = {
    .name = "rocksdb",
    .max_key_size = SIFTKV_MAX_KEY_SIZE,
    .disk_factor = 2,
    .reads_directly = true,
    .describe = describe,
    .open = open_store,
    .close = close_store,
    .write = write_batch,
    .settle = settle,
    .open_reader = open_reader,
    .close_reader = close_reader,
    .get = get,
    .get_many = get_many,
    .scan = scan,
};
