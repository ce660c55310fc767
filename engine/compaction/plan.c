/* The planner goes from the oldest run to the newest, and stops at the first that the runs newer
 * than it have *outgrown*. All of those are then merged into it. For example, with sizes in MB:
 *
 *     run                   0     1     2     3
 *     size               1000    60     5     4
 *     newer runs in all    69     9     4     0
 *     ratio                14   6.7  1.25
 *
 * When settling, a ratio of 10 or less is outgrown. Run 0 is not, and run 1 is, so runs 2 and 3 are
 * swept into run 1, which leaves 1000 and 69. Once flushes have brought the 69 to 100, everything
 * is swept into run 0. So each run ends up over ten times the size of all newer ones, and there are
 * few. A patient planner would do nothing here: it waits for a ratio of 3, and for 8 runs to merge.
 *
 * Sizes are always bytes. A newer run counts for its own, and for those that it hides (weigh.h). */
#include "engine/compaction/plan.h"

#include "engine/compaction/extent.h"
#include "engine/compaction/tidy.h"
#include "engine/compaction/weigh.h"
#include "engine/tuning.h"

/* Of the runs [first, end): what a merge would read, and what it would free of still older runs. */
struct weight {
    uint64_t bytes, hidden_bytes;
};

static struct weight weight_of(const struct view *view, size_t first, size_t end)
{
    struct weight sum = {0};
    for (const struct run *run = &view->runs[first]; run < &view->runs[end]; run++) {
        sum.bytes += siftkv_run_bytes(run);
        for (size_t i = 0; i < run->count; i++) {
            const struct part *const part = &run->parts[i];
            sum.hidden_bytes += part->repeats_file ? 0 : part->file->hidden_bytes;
        }
    }
    return sum;
}

/* Whether all that is newer than the runs [first, end) weighs at least 1 / ratio of them. */
static bool is_outgrown(const struct view *view, size_t first, size_t end, uint64_t ratio)
{
    const struct weight newer = weight_of(view, end, view->run_count);
    return ratio * (newer.bytes + newer.hidden_bytes) >= weight_of(view, first, end).bytes;
}

/* Gives the newest sweep that is under way, if any is. */
static bool find_sweep_under_way(const struct view *view, struct step_plan *plan)
{
    size_t end = view->run_count;
    while (end > 0 && !view->runs[end - 1].is_draining) {
        end--;
    }
    size_t target = end;
    while (target > 0 && view->runs[--target].is_draining) {
    }
    *plan = (struct step_plan){.target = target, .end = end, .is_sweep = true};
    return end > 0;
}

/* Picks the runs: a new sweep over those that are newer than any under way, or else the newest one
 * under way. */
static bool choose_sweep(const struct situation *situation, struct step_plan *plan)
{
    const struct view *const view = situation->view;
    const bool is_under_way = find_sweep_under_way(view, plan);
    /* Small merges get ahead of a large one, but only while they are the smaller. Otherwise steady
     * writes could put it off for ever, and with it the dropping of deleted keys. */
    if (is_under_way && is_outgrown(view, plan->target, plan->end, 1)) {
        return true;
    }
    const bool is_patient = situation->policy == PATIENT;
    const size_t fewest = is_patient ? PATIENT_RUN_COUNT : 2;
    for (size_t target = plan->end; target + fewest <= view->run_count; target++) {
        if (is_outgrown(view, target, target + 1, is_patient ? PATIENT_RATIO : SETTLING_RATIO)) {
            *plan = (struct step_plan){.target = target, .end = view->run_count, .is_sweep = true};
            return true;
        }
    }
    return is_under_way;
}

/* Completes the plan of a sweep, from the lowest key that its newer runs still have. */
static bool plan_sweep_step(const struct situation *situation, struct step_plan *plan)
{
    const struct run *const runs = situation->view->runs;
    const siftkv_slice *lowest = &runs[plan->end - 1].parts[0].from;
    bool has_begun = !runs[plan->target].is_draining; /* with just these runs */
    for (size_t i = plan->target + 1; i < plan->end; i++) {
        lowest = runs[i].count > 0 ? at_most(lowest, &runs[i].parts[0].from) : lowest;
        has_begun &= runs[i].is_draining;
    }
    /* A sweep begins only if there is room to finish it. */
    return (has_begun || siftkv_sweep_has_room(situation, plan->target, plan->end)) &&
           siftkv_extend_sweep(situation, *lowest, plan);
}

static bool plan_newest_runs(const struct situation *situation, size_t target,
                             struct step_plan *plan)
{
    *plan =
        (struct step_plan){.target = target, .end = situation->view->run_count, .is_sweep = true};
    return plan_sweep_step(situation, plan);
}

bool siftkv_plan_fewer_runs(const struct situation *situation, struct step_plan *plan)
{
    for (size_t target = 0; target + 2 <= situation->view->run_count; target++) {
        if (plan_newest_runs(situation, target, plan)) {
            return true;
        }
    }
    return false;
}

static plan_outcome plan_what_is_due(const struct situation *situation, struct step_plan *plan)
{
    if (siftkv_plan_drop(situation, plan)) {
        return PLANNED;
    }
    if (choose_sweep(situation, plan)) {
        return plan_sweep_step(situation, plan) ? PLANNED : LACKS_ROOM;
    }
    return siftkv_plan_tidying(situation, plan);
}

/* When there are too many files and nothing else is due: two tables, or else the two newest runs.
 */
static bool plan_fewer_files(const struct situation *situation, struct step_plan *plan)
{
    const size_t run_count = situation->view->run_count;
    return siftkv_plan_join(situation, plan) ||
           (run_count >= 2 && plan_newest_runs(situation, run_count - 2, plan));
}

plan_outcome siftkv_plan_step(const struct situation *situation, struct step_plan *plan)
{
    const struct view *const view = situation->view;
    const bool is_crowded =
        siftkv_view_total(view, 0, view->run_count).file_count >= situation->limits.table_count;
    /* Each file takes a descriptor, so a store with too many cannot be patient. */
    struct situation urged = *situation;
    if (is_crowded && urged.policy == PATIENT) {
        urged.policy = SETTLING;
    }
    const plan_outcome outcome = plan_what_is_due(&urged, plan);
    if (outcome == LACKS_ROOM) {
        /* A rewrite frees room. A merge of fewer runs needs less, and leaves fewer for the one due.
         */
        return siftkv_plan_rewrite(&urged, plan) || siftkv_plan_fewer_runs(situation, plan)
                   ? PLANNED
                   : LACKS_ROOM;
    }
    return outcome == NOTHING_DUE && is_crowded && plan_fewer_files(situation, plan) ? PLANNED
                                                                                     : outcome;
}
