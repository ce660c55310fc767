#include "bench/stores/lmdb.h"

#include "bench/harness/support.h"
#include "bench/stores/driver.h"

#include <stdlib.h>
#include <sys/stat.h>

#define SPARE_MAP_BYTES ((size_t)16 << 30)

void lmdb_check(int code)
{
    if (code != MDB_SUCCESS) {
        die("lmdb: %s", mdb_strerror(code));
    }
}

bool lmdb_found(int code)
{
    if (code != MDB_NOTFOUND) {
        lmdb_check(code);
    }
    return code == MDB_SUCCESS;
}

static char *describe(void)
{
    int major, minor, patch;
    mdb_version(&major, &minor, &patch);
    return text_of("%d.%d.%d, MDB_NOSYNC, MDB_WRITEMAP, one reused read transaction a thread",
                   major, minor, patch);
}

static void *open_store(const char *path, const open_request *request)
{
    if (request->mode == OPEN_WRITER) {
        mkdir(path, 0700); /* mdb_env_open reports a directory that is still missing */
    }
    const unsigned flags =
        request->mode == OPEN_BRIEF_READER ? MDB_RDONLY : MDB_NOSYNC | MDB_WRITEMAP;
    MDB_env *environment;
    lmdb_check(mdb_env_create(&environment));
    lmdb_check(mdb_env_set_mapsize(environment, 4 * request->data_bytes + SPARE_MAP_BYTES));
    lmdb_check(mdb_env_open(environment, path, flags | MDB_NOTLS, 0600));
    return environment;
}

static void close_store(void *store)
{
    mdb_env_close(store);
}

static lmdb_reader begin(MDB_env *environment, unsigned flags)
{
    lmdb_reader begun;
    lmdb_check(mdb_txn_begin(environment, NULL, flags, &begun.transaction));
    lmdb_check(mdb_dbi_open(begun.transaction, NULL, 0, &begun.database));
    return begun;
}

static void write_batch(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                        size_t count)
{
    const lmdb_reader writer = begin(store, 0);
    for (size_t i = 0; i < count; i++) {
        MDB_val key = lmdb_value(keys[i]), value = lmdb_value(values[i]);
        lmdb_check(mdb_put(writer.transaction, writer.database, &key, &value, 0));
    }
    lmdb_check(mdb_txn_commit(writer.transaction));
}

static void *open_reader(void *store)
{
    lmdb_reader *const self = allocate(1, sizeof *self);
    *self = begin(store, MDB_RDONLY);
    return self;
}

static void close_reader(void *reader)
{
    lmdb_reader *const self = reader;
    mdb_txn_abort(self->transaction);
    free(self);
}

static bool get(void *reader, siftkv_slice key, siftkv_slice *value)
{
    const lmdb_reader *const self = reader;
    MDB_val wanted = lmdb_value(key), stored = {0};
    const bool found = lmdb_found(mdb_get(self->transaction, self->database, &wanted, &stored));
    *value = lmdb_slice(stored);
    return found;
}

static void scan(void *reader, scan_tally *tally)
{
    const lmdb_reader *const self = reader;
    MDB_cursor *cursor;
    lmdb_check(mdb_cursor_open(self->transaction, self->database, &cursor));
    MDB_val key, value;
    while (lmdb_found(mdb_cursor_get(cursor, &key, &value, MDB_NEXT))) {
        tally_entry(tally, lmdb_slice(key), lmdb_slice(value));
    }
    mdb_cursor_close(cursor);
}

const store_driver driver_lmdb = {
    .name = "lmdb",
    .max_key_size = 511,
    .disk_factor = 2,
    .reads_by_mapping = true,
    .writes_by_mapping = true,
    .describe = describe,
    .open = open_store,
    .close = close_store,
    .write = write_batch,
    .open_reader = open_reader,
    .close_reader = close_reader,
    .get = get,
    .scan = scan,
};
