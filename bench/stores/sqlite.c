#include "bench/harness/process.h"
#include "bench/harness/support.h"
#include "bench/stores/driver.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A longer log lets one checkpoint write a page that many batches changed. */
enum { CHECKPOINT_PAGES = 65536, BUSY_TIMEOUT_MS = 600 * 1000 };

typedef enum {
    BEGIN,
    BEGIN_WRITING,
    COMMIT,
    GET,
    SCAN,
    FIRST_KEY,
    PUT,
    PUT_IF_ABSENT,
    DELETE,
    ADMIT,
    SWEEP,
    QUERY_COUNT
} query;

static const char *const query_texts[QUERY_COUNT] = {
    [BEGIN] = "BEGIN",
    [BEGIN_WRITING] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [GET] = "SELECT value FROM entries WHERE key = ?",
    [SCAN] = "SELECT key, value FROM entries WHERE key >= ? ORDER BY key",
    [FIRST_KEY] = "SELECT key FROM entries WHERE key >= ? ORDER BY key LIMIT 1",
    [PUT] = "INSERT INTO entries VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
    [PUT_IF_ABSENT] = "INSERT OR IGNORE INTO entries VALUES (?, ?)",
    [DELETE] = "DELETE FROM entries WHERE key = ?",
    [ADMIT] = "INSERT OR IGNORE INTO entries VALUES (?, ?, ?)",
    [SWEEP] = "DELETE FROM entries WHERE expiry <= ?",
};

/* One connection is both the store and its reader, so that writes do not empty its cache. It is for
 * one thread. */
typedef struct {
    sqlite3 *db;
    sqlite3_stmt *queries[QUERY_COUNT]; /* each prepared at first use */
    sqlite3_stmt *latest;               /* it may still stand on a row that the caller holds */
    bool shared;                        /* each lookup is then a transaction of its own */
} connection;

static int check(const connection *self, int code)
{
    if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE) {
        die("sqlite: %s", sqlite3_errmsg(self->db));
    }
    return code;
}

static void start(connection *self, query wanted)
{
    sqlite3_reset(self->latest);
    if (self->queries[wanted] == NULL) {
        check(self, sqlite3_prepare_v3(self->db, query_texts[wanted], -1, SQLITE_PREPARE_PERSISTENT,
                                       &self->queries[wanted], NULL));
    }
    self->latest = self->queries[wanted];
}

static void bind(const connection *self, int place, siftkv_slice bytes)
{
    const void *const data = bytes.size > 0 ? bytes.data : ""; /* a null pointer would bind NULL */
    check(self, sqlite3_bind_blob(self->latest, place, data, (int)bytes.size, SQLITE_STATIC));
}

static bool next_row(const connection *self)
{
    return check(self, sqlite3_step(self->latest)) == SQLITE_ROW;
}

static siftkv_slice cell(const connection *self, int place)
{
    const void *const data = sqlite3_column_blob(self->latest, place);
    return (siftkv_slice){data, (size_t)sqlite3_column_bytes(self->latest, place)};
}

static void begin(void *context)
{
    connection *const self = context;
    if (!self->shared && sqlite3_get_autocommit(self->db)) {
        start(self, BEGIN);
        next_row(self);
    }
}

static void commit(void *context)
{
    connection *const self = context;
    sqlite3_reset(self->latest);
    if (!sqlite3_get_autocommit(self->db)) {
        start(self, COMMIT);
        next_row(self);
    }
}

static char *describe(void)
{
    return text_of("%s, WITHOUT ROWID, prepared statements, WAL without syncs, exclusive locking, "
                   "page cache that holds the data, one reused read transaction%s",
                   sqlite3_libversion(),
                   sqlite3_compileoption_used("DEBUG") ? WITH_ASSERTIONS : "");
}

static void set_up_writer(const connection *self, const open_request *request)
{
    const char *const schema =
        request->mode == OPEN_WINDOW
            ? "CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB, expiry INTEGER) "
              "WITHOUT ROWID; CREATE INDEX by_expiry ON entries (expiry)"
            : "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID";
    char *const script = text_of(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; "
        "PRAGMA secure_delete = OFF; PRAGMA wal_autocheckpoint = %d; PRAGMA cache_size = -%zu; %s",
        CHECKPOINT_PAGES, resident_bytes(request) / 1024, schema);
    check(self, sqlite3_exec(self->db, script, NULL, NULL, NULL));
    free(script);
}

/* Another process's write empties a connection's own cache, so pages come through a mapping. The
 * database is in WAL mode already. */
