#include "sst/table.h"

siftkv_status siftkv_table_filter(struct table *table, const uint8_t **bytes)
{
    return siftkv_table_filter_load(&table->filter, &table->info, table->source, bytes);
}

siftkv_status siftkv_table_may_hold(struct table *table, uint64_t hash, bool *may_hold)
{
    const uint8_t *bytes = NULL;
    TRY(siftkv_table_filter(table, &bytes));
    *may_hold = !bytes || siftkv_table_filter_test(&table->info, bytes, hash);
    return SIFTKV_OK;
}

/* Threads that race to load each do the work and the first one's copy is kept, so none waits. */
OUT_OF_LINE static siftkv_status load_index(struct table *table, const struct table_index **index)
{
    struct table_index *ours = NULL;
    struct table_index *theirs = NULL;
    TRY(siftkv_index_load(&table->info, table->source, &ours));
    if (!atomic_compare_exchange_strong(&table->index, &theirs, ours)) {
        siftkv_index_free(ours);
    }
    *index = table->index;
    return SIFTKV_OK;
}

siftkv_status siftkv_table_index(struct table *table, const struct table_index **index)
{
    *index = atomic_load_explicit(&table->index, memory_order_acquire);
    return *index ? SIFTKV_OK : load_index(table, index);
}

void siftkv_table_unload(struct table *table)
{
    siftkv_table_filter_unload(&table->filter, &table->info);
    siftkv_index_free(atomic_exchange(&table->index, NULL));
    struct block_cache *const cache = atomic_exchange(&table->cache, NULL);
    if (cache) {
        siftkv_cache_forget(cache, table->source, table->info.block_count);
    }
}

struct block_place siftkv_table_locate(const struct table *table, const struct table_index *index,
                                       siftkv_slice key, const struct block_cache *cache)
{
    if (UNLIKELY(index->prefix.size > 0 && !starts_with_by_words(key, index->prefix))) {
        return siftkv_index_find(index, key);
    }
    index_prefetch_group(index, index_guess_group(index, key));
    const size_t group = index_find_group(index, key);
    index_prefetch_group(index, group);
    if (cache) {
        siftkv_cache_prefetch_buckets(cache,
                                      (struct block_name){table->source, group * GROUP_BLOCK_COUNT},
                                      GROUP_BLOCK_COUNT);
    }
    return siftkv_index_find_in_group(index, group, key);
}

static void unpin(struct table_reader *reader)
{
    if (reader->pinned) {
        siftkv_cache_unpin(reader->cache, reader->pinned);
        reader->pinned = NULL;
    }
}

void siftkv_table_reader_free(struct table_reader *reader)
{
    unpin(reader);
    if (reader->bytes.bytes.data) {
        siftkv_buffer_free(&reader->bytes.bytes);
    }
    siftkv_block_reader_free(&reader->block);
}

/* False if the block has to be read. */
static bool open_cached(const struct table *table, struct block_place place,
                        struct table_reader *reader)
{
    if (!reader->pinned && reader->cache.cache) {
        reader->pinned =
            siftkv_cache_pin(reader->cache, (struct block_name){table->source, place.number});
    }
    if (reader->pinned) {
        block_open_guided(&reader->block, table->source, place.offset, reader->pinned->payload,
                          &reader->pinned->guide);
    }
    return reader->pinned != NULL;
}

static siftkv_status open_frame(struct table *table, struct block_place place, const uint8_t *frame,
                                bool may_be_hot, struct table_reader *reader)
{
    struct frame checked;
    TRY(siftkv_frame_check(table->source, place.offset, frame, place.size, &checked));
    TRY(siftkv_block_open(&reader->block, table->source, &checked));
    struct block_cache *const cache = reader->cache.cache;
    if (cache && may_be_hot &&
        siftkv_cache_offer(reader->cache, (struct block_name){table->source, place.number},
                           &reader->block)) {
        atomic_store_explicit(&table->cache, cache, memory_order_relaxed);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_table_open_block(struct table *table, struct block_place place,
                                      bool may_be_hot, struct table_reader *reader)
{
    unpin(reader);
    if (open_cached(table, place, reader)) {
        return SIFTKV_OK;
    }
    const uint8_t *frame = NULL;
    TRY(siftkv_window_read(&reader->bytes, table->source, place.offset, place.size, &frame));
    if (table->source->mapped && may_be_hot) {
        prefetch_frame(frame, place.size);
    }
    return open_frame(table, place, frame, may_be_hot, reader);
}

static siftkv_status read_for_search(struct table *table, struct table_search search,
                                     struct table_reader *reader, struct search_room *room)
{
    const struct source *const source = table->source;
    const struct block_place place = search.place;
    reader->block.room = room->expanded;
    if (search.frame) {
        return open_frame(table, place, search.frame, true, reader);
    }
    if (source->mapped || place.size > sizeof room->frame) {
        return siftkv_table_open_block(table, place, true, reader);
    }
    TRY(source->read(source, place.offset, place.size, room->frame));
    return open_frame(table, place, room->frame, true, reader);
}

siftkv_status siftkv_table_find(struct table *table, siftkv_slice key, struct table_search search,
                                struct table_reader *reader, struct search_room *room,
                                struct entry *found)
{
    reader->pinned = search.pinned;
    const struct table_index *index = NULL;
    TRY(siftkv_table_index(table, &index));
    if (search.place.size == 0) {
        search.place = siftkv_table_locate(table, index, key, reader->cache.cache);
    }
    if (UNLIKELY(block_is_huge(search.place)) &&
        !siftkv_index_separator_starts(index, search.place.number, key)) {
        return SIFTKV_NOT_FOUND;
    }
    if (search.frame || !open_cached(table, search.place, reader)) {
        TRY(read_for_search(table, search, reader, room));
    }
    const siftkv_status status = siftkv_block_find(&reader->block, key, found);
    if (status == SIFTKV_OK && reader->pinned) {
        note_hit(reader->pinned, found);
    }
    return status;
}
