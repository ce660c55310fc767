/* What a store should hold. The tests use a few keys, and every value that is ever written is
 * unique and can be told from its version, so that a store's contents fit in a small array. */
#ifndef SIFTKV_TESTS_RELIABILITY_MODEL_H
#define SIFTKV_TESTS_RELIABILITY_MODEL_H

#include <siftkv/siftkv.h>

enum { KEY_COUNT = 40, SMALLEST_VALUE_SIZE = 4, VALUE_CAPACITY = 8192 };

/* Keys from here on are only there to make tables large, and the model ignores them. */
#define BALLAST_PREFIX "pad"

/* The low half of a version is the start of the value. The high half is the expiry, or 0. */
typedef struct {
    uint64_t versions[KEY_COUNT]; /* 0 for a key that is absent */
} contents;

/* Keys sort as their indexes do. */
siftkv_slice key_at(size_t index);

uint32_t make_version(uint32_t serial, size_t value_size);
siftkv_slice value_of(size_t key, uint64_t version, char storage[VALUE_CAPACITY]);

uint64_t expiring_version(uint32_t version, uint32_t expiry_ms);
uint64_t expiry_of(uint64_t version); /* or SIFTKV_NEVER */
void contents_expire(contents *held, uint32_t now_ms);

bool contents_equal(const contents *one, const contents *other);

/* Scans the store. A failure, or a key or value that no test writes, is a violation. */
contents read_contents(siftkv *db);

/* Reads every key by each kind of lookup, by prefix, by counts and by scans in both directions.
 * Each answer must be right or be the failure `tolerated`, which is then returned. With SIFTKV_OK,
 * nothing may fail. */
siftkv_status check_contents(siftkv *db, const contents *expected, siftkv_status tolerated);

#endif
