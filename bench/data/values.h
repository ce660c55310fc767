/* A value follows from its key, so that any answer can be checked in a few nanoseconds. */
#ifndef SIFTKV_BENCH_VALUES_H
#define SIFTKV_BENCH_VALUES_H

#include "bench/data/key_list.h"

#include <endian.h>

/* A value has its key's tag plus its version, a byte for the version, and then filler. A short one
 * has as much of that as fits. Updates change the version, as SQLite skips a write that changes
 * nothing. */
enum {
    VALUE_BYTES = 100, /* unless the user asks for another size */
    MAX_VALUE_BYTES = 100 * 1000,
    TAG_BYTES = sizeof(uint64_t),
    FILLER_OFFSET = TAG_BYTES + 1
};

/* The size to expect in a user's store, whose values cannot be checked. */
#define ANY_VALUE SIZE_MAX

/* The same for every value, which is fair because no store here compresses. */
extern char value_filler[MAX_VALUE_BYTES];

/* Up to eight bytes of a key, from `offset` on, as a number that sorts as they do. */
static inline uint64_t key_word(siftkv_slice key, size_t offset)
{
    uint64_t word = 0;
    if (key.size >= TAG_BYTES) {
        memcpy(&word, (const char *)key.data + offset, TAG_BYTES);
    } else if (key.size > 0) {
        memcpy(&word, key.data, key.size);
    }
    return be64toh(word);
}

static inline uint64_t key_tag(siftkv_slice key)
{
    return 3 * key_word(key, 0) + key_word(key, key.size - TAG_BYTES) + key.size;
}

static inline siftkv_slice make_value(siftkv_slice key, uint8_t version, size_t size, char *space)
{
    const uint64_t tag = key_tag(key) + (size >= FILLER_OFFSET ? version : 0);
    if (size >= FILLER_OFFSET) {
        memcpy(space, &tag, TAG_BYTES);
        memcpy(space + TAG_BYTES, &version, 1);
        memcpy(space + FILLER_OFFSET, value_filler, size - FILLER_OFFSET);
    } else {
        memcpy(space, &tag, size);
    }
    return (siftkv_slice){space, size};
}

static inline bool value_is_right(siftkv_slice key, siftkv_slice value, size_t size)
{
    if (size == 0 || value.size != size) {
        return value.size == size || size == ANY_VALUE;
    }
    const uint8_t *const bytes = value.data;
    if (size < FILLER_OFFSET) {
        return memcmp(bytes, &(uint64_t){key_tag(key)}, size) == 0;
    }
    const uint64_t tag = key_tag(key) + bytes[TAG_BYTES];
    return memcmp(bytes, &tag, TAG_BYTES) == 0 &&
           memcmp(bytes + FILLER_OFFSET, value_filler, size - FILLER_OFFSET) == 0;
}

/* What a scan saw. Order is checked on the first eight bytes, which needs no copy of a key. */
typedef struct {
    size_t value_size;
    uint64_t count, first_tag, tag_sum, wrong_count, last_word;
} scan_tally;

static inline void tally_entry(scan_tally *tally, siftkv_slice key, siftkv_slice value)
{
    const uint64_t word = key_word(key, 0), tag = key_tag(key);
    tally->wrong_count += word < tally->last_word || !value_is_right(key, value, tally->value_size);
    tally->last_word = word;
    tally->tag_sum += tag;
    if (tally->count++ == 0) {
        tally->first_tag = tag;
    }
}

#endif
