/* The cache of checked blocks. Tables never change, so nothing in it goes stale, and a block that
 * is found here needs no system call, no checksum and no decompression.
 *
 *     buckets    a hash table from a block's name to its place in a segment
 *     segments   pieces of memory of one size, taken as they are needed and filled end to end
 *
 * When all the segments are full, the oldest is emptied whole. So a hit writes nothing to keep its
 * block, and there are no holes to manage. What keeps the contents good is that they are hard to
 * get into: a full cache takes only a block that keeps missing within a short time.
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
};

/* A block, as one of a source's. */
struct block_name {
    const struct source *source;
    size_t number;
};

struct cached_block {
    _Alignas(CACHE_LINE_SIZE) struct block_name name;
    _Atomic uint64_t *way; /* that of a bucket, which names it unless it has been dropped */
    uint32_t size;         /* of the payload */
    uint32_t segment_number;
    struct block_guide guide;
    uint8_t payload[]; /* expanded, if it was compressed */
};

/* All of the cache's memory stays within `budget`. `*made` is NULL if that has no room for a block.
 * Free accepts NULL, and must come after every source has been forgotten. */
siftkv_status siftkv_cache_new(size_t budget, struct block_cache **made);
void siftkv_cache_free(struct block_cache *cache);

/* The memory in use. Accepts NULL. */
size_t siftkv_cache_bytes(const struct block_cache *cache);

/* The block, or NULL. It stays until it is unpinned with the same access, from any thread. */
const struct cached_block *siftkv_cache_pin(struct cache_access access, struct block_name name);
void siftkv_cache_unpin(struct cache_access access, const struct cached_block *block);

/* Pinning waits for memory twice. These start one wait each, in this order. */
void siftkv_cache_prefetch_buckets(const struct block_cache *cache, struct block_name first,
                                   size_t count);
void siftkv_cache_prefetch_block(const struct block_cache *cache, struct block_name name);

/* Tells of a block that missed and is now open. True if the cache has kept a copy. */
bool siftkv_cache_offer(struct block_cache *cache, struct block_name name,
                        const struct block_reader *block);

/* Drops the blocks of a source that no reader uses any more, and frees the segments that this
 * leaves mostly empty. It must be called before the source is closed. */
void siftkv_cache_forget(struct block_cache *cache, const struct source *source,
                         size_t block_count);

/* Holds off all changes, so that a forked child gets a cache that is whole. Both accept NULL. */
void siftkv_cache_lock(struct block_cache *cache);
void siftkv_cache_unlock(struct block_cache *cache);

#endif
