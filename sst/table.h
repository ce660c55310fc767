/* Reads a table. Its filter and index load at first use and then stay; blocks are read each time.
 * Any number of threads may share one. */
#ifndef SIFTKV_SST_TABLE_H
#define SIFTKV_SST_TABLE_H

#include <stdatomic.h>

#include "sst/block.h"
#include "sst/fences.h"
#include "sst/table_filter.h"

struct table_index {
    struct fences separators; /* the rank of a key is the number of its block */
    uint64_t offsets[];       /* of each block, and the end of the last */
};

static inline uint64_t block_frame_size(const struct table_index *index, size_t number)
{
    return index->offsets[number + 1] - index->offsets[number];
}

/* Whether the block is one large entry, which is worth some trouble not to read in vain. */
static inline bool block_is_huge(const struct table_index *index, size_t number)
{
    return block_frame_size(index, number) > LARGEST_SHARED_BLOCK;
}

/* Set `source` and `info`, whose memory must outlive the table, and leave the rest zero. */
struct table {
    const struct source *source;
    struct table_filter filter;
    _Atomic(struct table_index *) index; /* NULL until it is loaded */
    struct table_info info;
};

/* Frees the filter and the index. */
void siftkv_table_unload(struct table *table);

/* The memory that the index takes once it is loaded. */
size_t siftkv_table_index_bytes(const struct table_info *info);

/* These load what is not yet in memory. `*bytes` is NULL if the table has no filter. */
siftkv_status siftkv_table_filter(struct table *table, const uint8_t **bytes);
siftkv_status siftkv_table_index(struct table *table, const struct table_index **index);

/* A block's separator is not above its first key, and is above the keys before. For the first block
 * it is the table's smallest key. The second of these tells whether `key` starts with it. */
siftkv_status siftkv_table_separator(const struct table *table, const struct table_index *index,
                                     size_t number, siftkv_buffer *separator);
bool siftkv_table_separator_starts(const struct table *table, const struct table_index *index,
                                   size_t number, siftkv_slice key);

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

/* Starts to fetch the part of the index that a search for the key will read first. */
PREFETCHER table_prefetch_index(const struct table *table, siftkv_slice key)
{
    const struct table_index *const index =
        atomic_load_explicit(&table->index, memory_order_acquire);
    if (index && key.size >= index->separators.prefix.size) {
        const struct fences *const set = &index->separators;
        const size_t rank = fences_hint(set, key_head(slice_after(key, set->prefix.size)));
        __builtin_prefetch(&set->heads[rank]);
        __builtin_prefetch(&set->heads[rank + set->span / 2]);
        __builtin_prefetch(&index->offsets[rank]);
        __builtin_prefetch(&index->offsets[rank + set->span / 2]);
    }
}

/* What one thread needs to read a table's blocks. Start it as {0}. */
struct table_reader {
    struct window bytes;
    struct block_reader block;
};

void siftkv_table_reader_free(struct table_reader *reader);

/* Reads, checks and opens one block. */
siftkv_status siftkv_table_read_block(const struct table *table, const struct table_index *index,
                                      size_t number, struct table_reader *reader);

/* Searches the one block that could hold the key, without asking the filter. `*found` lies in the
 * reader, and may be a tombstone. The reader is left ready for any other table. */
siftkv_status siftkv_table_find(struct table *table, siftkv_slice key, struct table_reader *reader,
                                struct entry *found);

/* The table must outlive the iterator. It gives a placeholder before each huge block. */
siftkv_status siftkv_table_iterate(struct table *table, struct iterator **entries);

#endif
