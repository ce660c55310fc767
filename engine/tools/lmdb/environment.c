#include "environment.h"

#include "short_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Looks without the lock, because LMDB leaves a lock file beside whatever it is asked to open. */
static siftkv_status check_is_lmdb(const environment *lmdb, const char *path)
{
    struct stat data;
    int code = MDB_INVALID;
    if (stat(lmdb->data_path, &data) != 0) {
        code = errno;
    } else if (S_ISREG(data.st_mode) && data.st_size > 0) {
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

static siftkv_status begin(const environment *lmdb, transfer *work, bool writing)
{
    TRY(siftkv_lmdb_check(mdb_txn_begin(lmdb->env, NULL, writing ? 0 : MDB_RDONLY, &work->txn),
                          work->path));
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
    return begin(lmdb, work, false);
}

/* The map is only address space, so it can cover the worst case: every old page copied, and new
 * pages that hold one entry of a third of their size, with the branches above them. */
static int make_room(MDB_env *env, uint64_t payload_bytes)
{
    MDB_envinfo info;
    MDB_stat pages;
    mdb_env_info(env, &info);
    mdb_env_stat(env, &pages);
    const size_t used_bytes = (info.me_last_pgno + 1) * pages.ms_psize;
    const size_t step = (size_t)1 << 20;
    const size_t needed = (3 * used_bytes + 8 * payload_bytes + 2 * step) / step * step;
    return needed > info.me_mapsize ? mdb_env_set_mapsize(env, needed) : 0;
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
    TRY(siftkv_lmdb_check(make_room(lmdb->env, payload_bytes), work->path));
    return begin(lmdb, work, true);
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
