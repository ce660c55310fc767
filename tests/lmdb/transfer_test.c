/* Import and export: every byte arrives, or nothing changes. */
#include "support.h"

#define OPTIONS(...)                                                                               \
    (&(siftkv_lmdb_options){.struct_size = sizeof(siftkv_lmdb_options), __VA_ARGS__})

/* `pairs` has one letter for a key and one for its value, as in "a1b2". */
static siftkv *new_store(const char *path, const char *pairs)
{
    siftkv *db = NULL;
    OK(siftkv_open(path, NULL, &db));
    for (; *pairs != '\0'; pairs += 2) {
        OK(siftkv_put(db, (siftkv_slice){pairs, 1}, (siftkv_slice){pairs + 1, 1}));
    }
    return db;
}

static void assert_store_holds(siftkv *db, const char *pairs)
{
    siftkv_cursor *cursor = NULL;
    siftkv_slice key, value;
    char found[256] = "";
    OK(siftkv_cursor_open(db, NULL, NULL, &cursor));
    while (siftkv_cursor_next(cursor, &key, &value) == SIFTKV_OK) {
        const size_t used = strlen(found);
        snprintf(found + used, sizeof found - used, "%.*s%.*s", (int)key.size,
                 (const char *)key.data, (int)value.size, (const char *)value.data);
    }
    siftkv_cursor_close(cursor);
    assert_string_equal(found, pairs);
}

static void assert_lmdb_holds(const char *path, const char *database, const char *pairs)
{
    siftkv *db = new_store("check", "");
    OK(siftkv_lmdb_import(db, path, OPTIONS(.database = database, .mode = SIFTKV_LOAD_REPLACE),
                          NULL));
    assert_store_holds(db, pairs);
    OK(siftkv_close(db));
}

enum { ENTRY_COUNT = 3000, LARGE_SIZE = 3 << 20 };

/* Keys of every size that LMDB allows, and values from empty to larger than its default map. The
 * usual value takes just over a third of a page, which packs worst. */
static void make_entry(size_t number, siftkv_slice *key, siftkv_slice *value)
{
    static uint8_t bytes[ENTRY_COUNT + LARGE_SIZE];
    static unsigned seed;
    for (size_t i = seed == 0 ? 0 : sizeof bytes; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)(rand_r(&seed) >> 8);
    }
    *key = (siftkv_slice){bytes + number, number < 3 ? number + 1 : 4 + number % 508};
    *value = (siftkv_slice){bytes + number, number == 1000 ? LARGE_SIZE
                                            : number < 64  ? number
                                                           : 1370};
}

static void every_byte_survives_the_round_trip(void **state)
{
    (void)state;
    siftkv *db = new_store("store", "");
    siftkv_slice key, value;
    uint64_t count = 0;
    /* The second export falls between the keys of the first, and must grow the map again. */
    for (size_t half = 0; half < 2; half++) {
        for (size_t i = half; i < ENTRY_COUNT; i += 2) {
            make_entry(i, &key, &value);
            OK(siftkv_put(db, key, value));
        }
        OK(siftkv_lmdb_export(db, "env", NULL, &count));
        assert_int_equal(count, (half + 1) * ENTRY_COUNT / 2);
    }
    siftkv *copy = new_store("copy", "");
    OK(siftkv_lmdb_import(copy, "env", NULL, &count));
    assert_int_equal(count, ENTRY_COUNT);

    MDB_env *env = open_env("env", 0);
    const MDB_dbi dbi = open_database(env, NULL, 0);
    MDB_txn *txn = begin(env, MDB_RDONLY);
    siftkv_buffer stored = {0};
    for (size_t i = 0; i < ENTRY_COUNT; i++) {
        make_entry(i, &key, &value);
        MDB_val held;
        OK(mdb_get(txn, dbi, &(MDB_val){key.size, (void *)key.data}, &held));
        OK(siftkv_get(copy, key, &stored));
        assert_true(held.mv_size == value.size && stored.size == value.size);
        OK(memcmp(held.mv_data, value.data, value.size));
        OK(memcmp(stored.data, value.data, value.size));
    }
    siftkv_buffer_free(&stored);
    mdb_txn_abort(txn);
    mdb_env_close(env);
    OK(siftkv_close(copy));
    OK(siftkv_close(db));
}

