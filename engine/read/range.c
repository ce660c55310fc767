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

static siftkv_status ask_table(struct prefix_question *question, struct table *table,
                               bool *may_hold)
{
    *may_hold = true;
    return can_ask(question, table->info.prefix_size)
               ? siftkv_table_may_hold(table, question->hash, may_hold)
               : SIFTKV_OK;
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
        TRY(ask_table(question, &part->file->contents, may_hold));
    }
    return SIFTKV_OK;
}

/* A prefix nearly always lies within one segment of the view. Then one search gives the tables of
 * all the runs, as it does for a key. */
static siftkv_status ask_segment(struct prefix_question *question, const struct view *view,
                                 bool *may_hold)
{
    const size_t rank = fences_rank(&view->segments, question->prefix);
    *may_hold = rank < view->segments.count && starts_with(view->bounds[rank], question->prefix);
    for (struct table *const *table = view->candidates + rank * view->row_size;
         *table && !*may_hold; table++) {
        TRY(ask_table(question, *table, may_hold));
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_find_places_of_prefix(const siftkv *db, struct moment moment,
                                           siftkv_slice prefix, struct places *places)
{
    const struct view *const view = moment.view;
    if (!atomic_load_explicit(&db->store->uses_filters, memory_order_relaxed)) {
        prefix.size = 0;
    }
    struct prefix_question question = {.prefix = prefix, .seed = view->remembered.hash_seed};
    *places = (struct places){0};
    for (size_t i = 0; i < view->log_count; i++) {
        const struct log_file *const log = view->logs[i];
        if (mark_limit(moment_mark(&moment, i)) > 0 &&
            (!can_ask(&question, log->entries.prefix_size) ||
             memtable_may_hold(&log->entries, question.hash))) {
            places->logs |= UINT64_C(1) << i;
        }
    }
    bool any_may_hold = true;
    if (prefix.size > 0) {
        TRY(ask_segment(&question, view, &any_may_hold));
    }
    for (size_t i = 0; i < view->run_count && any_may_hold; i++) {
        bool may_hold = true;
        if (prefix.size > 0) {
            TRY(ask_run(&question, &view->runs[i], &may_hold));
        }
        places->runs |= (uint64_t)may_hold << i;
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

siftkv_status siftkv_find_places(const siftkv *db, struct moment moment, struct key_range range,
                                 struct places *places)
{
    return siftkv_find_places_of_prefix(db, moment, siftkv_common_prefix(range), places);
}

siftkv_status siftkv_merge_places(const siftkv *db, struct moment moment, struct key_range range,
                                  struct places places, struct iterator **merge)
{
    const struct view *const view = moment.view;
    TRY(siftkv_merge_open(merge));
    for (size_t i = 0; i < view->log_count; i++) {
        if (places.logs >> i & 1) {
            TRY(siftkv_memtable_iterate(&view->logs[i]->entries, &db->store->sorting_locks,
                                        mark_limit(moment_mark(&moment, i)), range, *merge));
        }
    }
    for (size_t i = 0; i < view->run_count; i++) {
        if (places.runs >> i & 1) {
            TRY(siftkv_run_iterate_cached(&view->runs[i], range, cache_access_of(db), *merge));
        }
    }
    return SIFTKV_OK;
}
