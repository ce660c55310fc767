/* siftkv_explain listens to a real lookup, and tells the caller what each place said. */
#include "engine/read/get.h"

struct explanation {
    const struct view *view;
    siftkv_slice key;
    size_t told_run_count; /* from the newest */
    bool uses_filters, is_settled;
    siftkv_step_fn report;
    void *context;
};

/* A lookup never sees the runs that have no table for its key. This reports those up to the next
 * that has one. */
static void pass_runs_out_of_range(struct explanation *explanation)
{
    const struct view *const view = explanation->view;
    for (; explanation->told_run_count < view->run_count; explanation->told_run_count++) {
        const size_t run = explanation->told_run_count;
        if (siftkv_run_part_at(&view->runs[run], explanation->key)) {
            return;
        }
        explanation->report(explanation->context,
                            &(siftkv_step){.outcome = SIFTKV_STEP_OUT_OF_RANGE,
                                           .run = run,
                                           .filtering = SIFTKV_FILTER_NONE});
    }
}

static void describe_filter(const struct lookup *lookup, bool was_asked, siftkv_step *step)
{
    const struct table *const table = *lookup->tables;
    step->filtering = table_filtering(&table->info);
    if (was_asked && table_has_bloom(&table->info)) {
        const blocked_spot spot = blocked_locate(&table->info.bloom, lookup->hash);
        step->filter_block = table->filter.bloom + spot.offset;
        step->probe_count = table->info.bloom.probe_count;
        for (uint32_t probe = 0; probe < step->probe_count; probe++) {
            step->probe_bits[probe] = (uint16_t)blocked_position(spot.pattern, probe);
        }
    }
}

static void tell(void *context, const struct lookup *lookup, siftkv_step_outcome outcome)
{
    struct explanation *const explanation = context;
    const struct view *const view = explanation->view;
    struct file_name name;
    siftkv_step step = {.outcome = outcome,
                        .in_memtable = lookup->log_index < view->log_count,
                        .filtering = SIFTKV_FILTER_NONE};
    if (step.in_memtable) {
        name = siftkv_name_of(LOG_FILE, view->logs[lookup->log_index]->info.number);
        step.run = lookup->log_index;
    } else {
        pass_runs_out_of_range(explanation);
        name = siftkv_name_of(TABLE_FILE, (*lookup->tables)->info.number);
        step.run = explanation->told_run_count++;
        describe_filter(lookup, explanation->uses_filters, &step);
    }
    step.file = name.text;
    explanation->is_settled = lookup->is_answered;
    explanation->report(explanation->context, &step);
}

siftkv_status siftkv_explain(siftkv *db, siftkv_slice key, siftkv_step_fn report, void *context)
{
    REQUIRE(report);
    TRY(check_slice(key));
    struct moment moment;
    TRY(siftkv_hold_moment(db, &moment));
    struct explanation explanation = {
        .view = moment.view, .key = key, .report = report, .context = context};
    struct reader_slot uncounted = {.view = NULL};
    struct reading reading = reading_of(db, moment, &uncounted);
    explanation.uses_filters = reading.uses_filters;
    reading.trace = tell;
    reading.trace_context = &explanation;

    struct lookup lookup = start_lookup(moment.view, key, NULL);
    const siftkv_status status = siftkv_finish_lookup(&reading, &lookup);
    if (status >= 0 && !explanation.is_settled) {
        pass_runs_out_of_range(&explanation);
    }
    siftkv_view_release(moment.view);
    return status;
}