static void set_up_shared(connection *self, const open_request *request)
{
    self->shared = true;
    check(self, sqlite3_busy_timeout(self->db, BUSY_TIMEOUT_MS));
    char *const script =
        text_of("PRAGMA synchronous = %s; PRAGMA secure_delete = OFF; PRAGMA mmap_size = %zu",
                request->syncs ? "FULL" : "OFF", resident_bytes(request));
    check(self, sqlite3_exec(self->db, script, NULL, NULL, NULL));
    free(script);
}

static void *open_store(const char *path, const open_request *request)
{
    const bool writes = is_writer(request->mode);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* counts only the first time; it saves a mutex */
    if (writes) {
        mkdir(path, 0700); /* sqlite3_open_v2 reports a directory that is still missing */
    }
    connection *const self = allocate(1, sizeof *self);
    char *const file = text_of("%s/data.sqlite", path);
    const int flags = writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    check(self, sqlite3_open_v2(file, &self->db, flags | SQLITE_OPEN_NOMUTEX, NULL));
    free(file);
    if (request->mode == OPEN_SHARED) {
        set_up_shared(self, request);
    } else if (writes) {
        set_up_writer(self, request);
    }
    return self;
}

static void close_store(void *store)
{
    connection *const self = store;
    for (size_t i = 0; i < QUERY_COUNT; i++) {
        sqlite3_finalize(self->queries[i]);
    }
    check(self, sqlite3_close(self->db));
    free(self);
}

static void write_batch(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                        size_t count)
{
    connection *const self = store;
    begin(self);
    for (size_t i = 0; i < count; i++) {
        start(self, values != NULL ? PUT : DELETE);
        bind(self, 1, keys[i]);
        if (values != NULL) {
            bind(self, 2, values[i]);
        }
        next_row(self);
    }
    commit(self);
}

static void put_if_absent(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                          size_t count, bool *inserted)
{
    connection *const self = store;
    if (count > 1) {
        start(self, BEGIN_WRITING);
        next_row(self);
    }
    for (size_t i = 0; i < count; i++) {
        start(self, PUT_IF_ABSENT);
        bind(self, 1, keys[i]);
        bind(self, 2, values[i]);
        next_row(self);
        inserted[i] = sqlite3_changes(self->db) > 0;
    }
    commit(self);
}

/* The sweep comes first, so any id that is left is alive. */
static void admit(void *store, const arrivals *batch, bool *admitted)
{
    connection *const self = store;
    begin(self);
    start(self, SWEEP);
    check(self, sqlite3_bind_int64(self->latest, 1, (sqlite3_int64)batch->now));
    next_row(self);
    for (size_t i = 0; i < batch->count; i++) {
        start(self, ADMIT);
        bind(self, 1, batch->ids[i]);
        bind(self, 2, batch->values[i]);
        check(self, sqlite3_bind_int64(self->latest, 3, (sqlite3_int64)batch->expiry));
        next_row(self);
        admitted[i] = sqlite3_changes(self->db) > 0;
    }
    commit(self);
}

static void checkpoint(void *store)
{
    const connection *const self = store;
    check(self, sqlite3_wal_checkpoint_v2(self->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL));
}

static void *open_reader(void *store)
{
    begin(store);
    return store;
}

static bool find(connection *self, query wanted, siftkv_slice key)
{
    start(self, wanted);
    bind(self, 1, key);
    return next_row(self);
}

static bool get(void *reader, siftkv_slice key, siftkv_slice *value)
{
    if (!find(reader, GET, key)) {
        return false;
    }
    *value = cell(reader, 0);
    return true;
}

static void scan(void *reader, siftkv_slice from, uint64_t limit, scan_tally *tally)
{
    for (bool more = find(reader, SCAN, from); more; more = --limit > 0 && next_row(reader)) {
        tally_entry(tally, cell(reader, 0), cell(reader, 1));
    }
}

static bool has_prefix(void *reader, siftkv_slice prefix)
{
    return find(reader, FIRST_KEY, prefix) && starts_with(cell(reader, 0), prefix);
}

const store_driver driver_sqlite = {
    .name = "sqlite",
    .max_key_size = SIFTKV_MAX_KEY_SIZE,
    .disk_factor = 2,
    .caches_data = true,
    .describe = describe,
    .open = open_store,
    .close = close_store,
    .write = write_batch,
    .admit = admit,
    .put_if_absent = put_if_absent,
    .compact = checkpoint,
    .open_reader = open_reader,
    .close_reader = commit,
    .refresh = begin,
    .get = get,
    .scan = scan,
    .has_prefix = has_prefix,
};
