#include "bench/stores/lmdb.h"

#include "bench/data/key_set.h"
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
    if (request->mode == OPEN_WRITER || request->mode == OPEN_WINDOW) {
        mkdir(path, 0700); /* mdb_env_open reports a directory that is still missing */
    }
    /* With MDB_WRITEMAP a synced commit would have the kernel look through the whole map. */
    const unsigned flags = request->mode == OPEN_BRIEF_READER ? MDB_RDONLY
                           : request->syncs                   ? 0
                                                              : MDB_NOSYNC | MDB_WRITEMAP;
    MDB_env *environment;
    lmdb_check(mdb_env_create(&environment));
    lmdb_check(mdb_env_set_mapsize(environment, 4 * request->data_bytes + SPARE_MAP_BYTES));
    lmdb_check(mdb_env_set_maxdbs(environment, request->mode == OPEN_WINDOW ? 2 : 0));
    lmdb_check(mdb_env_open(environment, path, flags | MDB_NOTLS, 0600));
    return environment;
}

static void close_store(void *store)
{
    mdb_env_close(store);
}

static lmdb_reader begin(MDB_env *environment, unsigned flags)
{
    lmdb_reader begun = {0};
    lmdb_check(mdb_txn_begin(environment, NULL, flags, &begun.transaction));
    lmdb_check(mdb_dbi_open(begun.transaction, NULL, 0, &begun.database));
    return begun;
}

static void write_batch(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                        size_t count)
{
    const lmdb_reader writer = begin(store, 0);
    for (size_t i = 0; i < count; i++) {
        MDB_val key = lmdb_value(keys[i]), value = values != NULL ? lmdb_value(values[i]) : key;
        lmdb_found(values != NULL ? mdb_put(writer.transaction, writer.database, &key, &value, 0)
                                  : mdb_del(writer.transaction, writer.database, &key, NULL));
    }
    lmdb_check(mdb_txn_commit(writer.transaction));
}

/* A commit that has changed nothing writes nothing. */
static void put_if_absent(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                          size_t count, bool *inserted)
{
    const lmdb_reader writer = begin(store, 0);
    for (size_t i = 0; i < count; i++) {
        MDB_val key = lmdb_value(keys[i]), value = lmdb_value(values[i]);
        const int code =
            mdb_put(writer.transaction, writer.database, &key, &value, MDB_NOOVERWRITE);
        inserted[i] = code != MDB_KEYEXIST;
        lmdb_check(inserted[i] ? code : MDB_SUCCESS);
    }
    lmdb_check(mdb_txn_commit(writer.transaction));
}

/* A record of the queue has a time as its key, and the ids that expire then as its value. */
static void sweep(MDB_txn *transaction, MDB_dbi ids, MDB_dbi queue, uint64_t now)
{
    MDB_cursor *cursor;
    lmdb_check(mdb_cursor_open(transaction, queue, &cursor));
    MDB_val time, due;
    while (lmdb_found(mdb_cursor_get(cursor, &time, &due, MDB_FIRST)) &&
           key_word(lmdb_slice(time), 0) <= now) {
        char copy[WRITE_BATCH_KEYS][RANDOM_KEY_BYTES]; /* `due` lasts only until the next change */
        memcpy(copy, due.mv_data, due.mv_size);
        lmdb_check(mdb_cursor_del(cursor, 0));
        for (size_t i = 0; i < due.mv_size / RANDOM_KEY_BYTES; i++) {
            lmdb_check(mdb_del(transaction, ids, &(MDB_val){RANDOM_KEY_BYTES, copy[i]}, NULL));
        }
    }
    mdb_cursor_close(cursor);
}

/* The sweep comes first, so any id that is left is alive. */
static void admit(void *store, const arrivals *batch, bool *admitted)
{
    MDB_txn *transaction;
    MDB_dbi ids, queue;
    lmdb_check(mdb_txn_begin(store, NULL, 0, &transaction));
    lmdb_check(mdb_dbi_open(transaction, "ids", MDB_CREATE, &ids));
    lmdb_check(mdb_dbi_open(transaction, "queue", MDB_CREATE, &queue));
    sweep(transaction, ids, queue, batch->now);
    char fresh[WRITE_BATCH_KEYS][RANDOM_KEY_BYTES];
    size_t fresh_count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        MDB_val id = lmdb_value(batch->ids[i]), value = lmdb_value(batch->values[i]);
        const int code = mdb_put(transaction, ids, &id, &value, MDB_NOOVERWRITE);
        admitted[i] = code != MDB_KEYEXIST;
        if (admitted[i]) {
            lmdb_check(code);
            memcpy(fresh[fresh_count++], id.mv_data, RANDOM_KEY_BYTES);
        }
    }
    uint64_t expiry = htobe64(batch->expiry);
    lmdb_check(mdb_put(transaction, queue, &(MDB_val){sizeof expiry, &expiry},
                       &(MDB_val){fresh_count * RANDOM_KEY_BYTES, fresh}, MDB_APPEND));
    lmdb_check(mdb_txn_commit(transaction));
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
    mdb_cursor_close(self->cursor);
    mdb_txn_abort(self->transaction);
    free(self);
}

static void refresh(void *reader)
{
    const lmdb_reader *const self = reader;
    mdb_txn_reset(self->transaction);
    lmdb_check(mdb_txn_renew(self->transaction));
    if (self->cursor != NULL) {
        lmdb_check(mdb_cursor_renew(self->transaction, self->cursor));
    }
}

static bool get(void *reader, siftkv_slice key, siftkv_slice *value)
{
    const lmdb_reader *const self = reader;
    MDB_val wanted = lmdb_value(key), stored = {0};
    const bool found = lmdb_found(mdb_get(self->transaction, self->database, &wanted, &stored));
    *value = lmdb_slice(stored);
    return found;
}

static bool seek(lmdb_reader *self, MDB_val *key, MDB_val *value)
{
    if (self->cursor == NULL) {
        lmdb_check(mdb_cursor_open(self->transaction, self->database, &self->cursor));
    }
    const MDB_cursor_op move = key->mv_size > 0 ? MDB_SET_RANGE : MDB_FIRST;
    return lmdb_found(mdb_cursor_get(self->cursor, key, value, move));
}

static void scan(void *reader, siftkv_slice from, uint64_t limit, scan_tally *tally)
{
    lmdb_reader *const self = reader;
    MDB_val key = lmdb_value(from), value;
    for (bool more = seek(self, &key, &value); more;
         more = --limit > 0 && lmdb_found(mdb_cursor_get(self->cursor, &key, &value, MDB_NEXT))) {
        tally_entry(tally, lmdb_slice(key), lmdb_slice(value));
    }
}

static bool has_prefix(void *reader, siftkv_slice prefix)
{
    MDB_val key = lmdb_value(prefix), value;
    return seek(reader, &key, &value) && starts_with(lmdb_slice(key), prefix);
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
    .admit = admit,
    .put_if_absent = put_if_absent,
    .open_reader = open_reader,
    .close_reader = close_reader,
    .refresh = refresh,
    .get = get,
    .scan = scan,
    .has_prefix = has_prefix,
};