static void merge_keeps_other_keys_and_replace_drops_them(void **state)
{
    (void)state;
    siftkv *first = new_store("first", "a1b1");
    siftkv *second = new_store("second", "b2c2");
    OK(siftkv_lmdb_export(first, "env", NULL, NULL));
    OK(siftkv_lmdb_export(second, "env", NULL, NULL));
    assert_lmdb_holds("env", NULL, "a1b2c2");
    OK(siftkv_lmdb_export(second, "env", OPTIONS(.mode = SIFTKV_LOAD_REPLACE), NULL));
    assert_lmdb_holds("env", NULL, "b2c2");
    OK(siftkv_lmdb_import(first, "env", NULL, NULL));
    assert_store_holds(first, "a1b2c2");
    OK(siftkv_close(first));
    OK(siftkv_close(second));
}

static void named_databases_are_never_taken_for_data(void **state)
{
    (void)state;
    siftkv *db = new_store("store", "a1");
    OK(siftkv_lmdb_export(db, "env", OPTIONS(.database = "users"), NULL));
    OK(siftkv_put(db, siftkv_text("b"), siftkv_text("2")));
    OK(siftkv_lmdb_export(db, "env", OPTIONS(.database = "groups"), NULL));
    assert_refused(siftkv_lmdb_import(db, "env", NULL, NULL), SIFTKV_INVALID, "'groups', 'users'");
    assert_refused(siftkv_lmdb_export(db, "env", NULL, NULL), SIFTKV_INVALID, "'groups', 'users'");
    assert_refused(siftkv_lmdb_import(db, "env", OPTIONS(.database = "user"), NULL),
                   SIFTKV_NO_STORE, "no database 'user'; it has 'groups', 'users'");
    assert_refused(
        siftkv_lmdb_export(db, "env", OPTIONS(.database = "", .mode = SIFTKV_LOAD_REPLACE), NULL),
        SIFTKV_INVALID, "destroy");

    /* A value as long as LMDB's record of a database is still a value. */
    OK(siftkv_put(db, siftkv_text("c"),
                  siftkv_text("012345678901234567890123456789012345678901234567")));
    OK(siftkv_lmdb_export(db, "env", OPTIONS(.database = ""), NULL));
    OK(siftkv_put(db, siftkv_text("users"), siftkv_text("x")));
    assert_refused(siftkv_lmdb_export(db, "env", OPTIONS(.database = ""), NULL), SIFTKV_INVALID,
                   "'users' is the name of a database");
    assert_lmdb_holds("env", "", "a1b2c012345678901234567890123456789012345678901234567");
    assert_lmdb_holds("env", "users", "a1");
    assert_lmdb_holds("env", "groups", "a1b2");
    OK(siftkv_close(db));
}

static void duplicate_keys_are_refused_by_name(void **state)
{
    (void)state;
    MDB_env *env = open_env("env", 0);
    const MDB_dbi tags = open_database(env, "tags", MDB_DUPSORT);
    commit_one(env, tags, "a", "1");
    commit_one(env, tags, "z\n", "1");
    commit_one(env, tags, "z\n", "2");
    commit_one(env, open_database(env, "single", MDB_DUPSORT), "a", "1");
    open_database(env, "numbers", MDB_INTEGERKEY);
    mdb_env_close(env);

    siftkv *db = new_store("store", "k0");
    uint64_t count = 9;
    assert_refused(siftkv_lmdb_import(db, "env", OPTIONS(.database = "tags"), &count),
                   SIFTKV_INVALID, "'z\\x0a' has 2 values");
    assert_int_equal(count, 0);
    assert_store_holds(db, "k0");
    assert_refused(siftkv_lmdb_export(db, "env", OPTIONS(.database = "single"), NULL),
                   SIFTKV_INVALID, "dupsort");
    assert_refused(siftkv_lmdb_export(db, "env", OPTIONS(.database = "numbers"), NULL),
                   SIFTKV_INVALID, "integer");
    assert_lmdb_holds("env", "single", "a1");
    OK(siftkv_close(db));
}

