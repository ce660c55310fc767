/* The newest writes, in memory: an arena, a hash table over it, and a filter in front of that.
 *
 * Most work here is putting and looking up single keys, which needs no order. So keys are sorted
 * only when a cursor or a flush asks, and then only those that came since the last time.
 *
 * One thread adds while any number read without a lock. A reader names its moment by a `limit`, an
 * offset that the adding thread has published, and ignores entries from there on. */
#ifndef SIFTKV_ENGINE_MEMTABLE_MEMTABLE_H
#define SIFTKV_ENGINE_MEMTABLE_MEMTABLE_H

#include "engine/memtable/ordering.h"

enum {
    MAX_MEMTABLE_CAPACITY = 1 << 30,
    /* With 16-byte keys that is 12 filter bits an entry for empty values, and more otherwise. */
    CAPACITY_PER_WORD = 256,
    BUCKETS_PER_WORD = 4,
    LOOKUP_BYTES_PER_WORD = sizeof(uint64_t) + BUCKETS_PER_WORD * sizeof(uint32_t)
};
_Static_assert(SIFTKV_MAX_BATCH_SIZE <= MAX_MEMTABLE_CAPACITY, "any batch fits an empty memtable");

/* A memtable's memory, in one piece. A memtable starts small, and grows by copying itself into a
 * far larger piece, where each entry has the same offset. A reader may still be in the old piece,
 * which has all that lies below its limit, so that stays until the memtable goes. */
struct memtable_memory {
    _Alignas(CACHE_LINE_SIZE) uint64_t word_count;
    _Atomic uint32_t *buckets; /* each is a key's offset plus one, as are the links on from it */
    uint8_t *arena;
    struct memtable_memory *outgrown;
    size_t size;
    /* The filter follows: a Bloom filter whose blocks are single words, which can be read while
     * they are written. */
};

/* Start it as zero but for the seed, and reserve before any other use. */
struct memtable {
    _Atomic(void *) filter; /* a miss wants this, and the rest of the memory is found from it */
    uint64_t hash_seed;
    size_t prefix_size;         /* the filter also holds prefixes of this size, unless it is 0 */
    struct ordering *orderings; /* see struct sorting_locks */

    /* The adding thread's, kept off the cache line that lookups read. */
    _Alignas(CACHE_LINE_SIZE) uint32_t used;
    size_t capacity; /* of the present memory, for the sum of the entries' charges */
    size_t charged, tombstone_count;
    _Atomic size_t longest_key_size; /* any thread may read this and the next */
    _Atomic uint64_t tally;          /* `used` in the high half, the number of entries in the low */
};

/* Any number of memtables may share these. All that changes under them is one pointer, to a list
 * that is already whole. So a fork need not wait for them, and the child just starts them anew. */
struct sorting_locks {
    pthread_mutex_t sorting;  /* keeps threads from all doing the same sort */
    pthread_rwlock_t pointer; /* keeps `orderings` alive until a reader has its reference */
};

#define SORTING_LOCKS_INITIALIZER                                                                  \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER                                      \
    }

/* The capacity that keeps a memtable's memory within `bytes`. */
static inline size_t memtable_capacity_within(size_t bytes)
{
    return bytes * CAPACITY_PER_WORD / (CAPACITY_PER_WORD + LOOKUP_BYTES_PER_WORD);
}

/* How many entries there are below `limit`, and the memory in use for them. */
size_t siftkv_memtable_count(const struct memtable *memtable, uint32_t limit);
size_t siftkv_memtable_bytes(const struct memtable *memtable, uint32_t limit);

/* Makes room for entries of this much more charge, so that adding them cannot fail. The memtable is
 * expected to end up with `full_capacity`, which must be enough. */
siftkv_status siftkv_memtable_reserve(struct memtable *memtable, size_t charge,
                                      size_t full_capacity);
void siftkv_memtable_free(struct memtable *memtable);

/* There must be room for the entry. `hash` is that of its key. */
void siftkv_memtable_add(struct memtable *memtable, const struct entry *added, uint64_t hash);

/* Puts prefixes of this size into the filter: those of the entries so far, and of all to come. No
 * reader may have the memtable yet. */
void siftkv_memtable_filter_prefixes(struct memtable *memtable, size_t prefix_size);

/* A reader must have its limit first. */
static inline struct memtable_memory *memtable_memory(const struct memtable *memtable)
{
    struct memtable_memory *const end =
        atomic_load_explicit(&memtable->filter, memory_order_acquire);
    return end - 1;
}

/* The high half of a hash picks one of `count`, and the low half is left for the filter's bits. */
static inline size_t memtable_pick(uint64_t hash, uint64_t count)
{
    return (hash >> 32) * count >> 32;
}

static inline _Atomic uint32_t *memtable_bucket(const struct memtable_memory *memory, uint64_t hash)
{
    return &memory->buckets[memtable_pick(hash, memory->word_count * BUCKETS_PER_WORD)];
}

static inline _Atomic uint64_t *filter_word_in(struct memtable_memory *memory, uint64_t hash)
{
    _Atomic uint64_t *const filter = (void *)(memory + 1);
    return &filter[memtable_pick(hash, memory->word_count)];
}

static inline const _Atomic uint64_t *memtable_filter_word(const struct memtable *memtable,
                                                           uint64_t hash)
{
    return filter_word_in(memtable_memory(memtable), hash);
}

/* Starts to fetch what adding a key with that hash will touch. */
PREFETCHER memtable_prefetch(const struct memtable *memtable, uint64_t hash)
{
    __builtin_prefetch(memtable_bucket(memtable_memory(memtable), hash));
    __builtin_prefetch(memtable_filter_word(memtable, hash));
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

/* Adds iterators over the entries below `limit` to a merge. The memtable must outlive them. */
siftkv_status siftkv_memtable_iterate(struct memtable *memtable, struct sorting_locks *locks,
                                      uint32_t limit, struct key_range range,
                                      struct iterator *merge);

#endif
