/* The cache of checked blocks. Tables never change, so nothing in it goes stale, and a block that
 * is found here needs no system call, no checksum and no decompression.
 *
 *     buckets    a hash table from a block's name to its place in a segment
 *     segments   pieces of memory of one size, taken as they are needed and filled end to end
 *
 * The blocks of a table that has gone leave holes, and a segment with enough of those is
 * defragmented when room is needed. Only if there is none is a segment evicted, whole, and each in
 * turn. So a hit writes nothing to keep its block. What keeps the contents good is that they are
 * hard to get into: a full cache takes only a block that keeps missing within a short time.
 *
 * A block does note which of its entries have been hit, once for each. A compaction moves entries
 * to other blocks, and by those notes it brings the right ones into the cache (compaction/warm.h).
 *
 * A reader takes no lock. It *pins* the segment of the block that it uses, and a pinned segment is
 * neither refilled nor freed. All changes are made under one mutex, which a reader only tries: if
 * another thread has it, the block is just not kept. */
#ifndef SIFTKV_SST_CACHE_H
#define SIFTKV_SST_CACHE_H

#include <stdatomic.h>

#include "sst/block.h"

struct block_cache;

/* One thread's way into a cache, which may be NULL for none. Threads whose `lane`s differ write no
 * cache line in common. Any number is correct. */
struct cache_access {
    struct block_cache *cache;
    uint32_t lane;
    bool insists; /* what it offers is known to be hot, and is worth a wait for the mutex */
};

/* A block, as one of a source's. */
struct block_name {
    const struct source *source;
    size_t number;
};

struct cached_block {
    _Alignas(CACHE_LINE_SIZE) struct block_name name;
    _Atomic uint64_t *way; /* that of the bucket that names it; NULL once it has been dropped */
    _Atomic uint64_t hits; /* a bit for each 64th of the entries' bytes */
    uint32_t hit_scale;    /* that bit's number for an offset, with 16 bits after the point */
    uint32_t segment_number;
    struct block_guide guide;
    uint8_t payload[]; /* expanded, if it was compressed */
};

static inline uint64_t hit_bit(const struct cached_block *block, size_t offset)
{
    return UINT64_C(1) << (offset * block->hit_scale >> 16);
}

/* An entry goes by where its value starts. */
static inline size_t offset_of_entry(const struct cached_block *block, const struct entry *entry)
{
    return (size_t)((const uint8_t *)entry->value.data - block->payload);
}

/* Notes a hit on the entries of a pinned block from one offset to another, which is not lower. */
static inline void note_hits(struct cached_block *block, size_t first, size_t last)
{
    const uint64_t bits = 2 * hit_bit(block, last) - hit_bit(block, first);
    if ((atomic_load_explicit(&block->hits, memory_order_relaxed) & bits) != bits) {
        atomic_fetch_or_explicit(&block->hits, bits, memory_order_relaxed);
    }
}

static inline void note_hit(struct cached_block *block, const struct entry *entry)
{
    note_hits(block, offset_of_entry(block, entry), offset_of_entry(block, entry));
}

static inline bool was_hit(const struct cached_block *block, const struct entry *entry)
{
    return atomic_load_explicit(&block->hits, memory_order_relaxed) &
           hit_bit(block, offset_of_entry(block, entry));
}

/* All of the cache's memory stays within `budget`. `*made` is NULL if that has no room for a block.
 * Free accepts NULL, and must come after every source has been forgotten. */
siftkv_status siftkv_cache_new(size_t budget, struct block_cache **made);
void siftkv_cache_free(struct block_cache *cache);

/* The memory in use. Accepts NULL. */
size_t siftkv_cache_bytes(const struct block_cache *cache);

/* The part of that which blocks take, and the most that they can. */
size_t siftkv_cache_live_bytes(const struct block_cache *cache);
size_t siftkv_cache_capacity(const struct block_cache *cache);

/* The block, or NULL. It stays until it is unpinned with the same access, from any thread. */
struct cached_block *siftkv_cache_pin(struct cache_access access, struct block_name name);
void siftkv_cache_unpin(struct cache_access access, const struct cached_block *block);

/* Pinning waits for memory twice. These start one wait each, in this order. */
void siftkv_cache_prefetch_buckets(const struct block_cache *cache, struct block_name first,
                                   size_t count);
void siftkv_cache_prefetch_block(const struct block_cache *cache, struct block_name name);

/* Tells of a block that missed and is now open. True if the cache has kept a copy. */
bool siftkv_cache_offer(struct cache_access access, struct block_name name,
                        const struct block_reader *block);

/* Tells of a block that only snapshots and cursors may still need. It is dropped at once if the
 * cache might not have room for both it and its successors. */
void siftkv_cache_retire(struct block_cache *cache, struct block_name name);

/* Drops the blocks of a source that no reader uses any more, and frees the segments that this
 * leaves empty. It must be called before the source is closed. */
void siftkv_cache_forget(struct block_cache *cache, const struct source *source,
                         size_t block_count);

/* Holds off all changes, so that a forked child gets a cache that is whole. Both accept NULL. */
void siftkv_cache_lock(struct block_cache *cache);
void siftkv_cache_unlock(struct block_cache *cache);

#endif
