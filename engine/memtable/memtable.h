/* The newest writes, in memory: an arena, a hash table over it, and a filter in front of that.
 *
 * Most work here is putting and looking up single keys, which needs no order. So entries are sorted
 * only when a cursor or a flush asks, and then only those that came since the last time.
 *
 * One thread adds while any number read without a lock. A reader names its moment by a `limit`, an
 * offset that the adding thread has published, and ignores entries from there on. */
#ifndef SIFTKV_ENGINE_MEMTABLE_MEMTABLE_H
#define SIFTKV_ENGINE_MEMTABLE_MEMTABLE_H

#include "engine/memtable/ordering.h"

enum {
    MAX_MEMTABLE_CAPACITY = 1 << 30,
    BUCKETS_PER_WORD = 4,
    MAX_ORDERING_COUNT = 32 /* each is more than twice the size of the next */
};
_Static_assert(SIFTKV_MAX_BATCH_SIZE <= MAX_MEMTABLE_CAPACITY, "any batch fits an empty memtable");

struct memtable {
    /* A Bloom filter whose blocks are single words, which can be read while they are written. */
    _Atomic uint64_t *filter;
    uint64_t word_count;
    _Atomic uint32_t *buckets; /* each is the newest entry's offset plus one; links go on from it */
    uint8_t *arena;
    size_t capacity; /* for the sum of the entries' charges */

    /* The adding thread's, kept off the cache line that lookups read. */
    _Alignas(64) uint32_t used;
    size_t charged, tombstone_count;
    _Atomic uint64_t tally; /* `used` in the high half, the number of entries in the low */

    /* Guarded by the mutex that is passed to siftkv_memtable_iterate. */
    struct ordering *orderings[MAX_ORDERING_COUNT];
    size_t ordering_count;
};

/* The capacity that keeps all of a memtable's memory within `bytes`. */
size_t siftkv_memtable_capacity_within(size_t bytes);

/* How many entries there are below `limit`, and the memory in use for them. */
size_t siftkv_memtable_count(const struct memtable *memtable, uint32_t limit);
size_t siftkv_memtable_bytes(const struct memtable *memtable, uint32_t limit);

/* Takes address space for the whole capacity, so that adding cannot fail. Free accepts all zero. */
siftkv_status siftkv_memtable_init(struct memtable *memtable, size_t capacity);
void siftkv_memtable_free(struct memtable *memtable);

/* The entry's charge must fit. */
void siftkv_memtable_add(struct memtable *memtable, const struct entry *added, uint64_t hash);

/* The high half of a hash picks one of `count`, and the low half is left for the filter's bits. */
static inline size_t memtable_pick(uint64_t hash, uint64_t count)
{
    return (hash >> 32) * count >> 32;
}

static inline _Atomic uint32_t *memtable_bucket(const struct memtable *memtable, uint64_t hash)
{
    return &memtable->buckets[memtable_pick(hash, memtable->word_count * BUCKETS_PER_WORD)];
}

static inline uint64_t memtable_filter_bits(uint64_t hash)
{
    return UINT64_C(1) << (hash & 63) | UINT64_C(1) << (hash >> 6 & 63) |
           UINT64_C(1) << (hash >> 12 & 63);
}

static inline const _Atomic uint64_t *memtable_filter_word(const struct memtable *memtable,
                                                           uint64_t hash)
{
    return &memtable->filter[memtable_pick(hash, memtable->word_count)];
}

/* Only one thread writes, so plain loads and stores do, and cost less than atomic updates. */
static inline void memtable_add_to_filter(struct memtable *memtable, uint64_t hash)
{
    _Atomic uint64_t *const word = &memtable->filter[memtable_pick(hash, memtable->word_count)];
    const uint64_t bits = atomic_load_explicit(word, memory_order_relaxed);
    atomic_store_explicit(word, bits | memtable_filter_bits(hash), memory_order_relaxed);
}

static inline bool memtable_may_hold(const struct memtable *memtable, uint64_t hash)
{
    const uint64_t word =
        atomic_load_explicit(memtable_filter_word(memtable, hash), memory_order_relaxed);
    return (word >> (hash & 63) & word >> (hash >> 6 & 63) & word >> (hash >> 12 & 63) & 1) != 0;
}

/* Finds the key's newest version below `limit`, which may be a tombstone. */
bool siftkv_memtable_find(const struct memtable *memtable, uint32_t limit, siftkv_slice key,
                          uint64_t hash, struct entry *found);

/* Adds iterators over the entries below `limit` to a merge, newest first. The memtable must outlive
 * them. */
siftkv_status siftkv_memtable_iterate(struct memtable *memtable, pthread_mutex_t *sorting,
                                      uint32_t limit, struct key_range range,
                                      struct iterator *merge);

#endif
