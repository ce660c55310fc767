#include "engine/compaction/compact.h"

#include "engine/compaction/extent.h"
#include "engine/compaction/step.h"
#include "engine/compaction/weigh.h"
#include "engine/state/room.h"
#include "engine/state/scheduler.h"

static struct situation situation_of(const struct store *store, const struct view *view,
                                     merge_policy policy)
{
    return (struct situation){
        .view = view,
        .limits = siftkv_table_limits(store, siftkv_view_total(view, 0, view->run_count)),
        .policy = policy,
        .now_ms = store->clock->wall_ms(store->clock),
        .room_bytes = UINT64_MAX};
}

bool siftkv_may_need_compaction(const struct store *store, const struct view *view)
{
    const struct situation situation = situation_of(store, view, SETTLING);
    struct step_plan unused;
    return siftkv_has_unweighed_tables(view) || siftkv_plan_step(&situation, &unused) == PLANNED;
}

/* The caller releases `*view`, or hands it to `carry_out`. */
static siftkv_status assess(struct store *store, merge_policy policy, struct view **view,
                            struct situation *situation)
{
    TRY(siftkv_store_failure(store));
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    *view = moment.view;
    siftkv_weigh_tables(moment.view);
    *situation = situation_of(store, moment.view, policy);
    situation->room_bytes = siftkv_spare_bytes(store, moment.view);
    return SIFTKV_OK;
}

static uint64_t bytes_to_rewrite(const struct view *view, const struct step_plan *plan)
{
    return plan->action == MERGE
               ? siftkv_overlap_bytes(view, plan->target, plan->end, plan->from, plan->to)
               : 0;
}

static siftkv_status carry_out(struct store *store, struct view *view, struct step_plan plan,
                               struct meter *progress, siftkv_buffer *end)
{
    store->control->claimed_bytes = bytes_to_rewrite(view, &plan);
    const siftkv_status status = siftkv_carry_out(store, view, plan, progress, end);
    store->control->claimed_bytes = 0;
    return status;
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
    struct view *view = NULL;
    struct situation situation;
    TRY(assess(store, policy, &view, &situation));
    struct step_plan plan;
    const plan_outcome outcome = siftkv_plan_step(&situation, &plan);
    store->awaits_room = outcome == LACKS_ROOM || (policy == PATIENT && store->awaits_room);
    if (outcome != PLANNED || bytes_to_rewrite(view, &plan) > byte_limit) {
        siftkv_view_release(view);
        return SIFTKV_OK;
    }
    struct meter until_closing = {.report = is_not_stopping, .context = store->scheduler};
    TRY(carry_out(store, view, plan, &until_closing, NULL));
    *has_stepped = true;
    return SIFTKV_OK;
}

siftkv_status siftkv_compaction_step(struct store *store, merge_policy policy, uint64_t byte_limit,
                                     bool *has_stepped)
{
    *has_stepped = false;
    TRY(siftkv_lock(store, COMPACTION_LOCK));
    const siftkv_status status = take_step(store, policy, byte_limit, has_stepped);
    siftkv_unlock(store, COMPACTION_LOCK);
    return status;
}

bool siftkv_compaction_is_behind(const struct store *store, const struct view *view,
                                 size_t run_count)
{
    const struct totals stored = siftkv_view_total(view, 0, view->run_count);
    return view->run_count > run_count ||
           stored.file_count > siftkv_table_limits(store, stored).table_count;
}

siftkv_status siftkv_compact_down_to(struct store *store, size_t run_count)
{
    for (bool goes_on = true; goes_on;) {
        struct moment moment;
        TRY(siftkv_hold_moment(&store->handle, &moment));
        goes_on = siftkv_compaction_is_behind(store, moment.view, run_count);
        siftkv_view_release(moment.view);
        if (goes_on) {
            TRY(siftkv_compaction_step(store, SETTLING, UINT64_MAX, &goes_on));
        }
    }
    return SIFTKV_OK;
}

/* ---- siftkv_compact: one sweep that rewrites every table of the runs that there are at its start
 * ---- */

struct rewrite {
    struct meter progress;
    siftkv_buffer reached;
    bool has_begun, has_ended;
};

static size_t count_sweeping_runs(const struct view *view)
{
    size_t count = MIN(view->run_count, 1);
    while (count < view->run_count && view->runs[count].is_draining) {
        count++;
    }
    return count;
}

/* Where the first part of the oldest `run_count` runs starts that reaches past the key, or NULL. */
static const siftkv_slice *find_next_part(const struct view *view, size_t run_count,
                                          siftkv_slice key)
{
    const siftkv_slice *lowest = NULL;
    for (size_t i = 0; i < run_count; i++) {
        const size_t at = siftkv_run_search(&view->runs[i], key);
        if (at < view->runs[i].count) {
            lowest = at_most(&view->runs[i].parts[at].from, lowest);
        }
    }
    return lowest;
}

static siftkv_status rewrite_step(struct store *store, struct rewrite *rewrite)
{
    struct view *view = NULL;
    struct situation situation;
    TRY(assess(store, SETTLING, &view, &situation));
    const size_t run_count = rewrite->has_begun ? count_sweeping_runs(view) : view->run_count;
    struct step_plan plan;
    if (!rewrite->has_begun) {
        rewrite->progress.total = siftkv_view_total(view, 0, run_count).entry_count;
        if (!siftkv_sweep_has_room(&situation, 0, run_count) &&
            siftkv_plan_fewer_runs(&situation, &plan)) {
            /* This only prepares for the sweep, so it can be stopped but counts for nothing. */
            struct meter standing = rewrite->progress;
            standing.total = 0;
            return carry_out(store, view, plan, &standing, NULL);
        }
    }
    rewrite->has_begun = true;
    const siftkv_slice *const start =
        find_next_part(view, run_count, buffer_slice(&rewrite->reached));
    plan = (struct step_plan){.target = 0, .end = run_count, .is_sweep = true};
    if (start && siftkv_extend_merge(&situation, *start, NULL, &plan)) {
        return carry_out(store, view, plan, &rewrite->progress, &rewrite->reached);
    }
    siftkv_view_release(view);
    rewrite->has_ended = true;
    return start ? FAIL(SIFTKV_NO_SPACE, "%s: the disk has no room to compact; nothing was lost",
                        store->home.path.data)
                 : SIFTKV_OK;
}

siftkv_status siftkv_rewrite_all_runs(siftkv *db)
{
    struct rewrite rewrite = {.progress = siftkv_meter_for(db, 0)};
    siftkv_status status = SIFTKV_OK;
    TRY(siftkv_lock(db->store, COMPACTION_LOCK));
    while (status == SIFTKV_OK && !rewrite.has_ended) {
        status = rewrite_step(db->store, &rewrite);
    }
    siftkv_unlock(db->store, COMPACTION_LOCK);
    siftkv_buffer_free(&rewrite.reached);
    return status;
}
