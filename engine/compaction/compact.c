/* A step has three stages: take hold of the parts in its range, merge them into new tables (or
 * gather them as they are, or drop them), and commit an edit that puts the result in their place.
 */
#include "engine/compaction/compact.h"

#include <math.h>

#include "engine/build/run_builder.h"
#include "engine/compaction/warm.h"
#include "engine/compaction/weigh.h"
#include "engine/state/commit.h"
#include "engine/state/room.h"
#include "engine/state/scheduler.h"
#include "sst/merge.h"

/* What the commit of a short step may ask for: three times the eight keys that it adds to the
 * manifest. */
static uint64_t commit_room_bytes(struct totals stored)
{
    return stored.longest_key_size * 8 * 3;
}

uint64_t siftkv_merge_room_bytes(const struct store *store, struct totals stored)
{
    const uint64_t table_bytes =
        MAX(siftkv_full_table_bytes(store, stored.bytes), stored.largest_bytes);
    return MIN(2 * table_bytes, stored.bytes) + commit_room_bytes(stored) +
           siftkv_reserve_bytes(store);
}

/* ---- Carrying out a plan ---- */

/* What the caller of a step asks of it, and is told. */
struct order {
    struct meter *progress;
    uint64_t enough_bytes;    /* it may end early once it has written this much */
    bool keeps_options;       /* rather than write leaner tables to fit the disk */
    siftkv_buffer *end;       /* gets the key where it ended; may be NULL */
    uint64_t rewritten_bytes; /* the most that it took in */
    bool is_too_large;        /* it found no room, and the next will be planned smaller */
};

/* A plan with its own hold on what it needs. Holding the view would keep its memtables alive. */
struct step {
    struct plan plan;
    size_t run_count; /* of the view that it was made from */
    siftkv_buffer from, to;
    uint64_t input_bytes;
    struct totals taken;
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
    for (size_t i = plan->first; i <= plan->target; i++) {
        TRY(siftkv_run_add_all(&step->inputs[i], &view->runs[i],
                               (struct key_range){&plan->from, &plan->to}));
        siftkv_run_total(&step->inputs[i], &step->taken);
    }
    /* The runs that are newer than a sweep's were flushed after it began. */
    INVARIANT(10, plan->first == 0 || plan->is_sweep || plan->action == DROP ||
                      step->taken.file_count == 1);
    /* Tables and filters are sized for the run that the target will be when the sweep is over. */
    const size_t first = plan->is_sweep ? plan->first : plan->target;
    struct totals coming = siftkv_view_total(view, first, plan->target + 1);
    coming.sequence = step->taken.sequence;
    step->policy = siftkv_run_policy(store, view, first, plan->target + 1, coming);
    step->policy.drops_tombstones =
        siftkv_older_file_count(view, plan->target, plan->from, plan->to) == 0;
    step->policy.now_ms = store->clock->wall_ms(store->clock);
    /* A merge may grow, but must leave room for the next one once its inputs are gone. */
    const uint64_t merge_bytes =
        siftkv_merge_room_bytes(store, siftkv_view_total(view, 0, view->run_count));
    step->policy.planned_bytes = step->input_bytes + siftkv_reserve_bytes(store) / 8;
    step->policy.kept_bytes = merge_bytes - MIN(merge_bytes, step->input_bytes);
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
    iterator_close(step->merge);
    step->merge = NULL;
    TRY(siftkv_merge_open(&step->merge));
    for (size_t i = step->plan.first; i <= step->plan.target; i++) {
        TRY(siftkv_run_iterate(&step->inputs[i], (struct key_range){0}, step->merge));
    }
    step->policy.rest = &step->to;
    TRY(siftkv_build_run(store, &step->policy, step->merge, &step->output));
    step->plan.to = buffer_slice(&step->to);
    return SIFTKV_OK;
}

/* Until its commit a step has changed nothing, so unless a sync failed, writing can go on. */
static bool lacked_room(struct store *store, siftkv_status status)
{
    return status == SIFTKV_NO_SPACE && !store->home.has_failed_sync &&
           siftkv_store_failure(store) == SIFTKV_OK;
}

