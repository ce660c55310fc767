/* From LMDB into a store, as a bulk load. */
#include "environment.h"

static siftkv_status add_entry(const transfer *work, siftkv_loader *loader, MDB_val key,
                               MDB_val value)
{
    const siftkv_status status = siftkv_loader_add(loader, (siftkv_slice){key.mv_data, key.mv_size},
                                                   (siftkv_slice){value.mv_data, value.mv_size});
    if (status == SIFTKV_TOO_BIG) {
        return FAIL(status, "%s: key %s: %s", work->path,
                    siftkv_lmdb_name_key(key.mv_data, key.mv_size).text, siftkv_last_error());
    }
    return siftkv_lmdb_check_store(status);
}

/* A database may allow several values for a key and have none such, which fits a store. */
static siftkv_status check_one_value(const transfer *work, MDB_cursor *cursor, MDB_val key)
{
    size_t value_count = 0;
    TRY(siftkv_lmdb_check(mdb_cursor_count(cursor, &value_count), work->path));
    if (value_count > 1) {
        return FAIL(SIFTKV_INVALID,
                    "%s has duplicate keys (dupsort): %s has %zu values, and a store holds one",
                    work->path, siftkv_lmdb_name_key(key.mv_data, key.mv_size).text, value_count);
    }
    return SIFTKV_OK;
}

static siftkv_status copy_entries(transfer *work, MDB_cursor *cursor, siftkv_loader *loader,
                                  bool skip_databases)
{
    unsigned flags = 0;
    MDB_stat sizes;
    TRY(siftkv_lmdb_check(mdb_dbi_flags(work->txn, work->dbi, &flags), work->path));
    TRY(siftkv_lmdb_check(mdb_stat(work->txn, work->dbi, &sizes), work->path));
    work->total = sizes.ms_entries;

    MDB_val key, value;
    int code = 0;
    while ((code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0) {
        if (skip_databases && siftkv_lmdb_is_database(work->txn, key, value)) {
            continue;
        }
        if ((flags & MDB_DUPSORT) != 0) {
            TRY(check_one_value(work, cursor, key));
        }
        TRY(siftkv_lmdb_report(work, work->done));
        TRY(add_entry(work, loader, key, value));
        work->done++;
    }
    TRY(siftkv_lmdb_check(code == MDB_NOTFOUND ? 0 : code, work->path));
    return siftkv_lmdb_check_store(siftkv_loader_commit(loader));
}

static siftkv_status load(transfer *work, bool skip_databases)
{
    MDB_cursor *cursor = NULL;
    TRY(siftkv_lmdb_check(mdb_cursor_open(work->txn, work->dbi, &cursor), work->path));
    siftkv_loader *loader = NULL;
    siftkv_status status =
        siftkv_lmdb_check_store(siftkv_loader_open(work->db, work->options.mode, &loader));
    if (status == SIFTKV_OK) {
        status = copy_entries(work, cursor, loader, skip_databases);
    }
    siftkv_loader_close(loader);
    mdb_cursor_close(cursor);
    return status;
}

static siftkv_status open_and_load(transfer *work, environment *lmdb)
{
    TRY(siftkv_lmdb_open_to_read(lmdb, work));
    return load(work, work->options.database != NULL && work->options.database[0] == '\0');
}

siftkv_status siftkv_lmdb_import(siftkv *db, const char *path, const siftkv_lmdb_options *options,
                                 uint64_t *count)
{
    transfer work;
    environment lmdb = {0};
    siftkv_status status = siftkv_lmdb_start(&work, db, path, options);
    if (status == SIFTKV_OK) {
        status = open_and_load(&work, &lmdb);
    }
    siftkv_lmdb_close(&lmdb, &work, status);
    return siftkv_lmdb_finish(&work, status, count);
}

siftkv_status siftkv_lmdb_import_txn(siftkv *db, MDB_txn *txn, MDB_dbi dbi,
                                     const siftkv_lmdb_options *options, uint64_t *count)
{
    transfer work;
    const siftkv_status status = siftkv_lmdb_start_in(&work, db, txn, dbi, options);
    return siftkv_lmdb_finish(&work, status == SIFTKV_OK ? load(&work, false) : status, count);
}
