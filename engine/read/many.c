/* One lookup spends most of its time waiting for memory or the disk. So a batch takes a group of
 * keys through each step of get.c before the next step, and their waits overlap. */
#include "engine/read/sift.h"

enum { GROUP_SIZE = MAX_FETCH_COUNT };

struct group {
    const siftkv_slice *keys;
    size_t count; /* at most GROUP_SIZE */
    struct answers answers;

    /* The lookups that are not yet answered, and the index of each one's key. */
    struct lookup open[GROUP_SIZE];
    uint8_t indexes[GROUP_SIZE];
    size_t open_count;
};

static void keep_open(struct group *group, size_t index, struct lookup lookup)
{
    lookup.value = group->answers.values ? &group->answers.values[index] : NULL;
    group->indexes[group->open_count] = (uint8_t)index;
    group->open[group->open_count++] = lookup;
}

static void note_answer(struct group *group, size_t open_index)
{
    const struct lookup *const lookup = &group->open[open_index];
    const size_t index = group->indexes[open_index];
    group->answers.found[index] = lookup->is_found;
    if (group->answers.expiries_ms) {
        group->answers.expiries_ms[index] = lookup->expiry_ms;
    }
}

PREFETCHER prefetch_filters(struct moment moment, const struct lookup *lookup)
{
    if (mark_limit(moment.mark) > 0) {
        __builtin_prefetch(memtable_filter_word(&moment.view->logs[0]->entries, lookup->hash));
    }
    for (struct table *const *table = lookup->tables; *table; table++) {
        table_prefetch_filter(*table, lookup->hash);
    }
}

/* Starts the lookups, and keeps open those that the filters do not rule out. */
SIFTING static siftkv_status start_and_sift(const struct reading *reading, struct group *group)
{
    const struct moment moment = reading->moment;
    const siftkv_slice *const keys = group->keys;
    const size_t count = group->count;
    uint64_t hashes[GROUP_SIZE];
    struct table *const *tables[GROUP_SIZE];
    for (size_t i = 0; i < count; i++) {
        TRY(check_slice(keys[i]));
        const struct lookup lookup = start_lookup(moment.view, keys[i], NULL);
        prefetch_filters(moment, &lookup);
        hashes[i] = lookup.hash;
        tables[i] = lookup.tables;
    }
    uint64_t rejection_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct lookup lookup = {.key = keys[i], .hash = hashes[i], .tables = tables[i]};
        if (UNLIKELY(!sift(moment, &lookup, 0, &rejection_count))) {
            if (table_has_passed(&lookup)) {
                table_prefetch_index(*lookup.tables, lookup.key);
            }
            keep_open(group, i, lookup);
        }
    }
    count_up(&reading->counters->filter_rejections, rejection_count);
    return SIFTKV_OK;
}

static siftkv_status start_plainly(const struct reading *reading, struct group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        TRY(check_slice(group->keys[i]));
        keep_open(group, i, start_lookup(reading->moment.view, group->keys[i], NULL));
    }
    return SIFTKV_OK;
}

/* Takes each open lookup on to a table whose block it needs, and closes the others. */
static siftkv_status go_to_next_tables(struct reading *reading, struct group *group)
{
    const size_t count = group->open_count;
    group->open_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct lookup *const lookup = &group->open[i];
        TRY(siftkv_skip_rejecting_tables(reading, lookup));
        if (lookup->is_answered) {
            note_answer(group, i);
        } else if (group->open_count++ != i) {
            group->open[group->open_count - 1] = *lookup;
            group->indexes[group->open_count - 1] = group->indexes[i];
        }
    }
    return SIFTKV_OK;
}

static struct block_name name_of(const struct lookup *lookup, const struct table_search *search)
{
    return (struct block_name){(*lookup->tables)->source, search->place.number};
}

/* Here and below, each loop starts to fetch what the next one reads. */
static siftkv_status search_indexes(const struct reading *reading, const struct group *group,
                                    struct table_search *searches)
{
    const struct table_index *indexes[GROUP_SIZE];
    size_t numbers[GROUP_SIZE];
    for (size_t i = 0; i < group->open_count; i++) {
        indexes[i] = table_loaded_index(*group->open[i].tables);
        if (indexes[i]) {
            numbers[i] = index_find_group(indexes[i], group->open[i].key);
            index_prefetch_group(indexes[i], numbers[i]);
        }
    }
    for (size_t i = 0; i < group->open_count; i++) {
        const siftkv_slice key = group->open[i].key;
        searches[i] = (struct table_search){0};
        if (indexes[i]) {
            searches[i].place = siftkv_index_find_in_group(indexes[i], numbers[i], key);
        } else {
            TRY(siftkv_table_search_index(*group->open[i].tables, key, UINT64_MAX, NULL,
                                          &searches[i].place));
        }
        if (reading->cache.cache) {
            siftkv_cache_prefetch_buckets(reading->cache.cache,
                                          name_of(&group->open[i], &searches[i]), 1);
        }
    }
    return SIFTKV_OK;
}

static void pin_cached_blocks(struct cache_access access, const struct group *group,
                              struct table_search *searches)
{
    for (size_t i = 0; i < group->open_count; i++) {
        siftkv_cache_prefetch_block(access.cache, name_of(&group->open[i], &searches[i]));
    }
    for (size_t i = 0; i < group->open_count; i++) {
        const struct cached_block *const block = searches[i].pinned =
            siftkv_cache_pin(access, name_of(&group->open[i], &searches[i]));
        if (block) {
            siftkv_block_prefetch(block->payload, &block->guide, group->open[i].key);
        }
    }
}

