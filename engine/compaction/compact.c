/* A step has three stages: take hold of the parts in its range, merge them into new tables (or
 * gather them as they are, or drop them), and commit an edit that puts the result in their place.
 */
#include "engine/compaction/compact.h"

#include "engine/build/run_builder.h"
#include "engine/compaction/weigh.h"
#include "engine/state/commit.h"
#include "engine/state/room.h"
#include "engine/state/scheduler.h"
#include "sst/merge.h"

/* A plan with its own hold on what it needs. Holding the view would keep its memtables alive. */
struct step {
    struct plan plan;
    size_t run_count; /* of the view that it was made from */
    siftkv_buffer from, to;
    struct run_policy policy;
    struct run inputs[MAX_RUN_COUNT]; /* what each of the plan's runs has in the range */
    struct iterator *merge;
    struct run output;
};

static siftkv_status prepare(const struct store *store, const struct view *view, struct step *step)
{
    struct plan *const plan = &step->plan;
    TRY(siftkv_buffer_assign(&step->from, plan->from));
    TRY(siftkv_buffer_assign(&step->to, plan->to));
    plan->from = buffer_slice(&step->from);
    plan->to = buffer_slice(&step->to);
    struct totals taken = {0};
    for (size_t i = plan->first; i <= plan->target; i++) {
        TRY(siftkv_run_add_all(&step->inputs[i], &view->runs[i],
                               (struct key_range){&plan->from, &plan->to}));
        siftkv_run_total(&step->inputs[i], &taken);
    }
    /* The runs that are newer than a sweep's were flushed after it began. */
    INVARIANT(10,
              plan->first == 0 || plan->is_sweep || plan->action == DROP || taken.file_count == 1);
    /* Tables and filters are sized for the run that the target will be when the sweep is over. */
    const size_t first = plan->is_sweep ? plan->first : plan->target;
    struct totals coming = siftkv_view_total(view, first, plan->target + 1);
    coming.sequence = taken.sequence;
    step->policy = siftkv_run_policy(store, view, first, plan->target + 1, coming);
    step->policy.drops_tombstones =
        siftkv_older_file_count(view, plan->target, plan->from, plan->to) == 0;
    step->policy.now_ms = store->clock->wall_ms(store->clock);
    return SIFTKV_OK;
}

/* For parts that do not overlap: lists them as one run. */
static siftkv_status gather_in_order(struct step *step)
{
    TRY(siftkv_run_add_all(&step->output, &step->inputs[step->plan.target], (struct key_range){0}));
    for (const struct run *run = &step->inputs[step->plan.first];
         run < &step->inputs[step->plan.target]; run++) {
        for (size_t i = 0; i < run->count; i++) {
            const struct part *const part = &run->parts[i];
            TRY(siftkv_run_splice(&step->output, (struct key_range){&part->from, &part->to}, run));
        }
    }
    return SIFTKV_OK;
}

static siftkv_status merge_inputs(struct store *store, struct step *step)
{
    TRY(siftkv_merge_open(&step->merge));
    for (size_t i = step->plan.first; i <= step->plan.target; i++) {
        TRY(siftkv_run_iterate(&step->inputs[i], (struct key_range){0}, step->merge));
    }
    return siftkv_build_run(store, &step->policy, step->merge, &step->output);
}

static siftkv_status apply_step(struct view *draft, const void *context)
{
    const struct step *const step = context;
    const struct plan *const plan = &step->plan;
    /* Each flush since the plan was made has moved its runs along by one. */
    const size_t shift = draft->run_count - step->run_count;
    INVARIANT(9,
              !step->policy.drops_tombstones ||
                  siftkv_older_file_count(draft, shift + plan->target, plan->from, plan->to) == 0);
    for (size_t i = plan->first; i <= plan->target; i++) {
        const bool is_target = i == plan->target;
        TRY(siftkv_run_splice(&draft->runs[shift + i], (struct key_range){&plan->from, &plan->to},
                              is_target ? &step->output : &(struct run){0}));
        if (plan->is_sweep) {
            draft->runs[shift + i].is_draining = !is_target;
        }
    }
    return SIFTKV_OK;
}

/* Takes over the reference to `view`, which the plan was made from, and lets it go early. `end`,
 * which may be NULL, gets a copy of the key where the step ends. */
static siftkv_status carry_out(struct store *store, struct view *view, struct plan plan,
                               struct meter *progress, siftkv_buffer *end)
{
    struct step step = {.plan = plan, .run_count = view->run_count};
    store->control->claimed_bytes = siftkv_bytes_to_rewrite(view, &plan);
    siftkv_status status = prepare(store, view, &step);
    siftkv_view_release(view);
    step.policy.progress = progress;
    if (status == SIFTKV_OK && end) {
        status = siftkv_buffer_assign(end, step.plan.to);
    }
    if (status == SIFTKV_OK && plan.action != DROP) {
        status = plan.action == MOVE ? gather_in_order(&step) : merge_inputs(store, &step);
    }
    iterator_close(step.merge);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(store, apply_step, &step);
    }
    siftkv_finish_with_run(store, &step.output);
    for (size_t i = plan.first; i <= plan.target; i++) {
        siftkv_run_free(&step.inputs[i]);
    }
    siftkv_buffer_free(&step.from);
    siftkv_buffer_free(&step.to);
    store->control->claimed_bytes = 0;
    return siftkv_store_stop_on_failure(store, status);
}

