/* The guard always answers as mdb_get does, and spares LMDB the misses. */
#include "support.h"

/* The linker sends the guard's calls of mdb_get through here, so that they can be counted. */
static unsigned lmdb_get_count;
int real_get(MDB_txn *txn, MDB_dbi dbi, MDB_val *key, MDB_val *data) __asm__("__real_mdb_get");
int counted_get(MDB_txn *txn, MDB_dbi dbi, MDB_val *key, MDB_val *data) __asm__("__wrap_mdb_get");

int counted_get(MDB_txn *txn, MDB_dbi dbi, MDB_val *key, MDB_val *data)
{
    lmdb_get_count++;
    return real_get(txn, dbi, key, data);
}

static siftkv_lmdb_guard *open_guard(MDB_env *env, MDB_dbi dbi)
{
    siftkv_lmdb_guard *guard = NULL;
    OK(siftkv_lmdb_guard_open(env, dbi, 0, &guard));
    return guard;
}

static int get_both_ways(const siftkv_lmdb_guard *guard, MDB_txn *txn, MDB_dbi dbi, MDB_val key)
{
    MDB_val guarded = {0}, plain = {0};
    const int code = siftkv_lmdb_guard_get(guard, txn, dbi, &key, &guarded);
    assert_int_equal(code, real_get(txn, dbi, &key, &plain));
    assert_memory_equal(&guarded, &plain, sizeof plain);
    return code;
}

static void misses_stop_at_the_filter(void **state)
{
    (void)state;
    static const unsigned flag_sets[] = {0, MDB_DUPSORT, MDB_INTEGERKEY, MDB_REVERSEKEY};
    const char *const names[] = {"plain", "dupsort", "integer", "reverse"};
    MDB_env *env = open_env("env", 0);
    OK(mdb_env_set_mapsize(env, 1 << 24));
    for (size_t i = 0; i < 4; i++) {
        const MDB_dbi dbi = open_database(env, names[i], flag_sets[i]);
        MDB_txn *txn = begin(env, 0);
        for (size_t key = 0; key < 20000; key += 4) {
            put(txn, dbi, (MDB_val){sizeof key, &key}, text("a"));
            put(txn, dbi, (MDB_val){sizeof key, &key}, text("b"));
        }
        OK(mdb_txn_commit(txn));
        siftkv_lmdb_guard *guard = open_guard(env, dbi);
        txn = begin(env, MDB_RDONLY);
        lmdb_get_count = 0;
        for (size_t key = 0; key < 20000; key++) {
            assert_int_equal(get_both_ways(guard, txn, dbi, (MDB_val){sizeof key, &key}),
                             key % 4 == 0 ? 0 : MDB_NOTFOUND);
        }
        /* The seed is random: 30 false positives are expected, and 100 is 12 deviations more. */
        assert_in_range(lmdb_get_count, 5000, 5100);
        mdb_txn_abort(txn);
        siftkv_lmdb_guard_close(guard);
    }
    mdb_env_close(env);
}

static void a_commit_disables_the_filter_until_a_refresh(void **state)
{
    (void)state;
    MDB_env *env = open_env("env", MDB_NOTLS);
    const MDB_dbi dbi = open_database(env, NULL, 0);
    commit_one(env, dbi, "gone", "soon");
    siftkv_lmdb_guard *guard = open_guard(env, dbi);
    MDB_txn *before = begin(env, MDB_RDONLY);

    MDB_txn *writer = begin(env, 0);
    MDB_val gone = text("gone");
    put(writer, dbi, text("new"), text("value"));
    OK(mdb_del(writer, dbi, &gone, NULL));
    OK(get_both_ways(guard, writer, dbi, text("new")));
    OK(mdb_txn_commit(writer));

    MDB_txn *after = begin(env, MDB_RDONLY);
    assert_true(siftkv_lmdb_guard_covers(guard, before) && !siftkv_lmdb_guard_covers(guard, after));
    OK(get_both_ways(guard, after, dbi, text("new")));
    OK(siftkv_lmdb_guard_refresh(guard));
    assert_true(!siftkv_lmdb_guard_covers(guard, before) && siftkv_lmdb_guard_covers(guard, after));
    OK(get_both_ways(guard, after, dbi, text("new")));
    OK(get_both_ways(guard, before, dbi, gone));

    mdb_txn_abort(before);
    mdb_txn_abort(after);
    siftkv_lmdb_guard_close(guard);
    mdb_env_close(env);
}

