#include "transfer.h"

#include "version.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[1024];

const char *siftkv_lmdb_last_error(void)
{
    return last_error;
}

void siftkv_lmdb_set_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
}

siftkv_status siftkv_lmdb_check_store(siftkv_status status)
{
    return status < 0 ? FAIL(status, "%s", siftkv_last_error()) : SIFTKV_OK;
}

static siftkv_status status_of(int code)
{
    switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case MDB_MAP_FULL:
        return SIFTKV_NO_SPACE;
    case ENOMEM:
        return SIFTKV_NO_MEMORY;
    case ENOENT:
    case MDB_INVALID:
        return SIFTKV_NO_STORE;
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
        return SIFTKV_CORRUPT;
    case EINVAL:
    case MDB_BAD_TXN:
    case MDB_BAD_DBI:
    case MDB_BAD_VALSIZE:
    case MDB_INCOMPATIBLE:
        return SIFTKV_INVALID;
    default:
        return SIFTKV_IO_ERROR;
    }
}

siftkv_status siftkv_lmdb_check(int code, const char *subject)
{
    return code == 0 ? SIFTKV_OK : FAIL(status_of(code), "%s: %s", subject, mdb_strerror(code));
}

int siftkv_lmdb_begin_read(MDB_env *env, MDB_txn **txn)
{
    int code = mdb_txn_begin(env, NULL, MDB_RDONLY, txn);
    while (code == MDB_MAP_RESIZED) {
        code = mdb_env_set_mapsize(env, 0); /* which takes the size that the writer recorded */
        code = code != 0 ? code : mdb_txn_begin(env, NULL, MDB_RDONLY, txn);
    }
    return code;
}

key_name siftkv_lmdb_name_key(const void *key, size_t size)
{
    enum { SHOWN_SIZE = 40 };
    _Static_assert(sizeof(key_name) >= (size_t)4 * SHOWN_SIZE + sizeof "'...'", "any key fits");
    key_name name = {"'"};
    size_t used = 1;
    for (size_t i = 0; i < size && i < SHOWN_SIZE; i++) {
        const uint8_t byte = ((const uint8_t *)key)[i];
        const bool plain = byte >= ' ' && byte <= '~' && byte != '\\';
        used += (size_t)snprintf(name.text + used, sizeof name.text - used,
                                 plain ? "%c" : "\\x%02x", byte);
    }
    (void)snprintf(name.text + used, sizeof name.text - used, size > SHOWN_SIZE ? "...'" : "'");
    return name;
}

/* The library that was loaded need not be the one whose header we were built with. */
static siftkv_status check_lmdb_version(void)
{
    int major = 0, minor = 0, patch = 0;
    mdb_version(&major, &minor, &patch);
    return IS_SUPPORTED_LMDB(major, minor, patch)
               ? SIFTKV_OK
               : FAIL(SIFTKV_INVALID,
                      "this program has loaded LMDB %d.%d.%d, and siftkv works only with the "
                      "releases of 0.9",
                      major, minor, patch);
}

/* The caller may be built for an earlier or a later version. Options that it lacks stay zero, and
 * those that we lack must be. */
static siftkv_status take_options(const siftkv_lmdb_options *theirs, siftkv_lmdb_options *ours)
{
    const size_t first_released_size = offsetof(siftkv_lmdb_options, context) + sizeof(void *);
    const size_t size = theirs->struct_size;
    if (size < first_released_size) {
        return FAIL(SIFTKV_INVALID, "options must start from SIFTKV_LMDB_OPTIONS_INIT");
    }
    memcpy(ours, theirs, size < sizeof *ours ? size : sizeof *ours);
    bool known = ours->mode == SIFTKV_LOAD_MERGE || ours->mode == SIFTKV_LOAD_REPLACE;
    for (size_t i = sizeof *ours; i < size; i++) {
        known &= ((const uint8_t *)theirs)[i] == 0;
    }
    return known ? SIFTKV_OK
                 : FAIL(SIFTKV_INVALID, "an option is set that this version does not know");
}

siftkv_status siftkv_lmdb_start(transfer *work, siftkv *db, const char *path,
                                const siftkv_lmdb_options *options)
{
    *work = (transfer){.db = db, .path = path};
    if (options != NULL) {
        TRY(take_options(options, &work->options));
    }
    if (db == NULL || path == NULL) {
        return FAIL(SIFTKV_INVALID, "the store or the path is NULL");
    }
    return check_lmdb_version();
}

siftkv_status siftkv_lmdb_start_in(transfer *work, siftkv *db, MDB_txn *txn, MDB_dbi dbi,
                                   const siftkv_lmdb_options *options)
{
    const char *path = "";
    const int code = mdb_env_get_path(mdb_txn_env(txn), &path);
    TRY(siftkv_lmdb_start(work, db, path, options));
    work->txn = txn;
    work->dbi = dbi;
    return siftkv_lmdb_check(code, "the transaction");
}

siftkv_status siftkv_lmdb_report(const transfer *work, uint64_t step)
{
    enum { STEPS_PER_REPORT = 4096 };
    if (step % STEPS_PER_REPORT == 0 && work->options.progress != NULL &&
        !work->options.progress(work->options.context, work->done, work->total)) {
        return FAIL(SIFTKV_CANCELLED, "cancelled");
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_lmdb_finish(const transfer *work, siftkv_status status, uint64_t *count)
{
    if (count != NULL) {
        *count = status == SIFTKV_OK ? work->done : 0;
    }
    if (work->options.dropped_expiry_count != NULL) {
        *work->options.dropped_expiry_count = status == SIFTKV_OK ? work->dropped_expiry_count : 0;
    }
    return status;
}
