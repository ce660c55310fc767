/* A scratch directory as the working directory, and LMDB environments inside it. */
#ifndef SIFTKV_TESTS_LMDB_SUPPORT_H
#define SIFTKV_TESTS_LMDB_SUPPORT_H

#include <siftkv/lmdb.h>

#include <errno.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, 0)
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

static inline int enter_scratch(void **state)
{
    const char *parent = getenv("TMPDIR");
    char *path = NULL;
    assert_true(asprintf(&path, "%s/siftkv-lmdb-XXXXXX", parent != NULL ? parent : "/tmp") > 0);
    *state = path;
    return mkdtemp(path) != NULL ? chdir(path) : -1;
}

static inline int remove_entry(const char *path, const struct stat *info, int type, struct FTW *at)
{
    (void)info, (void)type, (void)at;
    return remove(path);
}

static inline int leave_scratch(void **state)
{
    const int result = chdir("/") | nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static inline MDB_env *open_env(const char *path, unsigned flags)
{
    MDB_env *env = NULL;
    assert_true((flags & MDB_NOSUBDIR) != 0 || mkdir(path, 0777) == 0 || errno == EEXIST);
    OK(mdb_env_create(&env));
    OK(mdb_env_set_maxdbs(env, 8));
    OK(mdb_env_open(env, path, flags | MDB_NOSYNC, 0666));
    return env;
}

static inline MDB_txn *begin(MDB_env *env, unsigned flags)
{
    MDB_txn *txn = NULL;
    OK(mdb_txn_begin(env, NULL, flags, &txn));
    return txn;
}

static inline MDB_dbi open_database(MDB_env *env, const char *name, unsigned flags)
{
    MDB_txn *txn = begin(env, 0);
    MDB_dbi dbi = 0;
    OK(mdb_dbi_open(txn, name, flags | MDB_CREATE, &dbi));
    OK(mdb_txn_commit(txn));
    return dbi;
}

static inline MDB_val text(const char *string)
{
    return (MDB_val){strlen(string), (void *)string};
}

static inline void put(MDB_txn *txn, MDB_dbi dbi, MDB_val key, MDB_val value)
{
    OK(mdb_put(txn, dbi, &key, &value, 0));
}

static inline void commit_one(MDB_env *env, MDB_dbi dbi, const char *key, const char *value)
{
    MDB_txn *txn = begin(env, 0);
    put(txn, dbi, text(key), text(value));
    OK(mdb_txn_commit(txn));
}

static inline void assert_refused(siftkv_status status, siftkv_status expected, const char *cause)
{
    if (status != expected || strstr(siftkv_lmdb_last_error(), cause) == NULL) {
        fail_msg("got %d (%s), expected %d (%s)", status, siftkv_lmdb_last_error(), expected,
                 cause);
    }
}

#endif
