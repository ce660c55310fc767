/* A lookup in slow motion, told place by place. */
#include "engine/read/search.h"
#include "filter/hash.h"

typedef struct {
    siftkv_slice key;
    uint64_t hash;
    bool uses_filters;
    siftkv_step_fn visit;
    void *context;
} inquiry;

static siftkv_step_outcome outcome_of(const entry *found)
{
    return found->deleted ? SIFTKV_STEP_DELETED : SIFTKV_STEP_FOUND;
}

static siftkv_status ask_table(const inquiry *about, table *asked, siftkv_step_outcome *outcome)
{
    const bool has_filter = about->uses_filters && asked->info.filter.block_count > 0;
    bool rejects = false;
    if (has_filter) {
        TRY(siftkv_filter_rejects(asked, about->hash, &rejects));
    }
    if (rejects) {
        *outcome = SIFTKV_STEP_REJECTED;
        return SIFTKV_OK;
    }
    table_reader reader = {0};
    entry found;
    const siftkv_status status = siftkv_table_find(asked, about->key, &reader, &found);
    siftkv_table_reader_free(&reader);
    if (status == SIFTKV_NOT_FOUND) {
        *outcome = has_filter ? SIFTKV_STEP_FALSE_POSITIVE : SIFTKV_STEP_ABSENT;
        return SIFTKV_OK;
    }
    TRY(status);
    *outcome = outcome_of(&found);
    return SIFTKV_OK;
}

/* Each of these returns SIFTKV_END if the search must go on. */

static siftkv_status tell(const inquiry *about, const siftkv_step *step)
{
    about->visit(about->context, step);
    if (step->outcome == SIFTKV_STEP_FOUND) {
        return SIFTKV_OK;
    }
    return step->outcome == SIFTKV_STEP_DELETED ? SIFTKV_NOT_FOUND : SIFTKV_END;
}

static siftkv_status explain_memtable(const inquiry *about, const moment *at, size_t index)
{
    const log_file *const log = at->files->logs[index];
    const uint32_t limit = mark_limit(moment_mark(at, index));
    if (limit == 0) {
        return SIFTKV_END;
    }
    const file_name name = siftkv_name_of(LOG_FILE, log->info.number);
    siftkv_step step = {SIFTKV_STEP_ABSENT, true, index, name.text};
    entry found;
    if (siftkv_memtable_find(&log->entries, limit, about->key, about->hash, &found)) {
        step.outcome = outcome_of(&found);
    } else if (about->uses_filters) {
        step.outcome = memtable_may_hold(&log->entries, about->hash) ? SIFTKV_STEP_FALSE_POSITIVE
                                                                     : SIFTKV_STEP_REJECTED;
    }
    return tell(about, &step);
}

static siftkv_status explain_run(const inquiry *about, const view *in, size_t age)
{
    const part *const covering = siftkv_run_part_at(&in->runs[in->run_count - 1 - age], about->key);
    siftkv_step step = {SIFTKV_STEP_OUT_OF_RANGE, false, age, NULL};
    file_name name;
    if (covering) {
        name = table_file_name(covering->file);
        step.file = name.text;
        TRY(ask_table(about, &covering->file->contents, &step.outcome));
    }
    return tell(about, &step);
}

siftkv_status siftkv_explain(siftkv *db, siftkv_slice key, siftkv_step_fn visit, void *context)
{
    REQUIRE(visit);
    TRY(check_slice(key));
    moment now;
    TRY(siftkv_moment_hold(db, &now));
    const inquiry about = {key, hash_key(key.data, key.size, now.files->remembered.hash_seed),
                           db->shared->uses_filters, visit, context};
    siftkv_status status = SIFTKV_END;
    for (size_t i = 0; i < now.files->log_count && status == SIFTKV_END; i++) {
        status = explain_memtable(&about, &now, i);
    }
    for (size_t age = 0; age < now.files->run_count && status == SIFTKV_END; age++) {
        status = explain_run(&about, now.files, age);
    }
    siftkv_view_release(now.files);
    return status == SIFTKV_END ? SIFTKV_NOT_FOUND : status;
}