static void keys_that_lmdb_cannot_hold_are_refused_by_name(void **state)
{
    (void)state;
    siftkv *db = new_store("store", "a1");
    OK(siftkv_lmdb_export(db, "old", NULL, NULL));
    OK(siftkv_put(db, siftkv_text("a"), siftkv_text("2")));
    char long_key[512];
    memset(long_key, 'z', sizeof long_key);
    OK(siftkv_put(db, (siftkv_slice){long_key, sizeof long_key}, siftkv_text("")));
    assert_refused(siftkv_lmdb_export(db, "old", NULL, NULL), SIFTKV_TOO_BIG, "zzz...' has 512");
    OK(siftkv_put(db, siftkv_text(""), siftkv_text("")));
    assert_refused(siftkv_lmdb_export(db, "new", NULL, NULL), SIFTKV_INVALID, "empty key");
    assert_int_equal(access("new", F_OK), -1);
    assert_lmdb_holds("old", NULL, "a1");
    OK(siftkv_close(db));
}

static bool stop_midway(void *context, uint64_t done, uint64_t total)
{
    assert_true(done <= total);
    *(uint64_t *)context = total;
    return done == 0;
}

static void a_cancelled_transfer_leaves_nothing(void **state)
{
    (void)state;
    siftkv *db = new_store("store", "");
    for (uint32_t key = 0; key < 5000; key++) {
        OK(siftkv_put(db, (siftkv_slice){&key, sizeof key}, siftkv_text("")));
    }
    uint64_t total = 0;
    const siftkv_lmdb_options *stopping = OPTIONS(.progress = stop_midway, .context = &total);
    assert_refused(siftkv_lmdb_export(db, "env", stopping, NULL), SIFTKV_CANCELLED, "cancelled");
    assert_true(total == 5000 && access("env", F_OK) != 0);

    OK(siftkv_lmdb_export(db, "env", NULL, NULL));
    siftkv *copy = new_store("copy", "k0");
    assert_refused(siftkv_lmdb_import(copy, "env", stopping, NULL), SIFTKV_CANCELLED, "cancelled");
    assert_store_holds(copy, "k0");
    OK(siftkv_close(copy));
    OK(siftkv_close(db));
}

static void a_data_file_is_a_path_and_other_files_are_left_alone(void **state)
{
    (void)state;
    MDB_env *env = open_env("single.mdb", MDB_NOSUBDIR);
    commit_one(env, open_database(env, NULL, 0), "a", "1");
    mdb_env_close(env);
    siftkv *db = new_store("store", "b2");
    OK(siftkv_lmdb_export(db, "single.mdb", NULL, NULL));
    assert_lmdb_holds("single.mdb", NULL, "a1b2");
    OK(siftkv_lmdb_export(db, "env", NULL, NULL));
    assert_lmdb_holds("env/data.mdb", NULL, "b2");
    assert_int_equal(access("env/data.mdb-lock", F_OK), -1);

    FILE *notes = fopen("notes", "w");
    fprintf(notes, "%9000s", "not a database");
    fclose(notes);
    assert_refused(siftkv_lmdb_import(db, "notes", NULL, NULL), SIFTKV_NO_STORE, "not an LMDB");
    assert_refused(siftkv_lmdb_export(db, "notes", NULL, NULL), SIFTKV_NO_STORE, "not an LMDB");
    assert_int_equal(access("notes-lock", F_OK), -1);
    assert_refused(siftkv_lmdb_import(db, "store", NULL, NULL), SIFTKV_NO_STORE, "no data.mdb");
    assert_refused(siftkv_lmdb_import(db, "missing", NULL, NULL), SIFTKV_NO_STORE, "missing");
    OK(siftkv_close(db));
}

