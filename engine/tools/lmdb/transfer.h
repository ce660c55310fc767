/* What import and export share: their options, their progress and their failures. */
#ifndef SIFTKV_LMDB_TRANSFER_H
#define SIFTKV_LMDB_TRANSFER_H

#include <siftkv/lmdb.h>

/* Records the cause for siftkv_lmdb_last_error(). */
__attribute__((format(printf, 1, 2))) void siftkv_lmdb_set_error(const char *format, ...);

#define FAIL(status, ...) (siftkv_lmdb_set_error(__VA_ARGS__), (status))

/* Returns any status but SIFTKV_OK to the caller. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const siftkv_status status_ = (call);                                                      \
        if (status_ != SIFTKV_OK) {                                                                \
            return status_;                                                                        \
        }                                                                                          \
    } while (0)

/* These pass on the failure of a call to the store or to LMDB, and record its cause. Any other
 * result, such as SIFTKV_END, becomes SIFTKV_OK. */
siftkv_status siftkv_lmdb_check_store(siftkv_status status);
siftkv_status siftkv_lmdb_check(int code, const char *subject);

/* Begins a read-only transaction in an environment of our own that has none, also if another
 * process has made the data outgrow our map. Returns LMDB's code. */
int siftkv_lmdb_begin_read(MDB_env *env, MDB_txn **txn);

/* A key for a message: quoted, escaped, and cut short if long. */
typedef struct {
    char text[168];
} key_name;

key_name siftkv_lmdb_name_key(const void *key, size_t size);

typedef struct {
    siftkv *db;
    siftkv_lmdb_options options;
    const char *path; /* of the environment, for messages */
    MDB_txn *txn;
    MDB_dbi dbi;
    uint64_t done, total; /* entries */
    uint64_t dropped_expiry_count;
} transfer;

/* Checks the caller's arguments, and starts a transfer that has no transaction yet. */
siftkv_status siftkv_lmdb_start(transfer *work, siftkv *db, const char *path,
                                const siftkv_lmdb_options *options);

/* The same with the caller's transaction. */
siftkv_status siftkv_lmdb_start_in(transfer *work, siftkv *db, MDB_txn *txn, MDB_dbi dbi,
                                   const siftkv_lmdb_options *options);

/* Tells the progress callback, for one `step` in some thousands. */
siftkv_status siftkv_lmdb_report(const transfer *work, uint64_t step);

/* Gives the caller the counts, which are 0 after a failure, and returns `status`. */
siftkv_status siftkv_lmdb_finish(const transfer *work, siftkv_status status, uint64_t *count);

#endif