static void a_repeated_transaction_id_fools_nobody(void **state)
{
    (void)state;
    MDB_env *env = open_env("env", MDB_NOTLS);
    MDB_env *twin = open_env("twin", 0);
    const MDB_dbi dbi = open_database(env, NULL, 0);
    commit_one(env, dbi, "ours", "");
    commit_one(twin, open_database(twin, NULL, 0), "theirs", "");

    /* Built while a writer is open, whose id the next writer gets again. */
    MDB_txn *aborted = begin(env, 0);
    const size_t aborted_id = mdb_txn_id(aborted);
    put(aborted, dbi, text("never"), text(""));
    siftkv_lmdb_guard *guard = open_guard(env, dbi);
    mdb_txn_abort(aborted);

    MDB_txn *foreign = begin(twin, MDB_RDONLY);
    assert_int_equal(mdb_txn_id(foreign), aborted_id - 1);
    OK(get_both_ways(guard, foreign, dbi, text("theirs")));
    mdb_txn_abort(foreign);

    commit_one(env, dbi, "instead", "");
    MDB_txn *reader = begin(env, MDB_RDONLY);
    assert_int_equal(mdb_txn_id(reader), aborted_id);
    OK(get_both_ways(guard, reader, dbi, text("instead")));
    mdb_txn_abort(reader);

    siftkv_lmdb_guard_close(guard);
    mdb_env_close(twin);
    mdb_env_close(env);
}

static void other_databases_and_misuse_get_the_answers_of_lmdb(void **state)
{
    (void)state;
    MDB_env *env = open_env("env", 0);
    const MDB_dbi empty = open_database(env, "empty", 0);
    const MDB_dbi other = open_database(env, "other", 0);
    commit_one(env, other, "key", "value");
    siftkv_lmdb_guard *guard = open_guard(env, empty);
    MDB_txn *txn = begin(env, MDB_RDONLY);
    OK(get_both_ways(guard, txn, other, text("key")));
    OK(get_both_ways(NULL, txn, other, text("key")));
    assert_int_equal(get_both_ways(guard, txn, empty, text("key")), MDB_NOTFOUND);
    assert_int_equal(get_both_ways(guard, txn, empty, text("")), MDB_BAD_VALSIZE);
    assert_int_equal(get_both_ways(guard, NULL, empty, text("key")), EINVAL);
    assert_int_equal(siftkv_lmdb_guard_get(guard, txn, empty, NULL, NULL), EINVAL);

    /* This thread's reader slot is taken, and the failure leaves the guard working. */
    assert_int_equal(siftkv_lmdb_guard_refresh(guard), MDB_BAD_RSLOT);
    assert_true(siftkv_lmdb_guard_covers(guard, txn));

    mdb_txn_reset(txn);
    assert_int_equal(get_both_ways(guard, txn, empty, text("key")), EINVAL);
    OK(mdb_txn_renew(txn));
    assert_true(siftkv_lmdb_guard_covers(guard, txn));
    mdb_txn_abort(txn);
    siftkv_lmdb_guard_close(guard);

    assert_int_equal(siftkv_lmdb_guard_open(env, 7, 0, &guard), EINVAL);
    assert_int_equal(siftkv_lmdb_guard_open(env, empty, 1.5, &guard), EINVAL);
    assert_null(guard);
    mdb_env_close(env);
}

static void any_history_gives_the_answers_of_lmdb(void **state)
{
    (void)state;
    enum { READER_COUNT = 3, KEY_COUNT = 64 };
    unsigned seed = 1970;
    MDB_env *env = open_env("env", MDB_NOTLS);
    OK(mdb_env_set_mapsize(env, 1 << 26));
    const MDB_dbi dbi = open_database(env, NULL, 0);
    siftkv_lmdb_guard *guard = open_guard(env, dbi);
    MDB_txn *readers[READER_COUNT] = {0};
    unsigned covered_count = 0;
    for (int step = 0; step < 1000; step++) {
        MDB_txn *writer = begin(env, 0);
        uint8_t byte = (uint8_t)(rand_r(&seed) % KEY_COUNT);
        MDB_val key = {1, &byte};
        if (mdb_del(writer, dbi, &key, NULL) != 0) {
            put(writer, dbi, key, key);
        }
        if (rand_r(&seed) % 3 == 0) {
            OK(siftkv_lmdb_guard_refresh(guard));
        }
        MDB_txn **const renewed = &readers[rand_r(&seed) % READER_COUNT];
        mdb_txn_abort(*renewed);
        *renewed = begin(env, MDB_RDONLY);
        covered_count += siftkv_lmdb_guard_covers(guard, *renewed);
        for (byte = 0; byte < (uint8_t)KEY_COUNT; byte++) {
            get_both_ways(guard, writer, dbi, key);
            for (size_t i = 0; i < READER_COUNT; i++) {
                get_both_ways(guard, readers[i], dbi, key);
            }
        }
        if (rand_r(&seed) % 2 == 0) {
            OK(mdb_txn_commit(writer));
        } else {
            mdb_txn_abort(writer);
        }
    }
    assert_in_range(covered_count, 300, 700);
    for (size_t i = 0; i < READER_COUNT; i++) {
        mdb_txn_abort(readers[i]);
    }
    siftkv_lmdb_guard_close(guard);
    mdb_env_close(env);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(misses_stop_at_the_filter),
        SCRATCH_TEST(a_commit_disables_the_filter_until_a_refresh),
        SCRATCH_TEST(a_repeated_transaction_id_fools_nobody),
        SCRATCH_TEST(other_databases_and_misuse_get_the_answers_of_lmdb),
        SCRATCH_TEST(any_history_gives_the_answers_of_lmdb),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
