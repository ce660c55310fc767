/* Walks a table block by block. A seek never asks the filter, which knows only exact keys. */
#include "sst/base/memory.h"
#include "sst/table.h"

typedef struct {
    iterator base;
    entry found;
    table *over;
    const table_index *index;
    table_reader reader;
    size_t block_number;
    direction way;
} table_iterator;

static siftkv_status seek_in_block(table_iterator *it, const siftkv_slice *key)
{
    TRY(siftkv_table_read_block(it->over, it->index, it->block_number, &it->reader));
    return siftkv_block_seek(&it->reader.block, key, it->way, &it->found);
}

OUT_OF_LINE static siftkv_status go_on_if_block_ended(table_iterator *it, siftkv_status status)
{
    const size_t last = it->way == FORWARD ? it->over->info.block_count - 1 : 0;
    while (status == SIFTKV_END && it->block_number != last) {
        it->block_number += (size_t)it->way;
        status = seek_in_block(it, NULL);
    }
    return status;
}

static siftkv_status table_seek(iterator *self, const siftkv_slice *key, direction way)
{
    table_iterator *const it = (table_iterator *)self;
    TRY(siftkv_table_index(it->over, &it->index));
    it->way = way;
    if (key) {
        it->block_number = fences_rank(&it->index->separators, *key);
    } else {
        it->block_number = way == FORWARD ? 0 : it->over->info.block_count - 1;
    }
    return go_on_if_block_ended(it, seek_in_block(it, key));
}

static siftkv_status table_step(iterator *self)
{
    table_iterator *const it = (table_iterator *)self;
    block_reader *const block = &it->reader.block;
    const siftkv_status status = it->way == FORWARD ? siftkv_block_next(block, &it->found)
                                                    : siftkv_block_previous(block, &it->found);
    return status == SIFTKV_OK ? status : go_on_if_block_ended(it, status);
}

static void table_close(iterator *self)
{
    siftkv_table_reader_free(&((table_iterator *)self)->reader);
    siftkv_release(self);
}

siftkv_status siftkv_table_iterate(table *over, iterator **entries)
{
    table_iterator *const it = siftkv_allocate(1, sizeof *it);
    if (!it) {
        return FAIL_NO_MEMORY();
    }
    it->base = (iterator){.seek = table_seek, .step = table_step, .close = table_close};
    it->over = over;
    it->base.current = &it->found;
    *entries = &it->base;
    return SIFTKV_OK;
}
