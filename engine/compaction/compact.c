#include "engine/compaction/compact.h"

#include "engine/read/moment.h"
#include "engine/write/commit.h"
#include "sst/merge.h"

/* A plan with its own hold on what it needs. Holding the view would keep its memtables alive. */
typedef struct {
    step_plan plan;
    siftkv_buffer from, to;
    recipe how;
    run inputs[MAX_RUN_COUNT]; /* what each of the plan's runs has in the range */
    iterator *merge;
    run output;
} step;

static table_limits limits_for(const store *of, const view *in)
{
    return siftkv_table_limits(of, siftkv_view_total(in, 0, in->run_count));
}

static siftkv_status prepare(const store *of, const view *in, step *it)
{
    step_plan *const plan = &it->plan;
    TRY(siftkv_buffer_assign(&it->from, plan->from));
    TRY(siftkv_buffer_assign(&it->to, plan->to));
    plan->from = buffer_slice(&it->from);
    plan->to = buffer_slice(&it->to);
    totals taken = {0};
    for (size_t i = plan->target; i < plan->end; i++) {
        TRY(siftkv_run_add_all(&it->inputs[i], &in->runs[i], (key_range){&plan->from, &plan->to}));
        siftkv_run_total(&it->inputs[i], &taken);
    }
    const size_t end = plan->is_sweep ? plan->end : plan->target + 1;
    totals coming = siftkv_view_total(in, plan->target, end);
    coming.sequence = taken.sequence;
    it->how = siftkv_recipe(of, in, plan->target, end, coming);
    return SIFTKV_OK;
}

static siftkv_status gather_in_order(step *it)
{
    size_t taken[MAX_RUN_COUNT] = {0};
    for (;;) {
        const part *lowest = NULL;
        size_t owner = 0;
        for (size_t i = it->plan.target; i < it->plan.end; i++) {
            const part *const next =
                taken[i] < it->inputs[i].count ? &it->inputs[i].parts[taken[i]] : NULL;
            if (next && (!lowest || compare_keys(next->from, lowest->from) < 0)) {
                lowest = next;
                owner = i;
            }
        }
        if (!lowest) {
            return SIFTKV_OK;
        }
        taken[owner]++;
        TRY(siftkv_run_add(&it->output, lowest->file, (key_range){&lowest->from, &lowest->to}));
    }
}

static siftkv_status merge_inputs(store *of, step *it)
{
    TRY(siftkv_merge_open(&it->merge));
    for (size_t i = it->plan.end; i-- > it->plan.target;) {
        TRY(siftkv_run_iterate(&it->inputs[i], (key_range){0}, it->merge));
    }
    return siftkv_build_run(of, &it->how, it->merge, &it->output);
}

static siftkv_status splice(const run *old, const step_plan *plan, const run *middle, run *spliced)
{
    TRY(siftkv_run_add_all(spliced, old, (key_range){NULL, &plan->from}));
    TRY(siftkv_run_add_all(spliced, middle, (key_range){0}));
    return siftkv_run_add_all(spliced, old, (key_range){&plan->to, NULL});
}

static siftkv_status apply_step(view *draft, const void *context)
{
    const step *const it = context;
    const step_plan *const plan = &it->plan;
    for (size_t i = plan->target; i < plan->end; i++) {
        const bool is_target = i == plan->target;
        run old = draft->runs[i];
        draft->runs[i] = (run){.is_draining = plan->is_sweep && !is_target};
        const siftkv_status status =
            splice(&old, plan, is_target ? &it->output : &(run){0}, &draft->runs[i]);
        siftkv_run_free(&old);
        TRY(status);
    }
    return SIFTKV_OK;
}

