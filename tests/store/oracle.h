/* What the store ought to hold, kept in LMDB. */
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

/* The contents at some time. */
typedef struct {
    MDB_txn *transaction;
    MDB_dbi table;
    int user_count;
} moment;

typedef struct {
    MDB_env *lmdb;
    moment now;
} oracle;

void oracle_open(oracle *truth, const char *path);
void oracle_close(oracle *truth);
void oracle_put(oracle *truth, const short_key *key, siftkv_slice value);
void oracle_delete(oracle *truth, const short_key *key);
void oracle_clear(oracle *truth);

/* A moment that stays as `seen` is now, until it is released. */
moment *oracle_keep(oracle *truth, moment *seen);
void moment_release(moment *kept);

/* Values last until the oracle next changes. */
bool moment_get(const moment *seen, const short_key *key, siftkv_slice *value);
uint64_t moment_key_count(const moment *seen);

/* The first key at or above `limit`, and the last key below it, where NULL is above all keys. */
bool moment_first_from(const moment *seen, const short_key *limit, short_key *key);
bool moment_last_below(const moment *seen, const short_key *limit, short_key *key);

int short_key_compare(const short_key *left, const short_key *right);

#endif