static off_t size_of(const char *path)
{
    struct stat file;
    OK(stat(path, &file));
    return file.st_size;
}

static void reserve(MDB_txn *txn, MDB_dbi dbi, MDB_val key, size_t size)
{
    OK(mdb_put(txn, dbi, &key, &(MDB_val){size, NULL}, MDB_RESERVE));
}

/* A large value that comes and goes in one transaction takes pages that are never written. The
 * last written page belongs to another that stays. On the way, the free list gets overflow pages
 * from a third, and branches from a reader that keeps its entries from being used up. */
static void make_sound_but_short(void)
{
    MDB_env *env = open_env("env", MDB_NOTLS);
    OK(mdb_env_set_mapsize(env, 1 << 26));
    const MDB_dbi small = open_database(env, "small", 0);
    const MDB_dbi large = open_database(env, "large", 0);
    MDB_txn *txn = begin(env, 0);
    reserve(txn, small, text("a"), 6 << 20);
    OK(mdb_txn_commit(txn));
    MDB_txn *reader = NULL;
    for (int i = 0; i < 120; i++) {
        commit_one(env, small, "a", "1");
        reader = i == 2 ? begin(env, MDB_RDONLY) : reader;
    }
    txn = begin(env, 0);
    MDB_val passing = text("passing");
    reserve(txn, large, text("staying"), 7 << 20);
    reserve(txn, large, passing, 8 << 20);
    OK(mdb_del(txn, large, &passing, NULL));
    OK(mdb_txn_commit(txn));
    mdb_txn_abort(reader);

    MDB_envinfo info;
    MDB_stat free_list;
    txn = begin(env, MDB_RDONLY);
    OK(mdb_stat(txn, 0, &free_list));
    OK(mdb_env_info(env, &info));
    assert_true(free_list.ms_branch_pages > 0 && free_list.ms_overflow_pages > 0);
    assert_true(size_of("env/data.mdb") < (off_t)(info.me_last_pgno * free_list.ms_psize));
    mdb_txn_abort(txn);
    mdb_env_close(env);
}

static void a_short_file_is_refused_only_if_data_is_missing(void **state)
{
    (void)state;
    make_sound_but_short();
    assert_lmdb_holds("env", "small", "a1");

    siftkv *db = new_store("store", "");
    const siftkv_lmdb_options *large = OPTIONS(.database = "large");
    for (off_t size = size_of("env/data.mdb") - 1; size > 2 * sysconf(_SC_PAGESIZE); size /= 2) {
        OK(truncate("env/data.mdb", size));
        assert_refused(siftkv_lmdb_import(db, "env", large, NULL), SIFTKV_CORRUPT, "cut short");
        assert_refused(siftkv_lmdb_export(db, "env", large, NULL), SIFTKV_CORRUPT, "cut short");
    }
    OK(siftkv_close(db));
}

static void an_open_environment_is_served_through_its_transactions(void **state)
{
    (void)state;
    MDB_env *env = open_env("env", 0);
    const MDB_dbi dbi = open_database(env, "backwards", MDB_REVERSEKEY);
    siftkv *db = new_store("store", "");
    OK(siftkv_put(db, siftkv_text("az"), siftkv_text("1")));
    OK(siftkv_put(db, siftkv_text("za"), siftkv_text("2")));
    siftkv *copy = new_store("copy", "");
    MDB_txn *txn = begin(env, 0);
    OK(siftkv_lmdb_export_txn(db, txn, dbi, NULL, NULL));
    OK(siftkv_lmdb_import_txn(copy, txn, dbi, NULL, NULL));
    assert_store_holds(copy, "az1za2");

    static const char large[16 << 20];
    OK(siftkv_put(db, siftkv_text("large"), (siftkv_slice){large, sizeof large}));
    assert_refused(siftkv_lmdb_export_txn(db, txn, dbi, NULL, NULL), SIFTKV_NO_SPACE, "MAP_FULL");
    mdb_txn_abort(txn);
    assert_refused(siftkv_lmdb_import_txn(db, NULL, dbi, NULL, NULL), SIFTKV_INVALID,
                   "transaction");
    assert_refused(siftkv_lmdb_import(db, "x", &(siftkv_lmdb_options){0}, NULL), SIFTKV_INVALID,
                   "INIT");
    mdb_env_close(env);
    OK(siftkv_close(copy));
    OK(siftkv_close(db));
}

