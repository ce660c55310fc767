/* From a path and a name to an open LMDB transaction and database. */
#ifndef SIFTKV_LMDB_ENVIRONMENT_H
#define SIFTKV_LMDB_ENVIRONMENT_H

#include "transfer.h"

#include <limits.h>

/* Start it as {0}. */
typedef struct {
    MDB_env *env;
    char path[PATH_MAX]; /* as mdb_env_open takes it */
    char data_path[PATH_MAX + sizeof "/data.mdb"], lock_path[PATH_MAX + sizeof "/lock.mdb"];
    unsigned flags;
    bool made_directory, made_files;
} environment;

/* These open `work->path`, and set the transaction and the database of `work`. Close the
 * environment even if they fail. The second makes room for `payload_bytes` of entries. */
siftkv_status siftkv_lmdb_open_to_read(environment *lmdb, transfer *work);
siftkv_status siftkv_lmdb_open_to_write(environment *lmdb, transfer *work, uint64_t payload_bytes);

/* Aborts the transaction if there is one. After a failure, removes what opening created. */
void siftkv_lmdb_close(environment *lmdb, transfer *work, siftkv_status status);

/* Whether this entry of the unnamed database is LMDB's record of a named one. */
bool siftkv_lmdb_is_database(MDB_txn *txn, MDB_val key, MDB_val value);

#endif
