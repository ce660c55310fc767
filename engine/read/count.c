/* An exact count. A table's footer has its counts, but they are the number of keys only where no
 * other version of those keys can exist. So such tables are counted by their footers, and the gaps
 * between them by reading. After a compaction, or a bulk load, the gaps are just the two ends. */
#include "engine/read/range.h"

struct counter {
    const siftkv *db;
    struct moment moment;
    uint64_t now_ms;
    struct iterator *memtables; /* their merge, to tell which tables they overlap */
    uint64_t count;
};

static siftkv_status count_by_reading(struct counter *counter, struct key_range range)
{
    struct places places;
    struct iterator *merge = NULL;
    TRY(siftkv_find_places(counter->db, counter->moment, range, &places));
    siftkv_status status = siftkv_merge_places(counter->db, counter->moment, range, places, &merge);
    if (status == SIFTKV_OK) {
        status = merge->seek(merge, NULL, FORWARD);
    }
    for (; status == SIFTKV_OK; status = merge->step(merge)) {
        counter->count += entry_end_ms(merge->current) > counter->now_ms;
    }
    iterator_close(merge);
    return end_is_ok(status);
}

/* Gives the table that the segment from bound `index` on consists of, whole and alone, if its
 * footer tells its count. Otherwise NULL. */
static siftkv_status find_lone_table(struct counter *counter, size_t index,
                                     const struct table_info **lone)
{
    *lone = NULL;
    const struct view *const view = counter->moment.view;
    struct table *const *const row = view->candidates + (index + 1) * view->row_size;
    if (!row[0] || row[1]) {
        return SIFTKV_OK;
    }
    const struct table_info *const info = &row[0]->info;
    const siftkv_slice *const bounds = &view->bounds[index];
    if (!keys_equal(bounds[0], info->smallest) || compare_keys(bounds[1], info->largest) <= 0 ||
        (info->expiry.count > 0 && info->expiry.earliest_ms <= counter->now_ms)) {
        return SIFTKV_OK;
    }
    const siftkv_status status = counter->memtables->seek(counter->memtables, bounds, FORWARD);
    TRY(end_is_ok(status));
    if (status == SIFTKV_END || compare_keys(counter->memtables->current->key, bounds[1]) >= 0) {
        *lone = info;
    }
    return SIFTKV_OK;
}

static siftkv_status count_range(struct counter *counter, struct key_range range)
{
    const struct view *const view = counter->moment.view;
    struct places places;
    TRY(siftkv_find_places(counter->db, counter->moment, range, &places));
    places.runs = 0;
    TRY(siftkv_merge_places(counter->db, counter->moment, range, places, &counter->memtables));

    const siftkv_slice *uncounted = range.from;
    for (size_t i = 0; i + 1 < view->segments.count; i++) {
        const siftkv_slice *const bounds = &view->bounds[i];
        const struct table_info *lone = NULL;
        if (at_least(&bounds[0], range.from) == &bounds[0] &&
            at_most(&bounds[1], range.to) == &bounds[1]) {
            TRY(find_lone_table(counter, i, &lone));
        }
        if (lone) {
            TRY(count_by_reading(counter, (struct key_range){uncounted, &bounds[0]}));
            counter->count += lone->entry_count - lone->tombstone_count;
            uncounted = &bounds[1];
        }
    }
    return count_by_reading(counter, (struct key_range){uncounted, range.to});
}

siftkv_status siftkv_count(siftkv *db, const siftkv_slice *from, const siftkv_slice *to,
                           uint64_t *count)
{
    REQUIRE(count);
    TRY(siftkv_check_range((struct key_range){from, to}));
    struct counter counter = {.db = db};
    TRY(siftkv_check_readable(db));
    struct call_time time = db->time;
    counter.now_ms = call_time_ms(&time); /* before the moment: see get.c */
    TRY(siftkv_hold_moment(db, &counter.moment));
    const siftkv_status status = count_range(&counter, (struct key_range){from, to});
    iterator_close(counter.memtables);
    siftkv_view_release(counter.moment.view);
    if (status == SIFTKV_OK) {
        *count = counter.count;
    }
    return status;
}