static void an_export_counts_the_expiries_that_it_drops(void **state)
{
    (void)state;
    siftkv *db = new_store("store", "a1d4");
    OK(siftkv_put_until(db, siftkv_text("b"), siftkv_text("2"), SIFTKV_NEVER - 1));
    OK(siftkv_flush(db));
    OK(siftkv_put_until(db, siftkv_text("c"), siftkv_text("3"), SIFTKV_NEVER - 1));
    OK(siftkv_put_until(db, siftkv_text("d"), siftkv_text("4"), 1));
    uint64_t count = 0, dropped_count = 9;
    const siftkv_lmdb_options *options = OPTIONS(.dropped_expiry_count = &dropped_count);
    OK(siftkv_lmdb_export(db, "env", options, &count));
    assert_true(count == 3 && dropped_count == 2);
    assert_lmdb_holds("env", NULL, "a1b2c3");
    assert_refused(siftkv_lmdb_export(db, NULL, options, NULL), SIFTKV_INVALID, "NULL");
    assert_int_equal(dropped_count, 0);
    OK(siftkv_close(db));
}

static void options_of_version_1_0_are_accepted_and_not_overrun(void **state)
{
    (void)state;
    struct {
        struct { /* as version 1.0 declared it */
            size_t struct_size;
            const char *database;
            siftkv_load_mode mode;
            siftkv_progress_fn progress;
            void *context;
        } old;
        uint64_t neighbours[4];
    } memory = {{.struct_size = sizeof memory.old, .database = "users"}, {1, 1, 1, 1}};
    const siftkv_lmdb_options *const options = (void *)&memory;
    siftkv *db = new_store("store", "a1");
    OK(siftkv_lmdb_export(db, "env", options, NULL));
    OK(siftkv_lmdb_import(db, "env", options, NULL));
    assert_lmdb_holds("env", "users", "a1");

    memory.old.struct_size--;
    assert_refused(siftkv_lmdb_export(db, "env", options, NULL), SIFTKV_INVALID, "INIT");
    memory.old.struct_size = sizeof memory;
    memory.neighbours[0] = 0;
    assert_refused(siftkv_lmdb_export(db, "env", options, NULL), SIFTKV_INVALID, "does not know");
    OK(siftkv_close(db));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_byte_survives_the_round_trip),
        SCRATCH_TEST(merge_keeps_other_keys_and_replace_drops_them),
        SCRATCH_TEST(named_databases_are_never_taken_for_data),
        SCRATCH_TEST(duplicate_keys_are_refused_by_name),
        SCRATCH_TEST(keys_that_lmdb_cannot_hold_are_refused_by_name),
        SCRATCH_TEST(a_cancelled_transfer_leaves_nothing),
        SCRATCH_TEST(a_data_file_is_a_path_and_other_files_are_left_alone),
        SCRATCH_TEST(a_short_file_is_refused_only_if_data_is_missing),
        SCRATCH_TEST(an_open_environment_is_served_through_its_transactions),
        SCRATCH_TEST(an_export_counts_the_expiries_that_it_drops),
        SCRATCH_TEST(options_of_version_1_0_are_accepted_and_not_overrun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
