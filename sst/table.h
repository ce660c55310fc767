/* Reads a table. A block comes from the cache if the reader has one, and is otherwise read each
 * time. The filter and the index are kept in memory, by the rules of table_memory.c. Any number of
 * threads may share a table. */
#ifndef SIFTKV_SST_TABLE_H
#define SIFTKV_SST_TABLE_H

#include <stdatomic.h>

#include "sst/cache.h"
#include "sst/table_filter.h"
#include "sst/top_index.h"

/* The memory of all the tables of one store.
 *
 * A table cannot be searched without its top index or, if it has none, its index. Those are
 * *required*: they load at first use, and stay. Filters and the other indexes are *optional*: they
 * only save reads. Under a limit the store gives each table a share, and evicts what no longer
 * matches it. Threads may still be using that, so it waits in a list, and is counted until it is
 * freed. */
struct table_budget {
    size_t limit_bytes; /* 0 for none, and then nothing is ever evicted */
    _Atomic size_t loaded_bytes;
    _Atomic size_t required_bytes; /* of all its tables, loaded or not, also those of old views */
    _Atomic size_t optional_bytes, optional_limit;
    atomic_bool is_small_store; /* all its filters and indexes together are cheap to load */
    struct loaded *evicted;
    void (*try_to_free_evicted)(struct table_budget *budget); /* never waits */
    _Atomic size_t visitor_count;
};

/* A whole filter is kept under the name of its kind. So the fast miss learns both that a filter is
 * ready and what it is from one load. */
typedef enum {
    LOADED_BLOOM,
    LOADED_FUSE,
    LOADED_SHRUNK_FILTER,
    LOADED_INDEX,
    LOADED_TOP_INDEX,
    LOADED_KIND_COUNT
} loaded_kind;

/* What a table may keep in memory. All zero is everything. */
struct table_share {
    _Alignas(2) uint8_t shrinkage; /* or NO_FILTER */
    bool reads_pieces;             /* it may not keep its index, and has a top index */
};

/* Set `source` and `info`, whose memory must outlive the table, and perhaps `budget`. Leave the
 * rest zero. */
struct table {
    const struct source *source;
    _Atomic(struct loaded *) loaded[LOADED_KIND_COUNT]; /* each NULL until it is loaded */
    struct table_info info;
    _Atomic(struct block_cache *) cache; /* NULL until one has kept a block of it */
    struct table_budget *budget;
    size_t required_bytes; /* its part of the budget's, or 0 until a view lists it */
    _Atomic struct table_share share;
    _Atomic uint32_t filter_rent, index_rent; /* the reads that each would have saved so far */
};

/* ---- What is in memory ---- */

/* An optional filter or index may be used only in a read section (state/readers.h) or in a *visit*.
 * Nothing that was evicted is freed during either. A visit is for code that is no lookup: it writes
 * a shared counter, and should be brief. Visits may nest, and the budget may be NULL. */
static inline void begin_visit(struct table_budget *budget)
{
    if (budget && budget->limit_bytes > 0) {
        budget->visitor_count++;
    }
}

static inline void end_visit(struct table_budget *budget)
{
    if (budget && budget->limit_bytes > 0) {
        budget->visitor_count--;
    }
}

/* These three give what is in memory now, or NULL. */
static inline const void *table_loaded(const struct table *table, loaded_kind kind)
{
    return atomic_load(&table->loaded[kind]);
}

static inline const struct table_index *table_loaded_index(const struct table *table)
{
    return table_loaded(table, LOADED_INDEX);
}

static inline const struct loaded_filter *table_loaded_filter(const struct table *table)
{
    const void *const whole =
        table_loaded(table, table_has_fuse(&table->info) ? LOADED_FUSE : LOADED_BLOOM);
    return whole ? whole : table_loaded(table, LOADED_SHRUNK_FILTER);
}

typedef enum { LOAD_IF_EARNED, LOAD_NOW } load_time;

/* These load what is not yet in memory, as far as the table's share allows. Without a filter every
 * key may be there, and without an index there is a top index. */
