#include "bench/harness/process.h"
#include "bench/harness/support.h"
#include "bench/stores/driver.h"

#include <leveldb/c.h>
#include <stdlib.h>

/* LevelDB maps only its first thousand files, and its default of 2 MiB would make more. */
enum { FILE_BYTES = 32 << 20 };

typedef struct {
    leveldb_t *db;
    leveldb_cache_t *cache;
    leveldb_filterpolicy_t *filter;
    leveldb_writeoptions_t *write_options;
    leveldb_writebatch_t *batch;
} store_state;

typedef struct {
    leveldb_t *db;
    leveldb_readoptions_t *options;
    char *value;
    leveldb_iterator_t *cursor; /* NULL until a seek, and after a refresh */
    const leveldb_snapshot_t *snapshot;
} reader_state;

static void check(const char *error)
{
    if (error != NULL) {
        die("leveldb: %s", error);
    }
}

static char *describe(void)
{
    return text_of("%d.%d, %d MiB write buffer flushed after the load, %d "
                   "MiB files, all mapped, no compression, checksums not verified%s",
                   leveldb_major_version(), leveldb_minor_version(), WRITE_BUFFER_BYTES >> 20,
                   FILE_BYTES >> 20, library_assertions("leveldb_open"));
}

static void *open_store(const char *path, const open_request *request)
{
    store_state *const self = allocate(1, sizeof *self);
    self->cache = leveldb_cache_create_lru(resident_bytes(request));
    self->filter = leveldb_filterpolicy_create_bloom((int)filter_bits(&request->settings));
    self->write_options = leveldb_writeoptions_create();
    self->batch = leveldb_writebatch_create();
    leveldb_options_t *const options = leveldb_options_create();
    leveldb_options_set_create_if_missing(options, true);
    leveldb_options_set_compression(options, leveldb_no_compression);
    leveldb_options_set_write_buffer_size(options, request->write_buffer_bytes > 0
                                                       ? request->write_buffer_bytes
                                                       : WRITE_BUFFER_BYTES);
    leveldb_options_set_max_file_size(options, FILE_BYTES);
    leveldb_options_set_cache(options, self->cache);
    leveldb_options_set_filter_policy(options, self->filter);
    char *error = NULL;
    self->db = leveldb_open(options, path, &error);
    check(error);
    leveldb_options_destroy(options);
    return self;
}

static void close_store(void *store)
{
    store_state *const self = store;
    leveldb_close(self->db);
    leveldb_writebatch_destroy(self->batch);
    leveldb_writeoptions_destroy(self->write_options);
    leveldb_filterpolicy_destroy(self->filter);
    leveldb_cache_destroy(self->cache);
    free(self);
}

static void write_batch(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                        size_t count)
{
    const store_state *const self = store;
    leveldb_writebatch_clear(self->batch);
    for (size_t i = 0; i < count; i++) {
        if (values != NULL) {
            leveldb_writebatch_put(self->batch, keys[i].data, keys[i].size, values[i].data,
                                   values[i].size);
        } else {
            leveldb_writebatch_delete(self->batch, keys[i].data, keys[i].size);
        }
    }
    char *error = NULL;
    leveldb_write(self->db, self->write_options, self->batch, &error);
    check(error);
}

static void settle(void *store)
{
    (void)store;
    process_wait_until_quiet(); /* LevelDB has no call that waits */
}

/* Compacting a range that holds no key just flushes the memtable. */
static void flush(void *store)
{
    leveldb_compact_range(((const store_state *)store)->db, "", 0, "", 0);
}

static void compact(void *store)
{
    leveldb_compact_range(((const store_state *)store)->db, NULL, 0, NULL, 0);
}

static void *open_reader(void *store)
{
    reader_state *const self = allocate(1, sizeof *self);
    self->db = ((const store_state *)store)->db;
    self->options = leveldb_readoptions_create();
    return self;
}

static void refresh(void *reader)
{
    reader_state *const self = reader;
    if (self->cursor != NULL) {
        leveldb_iter_destroy(self->cursor);
    }
    self->cursor = NULL;
}

static void take_snapshot(void *reader)
{
    reader_state *const self = reader;
    self->snapshot = leveldb_create_snapshot(self->db);
    leveldb_readoptions_set_snapshot(self->options, self->snapshot);
}

static void close_reader(void *reader)
{
    reader_state *const self = reader;
    refresh(self);
    if (self->snapshot != NULL) {
        leveldb_release_snapshot(self->db, self->snapshot);
    }
    leveldb_free(self->value);
    leveldb_readoptions_destroy(self->options);
    free(self);
}

static bool get(void *reader, siftkv_slice key, siftkv_slice *value)
{
    reader_state *const self = reader;
    if (self->value != NULL) {
        leveldb_free(self->value);
    }
    char *error = NULL;
    self->value = leveldb_get(self->db, self->options, key.data, key.size, &value->size, &error);
    check(error);
    value->data = self->value;
    return self->value != NULL;
}

static bool on_entry(const leveldb_iterator_t *cursor)
{
    if (leveldb_iter_valid(cursor)) {
        return true;
    }
    char *error = NULL;
    leveldb_iter_get_error(cursor, &error);
    check(error);
    return false;
}

static bool seek(reader_state *self, siftkv_slice key)
{
    if (self->cursor == NULL) {
        self->cursor = leveldb_create_iterator(self->db, self->options);
    }
    leveldb_iter_seek(self->cursor, key.data, key.size);
    return on_entry(self->cursor);
}

static siftkv_slice key_at(const leveldb_iterator_t *cursor)
{
    siftkv_slice key;
    key.data = leveldb_iter_key(cursor, &key.size);
    return key;
}

static void scan(void *reader, siftkv_slice from, uint64_t limit, scan_tally *tally)
{
    reader_state *const self = reader;
    for (bool more = seek(self, from); more; more = on_entry(self->cursor)) {
        siftkv_slice value;
        value.data = leveldb_iter_value(self->cursor, &value.size);
        tally_entry(tally, key_at(self->cursor), value);
        if (--limit == 0) {
            break;
        }
        leveldb_iter_next(self->cursor);
    }
}

static bool has_prefix(void *reader, siftkv_slice prefix)
{
    reader_state *const self = reader;
    return seek(self, prefix) && starts_with(key_at(self->cursor), prefix);
}

const store_driver driver_leveldb = {
    .name = "leveldb",
    .max_key_size = SIFTKV_MAX_KEY_SIZE,
    .disk_factor = 2,
    /* The large write buffer that speeds up its writes has no filter. */
    .flush_after_load = true,
    .reads_by_mapping = true,
    .has_filters = true,
    .describe = describe,
    .open = open_store,
    .close = close_store,
    .write = write_batch,
    .settle = settle,
    .flush = flush,
    .compact = compact,
    .open_reader = open_reader,
    .close_reader = close_reader,
    .refresh = refresh,
    .take_snapshot = take_snapshot,
    .get = get,
    .scan = scan,
    .has_prefix = has_prefix,
};
