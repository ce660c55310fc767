#include "tests/store/oracle.h"

#include <stdlib.h>
#include <string.h>

#include "tests/store/checks.h"

#define check_lmdb(call) check_equal(call, MDB_SUCCESS)

enum { EXPIRY_SIZE = sizeof(uint64_t) }; /* in front of each value */

/* A leading byte keeps the order and makes room for the empty key. */
typedef struct {
    uint8_t bytes[1 + MAX_SHORT_KEY_SIZE + 1];
    MDB_val val;
} lmdb_key;

static MDB_val *encode(const short_key *key, lmdb_key *encoded)
{
    encoded->bytes[0] = 'k';
    memcpy(encoded->bytes + 1, key->bytes, key->size);
    encoded->val = (MDB_val){1 + key->size, encoded->bytes};
    return &encoded->val;
}

static bool was_found(int result)
{
    check(result == MDB_SUCCESS || result == MDB_NOTFOUND);
    return result == MDB_SUCCESS;
}

void oracle_open(oracle *truth, const char *path, const _Atomic uint64_t *clock_ms)
{
    truth->now.now_ms = clock_ms;
    check_lmdb(mdb_env_create(&truth->lmdb));
    check_lmdb(mdb_env_set_mapsize(truth->lmdb, (size_t)1 << 31));
    check_lmdb(mdb_env_open(truth->lmdb, path, MDB_NOSUBDIR | MDB_NOSYNC | MDB_NOTLS, 0600));
    check_lmdb(mdb_txn_begin(truth->lmdb, NULL, 0, &truth->now.transaction));
    check_lmdb(mdb_dbi_open(truth->now.transaction, NULL, 0, &truth->now.table));
    oracle_clear(truth);
}

void oracle_close(oracle *truth)
{
    mdb_txn_abort(truth->now.transaction);
    mdb_env_close(truth->lmdb);
}

void oracle_put(oracle *truth, const short_key *key, siftkv_slice value, uint64_t expires_at_ms)
{
    lmdb_key encoded;
    MDB_val room = {EXPIRY_SIZE + value.size, NULL};
    check_lmdb(mdb_put(truth->now.transaction, truth->now.table, encode(key, &encoded), &room,
                       MDB_RESERVE));
    check(room.mv_data);
    memcpy(room.mv_data, &expires_at_ms, EXPIRY_SIZE);
    if (value.size > 0) {
        memcpy((char *)room.mv_data + EXPIRY_SIZE, value.data, value.size);
    }
}

void oracle_delete(oracle *truth, const short_key *key)
{
    lmdb_key encoded;
    was_found(mdb_del(truth->now.transaction, truth->now.table, encode(key, &encoded), NULL));
}

void oracle_clear(oracle *truth)
{
    check_lmdb(mdb_drop(truth->now.transaction, truth->now.table, 0));
}

moment *oracle_keep(oracle *truth, moment *seen)
{
    if (seen == &truth->now) {
        seen = calloc(1, sizeof *seen);
        check(seen);
        seen->table = truth->now.table;
        seen->now_ms = truth->now.now_ms;
        check_lmdb(mdb_txn_commit(truth->now.transaction));
        check_lmdb(mdb_txn_begin(truth->lmdb, NULL, MDB_RDONLY, &seen->transaction));
        check_lmdb(mdb_txn_begin(truth->lmdb, NULL, 0, &truth->now.transaction));
    }
    seen->user_count++;
    return seen;
}

moment *oracle_freeze(oracle *truth, moment *seen)
{
    moment *const owner = oracle_keep(truth, seen);
    moment *const frozen = malloc(sizeof *frozen);
    check(frozen);
    *frozen =
        (moment){owner->transaction, owner->table, &frozen->fixed_ms, *seen->now_ms, owner, 1};
    return frozen;
}

void moment_release(moment *kept)
{
    while (kept && --kept->user_count == 0) {
        moment *const owner = kept->owner;
        if (!owner) {
            mdb_txn_abort(kept->transaction);
        }
        free(kept);
        kept = owner;
    }
}

/* Gives 0 if it has passed. */
static uint64_t expiry_of(const moment *seen, MDB_val stored)
{
    uint64_t expires_at_ms = 0;
    memcpy(&expires_at_ms, stored.mv_data, EXPIRY_SIZE);
    return expires_at_ms > *seen->now_ms ? expires_at_ms : 0;
}

static uint64_t look_up(const moment *seen, const short_key *key, MDB_val *stored)
{
    lmdb_key encoded;
    return was_found(mdb_get(seen->transaction, seen->table, encode(key, &encoded), stored))
               ? expiry_of(seen, *stored)
               : 0;
}

bool moment_get(const moment *seen, const short_key *key, siftkv_slice *value)
{
    MDB_val stored = {0};
    const bool found = look_up(seen, key, &stored) > 0;
    *value =
        found ? (siftkv_slice){(char *)stored.mv_data + EXPIRY_SIZE, stored.mv_size - EXPIRY_SIZE}
              : (siftkv_slice){0};
    return found;
}

uint64_t moment_expiry(const moment *seen, const short_key *key)
{
    return look_up(seen, key, &(MDB_val){0});
}

uint64_t moment_count(const moment *seen, const short_key *from, const short_key *to)
{
    uint64_t count = 0;
    short_key key = from ? *from : (short_key){0};
    while (moment_first_from(seen, &key, &key) && (!to || short_key_compare(&key, to) < 0)) {
        count++;
        key.bytes[key.size++] = 0;
    }
    return count;
}

static bool find_near(const moment *seen, const short_key *limit, bool below, short_key *key)
{
    MDB_cursor *cursor = NULL;
    check_lmdb(mdb_cursor_open(seen->transaction, seen->table, &cursor));
    lmdb_key encoded;
    MDB_val value;
    bool found =
        limit && was_found(mdb_cursor_get(cursor, encode(limit, &encoded), &value, MDB_SET_RANGE));
    if (below) {
        found =
            was_found(mdb_cursor_get(cursor, &encoded.val, &value, found ? MDB_PREV : MDB_LAST));
    }
    while (found && expiry_of(seen, value) == 0) {
        found =
            was_found(mdb_cursor_get(cursor, &encoded.val, &value, below ? MDB_PREV : MDB_NEXT));
    }
    if (found) {
        key->size = encoded.val.mv_size - 1;
        memcpy(key->bytes, (const uint8_t *)encoded.val.mv_data + 1, key->size);
    }
    mdb_cursor_close(cursor);
    return found;
}

bool moment_first_from(const moment *seen, const short_key *limit, short_key *key)
{
    return find_near(seen, limit, false, key);
}

bool moment_last_below(const moment *seen, const short_key *limit, short_key *key)
{
    return find_near(seen, limit, true, key);
}

int short_key_compare(const short_key *left, const short_key *right)
{
    const int order =
        memcmp(left->bytes, right->bytes, left->size < right->size ? left->size : right->size);
    return order != 0 ? order : (left->size > right->size) - (left->size < right->size);
}
