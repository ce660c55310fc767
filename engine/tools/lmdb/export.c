/* From a store into LMDB. One cursor makes two passes over one moment: the first finds what LMDB
 * cannot hold before anything is written, and how much room the rest needs. */
#include "environment.h"

enum { LMDB_MAX_KEY_SIZE = 511, LMDB_ENTRY_OVERHEAD = 16 };

static siftkv_status check_key(siftkv_slice key)
{
    if (key.size == 0) {
        return FAIL(SIFTKV_INVALID, "the store has the empty key, which LMDB cannot hold");
    }
    if (key.size > LMDB_MAX_KEY_SIZE) {
        return FAIL(SIFTKV_TOO_BIG, "key %s has %zu bytes, and LMDB holds at most %d",
                    siftkv_lmdb_name_key(key.data, key.size).text, key.size, LMDB_MAX_KEY_SIZE);
    }
    return SIFTKV_OK;
}

static siftkv_status measure(transfer *work, siftkv_cursor *entries, uint64_t *payload_bytes)
{
    siftkv_slice key, value;
    siftkv_status status = SIFTKV_OK;
    while ((status = siftkv_cursor_next(entries, &key, &value)) == SIFTKV_OK) {
        TRY(check_key(key));
        *payload_bytes += key.size + value.size + LMDB_ENTRY_OVERHEAD;
        TRY(siftkv_lmdb_report(work, ++work->total));
    }
    TRY(siftkv_lmdb_check_store(status));
    return siftkv_lmdb_check_store(siftkv_cursor_seek(entries, siftkv_text("")));
}

static siftkv_status prepare_database(const transfer *work)
{
    unsigned flags = 0;
    TRY(siftkv_lmdb_check(mdb_dbi_flags(work->txn, work->dbi, &flags), work->path));
    if ((flags & MDB_DUPSORT) != 0) {
        return FAIL(SIFTKV_INVALID,
                    "%s: the database keeps duplicate keys (dupsort), so our "
                    "values would not replace its own",
                    work->path);
    }
    if ((flags & MDB_INTEGERKEY) != 0) {
        return FAIL(SIFTKV_INVALID, "%s: the database takes only integer keys", work->path);
    }
    const bool replace = work->options.mode == SIFTKV_LOAD_REPLACE;
    return siftkv_lmdb_check(replace ? mdb_drop(work->txn, work->dbi, 0) : 0, work->path);
}

/* LMDB does not write through these pointers, though its type has no const. */
static MDB_val value_of(siftkv_slice bytes)
{
    const union {
        const void *given;
        void *taken;
    } data = {bytes.size > 0 ? bytes.data : ""};
    return (MDB_val){bytes.size, data.taken};
}

/* Appending is faster and fills the pages. It works until a key lies below one already there. */
static int put_entry(const transfer *work, MDB_val key, MDB_val value, bool *appending)
{
    if (*appending) {
        MDB_val appended = value;
        const int code = mdb_put(work->txn, work->dbi, &key, &appended, MDB_APPEND);
        if (code != MDB_KEYEXIST) {
            return code;
        }
        *appending = false;
    }
    return mdb_put(work->txn, work->dbi, &key, &value, 0);
}

static siftkv_status copy_entries(transfer *work, siftkv_cursor *entries)
{
    TRY(prepare_database(work));
    bool appending = true;
    siftkv_slice key, value;
    siftkv_status status = SIFTKV_OK;
    while ((status = siftkv_cursor_next(entries, &key, &value)) == SIFTKV_OK) {
        TRY(siftkv_lmdb_report(work, work->done++));
        work->dropped_expiry_count += siftkv_cursor_expiry(entries) != SIFTKV_NEVER;
        const int code = put_entry(work, value_of(key), value_of(value), &appending);
        if (code == MDB_INCOMPATIBLE) {
            return FAIL(SIFTKV_INVALID, "%s: key %s is the name of a database there", work->path,
                        siftkv_lmdb_name_key(key.data, key.size).text);
        }
        TRY(siftkv_lmdb_check(code, work->path));
    }
    return siftkv_lmdb_check_store(status);
}

/* Without `lmdb`, the transaction is the caller's. */
static siftkv_status measure_and_copy(transfer *work, siftkv_cursor *entries, environment *lmdb)
{
    uint64_t payload_bytes = 0;
    TRY(measure(work, entries, &payload_bytes));
    if (lmdb == NULL) {
        return copy_entries(work, entries);
    }
    TRY(siftkv_lmdb_open_to_write(lmdb, work, payload_bytes));
    TRY(copy_entries(work, entries));
    const int code = mdb_txn_commit(work->txn);
    work->txn = NULL; /* a commit frees it, even one that fails */
    return siftkv_lmdb_check(code, work->path);
}

static siftkv_status export_store(transfer *work, environment *lmdb)
{
    siftkv_cursor *entries = NULL;
    TRY(siftkv_lmdb_check_store(siftkv_cursor_open(work->db, NULL, NULL, &entries)));
    const siftkv_status status = measure_and_copy(work, entries, lmdb);
    siftkv_cursor_close(entries);
    return status;
}

siftkv_status siftkv_lmdb_export(siftkv *db, const char *path, const siftkv_lmdb_options *options,
                                 uint64_t *count)
{
    transfer work;
    environment lmdb = {0};
    siftkv_status status = siftkv_lmdb_start(&work, db, path, options);
    if (status == SIFTKV_OK) {
        status = export_store(&work, &lmdb);
    }
    siftkv_lmdb_close(&lmdb, &work, status);
    return siftkv_lmdb_finish(&work, status, count);
}

siftkv_status siftkv_lmdb_export_txn(siftkv *db, MDB_txn *txn, MDB_dbi dbi,
                                     const siftkv_lmdb_options *options, uint64_t *count)
{
    transfer work;
    const siftkv_status status = siftkv_lmdb_start_in(&work, db, txn, dbi, options);
    return siftkv_lmdb_finish(&work, status == SIFTKV_OK ? export_store(&work, NULL) : status,
                              count);
}
