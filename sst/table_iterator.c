/* Walks a table block by block. A seek never asks the filter, which knows only exact keys. */
#include "sst/base/memory.h"
#include "sst/table.h"

struct table_iterator {
    struct iterator base;
    struct entry found;
    struct table *table;
    const struct table_index *index;
    struct table_reader reader;
    size_t block_number;
    direction way;
};

static siftkv_status seek_in_block(struct table_iterator *iterator, const siftkv_slice *key)
{
    TRY(siftkv_table_read_block(iterator->table, iterator->index, iterator->block_number,
                                &iterator->reader));
    return siftkv_block_seek(&iterator->reader.block, key, iterator->way, &iterator->found);
}

OUT_OF_LINE static siftkv_status go_on_if_block_ended(struct table_iterator *iterator,
                                                      siftkv_status status)
{
    const size_t last = iterator->way == FORWARD ? iterator->table->info.block_count - 1 : 0;
    while (status == SIFTKV_END && iterator->block_number != last) {
        iterator->block_number += (size_t)iterator->way;
        status = seek_in_block(iterator, NULL);
    }
    return status;
}

static siftkv_status table_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    struct table_iterator *const iterator = (struct table_iterator *)self;
    TRY(siftkv_table_index(iterator->table, &iterator->index));
    iterator->way = way;
    if (key) {
        iterator->block_number = fences_rank(&iterator->index->separators, *key);
    } else {
        iterator->block_number = way == FORWARD ? 0 : iterator->table->info.block_count - 1;
    }
    return go_on_if_block_ended(iterator, seek_in_block(iterator, key));
}

static siftkv_status table_step(struct iterator *self)
{
    struct table_iterator *const iterator = (struct table_iterator *)self;
    struct block_reader *const block = &iterator->reader.block;
    const siftkv_status status = iterator->way == FORWARD
                                     ? siftkv_block_next(block, &iterator->found)
                                     : siftkv_block_previous(block, &iterator->found);
    return status == SIFTKV_OK ? status : go_on_if_block_ended(iterator, status);
}

static void table_close(struct iterator *self)
{
    siftkv_table_reader_free(&((struct table_iterator *)self)->reader);
    siftkv_release(self);
}

siftkv_status siftkv_table_iterate(struct table *table, struct iterator **entries)
{
    struct table_iterator *const iterator = siftkv_allocate(1, sizeof *iterator);
    if (!iterator) {
        return FAIL_NO_MEMORY();
    }
    iterator->base =
        (struct iterator){.seek = table_seek, .step = table_step, .close = table_close};
    iterator->table = table;
    iterator->base.current = &iterator->found;
    *entries = &iterator->base;
    return SIFTKV_OK;
}