/* The reads go out together. Huge blocks are left to be read one at a time, so that they are not
 * all in memory at once. */
static void fetch_blocks(const struct group *group, struct table_search *searches,
                         struct window *windows)
{
    struct fetch fetches[GROUP_SIZE];
    size_t count = 0;
    for (size_t i = 0; i < group->open_count; i++) {
        const struct block_place place = searches[i].place;
        windows[i].bytes.size = 0;
        if (!searches[i].pinned && !block_is_huge(place)) {
            fetches[count++] = (struct fetch){(*group->open[i].tables)->source->context,
                                              place.offset, place.size, &windows[i]};
        }
    }
    if (count > 1) {
        siftkv_file_fetch(fetches, count);
    }
    for (size_t i = 0; i < group->open_count; i++) {
        searches[i].frame = windows[i].bytes.size > 0 ? (uint8_t *)windows[i].bytes.data : NULL;
    }
}

PREFETCHER fetch_if_mapped(const struct lookup *lookup, struct table_search *search)
{
    const struct source *const source = (*lookup->tables)->source;
    if (source->mapped) {
        search->frame = source->mapped + search->place.offset;
        prefetch_frame(search->frame, search->place.size);
    }
}

/* Mapped blocks would not all fit in the CPU's cache, so each is fetched just one turn ahead. */
static siftkv_status search_blocks(struct reading *reading, struct group *group,
                                   struct table_search *searches)
{
    siftkv_status status = SIFTKV_OK;
    for (size_t i = 0; i < group->open_count; i++) {
        if (i + 1 < group->open_count) {
            fetch_if_mapped(&group->open[i + 1], &searches[i + 1]);
        }
        if (status == SIFTKV_OK) {
            status = siftkv_search_table(reading, &group->open[i], searches[i]);
        } else if (searches[i].pinned) {
            siftkv_cache_unpin(reading->cache, searches[i].pinned);
        }
    }
    return status;
}

/* In each round, every lookup that is still open needs one block. `windows` is NULL unless the
 * access is direct. */
static siftkv_status run_rounds(struct reading *reading, struct group *group,
                                struct window *windows)
{
    for (size_t i = 0; i < group->open_count; i++) {
        TRY(siftkv_search_memtables(reading, &group->open[i]));
    }
    TRY(go_to_next_tables(reading, group));
    while (group->open_count > 0) {
        struct table_search searches[GROUP_SIZE];
        TRY(search_indexes(reading, group, searches));
        if (reading->cache.cache) {
            pin_cached_blocks(reading->cache, group, searches);
        }
        if (windows) {
            fetch_blocks(group, searches, windows);
        }
        TRY(search_blocks(reading, group, searches));
        TRY(go_to_next_tables(reading, group));
    }
    return SIFTKV_OK;
}

OUT_OF_LINE static siftkv_status run_direct_rounds(struct reading *reading, struct group *group)
{
    struct window windows[GROUP_SIZE] = {0};
    const size_t count = group->open_count;
    const siftkv_status status = run_rounds(reading, group, windows);
    for (size_t i = 0; i < count; i++) {
        siftkv_buffer_free(&windows[i].bytes);
    }
    return status;
}

static siftkv_status look_up_group(const siftkv *db, struct reading *reading, struct group *group)
{
    group->open_count = 0;
    memset(group->answers.found, false, group->count * sizeof(bool));
    TRY(reading->uses_filters && blocked_has_vector() ? start_and_sift(reading, group)
                                                      : start_plainly(reading, group));
    count_up(&reading->counters->lookups, group->count);
    return group->open_count > 1 && db->store->options.access == SIFTKV_ACCESS_DIRECT
               ? run_direct_rounds(reading, group)
               : run_rounds(reading, group, NULL);
}

siftkv_status siftkv_read_many(const siftkv *db, struct reading *reading, const siftkv_slice *keys,
                               size_t count, struct answers answers)
{
    for (size_t done = 0; done < count; done += GROUP_SIZE) {
        struct group group; /* too large to clear for each group */
        group.keys = keys + done;
        group.count = MIN(count - done, (size_t)GROUP_SIZE);
        group.answers =
            (struct answers){answers.found + done, answers.values ? answers.values + done : NULL,
                             answers.expiries_ms ? answers.expiries_ms + done : NULL};
        TRY(look_up_group(db, reading, &group));
    }
    return SIFTKV_OK;
}

static siftkv_status look_up_many(const siftkv *db, const siftkv_slice *keys, size_t count,
                                  bool *found, siftkv_buffer *values)
{
    if (count > 0) {
        REQUIRE(keys);
        REQUIRE(found);
    }
    struct reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    struct reading reading = reading_of(db, begin_read(db, slot), slot);
    struct answers answers = {.values = values};
    answers.found = found;
    siftkv_status status = siftkv_read_many(db, &reading, keys, count, answers);
    if (status == SIFTKV_OK && siftkv_must_look_again(db, &reading)) {
        status = siftkv_read_many(db, &reading, keys, count, answers);
    }
    end_read(slot);
    return status;
}

siftkv_status siftkv_has_many(siftkv *db, const siftkv_slice *keys, size_t count, bool *found)
{
    return look_up_many(db, keys, count, found, NULL);
}

siftkv_status siftkv_get_many(siftkv *db, const siftkv_slice *keys, size_t count, bool *found,
                              siftkv_buffer *values)
{
    if (count > 0) {
        REQUIRE(values);
    }
    return look_up_many(db, keys, count, found, values);
}
