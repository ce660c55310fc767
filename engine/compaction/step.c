/* A step has three stages: take hold of the parts in its range, merge them into new tables (or
 * gather them as they are, or drop them), and commit an edit that puts the result in their place.
 */
#include "engine/compaction/step.h"

#include "engine/build/run_builder.h"
#include "engine/compaction/weigh.h"
#include "engine/state/commit.h"
#include "sst/merge.h"

/* A plan with its own hold on what it needs. Holding the view would keep its memtables alive. */
struct step {
    struct step_plan plan;
    siftkv_buffer from, to;
    struct run_policy policy;
    struct run inputs[MAX_RUN_COUNT]; /* what each of the plan's runs has in the range */
    struct iterator *merge;
    struct run output;
};

static siftkv_status prepare(const struct store *store, const struct view *view, struct step *step)
{
    struct step_plan *const plan = &step->plan;
    TRY(siftkv_buffer_assign(&step->from, plan->from));
    TRY(siftkv_buffer_assign(&step->to, plan->to));
    plan->from = buffer_slice(&step->from);
    plan->to = buffer_slice(&step->to);
    struct totals taken = {0};
    for (size_t i = plan->target; i < plan->end; i++) {
        TRY(siftkv_run_add_all(&step->inputs[i], &view->runs[i],
                               (struct key_range){&plan->from, &plan->to}));
        siftkv_run_total(&step->inputs[i], &taken);
    }
    /* The runs that are newer than a sweep's were flushed after it began. */
    INVARIANT(10, plan->end == view->run_count || plan->is_sweep || plan->action == DROP ||
                      taken.file_count == 1);
    /* Tables and filters are sized for the run that the target will be when the sweep is over. */
    const size_t end = plan->is_sweep ? plan->end : plan->target + 1;
    struct totals coming = siftkv_view_total(view, plan->target, end);
    coming.sequence = taken.sequence;
    step->policy = siftkv_run_policy(store, view, plan->target, end, coming);
    step->policy.drops_tombstones =
        siftkv_overlap_bytes(view, 0, plan->target, plan->from, plan->to) == 0;
    step->policy.now_ms = store->clock->wall_ms(store->clock);
    return SIFTKV_OK;
}

/* For parts that do not overlap: lists them as one run. */
static siftkv_status gather_in_order(struct step *step)
{
    size_t taken[MAX_RUN_COUNT] = {0};
    for (;;) {
        const struct part *lowest = NULL;
        size_t owner = 0;
        for (size_t i = step->plan.target; i < step->plan.end; i++) {
            const struct part *const next =
                taken[i] < step->inputs[i].count ? &step->inputs[i].parts[taken[i]] : NULL;
            if (next && (!lowest || compare_keys(next->from, lowest->from) < 0)) {
                lowest = next;
                owner = i;
            }
        }
        if (!lowest) {
            return SIFTKV_OK;
        }
        taken[owner]++;
        TRY(siftkv_run_add(&step->output, lowest->file,
                           (struct key_range){&lowest->from, &lowest->to}));
    }
}

static siftkv_status merge_inputs(struct store *store, struct step *step)
{

    TRY(siftkv_merge_open(&step->merge));
    for (size_t i = step->plan.end; i-- > step->plan.target;) {
        TRY(siftkv_run_iterate(&step->inputs[i], (struct key_range){0}, step->merge));
    }
    return siftkv_build_run(store, &step->policy, step->merge, &step->output);
}

static siftkv_status apply_step(struct view *draft, const void *context)
{
    const struct step *const step = context;
    const struct step_plan *const plan = &step->plan;
    for (size_t i = 0; i < plan->target && step->policy.drops_tombstones; i++) {
        INVARIANT(9, siftkv_run_overlap(&draft->runs[i], plan->from, plan->to).file_count == 0);
    }
    for (size_t i = plan->target; i < plan->end; i++) {
        const bool is_target = i == plan->target;
        TRY(siftkv_run_splice(&draft->runs[i], (struct key_range){&plan->from, &plan->to},
                              is_target ? &step->output : &(struct run){0}));
        if (plan->is_sweep) {
            draft->runs[i].is_draining = !is_target;
        }
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_carry_out(struct store *store, struct view *view, struct step_plan plan,
                               struct meter *progress, siftkv_buffer *end)
{
    struct step step = {.plan = plan};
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
    for (size_t i = plan.target; i < plan.end; i++) {
        siftkv_run_free(&step.inputs[i]);
    }
    siftkv_buffer_free(&step.from);
    siftkv_buffer_free(&step.to);
    return siftkv_store_stop_on_failure(store, status);
}
