/* Import and export beside other processes, and beside other versions of LMDB. */
#include "support.h"

#include <sys/wait.h>

enum { SMALL_MAP_SIZE = 1 << 20 };

static int transactions_before_growth = -1;
static size_t growth_bytes;
static const int *pretended_version;

/* Another process opens "env" with a large map, and stores one large value. */
static void grow_in_another_process(void)
{
    const pid_t child = fork();
    if (child == 0) {
        MDB_env *env = open_env("env", 0);
        OK(mdb_env_set_mapsize(env, 2 * growth_bytes));
        const MDB_dbi dbi = open_database(env, NULL, 0);
        MDB_txn *txn = begin(env, 0);
        put(txn, dbi, text("large"), (MDB_val){growth_bytes, calloc(1, growth_bytes)});
        _exit(mdb_txn_commit(txn) != 0);
    }
    int status = 1;
    assert_int_equal(waitpid(child, &status, 0), child);
    OK(status);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names */
int __real_mdb_txn_begin(MDB_env *env, MDB_txn *parent, unsigned flags, MDB_txn **txn);
char *__real_mdb_version(int *major, int *minor, int *patch);

int __wrap_mdb_txn_begin(MDB_env *env, MDB_txn *parent, unsigned flags, MDB_txn **txn)
{
    if (transactions_before_growth >= 0 && transactions_before_growth-- == 0) {
        grow_in_another_process();
    }
    return __real_mdb_txn_begin(env, parent, flags, txn);
}

char *__wrap_mdb_version(int *major, int *minor, int *patch)
{
    char *const name = __real_mdb_version(major, minor, patch);
    if (pretended_version != NULL) {
        *major = pretended_version[0];
        *minor = pretended_version[1];
        *patch = pretended_version[2];
    }
    return name;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static siftkv *store_with_one_value(size_t size)
{
    siftkv *db = NULL;
    void *const value = calloc(1, size);
    OK(siftkv_open("store", NULL, &db));
    OK(siftkv_put(db, siftkv_text("ours"), (siftkv_slice){value, size}));
    free(value);
    return db;
}

/* Makes "env" anew, with one key. */
static MDB_env *open_small_env(void)
{
    (void)remove("env/data.mdb");
    MDB_env *env = open_env("env", 0);
    OK(mdb_env_set_mapsize(env, SMALL_MAP_SIZE));
    commit_one(env, open_database(env, NULL, 0), "theirs", "1");
    return env;
}

static void an_import_follows_a_writer_that_outgrows_the_map(void **state)
{
    (void)state;
    siftkv *db = store_with_one_value(1);
    growth_bytes = 2 * SMALL_MAP_SIZE;
    for (int moment = 0; moment < 2; moment++) {
        mdb_env_close(open_small_env());
        transactions_before_growth = moment;
        uint64_t count = 0;
        OK(siftkv_lmdb_import(db, "env", NULL, &count));
        assert_int_equal(count, 2);
    }
    OK(siftkv_close(db));
}

static void an_export_has_room_whatever_is_written_while_it_waits(void **state)
{
    (void)state;
    siftkv *db = store_with_one_value(1 << 19);
    /* The export chooses a map of 6 MiB. The writer nearly fills that, and then outgrows it. */
    for (growth_bytes = 23 << 18; growth_bytes < 16 << 20; growth_bytes *= 2) {
        mdb_env_close(open_small_env());
        transactions_before_growth = 1;
        OK(siftkv_lmdb_export(db, "env", NULL, NULL));
        uint64_t count = 0;
        OK(siftkv_lmdb_import(db, "env", NULL, &count));
        assert_int_equal(count, 3);
        OK(siftkv_delete(db, siftkv_text("large")));
    }
    OK(siftkv_close(db));
}

static void a_process_whose_map_an_export_outgrows_can_go_on(void **state)
{
    (void)state;
    MDB_env *env = open_small_env();
    const pid_t child = fork();
    if (child == 0) {
        _exit(siftkv_lmdb_export(store_with_one_value(2 * SMALL_MAP_SIZE), "env", NULL, NULL) != 0);
    }
    int status = 1;
    assert_int_equal(waitpid(child, &status, 0), child);
    OK(status);

    MDB_txn *txn = NULL;
    assert_int_equal(mdb_txn_begin(env, NULL, MDB_RDONLY, &txn), MDB_MAP_RESIZED);
    OK(mdb_env_set_mapsize(env, 0));
    const MDB_dbi dbi = open_database(env, NULL, 0);
    MDB_val key = text("ours"), value;
    txn = begin(env, MDB_RDONLY);
    OK(mdb_get(txn, dbi, &key, &value));
    assert_int_equal(value.mv_size, 2 * SMALL_MAP_SIZE);
    mdb_txn_abort(txn);
    mdb_env_close(env);
}

static void an_environment_of_lmdb_1_0_is_refused_by_name(void **state)
{
    (void)state;
    /* A page header of 24 bytes with the flag of a meta page, the magic number, and format 3. */
    static const uint32_t pages[2048] = {[4] = 0x80000, [6] = 0xBEEFC0DE, [7] = 3};
    FILE *file = fopen("new.mdb", "w");
    assert_int_equal(fwrite(pages, sizeof pages, 1, file), 1);
    OK(fclose(file));

    siftkv *db = store_with_one_value(1);
    assert_refused(siftkv_lmdb_import(db, "new.mdb", NULL, NULL), SIFTKV_NEWER_FORMAT,
                   "format 3, from LMDB 1.0");
    assert_refused(siftkv_lmdb_export(db, "new.mdb", NULL, NULL), SIFTKV_NEWER_FORMAT,
                   "format 3, from LMDB 1.0");
    assert_true(access("new.mdb", F_OK) == 0 && access("new.mdb-lock", F_OK) != 0);
    OK(siftkv_close(db));
}

static void another_line_of_the_library_is_refused_by_name(void **state)
{
    (void)state;
    siftkv *db = store_with_one_value(1);
    pretended_version = (const int[]){1, 0, 1};
    assert_refused(siftkv_lmdb_export(db, "env", NULL, NULL), SIFTKV_INVALID, "LMDB 1.0.1");
    pretended_version = (const int[]){0, 9, 90};
    assert_refused(siftkv_lmdb_import(db, "env", NULL, NULL), SIFTKV_INVALID, "LMDB 0.9.90");
    pretended_version = NULL;
    assert_int_equal(access("env", F_OK), -1);
    OK(siftkv_close(db));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(an_import_follows_a_writer_that_outgrows_the_map),
        SCRATCH_TEST(an_export_has_room_whatever_is_written_while_it_waits),
        SCRATCH_TEST(a_process_whose_map_an_export_outgrows_can_go_on),
        SCRATCH_TEST(an_environment_of_lmdb_1_0_is_refused_by_name),
        SCRATCH_TEST(another_line_of_the_library_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
