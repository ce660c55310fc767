/* Reads a table. Its filter and index load at first use and then stay; blocks are read each time.
 * Any number of threads may share one. */
#ifndef SIFTKV_SST_TABLE_H
#define SIFTKV_SST_TABLE_H

#include <stdatomic.h>

#include "sst/block.h"
#include "sst/fences.h"
#include "sst/table_info.h"

typedef struct {
    fences separators;  /* the rank of a key is the number of its block */
    uint64_t offsets[]; /* of each block, and the end of the last */
} table_index;

/* Set `from` and `info`, whose memory must outlive the table, and leave the rest zero. */
typedef struct {
    const source *from;
    table_info info;
    _Atomic(uint8_t *) filter; /* the checked blocks, or NULL until they are loaded */
    _Atomic(table_index *) index;
} table;

/* Frees the filter and the index. */
void siftkv_table_unload(table *of);

/* The memory that the index takes once it is loaded. */
size_t siftkv_table_index_bytes(const table_info *info);

/* These load what is not yet in memory. `*blocks` is NULL if the table has no filter. */
siftkv_status siftkv_table_filter(table *of, const uint8_t **blocks);
siftkv_status siftkv_table_index(table *of, const table_index **index);

/* Starts to fetch the part of the index that a search for the key will read first. */
PREFETCHER table_prefetch_index(table *of, siftkv_slice key)
{
    const table_index *const index = atomic_load_explicit(&of->index, memory_order_acquire);
    if (index && key.size >= index->separators.prefix.size) {
        const fences *const set = &index->separators;
        const size_t rank = fences_hint(set, key_head(slice_after(key, set->prefix.size)));
        __builtin_prefetch(&set->heads[rank]);
        __builtin_prefetch(&set->heads[rank + set->span / 2]);
        __builtin_prefetch(&index->offsets[rank]);
        __builtin_prefetch(&index->offsets[rank + set->span / 2]);
    }
}

/* What one thread needs to read a table's blocks. Start it as {0}. */
typedef struct {
    window bytes;
    block_reader block;
} table_reader;

void siftkv_table_reader_free(table_reader *reader);

/* Reads, checks and opens one block. */
siftkv_status siftkv_table_read_block(const table *of, const table_index *index, size_t number,
                                      table_reader *reader);

/* Searches the one block that could hold the key, without asking the filter. `*found` lies in the
 * reader, and may be a deletion. */
siftkv_status siftkv_table_find(table *in, siftkv_slice key, table_reader *reader, entry *found);

/* The table must outlive the iterator. */
siftkv_status siftkv_table_iterate(table *over, iterator **entries);

#endif