/* ---- Taking the step that is due ---- */

static struct planner planner_for(const struct store *store, const struct view *view,
                                  compaction_mode mode)
{
    return (struct planner){
        .view = view,
        .limits = siftkv_table_limits(store, siftkv_view_total(view, 0, view->run_count)),
        .mode = mode,
        .now_ms = store->clock->wall_ms(store->clock),
        .room_bytes = UINT64_MAX};
}

bool siftkv_may_need_compaction(const struct store *store, const struct view *view)
{
    const struct planner planner = planner_for(store, view, MODE_IDLE);
    struct plan unused;
    return siftkv_has_unweighed_tables(view) || siftkv_plan_step(&planner, &unused) == PLANNED;
}

/* Plans on the current view. The caller releases `*view`, or hands it to `carry_out`. */
static struct planner assess(struct store *store, compaction_mode mode, struct view **view)
{
    *view = siftkv_hold_view(store);
    siftkv_weigh_tables(*view);
    struct planner planner = planner_for(store, *view, mode);
    planner.room_bytes = siftkv_spare_bytes(store, *view);
    return planner;
}

static bool is_not_stopping(void *context, uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
    return !siftkv_scheduler_is_stopping(context);
}

static siftkv_status take_step(struct store *store, compaction_mode mode, uint64_t byte_limit,
                               bool *has_stepped)
{
    TRY(siftkv_store_failure(store));
    struct view *view = NULL;
    const struct planner planner = assess(store, mode, &view);
    struct plan plan;
    const plan_outcome outcome = siftkv_plan_step(&planner, &plan);
    store->awaits_room = outcome == LACKS_ROOM || (mode == MODE_WRITING && store->awaits_room);
    if (outcome != PLANNED || siftkv_bytes_to_rewrite(view, &plan) > byte_limit) {
        siftkv_view_release(view);
        return SIFTKV_OK;
    }
    struct meter until_closing = {.report = is_not_stopping, .context = store->scheduler};
    TRY(carry_out(store, view, plan, &until_closing, NULL));
    *has_stepped = true;
    return SIFTKV_OK;
}

siftkv_status siftkv_compaction_step(struct store *store, compaction_mode mode, uint64_t byte_limit,
                                     bool *has_stepped)
{
    *has_stepped = false;
    TRY(siftkv_lock(store, COMPACTION_LOCK));
    const siftkv_status status = take_step(store, mode, byte_limit, has_stepped);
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
        struct view *const view = siftkv_hold_view(store);
        goes_on = siftkv_compaction_is_behind(store, view, run_count);
        siftkv_view_release(view);
        if (goes_on) {
            TRY(siftkv_compaction_step(store, MODE_IDLE, UINT64_MAX, &goes_on));
        }
    }
    return SIFTKV_OK;
}

/* ---- siftkv_compact: one sweep that rewrites every table that there is at its start ---- */

struct rewrite {
    struct meter progress;
    siftkv_buffer reached;
    bool has_begun, has_ended;
};

static siftkv_status rewrite_step(struct store *store, struct rewrite *rewrite)
{
    TRY(siftkv_store_failure(store));
    struct view *view = NULL;
    const struct planner planner = assess(store, MODE_IDLE, &view);
    /* Once it has begun, its runs are the oldest and those that drain into that. */
    size_t first = rewrite->has_begun ? MAX(view->run_count, 1) - 1 : 0;
    while (first > 0 && view->runs[first - 1].is_draining) {
        first--;
    }
    struct plan plan;
    if (!rewrite->has_begun && view->run_count > 0) {
        rewrite->progress.total = siftkv_view_total(view, 0, view->run_count).entry_count;
        if (!siftkv_sweep_has_room(&planner, 0, view->run_count - 1) &&
            siftkv_plan_fewer_runs(&planner, &plan)) {
            /* This only prepares for the sweep, so it can be stopped but counts for nothing. */
            struct meter standing = rewrite->progress;
            standing.total = 0;
            return carry_out(store, view, plan, &standing, NULL);
        }
    }
    rewrite->has_begun = true;
    const siftkv_slice *const start =
        siftkv_find_next_part(view, first, view->run_count, buffer_slice(&rewrite->reached));
    plan = (struct plan){
        .action = MERGE, .first = first, .target = view->run_count - 1, .is_sweep = true};
    if (start && siftkv_extend_step(&planner, *start, NULL, &plan)) {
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
