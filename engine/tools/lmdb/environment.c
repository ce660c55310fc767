#include "environment.h"

#include "short_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_OF_LMDB_0_9 = 1 };

/* ---- The files ---- */

static void name_files(environment *lmdb, bool in_directory)
{
    lmdb->flags = in_directory ? 0 : MDB_NOSUBDIR;
    (void)snprintf(lmdb->data_path, sizeof lmdb->data_path, "%s%s", lmdb->path,
                   in_directory ? "/data.mdb" : "");
    (void)snprintf(lmdb->lock_path, sizeof lmdb->lock_path, "%s%s", lmdb->path,
                   in_directory ? "/lock.mdb" : "-lock");
}

/* Returns 0 or an errno. */
static int locate(environment *lmdb, const char *path)
{
    struct stat found;
    if (realpath(path, lmdb->path) == NULL || stat(lmdb->path, &found) != 0) {
        return errno;
    }
    name_files(lmdb, S_ISDIR(found.st_mode));
    /* A directory's data file, opened on its own, would get another lock than its writer has. */
    char *const name = strrchr(lmdb->path, '/');
    if (!S_ISDIR(found.st_mode) && strcmp(name, "/data.mdb") == 0 &&
        access(lmdb->lock_path, F_OK) != 0) {
        name[1] = '\0';
        name_files(lmdb, true);
    }
    return 0;
}

static int open_env(const environment *lmdb, unsigned flags, MDB_env **env)
{
    int code = mdb_env_create(env);
    if (code == 0) {
        code = mdb_env_set_maxdbs(*env, 1);
    }
    /* Without MDB_NOTLS, the reader's slot would be tied to the caller's thread. */
    return code == 0 ? mdb_env_open(*env, lmdb->path, lmdb->flags | flags | MDB_NOTLS, 0666) : code;
}

/* Each line of LMDB calls the other's files invalid, because their page headers differ in length.
 * In both, that header is followed by this magic number and the format's version. Returns the
 * version, or 0 if there is no magic number. */
static uint32_t read_format_version(const char *data_path)
{
    const uint32_t magic = 0xBEEFC0DE;
    uint32_t words[16] = {0};
    const int file = open(data_path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return 0;
    }
    const ssize_t size = read(file, words, sizeof words);
    close(file);
    for (ssize_t i = 1; i < size / (ssize_t)sizeof *words; i++) {
        if (words[i - 1] == magic) {
            return words[i];
        }
    }
    return 0;
}

/* Looks without the lock, because LMDB leaves a lock file beside whatever it is asked to open. */
static siftkv_status check_is_lmdb(const environment *lmdb, const char *path)
{
    struct stat data;
    int code = MDB_INVALID;
    if (stat(lmdb->data_path, &data) != 0) {
        code = errno;
    } else if (S_ISREG(data.st_mode) && data.st_size > 0) {
        const uint32_t version = read_format_version(lmdb->data_path);
        if (version > FORMAT_OF_LMDB_0_9) {
            return FAIL(SIFTKV_NEWER_FORMAT,
                        "%s has data format %" PRIu32
                        ", from LMDB 1.0 or a preview of it, and siftkv works with LMDB 0.9; go "
                        "through text, with that version's mdb_dump or mdb_load",
                        path, version);
        }
        MDB_env *env = NULL;
        code = open_env(lmdb, MDB_RDONLY | MDB_NOLOCK, &env);
        mdb_env_close(env);
    }
    if (code == ENOENT || code == MDB_INVALID) {
        return FAIL(SIFTKV_NO_STORE, "%s is not an LMDB environment%s", path,
                    code == ENOENT ? ": it has no data.mdb" : "");
    }
    return siftkv_lmdb_check(code, path);
}

/* ---- The databases ---- */

bool siftkv_lmdb_is_database(MDB_txn *txn, MDB_val key, MDB_val value)
{
    /* LMDB's record has two 16-bit fields, a 32-bit one and five words. Only opening is proof. */
    char name[512];
    if (value.mv_size != 8 + 5 * sizeof(size_t) || key.mv_size >= sizeof name ||
        memchr(key.mv_data, '\0', key.mv_size) != NULL) {
        return false;
    }
    memcpy(name, key.mv_data, key.mv_size);
    name[key.mv_size] = '\0';
    MDB_dbi dbi = 0;
    if (mdb_dbi_open(txn, name, 0, &dbi) != 0) {
        return false;
    }
    mdb_dbi_close(mdb_txn_env(txn), dbi);
    return true;
}

/* The first few names with commas between, or "" if there are none. */
typedef struct {
    char text[400];
} name_list;

static siftkv_status list_databases(const transfer *work, name_list *names)
{
    MDB_dbi unnamed = 0;
    MDB_cursor *cursor = NULL;
    TRY(siftkv_lmdb_check(mdb_dbi_open(work->txn, NULL, 0, &unnamed), work->path));
    TRY(siftkv_lmdb_check(mdb_cursor_open(work->txn, unnamed, &cursor), work->path));
    MDB_val key, value;
    size_t used = 0;
    int code = 0;
    while ((code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT_NODUP)) == 0) {
        if (!siftkv_lmdb_is_database(work->txn, key, value)) {
            continue;
        }
        const bool full = used + sizeof(key_name) + sizeof ", , ..." > sizeof names->text;
        used += (size_t)snprintf(
            names->text + used, sizeof names->text - used, "%s%s", used > 0 ? ", " : "",
            full ? "..." : siftkv_lmdb_name_key(key.mv_data, key.mv_size).text);
        if (full) {
            break;
        }
    }
    mdb_cursor_close(cursor);
    return siftkv_lmdb_check(code == MDB_NOTFOUND ? 0 : code, work->path);
}

