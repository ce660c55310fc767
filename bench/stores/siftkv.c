#include "bench/harness/support.h"
#include "bench/stores/driver.h"

#include <stdlib.h>

typedef struct {
    siftkv *db, *snapshot;
    siftkv_buffer values[LOOKUP_BATCH_KEYS];
} reader_state;

static char *describe(void)
{
    return text_of("%s, defaults (checksums on, pread); probe path %s", siftkv_version(),
                   siftkv_probe_path());
}

static void *open_store(const char *path, const open_request *request)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    const open_mode mode = request->mode;
    const store_settings *const settings = &request->settings;
    options.read_only = !is_writer(mode);
    options.access = mode == OPEN_MAPPED   ? SIFTKV_ACCESS_MMAP
                     : mode == OPEN_DIRECT ? SIFTKV_ACCESS_DIRECT
                                           : SIFTKV_ACCESS_PREAD;
    const bool resident = settings->resident || mode == OPEN_RESIDENT;
    options.cache_bytes = mode == OPEN_CACHED ? SMALL_CACHE_BYTES
                          : resident          ? resident_bytes(request)
                                              : 0;
    if (!options.read_only) {
        options.filtering = settings->dense_filter ? SIFTKV_FILTER_FUSE : SIFTKV_FILTER_DEFAULT;
        options.filter_bits_per_key = settings->bits_per_key;
        options.prefix_size = settings->prefix_size;
        options.write_buffer_bytes = request->write_buffer_bytes;
        options.ttl_ms = request->ttl_ms;
        options.sync_writes = request->syncs;
        options.flags = mode == OPEN_SHARED ? SIFTKV_SHARED : 0;
    }
    siftkv *db;
    must(siftkv_open(path, &options, &db));
    return db;
}

static void close_store(void *store)
{
    must(siftkv_close(store));
}

static void write_batch(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                        size_t count)
{
    static siftkv_batch *batch; /* reused, as the peers' are; only one thread writes at a time */
    if (batch == NULL) {
        must(siftkv_batch_new(&batch));
    }
    siftkv_batch_clear(batch);
    for (size_t i = 0; i < count; i++) {
        must(values != NULL ? siftkv_batch_put(batch, keys[i], values[i])
                            : siftkv_batch_delete(batch, keys[i]));
    }
    must(siftkv_write(store, batch));
}

static void admit(void *store, const arrivals *batch, bool *admitted)
{
    must(siftkv_put_many_if_absent(store, batch->ids, batch->values, batch->count, admitted));
}

static void put_if_absent(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                          size_t count, bool *inserted)
{
    if (count == 1) {
        *inserted = must(siftkv_put_if_absent(store, *keys, *values)) == SIFTKV_OK;
    } else {
        must(siftkv_put_many_if_absent(store, keys, values, count, inserted));
    }
}

static void settle(void *store)
{
    must(siftkv_wait_idle(store));
}

static void flush(void *store)
{
    must(siftkv_flush(store));
}

static void compact(void *store)
{
    must(siftkv_compact(store));
}

static uint64_t lookup_bytes(void *store)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    must(siftkv_read_stats(store, &stats));
    return stats.filter_bytes + stats.index_bytes;
}

static void *open_reader(void *store)
{
    reader_state *const self = allocate(1, sizeof *self);
    self->db = store;
    return self;
}

static void close_reader(void *reader)
{
    reader_state *const self = reader;
    for (size_t i = 0; i < LOOKUP_BATCH_KEYS; i++) {
        siftkv_buffer_free(&self->values[i]);
    }
    must(siftkv_close(self->snapshot));
    free(self);
}

static void take_snapshot(void *reader)
{
    reader_state *const self = reader;
    must(siftkv_snapshot(self->db, &self->snapshot));
    self->db = self->snapshot;
}

static bool get(void *reader, siftkv_slice key, siftkv_slice *value)
{
    reader_state *const self = reader;
    if (must(siftkv_get(self->db, key, self->values)) != SIFTKV_OK) {
        return false;
    }
    *value = (siftkv_slice){self->values[0].data, self->values[0].size};
    return true;
}

static size_t get_many(void *reader, const siftkv_slice *keys, size_t count, siftkv_slice *values)
{
    reader_state *const self = reader;
    bool found[LOOKUP_BATCH_KEYS];
    must(siftkv_get_many(self->db, keys, count, found, self->values));
    size_t found_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (found[i]) {
            values[found_count++] = (siftkv_slice){self->values[i].data, self->values[i].size};
        }
    }
    return found_count;
}

/* A cursor is fixed at its moment, so each scan opens one. */
static void scan(void *reader, siftkv_slice from, uint64_t limit, scan_tally *tally)
{
    const reader_state *const self = reader;
    siftkv_cursor *cursor;
    must(siftkv_cursor_open(self->db, &from, NULL, &cursor));
    siftkv_slice key, value;
    while (limit-- > 0 && must(siftkv_cursor_next(cursor, &key, &value)) == SIFTKV_OK) {
        tally_entry(tally, key, value);
    }
    siftkv_cursor_close(cursor);
}

static bool has_prefix(void *reader, siftkv_slice prefix)
{
    bool found;
    must(siftkv_has_prefix(((const reader_state *)reader)->db, prefix, &found));
    return found;
}

const store_driver driver_siftkv = {
    .name = "siftkv",
    .max_key_size = SIFTKV_MAX_KEY_SIZE,
    .disk_factor = 2.2,
    .has_filters = true,
    .dense_filter = "fuse",
    .describe = describe,
    .open = open_store,
    .close = close_store,
    .write = write_batch,
    .admit = admit,
    .put_if_absent = put_if_absent,
    .settle = settle,
    .flush = flush,
    .compact = compact,
    .lookup_bytes = lookup_bytes,
    .open_reader = open_reader,
    .close_reader = close_reader,
    .take_snapshot = take_snapshot,
    .get = get,
    .get_many = get_many,
    .scan = scan,
    .has_prefix = has_prefix,
};
