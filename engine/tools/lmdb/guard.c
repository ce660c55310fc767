/* A blocked filter in front of mdb_get.
 *
 * Why equal transaction ids mean equal data: a read-only transaction has the id of the commit that
 * it sees, and a writer has the id that its own commit would get. The filter is built in a
 * read-only transaction, so its id is that of a finished commit, which no later writer can have.
 * An id taken from a writer would be given out again if that writer aborted. */
#include <siftkv/filter.h>
#include <siftkv/lmdb.h>

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct siftkv_lmdb_guard {
    MDB_env *env;
    MDB_dbi dbi;
    size_t txn_id;
    /* Keys of other sizes go to LMDB, which has its own answer for them. */
    size_t least_key_size, most_key_size;
    siftkv_filter *filter;
    double rate;
};

static int count_keys(MDB_txn *txn, MDB_cursor *cursor, unsigned flags, uint64_t *count)
{
    if ((flags & MDB_DUPSORT) == 0) {
        MDB_stat sizes = {0};
        const int code = mdb_stat(txn, mdb_cursor_dbi(cursor), &sizes);
        *count = sizes.ms_entries;
        return code;
    }
    MDB_val key, value;
    int code = 0;
    while ((code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT_NODUP)) == 0) {
        ++*count;
    }
    return code == MDB_NOTFOUND ? 0 : code;
}

static int new_filter(siftkv_lmdb_guard *guard, uint64_t key_count)
{
    siftkv_filter_options options = SIFTKV_FILTER_OPTIONS_INIT;
    options.items = key_count;
    options.rate = guard->rate;
    /* Nobody can then prepare keys that pass. A fixed seed would still give right answers. */
    if (getentropy(&options.seed, sizeof options.seed) != 0) {
        options.seed = 0;
    }
    const siftkv_filter_status status = siftkv_filter_new(&options, &guard->filter);
    if (status == SIFTKV_FILTER_OK) {
        return 0;
    }
    return status == SIFTKV_FILTER_INVALID ? EINVAL : ENOMEM;
}

static int add_keys(siftkv_lmdb_guard *guard, MDB_cursor *cursor, unsigned flags)
{
    /* In a read-only transaction the keys stay where they are, so they can wait for a batch. */
    enum { BATCH_COUNT = 512 };
    siftkv_filter_key batch[BATCH_COUNT];
    size_t count = 0;
    MDB_val key, value;
    int code = mdb_cursor_get(cursor, &key, &value, MDB_FIRST);
    if (code == 0 && (flags & MDB_INTEGERKEY) != 0) {
        /* LMDB compares integers without regard to the size of the key that it is given. */
        guard->least_key_size = guard->most_key_size = key.mv_size;
    }
    for (; code == 0; code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT_NODUP)) {
        batch[count++] = (siftkv_filter_key){key.mv_data, key.mv_size};
        if (count == BATCH_COUNT) {
            siftkv_filter_add_many(guard->filter, batch, count, NULL);
            count = 0;
        }
    }
    siftkv_filter_add_many(guard->filter, batch, count, NULL);
    return code == MDB_NOTFOUND ? 0 : code;
}

static int build(siftkv_lmdb_guard *guard, MDB_txn *txn)
{
    unsigned flags = 0;
    uint64_t key_count = 0;
    MDB_cursor *cursor = NULL;
    int code = mdb_dbi_flags(txn, guard->dbi, &flags);
    code = code != 0 ? code : mdb_cursor_open(txn, guard->dbi, &cursor);
    code = code != 0 ? code : count_keys(txn, cursor, flags, &key_count);
    code = code != 0 ? code : new_filter(guard, key_count);
    code = code != 0 ? code : add_keys(guard, cursor, flags);
    mdb_cursor_close(cursor);
    return code;
}

static int replace_filter(siftkv_lmdb_guard *guard, MDB_txn *txn)
{
    siftkv_lmdb_guard fresh = {.env = guard->env,
                               .dbi = guard->dbi,
                               .txn_id = mdb_txn_id(txn),
                               .least_key_size = 1,
                               .most_key_size = (size_t)mdb_env_get_maxkeysize(guard->env),
                               .rate = guard->rate};
    const int code = build(&fresh, txn);
    if (code != 0) {
        siftkv_filter_free(fresh.filter);
        return code;
    }
    siftkv_filter_free(guard->filter);
    *guard = fresh;
    return 0;
}

int siftkv_lmdb_guard_refresh(siftkv_lmdb_guard *guard)
{
    MDB_txn *txn = NULL;
    int code = guard != NULL ? mdb_txn_begin(guard->env, NULL, MDB_RDONLY, &txn) : EINVAL;
    if (code == 0 && (guard->filter == NULL || mdb_txn_id(txn) != guard->txn_id)) {
        code = replace_filter(guard, txn);
    }
    mdb_txn_abort(txn);
    return code;
}

int siftkv_lmdb_guard_open(MDB_env *env, MDB_dbi dbi, double rate, siftkv_lmdb_guard **guard)
{
    const double default_rate = 0.002;
    if (guard == NULL) {
        return EINVAL;
    }
    *guard = NULL;
    if (env == NULL) {
        return EINVAL;
    }
    siftkv_lmdb_guard *const made = malloc(sizeof *made);
    if (made == NULL) {
        return ENOMEM;
    }
    *made = (siftkv_lmdb_guard){.env = env, .dbi = dbi, .rate = rate != 0 ? rate : default_rate};
    const int code = siftkv_lmdb_guard_refresh(made);
    if (code != 0) {
        free(made);
        return code;
    }
    *guard = made;
    return 0;
}

/* A reset transaction keeps its id, but has no databases: asking for the flags shows that. */
static inline bool covers(const siftkv_lmdb_guard *guard, MDB_txn *txn)
{
    unsigned flags = 0;
    return guard != NULL && mdb_txn_id(txn) == guard->txn_id && mdb_txn_env(txn) == guard->env &&
           mdb_dbi_flags(txn, guard->dbi, &flags) == 0;
}

bool siftkv_lmdb_guard_covers(const siftkv_lmdb_guard *guard, MDB_txn *txn)
{
    return covers(guard, txn);
}

int siftkv_lmdb_guard_get(const siftkv_lmdb_guard *guard, MDB_txn *txn, MDB_dbi dbi, MDB_val *key,
                          MDB_val *data)
{
    /* The filter goes first, so that the other checks run while its cache line is on the way. */
    if (guard != NULL && key != NULL && data != NULL && dbi == guard->dbi &&
        key->mv_size >= guard->least_key_size && key->mv_size <= guard->most_key_size &&
        !siftkv_filter_may_contain(guard->filter, key->mv_data, key->mv_size) &&
        covers(guard, txn)) {
        return MDB_NOTFOUND;
    }
    return mdb_get(txn, dbi, key, data);
}

void siftkv_lmdb_guard_close(siftkv_lmdb_guard *guard)
{
    if (guard != NULL) {
        siftkv_filter_free(guard->filter);
        free(guard);
    }
}