static siftkv_status open_named(transfer *work, unsigned flags)
{
    const char *const name = work->options.database;
    const int code = mdb_dbi_open(work->txn, name, flags, &work->dbi);
    if (code != MDB_NOTFOUND && code != MDB_INCOMPATIBLE) {
        return siftkv_lmdb_check(code, work->path);
    }
    name_list names = {""};
    TRY(list_databases(work, &names));
    return FAIL(SIFTKV_NO_STORE, "%s has no database %s; it has %s", work->path,
                siftkv_lmdb_name_key(name, strlen(name)).text,
                names.text[0] != '\0' ? names.text : "no named ones");
}

static siftkv_status open_unnamed(transfer *work, bool will_empty)
{
    name_list names = {""};
    if (work->options.database == NULL || will_empty) {
        TRY(list_databases(work, &names));
    }
    if (names.text[0] != '\0') {
        return FAIL(SIFTKV_INVALID, "%s has named databases (%s); %s", work->path, names.text,
                    will_empty ? "replacing the unnamed one would destroy them"
                               : "choose one with the database option (--database NAME)");
    }
    return siftkv_lmdb_check(mdb_dbi_open(work->txn, NULL, 0, &work->dbi), work->path);
}

static siftkv_status open_database(transfer *work, bool writing)
{
    if (work->options.database != NULL && work->options.database[0] != '\0') {
        return open_named(work, writing ? MDB_CREATE : 0);
    }
    return open_unnamed(work, writing && work->options.mode == SIFTKV_LOAD_REPLACE);
}

/* ---- Opening and closing ---- */

siftkv_status siftkv_lmdb_open_to_read(environment *lmdb, transfer *work)
{
    TRY(siftkv_lmdb_check(locate(lmdb, work->path), work->path));
    TRY(check_is_lmdb(lmdb, work->path));
    int code = open_env(lmdb, MDB_RDONLY, &lmdb->env);
    if (code == EACCES && access(lmdb->lock_path, F_OK) != 0) {
        /* A write-protected copy: with no lock file, there is no writer to hold off. */
        mdb_env_close(lmdb->env);
        code = open_env(lmdb, MDB_RDONLY | MDB_NOLOCK, &lmdb->env);
    }
    TRY(siftkv_lmdb_check(code, code == EACCES ? lmdb->lock_path : work->path));
    TRY(siftkv_lmdb_check_length(lmdb->env, work->path));
    TRY(siftkv_lmdb_check(siftkv_lmdb_begin_read(lmdb->env, &work->txn), work->path));
    return open_database(work, false);
}

/* The map is only address space, so it can cover the worst case: every old page copied, and new
 * pages that hold one entry of a third of their size, with the branches above them. */
static size_t needed_map_size(MDB_env *env, uint64_t payload_bytes)
{
    MDB_envinfo info;
    MDB_stat pages;
    mdb_env_info(env, &info);
    mdb_env_stat(env, &pages);
    const size_t used_bytes = (info.me_last_pgno + 1) * pages.ms_psize;
    const size_t step = (size_t)1 << 20;
    return (3 * used_bytes + 8 * payload_bytes + 2 * step) / step * step;
}

static size_t map_size(MDB_env *env)
{
    MDB_envinfo info;
    mdb_env_info(env, &info);
    return info.me_mapsize;
}

/* The map can be resized only between transactions, and another process may add any amount of data
 * while we wait for its lock. Then we start again, with room for that data to double. */
static int begin_write(MDB_env *env, uint64_t payload_bytes, MDB_txn **txn)
{
    for (size_t margin = 1;; margin = 2) {
        const size_t size = margin * needed_map_size(env, payload_bytes);
        int code = size > map_size(env) ? mdb_env_set_mapsize(env, size) : 0;
        code = code != 0 ? code : mdb_txn_begin(env, NULL, 0, txn);
        if (code == 0 && needed_map_size(env, payload_bytes) > map_size(env)) {
            mdb_txn_abort(*txn);
            *txn = NULL;
        } else if (code != MDB_MAP_RESIZED) {
            return code;
        }
    }
}

siftkv_status siftkv_lmdb_open_to_write(environment *lmdb, transfer *work, uint64_t payload_bytes)
{
    lmdb->made_directory = mkdir(work->path, 0777) == 0;
    if (!lmdb->made_directory && errno != EEXIST) {
        return siftkv_lmdb_check(errno, work->path);
    }
    TRY(siftkv_lmdb_check(locate(lmdb, work->path), work->path));
    lmdb->made_files = access(lmdb->data_path, F_OK) != 0 && errno == ENOENT;
    if (!lmdb->made_files) {
        TRY(check_is_lmdb(lmdb, work->path));
    }
    TRY(siftkv_lmdb_check(open_env(lmdb, 0, &lmdb->env), work->path));
    TRY(siftkv_lmdb_check_length(lmdb->env, work->path));
    TRY(siftkv_lmdb_check(begin_write(lmdb->env, payload_bytes, &work->txn), work->path));
    return open_database(work, true);
}

void siftkv_lmdb_close(environment *lmdb, transfer *work, siftkv_status status)
{
    mdb_txn_abort(work->txn);
    work->txn = NULL;
    mdb_env_close(lmdb->env);
    if (status < 0 && lmdb->made_files) {
        unlink(lmdb->data_path);
        unlink(lmdb->lock_path);
    }
    if (status < 0 && lmdb->made_directory) {
        rmdir(work->path);
    }
}
