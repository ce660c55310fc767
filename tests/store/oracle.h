/* What the store ought to hold, kept in LMDB. Nothing is ever reclaimed here: each value is stored
 * with its expiry, and a reading passes over those that have run out. */
#ifndef SIFTKV_TESTS_STORE_ORACLE_H
#define SIFTKV_TESTS_STORE_ORACLE_H

#include <lmdb.h>
#include <siftkv/types.h>

enum { MAX_SHORT_KEY_SIZE = 20 };

/* It may be empty, although LMDB's keys may not. */
typedef struct {
    size_t size;
    uint8_t bytes[MAX_SHORT_KEY_SIZE + 1]; /* one spare, for the key that follows the longest */
} short_key;

/* The entries at some point in the order of writes, and the time by which they are judged. */
typedef struct moment {
    MDB_txn *transaction;
    MDB_dbi table;
    const _Atomic uint64_t *now_ms; /* the oracle's clock, or `fixed_ms` */
    _Atomic uint64_t fixed_ms;
    struct moment *owner; /* of the transaction, if that is another */
    int user_count;
} moment;

typedef struct {
    MDB_env *lmdb;
    moment now;
} oracle;

void oracle_open(oracle *truth, const char *path, const _Atomic uint64_t *clock_ms);
void oracle_close(oracle *truth);
void oracle_put(oracle *truth, const short_key *key, siftkv_slice value, uint64_t expires_at_ms);
void oracle_delete(oracle *truth, const short_key *key);
void oracle_clear(oracle *truth);

/* These give a moment with the entries that `seen` has now, until it is released. In the first they
 * go on expiring, as for a read-only handle. In the second time stands still, as for a snapshot. */
moment *oracle_keep(oracle *truth, moment *seen);
moment *oracle_freeze(oracle *truth, moment *seen);
void moment_release(moment *kept);

/* Values last until the oracle next changes. The expiry of an absent key is 0. */
bool moment_get(const moment *seen, const short_key *key, siftkv_slice *value);
uint64_t moment_expiry(const moment *seen, const short_key *key);

/* The number of keys in [from, to). NULL is no bound. */
uint64_t moment_count(const moment *seen, const short_key *from, const short_key *to);

/* The first key at or above `limit`, and the last key below it, where NULL is above all keys. */
bool moment_first_from(const moment *seen, const short_key *limit, short_key *key);
bool moment_last_below(const moment *seen, const short_key *limit, short_key *key);

int short_key_compare(const short_key *left, const short_key *right);

#endif
