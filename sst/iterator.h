/* Sorted entries, one at a time, from a memtable, a table, a run or a merge of them. */
#ifndef SIFTKV_SST_ITERATOR_H
#define SIFTKV_SST_ITERATOR_H

#include "sst/entry.h"

typedef enum { FORWARD = 1, BACKWARD = -1 } direction;

/* The keys in [from, to). NULL is no bound. */
struct key_range {
    const siftkv_slice *from, *to;
};

/* Seek and step return SIFTKV_OK with `current` set until the next call, SIFTKV_END or a failure.
 * Only a seek may follow the last two. Each key comes at most once.
 *
 * An input of a merge may put off reading a huge entry by giving a *placeholder* first, whose key
 * only says that the next entry comes no sooner. If the merge ends before that, the read is saved.
 * A merge itself gives no placeholders. */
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