/* Releases the view, which the plan was made from. Afterwards only `it->to` is left to free. */
static siftkv_status carry_out(store *of, view *in, meter *progress, step *it)
{
    siftkv_status status = prepare(of, in, it);
    siftkv_view_release(in);
    it->how.progress = progress;
    if (status == SIFTKV_OK) {
        status = it->plan.moves_only ? gather_in_order(it) : merge_inputs(of, it);
    }
    iterator_close(it->merge);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(of, apply_step, it);
    }
    siftkv_finish_with_run(of, &it->output, it->plan.moves_only ? SIFTKV_OK : status);
    for (size_t i = it->plan.target; i < it->plan.end; i++) {
        siftkv_run_free(&it->inputs[i]);
    }
    siftkv_buffer_free(&it->from);
    return siftkv_store_stop_on_failure(of, status);
}

static bool is_behind(const view *in, size_t run_count)
{
    return in->run_count > run_count ||
           siftkv_view_total(in, 0, in->run_count).file_count > STALL_TABLE_COUNT;
}

static uint64_t bytes_to_rewrite(const view *in, const step_plan *plan)
{
    uint64_t bytes = 0;
    for (size_t i = plan->target; i < plan->end && !plan->moves_only; i++) {
        bytes += siftkv_run_overlap(&in->runs[i], plan->from, plan->to).bytes;
    }
    return bytes;
}

static bool is_not_stopping(void *context, uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
    return !((const store *)context)->is_stopping;
}

static siftkv_status take_step(store *of, mood now, uint64_t byte_limit)
{
    TRY(siftkv_store_failure(of));
    moment seen;
    TRY(siftkv_moment_hold(&of->handle, &seen));
    step it = {0};
    if (!siftkv_plan_step(seen.files, limits_for(of, seen.files), now, &it.plan) ||
        bytes_to_rewrite(seen.files, &it.plan) > byte_limit) {
        siftkv_view_release(seen.files);
        return SIFTKV_END;
    }
    const siftkv_status status =
        carry_out(of, seen.files, &(meter){is_not_stopping, of, 0, 0}, &it);
    siftkv_buffer_free(&it.to);
    return status;
}

siftkv_status siftkv_compaction_step_within(store *of, mood now, uint64_t byte_limit)
{
    take_turn(&of->compaction_turn);
    const siftkv_status status = take_step(of, now, byte_limit);
    end_turn(&of->compaction_turn);
    return status;
}

siftkv_status siftkv_compact_down_to(store *of, size_t run_count)
{
    siftkv_status status = SIFTKV_OK;
    while (status == SIFTKV_OK) {
        moment seen;
        TRY(siftkv_moment_hold(&of->handle, &seen));
        const bool must_help = is_behind(seen.files, run_count);
        siftkv_view_release(seen.files);
        status = must_help ? compaction_step(of, SETTLING) : SIFTKV_END;
    }
    return end_is_ok(status);
}

static size_t count_sweeping_runs(const view *in)
{
    size_t count = MIN(in->run_count, 1);
    while (count < in->run_count && in->runs[count].is_draining) {
        count++;
    }
    return count;
}

/* One sweep over the runs that there are at its start. `reached` is how far it has come. */
static siftkv_status rewrite_all(siftkv *db, siftkv_buffer *reached)
{
    store *const of = db->shared;
    meter progress = meter_for(db, 0);
    for (bool is_first = true;; is_first = false) {
        moment seen;
        TRY(siftkv_moment_hold(db, &seen));
        const size_t run_count = is_first ? seen.files->run_count : count_sweeping_runs(seen.files);
        if (is_first) {
            progress.total = siftkv_view_total(seen.files, 0, run_count).entry_count;
        }
        step it = {0};
        if (!siftkv_plan_rewrite(seen.files, limits_for(of, seen.files), run_count,
                                 buffer_slice(reached), &it.plan)) {
            siftkv_view_release(seen.files);
            return SIFTKV_OK;
        }
        const siftkv_status status = carry_out(of, seen.files, &progress, &it);
        siftkv_buffer_free(reached);
        *reached = it.to;
        TRY(status);
    }
}

siftkv_status siftkv_compact(siftkv *db)
{
    TRY(siftkv_flush(db));
    siftkv_buffer reached = {0};
    take_turn(&db->shared->compaction_turn);
    const siftkv_status status = rewrite_all(db, &reached);
    end_turn(&db->shared->compaction_turn);
    siftkv_buffer_free(&reached);
    return status;
}
