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
    siftkv_buffer placeholder_key;
};

static siftkv_status read_and_seek(struct table_iterator *iterator, const siftkv_slice *key)
{
    TRY(siftkv_table_read_block(iterator->table, iterator->index, iterator->block_number,
                                &iterator->reader));
    return siftkv_block_seek(&iterator->reader.block, key, iterator->way, &iterator->found);
}

/* The one key of a huge block starts with the separator, so it lies from there to the end of that
 * prefix. A seek for any other key needs no read to know on which side of it that lies. */
static siftkv_status approach_huge_block(struct table_iterator *iterator, const siftkv_slice *key)
{
    siftkv_buffer *const bound = &iterator->placeholder_key;
    TRY(siftkv_table_separator(iterator->table, iterator->index, iterator->block_number, bound));
    if (key && starts_with(*key, buffer_slice(bound))) {
        return read_and_seek(iterator, key);
    }
    if (key && (compare_keys(*key, buffer_slice(bound)) > 0) == (iterator->way == FORWARD)) {
        return SIFTKV_END;
    }
    if (iterator->way == BACKWARD) {
        const siftkv_status status = siftkv_buffer_assign_prefix_end(bound, buffer_slice(bound));
        if (status != SIFTKV_OK) {
            return status == SIFTKV_END ? read_and_seek(iterator, key) : status;
        }
    }
    iterator->found = (struct entry){.key = buffer_slice(bound), .is_placeholder = true};
    return SIFTKV_OK;
}

/* A merge has many inputs, and must not keep a huge block's memory for each. */
static void release_if_huge(struct table_reader *reader)
{
    enum { LARGEST_KEPT_BUFFER = 1 << 20 };
    if (UNLIKELY(reader->bytes.bytes.capacity + reader->block.expanded.capacity >
                 LARGEST_KEPT_BUFFER)) {
        siftkv_table_reader_free(reader);
    }
}

static siftkv_status seek_in_block(struct table_iterator *iterator, const siftkv_slice *key)
{
    release_if_huge(&iterator->reader);
    return UNLIKELY(block_is_huge(iterator->index, iterator->block_number))
               ? approach_huge_block(iterator, key)
               : read_and_seek(iterator, key);
}

OUT_OF_LINE static siftkv_status go_on_if_block_ended(struct table_iterator *iterator,
                                                      siftkv_status status)
{
    const size_t last = iterator->way == FORWARD ? iterator->table->info.block_count - 1 : 0;
    while (status == SIFTKV_END && iterator->block_number != last) {
        iterator->block_number += (size_t)iterator->way;
        status = seek_in_block(iterator, NULL);
    }
    if (status == SIFTKV_END) {
        release_if_huge(&iterator->reader);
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
    if (UNLIKELY(iterator->found.is_placeholder)) {
        return go_on_if_block_ended(iterator, read_and_seek(iterator, NULL));
    }
    struct block_reader *const block = &iterator->reader.block;
    const siftkv_status status = iterator->way == FORWARD
                                     ? siftkv_block_next(block, &iterator->found)
                                     : siftkv_block_previous(block, &iterator->found);
    return status == SIFTKV_OK ? status : go_on_if_block_ended(iterator, status);
}

static void table_close(struct iterator *self)
{
    struct table_iterator *const iterator = (struct table_iterator *)self;
    siftkv_table_reader_free(&iterator->reader);
    siftkv_buffer_free(&iterator->placeholder_key);
    siftkv_release(iterator);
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
