/* One lookup spends most of its time waiting for memory or the disk. So a batch takes a group of
 * keys through each step of get.c before the next step, and their waits overlap. */
#include "engine/read/many.h"

#include "engine/read/sift.h"
#include "sst/base/memory.h"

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
        if (UNLIKELY(!sift(moment, &lookup, &rejection_count))) {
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

static siftkv_status finish_one_by_one(struct reading *reading, struct group *group)
{
    for (size_t i = 0; i < group->open_count; i++) {
        const siftkv_status status = siftkv_finish_lookup(reading, &group->open[i]);
        TRY(status == SIFTKV_NOT_FOUND ? SIFTKV_OK : status);
        note_answer(group, i);
    }
    return SIFTKV_OK;
}

static siftkv_status plan_fetch(const struct lookup *lookup, struct table_reader *blocks,
                                struct fetch *fetch)
{
    struct table *const table = *lookup->tables;
    const struct table_index *index = NULL;
    TRY(siftkv_table_index(table, &index));
    const uint64_t *const block = &index->offsets[fences_rank(&index->separators, lookup->key)];
    /* Huge blocks are left to be read one at a time, so that they are not all in memory at once. */
    const uint64_t size = block[1] - block[0] > LARGEST_SHARED_BLOCK ? 0 : block[1] - block[0];
    *fetch = (struct fetch){table->source->context, block[0], size, &blocks->bytes};
    return SIFTKV_OK;
}

/* In each round, every lookup that is still open needs one block, and the reads go out together. */
static siftkv_status run_rounds(struct reading *reading, struct group *group,
                                struct table_reader *blocks)
{
    struct fetch fetches[GROUP_SIZE];
    for (bool is_first = true; group->open_count > 0; is_first = false) {
        const size_t count = group->open_count;
        group->open_count = 0;
        for (size_t i = 0; i < count; i++) {
            struct lookup *const lookup = &group->open[i];
            TRY(is_first ? siftkv_search_memtables(reading, lookup)
                         : siftkv_search_table(reading, lookup,
                                               blocks[i].bytes.bytes.size > 0 ? &blocks[i]
                                                                              : &reading->blocks));
            TRY(siftkv_skip_rejecting_tables(reading, lookup));
            if (lookup->is_answered) {
                note_answer(group, i);
            } else {
                TRY(plan_fetch(lookup, &blocks[group->open_count], &fetches[group->open_count]));
                keep_open(group, group->indexes[i], *lookup);
            }
        }
        siftkv_file_fetch(fetches, group->open_count);
    }
    return SIFTKV_OK;
}

static siftkv_status finish_in_rounds(struct reading *reading, struct group *group)
{
    const size_t count = group->open_count;
    struct table_reader *const blocks = siftkv_allocate(count, sizeof *blocks);
    if (!blocks) {
        return FAIL_NO_MEMORY();
    }
    const siftkv_status status = run_rounds(reading, group, blocks);
    for (size_t i = 0; i < count; i++) {
        siftkv_table_reader_free(&blocks[i]);
    }
    siftkv_release(blocks);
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
               ? finish_in_rounds(reading, group)
               : finish_one_by_one(reading, group);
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
    const siftkv_status status = siftkv_read_many(
        db, &reading, keys, count, (struct answers){.found = found, .values = values});
    end_read(slot);
    siftkv_table_reader_free(&reading.blocks);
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
