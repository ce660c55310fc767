#include "engine/compaction/compact.h"

#include "engine/compaction/step.h"
#include "engine/state/readers.h"
#include "engine/state/scheduler.h"

static struct table_limits limits_for(const struct store *store, const struct view *view)
{
    return siftkv_table_limits(store, siftkv_view_total(view, 0, view->run_count));
}

static bool is_behind(const struct view *view, size_t run_count)
{
    return view->run_count > run_count ||
           siftkv_view_total(view, 0, view->run_count).file_count > STALL_TABLE_COUNT;
}

static uint64_t bytes_to_rewrite(const struct view *view, const struct step_plan *plan)
{
    uint64_t bytes = 0;
    for (size_t i = plan->target; i < plan->end && !plan->moves_only; i++) {
        bytes += siftkv_run_overlap(&view->runs[i], plan->from, plan->to).bytes;
    }
    return bytes;
}

static bool is_not_stopping(void *context, uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
    return !siftkv_scheduler_is_stopping(context);
}

static siftkv_status take_step(struct store *store, merge_policy policy, uint64_t byte_limit,
                               bool *has_stepped)
{
    TRY(siftkv_store_failure(store));
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    struct step_plan plan;
    if (!siftkv_plan_step(moment.view, limits_for(store, moment.view), policy, &plan) ||
        bytes_to_rewrite(moment.view, &plan) > byte_limit) {
        siftkv_view_release(moment.view);
        return SIFTKV_OK;
    }
    struct meter until_closing = {.report = is_not_stopping, .context = store->scheduler};
    TRY(siftkv_carry_out(store, moment.view, plan, &until_closing, NULL));
    *has_stepped = true;
    return SIFTKV_OK;
}

siftkv_status siftkv_compaction_step(struct store *store, merge_policy policy, uint64_t byte_limit,
                                     bool *has_stepped)
{
    *has_stepped = false;
    fair_lock(&store->compactor->lock);
    const siftkv_status status = take_step(store, policy, byte_limit, has_stepped);
    fair_unlock(&store->compactor->lock);
    return status;
}

siftkv_status siftkv_compact_down_to(struct store *store, size_t run_count)
{
    for (bool goes_on = true; goes_on;) {
        struct moment moment;
        TRY(siftkv_hold_moment(&store->handle, &moment));
        goes_on = is_behind(moment.view, run_count);
        siftkv_view_release(moment.view);
        if (goes_on) {
            TRY(siftkv_compaction_step(store, SETTLING, UINT64_MAX, &goes_on));
        }
    }
    return SIFTKV_OK;
}

static size_t count_sweeping_runs(const struct view *view)
{
    size_t count = MIN(view->run_count, 1);
    while (count < view->run_count && view->runs[count].is_draining) {
        count++;
    }
    return count;
}

/* One sweep over the runs that there are at its start. `reached` is how far it has come. */
static siftkv_status rewrite_all(siftkv *db, siftkv_buffer *reached)
{
    struct store *const store = db->store;
    struct meter progress = siftkv_meter_for(db, 0);
    for (bool is_first = true;; is_first = false) {
        struct moment moment;
        TRY(siftkv_hold_moment(db, &moment));
        const size_t run_count =
            is_first ? moment.view->run_count : count_sweeping_runs(moment.view);
        if (is_first) {
            progress.total = siftkv_view_total(moment.view, 0, run_count).entry_count;
        }
        struct step_plan plan;
        if (!siftkv_plan_rewrite(moment.view, limits_for(store, moment.view), run_count,
                                 buffer_slice(reached), &plan)) {
            siftkv_view_release(moment.view);
            return SIFTKV_OK;
        }
        TRY(siftkv_carry_out(store, moment.view, plan, &progress, reached));
    }
}

siftkv_status siftkv_rewrite_all_runs(siftkv *db)
{
    siftkv_buffer reached = {0};
    fair_lock(&db->store->compactor->lock);
    const siftkv_status status = rewrite_all(db, &reached);
    fair_unlock(&db->store->compactor->lock);
    siftkv_buffer_free(&reached);
    return status;
}
