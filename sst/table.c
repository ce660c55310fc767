#include "sst/table.h"

/* ---- Finding a block ---- */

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

/* A scan that goes on to the next piece pays no rent, since it reads each piece once in any case.
 */
static siftkv_status hold_piece(struct table *table, const struct top_index *top, size_t number,
                                struct index_piece *piece)
{
    if (piece->top == top && piece->number == number) {
        return SIFTKV_OK;
    }
    if (piece->top != top) {
        piece->window.bytes.size = 0; /* it may be on another file */
    }
    if (piece->top != top || piece->number + 1 != number) {
        siftkv_pay_rent(&table->index_rent);
    }
    return siftkv_piece_read(piece, top, &table->info, table->source, number);
}

siftkv_status siftkv_table_place_of_key(struct table *table, siftkv_slice key,
                                        const struct block_cache *cache, struct index_piece *piece,
                                        struct block_place *place)
{
    const struct table_index *index = NULL;
    TRY(siftkv_table_index(table, LOAD_IF_EARNED, &index));
    if (index) {
        *place = siftkv_table_locate(table, index, key, cache);
        return SIFTKV_OK;
    }
    const struct top_index *top = NULL;
    TRY(siftkv_table_top_index(table, &top));
    TRY(hold_piece(table, top, siftkv_top_index_find(top, key), piece));
    *place = siftkv_piece_find(piece, key);
    return SIFTKV_OK;
}

siftkv_status siftkv_table_group_of_block(struct table *table, size_t number,
                                          struct index_piece *piece, struct index_group *group)
{
    const struct table_index *index = NULL;
    TRY(siftkv_table_index(table, LOAD_IF_EARNED, &index));
    if (index) {
        *group = siftkv_index_group(index, number);
        return SIFTKV_OK;
    }
    const struct top_index *top = NULL;
    TRY(siftkv_table_top_index(table, &top));
    TRY(hold_piece(table, top, number / top->piece_block_count, piece));
    *group = piece->group;
    return SIFTKV_OK;
}

siftkv_status siftkv_table_place_of_block(struct table *table, size_t number,
                                          struct index_piece *piece, struct block_place *place)
{
    struct index_group group;
    TRY(siftkv_table_group_of_block(table, number, piece, &group));
    struct group_walk *walk = &group.first;
    if (piece->top && walk->end == piece->last_walk.end) {
        if (piece->last_walk.place.number > number) {
            piece->last_walk = *walk;
        }
        walk = &piece->last_walk;
    }
    *place = siftkv_group_walk_to(walk, number);
    return SIFTKV_OK;
}

static siftkv_status search_index(struct table *table, siftkv_slice key, uint64_t lone_size,
                                  const struct block_cache *cache, struct index_piece *piece,
                                  struct block_place *place)
{
    TRY(siftkv_table_place_of_key(table, key, cache, piece, place));
    if (place->size <= lone_size) {
        return SIFTKV_OK;
    }
    struct index_group group;
    TRY(siftkv_table_group_of_block(table, place->number, piece, &group));
    return siftkv_group_separator_starts(&group, place->number, key) ? SIFTKV_OK : SIFTKV_NOT_FOUND;
}

OUT_OF_LINE siftkv_status siftkv_table_search_index(struct table *table, siftkv_slice key,
                                                    uint64_t lone_size,
                                                    const struct block_cache *cache,
                                                    struct block_place *place)
{
    struct index_piece piece = {0};
    const siftkv_status status = search_index(table, key, lone_size, cache, &piece, place);
    siftkv_buffer_free(&piece.window.bytes);
    return status;
}

/* ---- Reading blocks ---- */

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
    const struct table_index *const index = table_loaded_index(table);
    if (search.place.size == 0 && index) {
        search.place = siftkv_table_locate(table, index, key, reader->cache.cache);
    }
    if (UNLIKELY(search.place.size == 0 || block_is_huge(search.place))) {
        TRY(siftkv_table_search_index(table, key, LARGEST_SHARED_BLOCK, reader->cache.cache,
                                      &search.place));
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