siftkv_status siftkv_table_filter(struct table *table, load_time when,
                                  const struct loaded_filter **filter);
siftkv_status siftkv_table_index(struct table *table, load_time when,
                                 const struct table_index **index);
siftkv_status siftkv_table_top_index(struct table *table, const struct top_index **top);

/* Counts a read that the filter, or the index, would have saved. */
void siftkv_pay_rent(_Atomic uint32_t *rent);

/* Asks the filter if it has been earned, and pays rent if not. It makes its own visit. */
siftkv_status siftkv_table_may_hold(struct table *table, uint64_t hash, bool *may_hold);

/* Gives the table a new share, and evicts what does not match it. The second frees what has been
 * evicted unless a visit is under way; no read section may be older than the eviction. The caller
 * keeps these two from running together. */
void siftkv_table_set_share(struct table *table, struct table_share share);
void siftkv_free_evicted(struct table_budget *budget);

/* Frees the filter, the indexes and the cached blocks. */
void siftkv_table_unload(struct table *table);

/* Starts to fetch the part of a loaded filter that holds the bits of this hash. */
PREFETCHER table_prefetch_filter(const struct table *table, uint64_t hash)
{
    const struct table_info *const info = &table->info;
    const struct loaded_filter *filter = table_loaded(table, LOADED_BLOOM);
    if (filter) {
        __builtin_prefetch(filter->bytes + blocked_locate(&info->bloom, hash).offset);
    } else if ((filter = table_loaded(table, LOADED_FUSE))) {
        fuse_prefetch(&info->fuse, filter->bytes, fuse_locate(&info->fuse, hash));
    } else if ((filter = table_loaded(table, LOADED_SHRUNK_FILTER)) && table_has_bloom(info)) {
        __builtin_prefetch(filter->bytes + filter_bloom_spot(info, filter, hash).offset);
    }
}

/* The same for the index, and a key within the table's range. */
PREFETCHER table_prefetch_index(const struct table *table, siftkv_slice key)
{
    const struct table_index *const index = table_loaded_index(table);
    if (index) {
        index_prefetch_fences(index, key);
    }
}

/* ---- Finding a block ---- */

/* siftkv_index_find. While it waits for the key's group, it fetches the buckets that all the blocks
 * of that group have in the cache, if there is one. */
struct block_place siftkv_table_locate(const struct table *table, const struct table_index *index,
                                       siftkv_slice key, const struct block_cache *cache);

/* The one block that could hold the key, the block of a number, and that block's group. Each uses
 * the index if that is in memory or has been earned, and otherwise reads into `piece`. */
siftkv_status siftkv_table_place_of_key(struct table *table, siftkv_slice key,
                                        const struct block_cache *cache, struct index_piece *piece,
                                        struct block_place *place);
siftkv_status siftkv_table_place_of_block(struct table *table, size_t number,
                                          struct index_piece *piece, struct block_place *place);
siftkv_status siftkv_table_group_of_block(struct table *table, size_t number,
                                          struct index_piece *piece, struct index_group *group);

/* siftkv_table_place_of_key for a lookup. If the block has more than `lone_size` bytes, it must be
 * one entry, and this gives SIFTKV_NOT_FOUND if the index shows that to be another key. */
siftkv_status siftkv_table_search_index(struct table *table, siftkv_slice key, uint64_t lone_size,
                                        const struct block_cache *cache, struct block_place *place);

/* ---- Reading blocks ---- */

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

/* ---- A table that may be damaged ---- */

/* Checks every byte, the order of keys, the index, the counts, the footer against `table->info`,
 * and each key against the filter. Stops with SIFTKV_CORRUPT at the first fault. */
siftkv_status siftkv_table_check(const struct table *table);

/* Told of each stretch of a table's blocks that had to be passed over. */
typedef void (*gap_fn)(void *context, const struct source *source, uint64_t start, uint64_t end);

/* Gives the entries of every sound block, using neither the index nor the filter. It can only go
 * forward, from the start, once. The table must outlive the iterator. */
siftkv_status siftkv_table_salvage(const struct table *table, gap_fn report, void *context,
                                   struct iterator **entries);

#endif
