#include "bench/harness/support.h"
#include "bench/stores/driver.h"

#include <stdlib.h>

typedef struct {
    siftkv *db;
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
    options.read_only = request->mode != OPEN_WRITER && request->mode != OPEN_BRIEF_WRITER;
    options.access = request->mode == OPEN_MAPPED   ? SIFTKV_ACCESS_MMAP
                     : request->mode == OPEN_DIRECT ? SIFTKV_ACCESS_DIRECT
                                                    : SIFTKV_ACCESS_PREAD;
    options.filter_bits_per_key = options.read_only ? 0 : request->bits_per_key;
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
        must(siftkv_batch_put(batch, keys[i], values[i]));
    }
    must(siftkv_write(store, batch));
}

static void settle(void *store)
{
    must(siftkv_wait_idle(store));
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
    free(self);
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

static size_t get_many(void *reader, const siftkv_slice *keys, size_t count)
{
    reader_state *const self = reader;
    bool found[LOOKUP_BATCH_KEYS];
    must(siftkv_get_many(self->db, keys, count, found, self->values));
    size_t found_count = 0;
    for (size_t i = 0; i < count; i++) {
        found_count += found[i];
    }
    return found_count;
}

static void scan(void *reader, scan_tally *tally)
{
    const reader_state *const self = reader;
    siftkv_cursor *cursor;
    must(siftkv_cursor_open(self->db, NULL, NULL, &cursor));
    siftkv_slice key, value;
    while (must(siftkv_cursor_next(cursor, &key, &value)) == SIFTKV_OK) {
        tally_entry(tally, key, value);
    }
    siftkv_cursor_close(cursor);
}

const store_driver driver_siftkv = {
    .name = "siftkv",
    .max_key_size = SIFTKV_MAX_KEY_SIZE,
    .disk_factor = 2.2,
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
