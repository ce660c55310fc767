#include "sst/table_iterator.h"

/* Short scans come back to their blocks as lookups do. A long one would only flood the cache. */
enum { SHORT_SCAN_BLOCK_COUNT = 4 };

/* Before it leaves a cached block, notes which entries a short scan has passed. */
static void note_scan(const struct table_iterator *iterator)
{
    const struct table_reader *const reader = &iterator->reader;
    if (reader->pinned && iterator->entered_at != SIZE_MAX) {
        note_hits(reader->pinned, MIN(iterator->entered_at, reader->block.at),
                  MAX(iterator->entered_at, reader->block.next));
    }
}

static siftkv_status read_and_seek(struct table_iterator *iterator, const siftkv_slice *key)
{
    const bool is_short = iterator->passed_count < SHORT_SCAN_BLOCK_COUNT;
    note_scan(iterator);
    iterator->entered_at = SIZE_MAX;
    const bool insists = iterator->reader.cache.insists;
    TRY(siftkv_table_open_block(iterator->table, iterator->place, is_short || insists,
                                &iterator->reader));
    struct block_reader *const block = &iterator->reader.block;
    if (!iterator->reader.pinned) {
        return siftkv_block_seek(block, key, iterator->way, &iterator->found);
    }
    /* A cached block, unlike one that was just checked, is not in the CPU's cache. */
    if (!key) {
        prefetch_frame(block->entries, block->entries_size);
    }
    TRY(siftkv_block_seek(block, key, iterator->way, &iterator->found));
    if (is_short && !insists) {
        iterator->entered_at = offset_of_entry(iterator->reader.pinned, &iterator->found);
    }
    if (key && iterator->way == FORWARD) {
        prefetch_frame(block->entries + block->next, block->entries_size - block->next);
    }
    siftkv_cache_prefetch_block(
        iterator->reader.cache.cache,
        (struct block_name){iterator->table->source,
                            iterator->place.number + (size_t)iterator->way});
    return SIFTKV_OK;
}

static siftkv_status find_separator(struct table_iterator *iterator, siftkv_buffer *separator)
{
    struct table *const table = iterator->table;
    const size_t number = iterator->place.number;
    struct index_group group;
    begin_visit(table->budget);
    siftkv_status status = siftkv_table_group_of_block(table, number, &iterator->piece, &group);
    if (status == SIFTKV_OK) {
        status = siftkv_group_separator(&group, number, separator);
    }
    end_visit(table->budget);
    return status;
}

/* The one key of a huge block starts with the separator, so it lies from there to the end of that
 * prefix. A seek for any other key, or for the separator itself, needs no read to know on which
 * side of it that lies. */
static siftkv_status approach_huge_block(struct table_iterator *iterator, const siftkv_slice *key)
{
    siftkv_buffer *const bound = &iterator->placeholder_key;
    TRY(find_separator(iterator, bound));
    if (key && key->size > bound->size && starts_with(*key, buffer_slice(bound))) {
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

/* Seeks in the block that could hold the key or, without a key, in the block of that number. */
static siftkv_status seek_in_block(struct table_iterator *iterator, const siftkv_slice *key,
                                   size_t number)
{
    struct table *const table = iterator->table;
    begin_visit(table->budget);
    const siftkv_status status =
        key ? siftkv_table_place_of_key(table, *key, iterator->reader.cache.cache, &iterator->piece,
                                        &iterator->place)
            : siftkv_table_place_of_block(table, number, &iterator->piece, &iterator->place);
    end_visit(table->budget);
    TRY(status);
    release_if_huge(&iterator->reader);
    return UNLIKELY(block_is_huge(iterator->place)) ? approach_huge_block(iterator, key)
                                                    : read_and_seek(iterator, key);
}

siftkv_status siftkv_table_go_on(struct table_iterator *iterator, siftkv_status status)
{
    const size_t last = iterator->way == FORWARD ? iterator->table->info.block_count - 1 : 0;
    while (status == SIFTKV_END && iterator->place.number != last) {
        iterator->passed_count++;
        status = seek_in_block(iterator, NULL, iterator->place.number + (size_t)iterator->way);
    }
    if (status == SIFTKV_END) {
        release_if_huge(&iterator->reader);
    }
    return status;
}

siftkv_status siftkv_table_seek(struct table_iterator *iterator, struct table *table,
                                const siftkv_slice *key, direction way)
{
    if (iterator->table != table) {
        iterator->table = table;
        iterator->reader.bytes.bytes.size = 0; /* the window was on another file */
    }
    if (key && way == BACKWARD && compare_keys(*key, table->info.largest) > 0) {
        key = NULL; /* so that a huge last block is not read to find that out */
    }
    iterator->way = way;
    iterator->passed_count = 0;
    const size_t first = way == FORWARD ? 0 : table->info.block_count - 1;
    return siftkv_table_go_on(iterator, seek_in_block(iterator, key, first));
}

siftkv_status siftkv_table_pass_placeholder(struct table_iterator *iterator)
{
    return siftkv_table_go_on(iterator, read_and_seek(iterator, NULL));
}

static siftkv_status seek_in_same_table(struct iterator *self, const siftkv_slice *key,
                                        direction way)
{
    struct table_iterator *const iterator = (struct table_iterator *)self;
    return siftkv_table_seek(iterator, iterator->table, key, way);
}

static siftkv_status step(struct iterator *self)
{
    return table_step((struct table_iterator *)self);
}

void siftkv_table_iterator_close(struct iterator *self)
{
    struct table_iterator *const iterator = (struct table_iterator *)self;
    note_scan(iterator);
    siftkv_table_reader_free(&iterator->reader);
    siftkv_buffer_free(&iterator->piece.window.bytes);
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
        (struct iterator){seek_in_same_table, step, siftkv_table_iterator_close, &iterator->found};
    iterator->table = table;
    *entries = &iterator->base;
    return SIFTKV_OK;
}
