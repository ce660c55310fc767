/* siftkv and LMDB: copy a database either way, or leave it in LMDB behind a Bloom filter. */
#ifndef SIFTKV_LMDB_H
#define SIFTKV_LMDB_H

#include <lmdb.h>
#include <siftkv/siftkv.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Why the last siftkv_lmdb call that returned a negative siftkv_status on this thread failed. */
const char *siftkv_lmdb_last_error(void);

/* ---- Import and export: all or nothing ----
 * A store cannot hold several values for a key, and LMDB cannot hold a key that is empty or longer
 * than 511 bytes. Both are refused, as SIFTKV_INVALID or SIFTKV_TOO_BIG, with the key named.
 * They work with LMDB 0.9. An environment of LMDB 1.0 is SIFTKV_NEWER_FORMAT. */

/* Start from SIFTKV_LMDB_OPTIONS_INIT; zero means the default. It grows as siftkv_options does. */
typedef struct {
    size_t struct_size;
    const char *database;        /* a name, or NULL for the unnamed database; see below */
    siftkv_load_mode mode;       /* whether the keys that the destination has are kept */
    siftkv_progress_fn progress; /* counts entries; returning false is SIFTKV_CANCELLED */
    void *context;               /* for `progress` */
    /* LMDB has no expiry, so an exported entry stays there for good. Unless this is NULL, it is set
     * to the number of entries that so lost theirs: 0 after an import or a failure. */
    uint64_t *dropped_expiry_count;
} siftkv_lmdb_options;

/* clang-format off */
#ifdef __cplusplus
#define SIFTKV_LMDB_OPTIONS_INIT \
    ([] { siftkv_lmdb_options o_{}; o_.struct_size = sizeof o_; return o_; }())
#else
#define SIFTKV_LMDB_OPTIONS_INIT { .struct_size = sizeof(siftkv_lmdb_options) }
#endif
/* clang-format on */

/* Copies one moment of an LMDB database into `db`, as a bulk load, and sets `*count` to the entries
 * copied. `path` is an environment's directory or its data file. This process must not have it
 * open, because LMDB would lose its lock. `options` and `count` may be NULL.
 * An environment with named databases is refused unless `database` chooses one, so that none is
 * overlooked. The name "" chooses the ordinary keys of the unnamed database beside them. */
siftkv_status siftkv_lmdb_import(siftkv *db, const char *path, const siftkv_lmdb_options *options,
                                 uint64_t *count);

/* The other way, in one synced transaction. A missing environment is created as a directory, a
 * missing database is created, and the map grows as needed. Another process whose map the data
 * outgrows gets MDB_MAP_RESIZED. LMDB keeps large values in memory until the commit. */
siftkv_status siftkv_lmdb_export(siftkv *db, const char *path, const siftkv_lmdb_options *options,
                                 uint64_t *count);

/* The same for an environment that is open already; `options->database` is not used. After an
 * export the caller commits `txn`, or aborts it on failure. A full map is SIFTKV_NO_SPACE. */
siftkv_status siftkv_lmdb_import_txn(siftkv *db, MDB_txn *txn, MDB_dbi dbi,
                                     const siftkv_lmdb_options *options, uint64_t *count);
siftkv_status siftkv_lmdb_export_txn(siftkv *db, MDB_txn *txn, MDB_dbi dbi,
                                     const siftkv_lmdb_options *options, uint64_t *count);

/* ---- The guard: a filter in memory that answers most misses before LMDB is asked ----
 * It is never wrong, because the filter serves only transactions that see the very data it was
 * built from. After any commit to the environment, newer ones go straight to LMDB until a refresh.
 * Keys must be equal only when their bytes are: do not guard a database whose mdb_set_compare
 * function ignores case, say. These calls return LMDB's codes, for mdb_strerror. */

typedef struct siftkv_lmdb_guard siftkv_lmdb_guard;

/* Reads all the keys, in a read-only transaction of its own. So the transaction that opened `dbi`
 * must have committed, and unless `env` has MDB_NOTLS this thread must have none open. `rate` is
 * the share of misses that may still reach LMDB; 0 means 0.002, which takes 14 bits a key. Close
 * the guard before `dbi` or `env` is closed. On failure `*guard` is NULL. */
int siftkv_lmdb_guard_open(MDB_env *env, MDB_dbi dbi, double rate, siftkv_lmdb_guard **guard);

/* Answers as mdb_get does, for any transaction and database. Safe from any number of threads. */
int siftkv_lmdb_guard_get(const siftkv_lmdb_guard *guard, MDB_txn *txn, MDB_dbi dbi, MDB_val *key,
                          MDB_val *data);

/* Whether gets in `txn` are served by the filter. If not for a new transaction, refresh. */
bool siftkv_lmdb_guard_covers(const siftkv_lmdb_guard *guard, MDB_txn *txn);

/* Builds the filter again if anything was committed since, under the rules of open. No other thread
 * may be using the guard. On failure it stays as it was. */
int siftkv_lmdb_guard_refresh(siftkv_lmdb_guard *guard);

/* Accepts NULL. */
void siftkv_lmdb_guard_close(siftkv_lmdb_guard *guard);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
