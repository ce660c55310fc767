/* Sorted entries, one at a time, from a memtable, a table, a run or a merge of them. */
#ifndef SIFTKV_SST_ITERATOR_H
#define SIFTKV_SST_ITERATOR_H

#include "sst/base/bytes.h"

struct entry {
    siftkv_slice key, value;
    bool is_tombstone; /* a marker that hides the key's older versions; its value is empty */
};

/* Blocks and logs store "deleted" and the value's size as one number. */
static inline uint64_t entry_value_code(const struct entry *entry)
{
    return entry->is_tombstone ? 0 : entry->value.size + 1;
}

typedef enum { FORWARD = 1, BACKWARD = -1 } direction;

/* The keys in [from, to). NULL is no bound. */
struct key_range {
    const siftkv_slice *from, *to;
};

/* Seek and step return SIFTKV_OK with `current` set until the next call, SIFTKV_END or a failure.
 * Only a seek may follow the last two. Each key comes at most once. */
struct iterator {
    /* Forward, finds the first key >= `key`; backward, the last key < `key`. NULL is the start or
     * the end. `key` must not point into the iterator. */
    siftkv_status (*seek)(struct iterator *self, const siftkv_slice *key, direction way);
    /* Goes on in the direction of the last seek. */
    siftkv_status (*step)(struct iterator *self);
    void (*close)(struct iterator *self);
    const struct entry *current;
};

static inline void iterator_close(struct iterator *self)
{
    if (self) {
        self->close(self);
    }
}

/* The higher and the lower of a key and a bound that may be NULL. A tie gives the key. */
static inline const siftkv_slice *at_least(const siftkv_slice *key, const siftkv_slice *bound)
{
    return bound && compare_keys(*bound, *key) > 0 ? bound : key;
}

static inline const siftkv_slice *at_most(const siftkv_slice *key, const siftkv_slice *bound)
{
    return bound && compare_keys(*bound, *key) < 0 ? bound : key;
}

#endif
