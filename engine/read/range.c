#include "engine/read/range.h"

#include "sst/merge.h"

siftkv_status siftkv_check_range(struct key_range range)
{
    TRY(range.from ? check_slice(*range.from) : SIFTKV_OK);
    TRY(range.to ? check_slice(*range.to) : SIFTKV_OK);
    return range.from && range.to && compare_keys(*range.from, *range.to) > 0
               ? FAIL(SIFTKV_INVALID, "the range's ends are swapped: `from` is above `to`")
               : SIFTKV_OK;
}

/* ---- Merging ---- */

/* A filter is asked only about a prefix of the very size that it holds, which every key of the
 * range has. So no answer depends on what any file's prefix size is. */
struct prefix_question {
    siftkv_slice prefix;
    uint64_t seed;
    size_t hashed_size; /* most places have the same, so the last hash is kept */
    uint64_t hash;
};

static bool can_ask(struct prefix_question *question, size_t prefix_size)
{
    if (prefix_size == 0 || prefix_size > question->prefix.size) {
        return false;
    }
    if (question->hashed_size != prefix_size) {
        question->hashed_size = prefix_size;
        question->hash = hash_prefix(question->prefix, prefix_size, question->seed);
    }
    return true;
}

static siftkv_status ask_run(struct prefix_question *question, const struct run *run,
                             bool *may_hold)
{
    *may_hold = false;
    for (size_t i = siftkv_run_search(run, question->prefix); i < run->count && !*may_hold; i++) {
        const struct part *const part = &run->parts[i];
        if (compare_keys(part->from, question->prefix) > 0 &&
            !starts_with(part->from, question->prefix)) {
            break;
        }
        struct table *const table = &part->file->contents;
        *may_hold = true;
        if (can_ask(question, table->info.prefix_size)) {
            TRY(siftkv_table_may_hold(table, question->hash, may_hold));
        }
    }
    return SIFTKV_OK;
}

siftkv_slice siftkv_common_prefix(struct key_range range)
{
    if (!range.from) {
        return (siftkv_slice){0};
    }
    const uint8_t *const from = range.from->data;
    size_t size = 0;
    if (range.to) {
        size = shared_prefix_size(*range.from, *range.to);
        if (size == range.from->size || range.to->size != size + 1 ||
            ((const uint8_t *)range.to->data)[size] != from[size] + 1) {
            return (siftkv_slice){from, size};
        }
        size++;
    }
    while (size < range.from->size && from[size] == UINT8_MAX) {
        size++;
    }
    return (siftkv_slice){from, size};
}

static struct prefix_question question_of(const siftkv *db, const struct view *view,
                                          struct key_range range)
{
    const bool uses_filters = atomic_load_explicit(&db->store->uses_filters, memory_order_relaxed);
    return (struct prefix_question){.prefix = uses_filters ? siftkv_common_prefix(range)
                                                           : (siftkv_slice){0},
                                    .seed = view->remembered.hash_seed};
}

static siftkv_status merge_memtables(const siftkv *db, struct moment moment, struct key_range range,
                                     struct iterator **merge)
{
    const struct view *const view = moment.view;
    struct prefix_question question = question_of(db, view, range);
    TRY(siftkv_merge_open(merge));
    for (size_t i = 0; i < view->log_count; i++) {
        struct memtable *const memtable = &view->logs[i]->entries;
        const uint32_t limit = mark_limit(moment_mark(&moment, i));
        if (limit > 0 && (!can_ask(&question, memtable->prefix_size) ||
                          memtable_may_hold(memtable, question.hash))) {
            TRY(siftkv_memtable_iterate(memtable, &db->store->sorting_locks, limit, range, *merge));
        }
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_merge_range(const siftkv *db, struct moment moment, struct key_range range,
                                 struct iterator **merge)
{
    const struct view *const view = moment.view;
    struct prefix_question question = question_of(db, view, range);
    TRY(merge_memtables(db, moment, range, merge));
    for (size_t i = 0; i < view->run_count; i++) {
        bool may_hold = true;
        if (question.prefix.size > 0) {
            TRY(ask_run(&question, &view->runs[i], &may_hold));
        }
        if (may_hold) {
            TRY(siftkv_run_iterate_cached(&view->runs[i], range, cache_access_of(db), *merge));
        }
    }
    return SIFTKV_OK;
}

/* ---- Counting ---- */

/* A table's footer has its counts, but they are the number of keys only where no
 * other version of those keys can exist. So such tables are counted by their footers, and the gaps
 * between them by reading. After a compaction, or a bulk load, the gaps are just the two ends. */
struct counter {
    const siftkv *db;
    struct moment moment;
    uint64_t now_ms;
    struct iterator *memtables; /* their merge, to tell which tables they overlap */
    uint64_t count;
};

static siftkv_status count_by_reading(struct counter *counter, struct key_range range)
{
    struct iterator *merge = NULL;
    siftkv_status status = siftkv_merge_range(counter->db, counter->moment, range, &merge);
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
    TRY(merge_memtables(counter->db, counter->moment, range, &counter->memtables));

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
