/* Walks a table block by block. A seek never asks the filter, which knows only exact keys. It gives
 * a placeholder before each huge block. The table must outlive the iterator. */
#ifndef SIFTKV_SST_TABLE_ITERATOR_H
#define SIFTKV_SST_TABLE_ITERATOR_H

#include "sst/table.h"

/* An iterator over many tables starts with one of these, all zero but for `base` and
 * `reader.cache`, and takes it from table to table. */
struct table_iterator {
    struct iterator base;
    struct entry found;
    struct table *table;
    struct index_piece piece;
    struct block_place place;
    size_t passed_count; /* of blocks, since the seek */
    size_t entered_at;   /* where a short scan began in this cached block; otherwise SIZE_MAX */
    direction way;
    struct table_reader reader;
    siftkv_buffer placeholder_key;
};

/* The rare parts of a step. The second takes the status of a move within the block, and goes on to
 * the next block if that has ended. */
siftkv_status siftkv_table_pass_placeholder(struct table_iterator *iterator);
siftkv_status siftkv_table_go_on(struct table_iterator *iterator, siftkv_status status);

/* As the functions of an iterator, with `found` for its current entry. */
siftkv_status siftkv_table_seek(struct table_iterator *iterator, struct table *table,
                                const siftkv_slice *key, direction way);
void siftkv_table_iterator_close(struct iterator *self);

static inline siftkv_status table_step(struct table_iterator *iterator)
{
    if (UNLIKELY(iterator->found.is_placeholder)) {
        return siftkv_table_pass_placeholder(iterator);
    }
    struct block_reader *const block = &iterator->reader.block;
    const siftkv_status status = iterator->way == FORWARD
                                     ? siftkv_block_next(block, &iterator->found)
                                     : siftkv_block_previous(block, &iterator->found);
    return status == SIFTKV_OK ? status : siftkv_table_go_on(iterator, status);
}

/* An iterator over one table, which goes past any cache. */
siftkv_status siftkv_table_iterate(struct table *table, struct iterator **entries);

#endif
