/* Reads a table. Its filter and index load at first use and then stay. A block comes from the cache
 * if the reader has one, and is otherwise read each time. Any number of threads may share one. */
#ifndef SIFTKV_SST_TABLE_H
#define SIFTKV_SST_TABLE_H

#include <stdatomic.h>

#include "sst/cache.h"
#include "sst/index.h"
#include "sst/table_filter.h"

/* Set `source` and `info`, whose memory must outlive the table, and leave the rest zero. */
struct table {
    const struct source *source;
    struct table_filter filter;
    _Atomic(struct table_index *) index; /* NULL until it is loaded */
    struct table_info info;
    _Atomic(struct block_cache *) cache; /* NULL until one has kept a block of it */
};

/* Frees the filter, the index and the cached blocks. */
void siftkv_table_unload(struct table *table);

/* These load what is not yet in memory. `*bytes` is NULL if the table has no filter. */
siftkv_status siftkv_table_filter(struct table *table, const uint8_t **bytes);
siftkv_status siftkv_table_index(struct table *table, const struct table_index **index);

/* Asks the filter, after loading it if need be. Without one, every key may be there. */
siftkv_status siftkv_table_may_hold(struct table *table, uint64_t hash, bool *may_hold);

/* Starts to fetch the part of a loaded filter that holds the bits of this hash. */
PREFETCHER table_prefetch_filter(const struct table *table, uint64_t hash)
{
    const uint8_t *bytes = atomic_load_explicit(&table->filter.bloom, memory_order_relaxed);
    if (bytes) {
        __builtin_prefetch(bytes + blocked_locate(&table->info.bloom, hash).offset);
    } else if ((bytes = atomic_load_explicit(&table->filter.fuse, memory_order_relaxed))) {
        fuse_prefetch(&table->info.fuse, bytes, fuse_locate(&table->info.fuse, hash));
    }
}

/* The same for the index, and a key within the table's range. */
PREFETCHER table_prefetch_index(const struct table *table, siftkv_slice key)
{
    const struct table_index *const index =
        atomic_load_explicit(&table->index, memory_order_acquire);
    if (index) {
        index_prefetch_fences(index, key);
    }
}

/* siftkv_index_find. While it waits for the key's group, it fetches the buckets that all the blocks
 * of that group have in the cache, if there is one. */
struct block_place siftkv_table_locate(const struct table *table, const struct table_index *index,
                                       siftkv_slice key, const struct block_cache *cache);

/* What one thread needs to read a table's blocks. Start it as {0}, with `cache` if there is one. */
struct table_reader {
    struct cache_access cache;
    struct cached_block *pinned; /* the open block, if it is from the cache */
    struct window bytes;
    struct block_reader block;
};

/* Leaves it ready for any other table. */
void siftkv_table_reader_free(struct table_reader *reader);

/* Opens a block, from the cache or else read and checked. The cache is offered a block only if it
 * `may_be_hot`. */
siftkv_status siftkv_table_open_block(struct table *table, struct block_place place,
                                      bool may_be_hot, struct table_reader *reader);

/* How far the search of a table for one key has come. Start it as {0}. A caller with many keys
 * fills it in step by step, so that their waits overlap. */
struct table_search {
    struct block_place place;    /* of the one block that could hold the key */
    struct cached_block *pinned; /* that block, pinned with the reader's access, or NULL */
    const uint8_t *frame;        /* or else its frame, read but not yet checked, or NULL */
};

/* Memory that spares a search any allocation, unless its block is larger than blocks usually are.
 * It needs no clearing. */
struct search_room {
    uint8_t frame[BLOCK_ROOM_SIZE], expanded[BLOCK_ROOM_SIZE];
};

/* Finishes a search, without asking the filter. The reader must be new, and takes over the pin.
 * `*found` lies in the reader or the room, and may be a tombstone. */
siftkv_status siftkv_table_find(struct table *table, siftkv_slice key, struct table_search search,
                                struct table_reader *reader, struct search_room *room,
                                struct entry *found);

/* Checks every byte, the order of keys, the index, the counts, the footer against `table->info`,
 * and each key against the filter. Stops with SIFTKV_CORRUPT at the first fault. */
siftkv_status siftkv_table_check(struct table *table);

/* Told of each stretch of a table's blocks that had to be passed over. */
typedef void (*gap_fn)(void *context, const struct source *source, uint64_t start, uint64_t end);

/* Gives the entries of every sound block, using neither the index nor the filter. It can only go
 * forward, from the start, once. The table must outlive the iterator. */
siftkv_status siftkv_table_salvage(const struct table *table, gap_fn report, void *context,
                                   struct iterator **entries);

#endif