/* Output outgrows input if compression has been turned off since, or filters made larger. A full
 * disk must still be able to shrink, so such a merge is done again as leanly as its inputs were. */
static siftkv_status merge_within_room(struct store *store, struct step *step, bool keeps_options)
{
    const siftkv_status status = merge_inputs(store, step);
    if (keeps_options || !lacked_room(store, status)) {
        return status;
    }
    siftkv_finish_with_run(store, &step->output);
    struct table_style *const style = &step->policy.style;
    const uint64_t input_bits = 8 * step->taken.filter_bytes / step->taken.entry_count;
    style->filter_bits_per_key = fmin(style->filter_bits_per_key, (double)input_bits);
    style->prefix_size = 0;
    style->lz4 = true;
    style->ends_blocks_early = false;
    step->policy.kept_bytes = 0;
    return merge_inputs(store, step);
}

/* The new tables' first and last keys, and the key at which each run is cut, may be long ones. */
static siftkv_status check_room_to_commit(struct store *store, const struct step *step)
{
    uint64_t added = siftkv_listed_run_bytes(&step->output);
    uint64_t removed = 0;
    for (size_t i = step->plan.first; i <= step->plan.target; i++) {
        added += step->from.size + step->to.size;
        removed += siftkv_listed_run_bytes(&step->inputs[i]);
    }
    struct view *const view = siftkv_hold_view(store);
    const siftkv_status status =
        siftkv_check_room_to_list(store, view, added - MIN(added, removed));
    siftkv_view_release(view);
    return status;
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

static void record_step(struct store *store, const struct step *step, compaction_mode mode,
                        const struct order *order, uint64_t start_ns)
{
    static const char *const actions[] = {[MERGE] = "merged", [MOVE] = "moved", [DROP] = "dropped"};
    const char *cause = "since they had gathered garbage or were small";
    if (order->keeps_options) {
        cause = "as was asked";
    } else if (mode == MODE_DISK_FULL) {
        cause = "since the disk was nearly full";
    } else if (step->plan.action == DROP) {
        cause = "since nothing in them was alive";
    } else if (step->plan.is_sweep) {
        cause = "to make the runs fewer";
    }
    store->counters.compaction_steps++;
    siftkv_record_event(store, SIFTKV_EVENT_COMPACTION, start_ns,
                        "%s %" PRIu64 " files of %" PRIu64 " bytes, in %zu of %zu runs, %s",
                        actions[step->plan.action], step->taken.file_count, step->taken.bytes,
                        step->plan.target - step->plan.first + 1, step->run_count, cause);
}

/* Takes over the reference to `view`, which is the planner's, and lets it go early. */
static siftkv_status carry_out(struct store *store, struct view *view,
                               const struct planner *planner, struct plan plan, struct order *order)
{
    const uint64_t start_ns = siftkv_steady_ns();
    struct step step = {.plan = plan,
                        .run_count = view->run_count,
                        .input_bytes = siftkv_bytes_to_rewrite(view, &plan)};
    store->control->claimed_bytes = order->rewritten_bytes = step.input_bytes;
    siftkv_status status = prepare(store, view, &step);
    siftkv_view_release(view);
    step.policy.progress = order->progress;
    step.policy.enough_bytes = order->enough_bytes;
    if (status == SIFTKV_OK && plan.action != DROP) {
        status = plan.action == MOVE ? gather_in_order(&step)
                                     : merge_within_room(store, &step, order->keeps_options);
    }
    iterator_close(step.merge);
    if (status == SIFTKV_OK && plan.action == MERGE) {
        status = check_room_to_commit(store, &step);
    }
    if (status == SIFTKV_OK && order->end) {
        status = siftkv_buffer_assign(order->end, step.plan.to);
    }
    if (status == SIFTKV_OK) {
        status = siftkv_commit(store, apply_step, &step);
    }
    if (status == SIFTKV_OK) {
        record_step(store, &step, planner->mode, order, start_ns);
    }
    if (status == SIFTKV_OK && plan.action == MERGE) {
        siftkv_warm_cache(store, &step.inputs[plan.first], plan.target + 1 - plan.first,
                          &step.output);
    }
    siftkv_finish_with_run(store, &step.output);
    for (size_t i = plan.first; i <= plan.target; i++) {
        siftkv_run_free(&step.inputs[i]);
    }
    siftkv_buffer_free(&step.from);
    siftkv_buffer_free(&step.to);
    store->control->claimed_bytes = 0;
    /* Only a merge can be planned smaller. Any other step would fail in the same way for ever. */
    order->is_too_large = plan.action == MERGE && lacked_room(store, status);
    if (!order->is_too_large) {
        return siftkv_note_failure(store, status);
    }
    siftkv_record_event(store, SIFTKV_EVENT_NO_ROOM, start_ns, "a merge was given up: %s",
                        siftkv_last_error());
    /* There is less room than it seemed, as under a quota. For a while, plan steps of half this. */
    store->unusable_bytes += planner->room_bytes - MIN(planner->room_bytes, step.input_bytes / 2);
    store->unusable_until_ms = store->clock->steady_ms(store->clock) + LONGEST_ALARM_DELAY_MS;
    return status;
}

/* ---- Taking the step that is due ---- */

static struct planner planner_for(const struct store *store, const struct view *view,
                                  compaction_mode mode)
{
    return (struct planner){
        .view = view,
        .limits = siftkv_table_limits(store, view, siftkv_view_total(view, 0, view->run_count)),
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

uint64_t siftkv_compaction_due_bytes(const struct store *store, const struct view *view)
{
    const struct planner planner = planner_for(store, view, MODE_IDLE);
    return siftkv_due_bytes(&planner);
}

/* Plans on the current view. The caller releases `*view`, or hands it to `carry_out`. */
static struct planner assess(struct store *store, compaction_mode mode, struct view **view)
{
    *view = siftkv_hold_view(store);
    siftkv_weigh_tables(*view);
    struct planner planner = planner_for(store, *view, mode);
    planner.room_bytes = siftkv_spare_bytes(store, *view);
    if (store->clock->steady_ms(store->clock) >= store->unusable_until_ms) {
        store->unusable_bytes = 0;
    }
    const uint64_t kept_bytes =
        store->unusable_bytes + commit_room_bytes(siftkv_view_total(*view, 0, (*view)->run_count));
    planner.room_bytes -= MIN(planner.room_bytes, kept_bytes);
    return planner;
}

static bool is_not_stopping(void *context, uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
    return !siftkv_scheduler_is_stopping(context);
}

/* A merge that found no room counts as taken, since the next is planned smaller. */
static siftkv_status take_step(struct store *store, compaction_mode mode, struct order *order,
                               bool *has_stepped)
{
    struct view *view = NULL;
    const struct planner planner = assess(store, mode, &view);
    struct plan plan;
    const plan_outcome outcome = siftkv_plan_step(&planner, &plan);
    if (outcome == LACKS_ROOM && !store->awaits_room) {
        siftkv_record_event(store, SIFTKV_EVENT_NO_ROOM, 0,
                            "a merge is due, and waits for room on the disk");
    }
    store->awaits_room = outcome == LACKS_ROOM || (mode == MODE_WRITING && store->awaits_room);
    if (outcome != PLANNED || (plan.action == MERGE && order->enough_bytes == 0)) {
        siftkv_view_release(view);
        return SIFTKV_OK;
    }
    const siftkv_status status = carry_out(store, view, &planner, plan, order);
    TRY(order->is_too_large ? SIFTKV_OK : status);
    *has_stepped = true;
    return SIFTKV_OK;
}

static siftkv_status lock_and_step(struct store *store, compaction_mode mode, struct order *order,
                                   bool *has_stepped)
{
    *has_stepped = false;
    TRY(siftkv_lock(store, COMPACTION_LOCK));
    const siftkv_status status = take_step(store, mode, order, has_stepped);
    siftkv_unlock(store, COMPACTION_LOCK);
    return status;
}

siftkv_status siftkv_compaction_step(struct store *store, compaction_mode mode, bool *has_stepped)
{
    struct meter until_closing = {.report = is_not_stopping, .context = store->scheduler};
    return lock_and_step(store, mode, &(struct order){&until_closing, .enough_bytes = UINT64_MAX},
                         has_stepped);
}

/* ---- Catching up ---- */

/* It is in proportion to what the handle has added, with the older entries that this hides. But
 * less than a full table would leave ever more small ones. */
static siftkv_status measure_share(struct store *store, uint64_t *share_bytes)
{
    TRY(siftkv_lock(store, COMPACTION_LOCK));
    struct view *view = NULL;
    const struct planner planner = assess(store, MODE_IDLE, &view);
    uint64_t bytes = store->added_bytes;
    for (struct walk at = {.view = view}; next_table(&at);) {
        bytes += at.table->is_own ? at.table->hidden_bytes : 0;
    }
    siftkv_view_release(view);
    siftkv_unlock(store, COMPACTION_LOCK);
    *share_bytes = MAX(MIN(CLOSING_SHARE_RATIO * bytes, (uint64_t)LARGEST_CLOSING_SHARE),
                       planner.limits.bytes);
    return SIFTKV_OK;
}

siftkv_status siftkv_compact_share(struct store *store)
{
    struct order order = {0};
    TRY(store->added_bytes > 0 ? measure_share(store, &order.enough_bytes) : SIFTKV_OK);
    for (bool has_stepped = true; has_stepped;) {
        TRY(lock_and_step(store, MODE_IDLE, &order, &has_stepped));
        order.enough_bytes -= MIN(order.enough_bytes, order.rewritten_bytes);
    }
    return store->added_bytes > 0 ? siftkv_compact_until_not_behind(store) : SIFTKV_OK;
}

bool siftkv_compaction_is_behind(const struct store *store, const struct view *view)
{
    const struct totals stored = siftkv_view_total(view, 0, view->run_count);
    return view->run_count > STALL_RUN_COUNT ||
           stored.file_count > siftkv_table_limits(store, view, stored).table_count;
}

siftkv_status siftkv_compact_until_not_behind(struct store *store)
{
    for (bool goes_on = true; goes_on;) {
        struct view *const view = siftkv_hold_view(store);
        goes_on = siftkv_compaction_is_behind(store, view);
        siftkv_view_release(view);
        if (goes_on) {
            TRY(siftkv_compaction_step(store, MODE_IDLE, &goes_on));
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
            struct order order = {.progress = &standing, .enough_bytes = UINT64_MAX};
            const siftkv_status status = carry_out(store, view, &planner, plan, &order);
            return order.is_too_large ? SIFTKV_OK : status;
        }
    }
    const siftkv_slice *const start =
        siftkv_find_next_part(view, first, view->run_count, buffer_slice(&rewrite->reached));
    plan = (struct plan){
        .action = MERGE, .first = first, .target = view->run_count - 1, .is_sweep = true};
    if (start && siftkv_extend_step(&planner, *start, NULL, &plan)) {
        struct order order = {.progress = &rewrite->progress,
                              .enough_bytes = UINT64_MAX,
                              .keeps_options = true,
                              .end = &rewrite->reached};
        const siftkv_status status = carry_out(store, view, &planner, plan, &order);
        rewrite->has_begun |= status == SIFTKV_OK;
        return order.is_too_large ? SIFTKV_OK : status;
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
    db->store->unusable_bytes = 0;
    while (status == SIFTKV_OK && !rewrite.has_ended) {
        status = rewrite_step(db->store, &rewrite);
    }
    db->store->unusable_bytes = 0; /* other steps may fit where these did not */
    siftkv_unlock(db->store, COMPACTION_LOCK);
    siftkv_buffer_free(&rewrite.reached);
    return status;
}
