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
 */
#include "engine/compaction/plan.h"

#include "engine/tuning.h"

/* Counting entries as well as bytes gives tombstones, which are small, their due. */
static bool is_outgrown(const struct view *view, size_t index, merge_policy policy)
{
    const uint64_t ratio = policy == PATIENT ? PATIENT_RATIO : SETTLING_RATIO;
    const struct totals own = siftkv_view_total(view, index, index + 1);
    const struct totals newer = siftkv_view_total(view, index + 1, view->run_count);
    return ratio * newer.bytes >= own.bytes || ratio * newer.entry_count >= own.entry_count;
}

/* Small merges get ahead of a large one, but only while they are the smaller. Otherwise steady
 * writes could put it off for ever, and with it the dropping of deleted keys. */
static bool may_overtake(const struct view *view, const struct step_plan *under_way)
{
    const struct totals own = siftkv_view_total(view, under_way->target, under_way->end);
    const struct totals newer = siftkv_view_total(view, under_way->end, view->run_count);
    return newer.bytes < own.bytes && newer.entry_count < own.entry_count;
}

/* Picks the runs: a new sweep over those that are newer than any under way, or else the newest one
 * under way. */
static bool choose_sweep(const struct view *view, merge_policy policy, struct step_plan *plan)
{
    size_t first_free = view->run_count;
    while (first_free > 0 && !view->runs[first_free - 1].is_draining) {
        first_free--;
    }
    if (first_free > 0) {
        *plan = (struct step_plan){.target = first_free - 1, .end = first_free, .is_sweep = true};
        while (view->runs[plan->target].is_draining) {
            plan->target--;
        }
        if (!may_overtake(view, plan)) {
            return true;
        }
    }
    const size_t fewest = policy == PATIENT ? PATIENT_RUN_COUNT : 2;
    for (size_t target = first_free; target + fewest <= view->run_count; target++) {
        if (is_outgrown(view, target, policy)) {
            *plan = (struct step_plan){.target = target, .end = view->run_count, .is_sweep = true};
            return true;
        }
    }
    return first_free > 0;
}

static siftkv_slice lowest_draining_key(const struct view *view, const struct step_plan *plan)
{
    siftkv_slice lowest = view->runs[plan->end - 1].parts[0].from;
    for (size_t i = plan->target + 1; i < plan->end; i++) {
        if (compare_keys(view->runs[i].parts[0].from, lowest) < 0) {
            lowest = view->runs[i].parts[0].from;
        }
    }
    return lowest;
}

static bool is_dense_with_tombstones(const struct view *view, size_t index, const struct part *part)
{
    const uint64_t tombstone_count = part->file->contents.info.tombstone_count;
    uint64_t hidden_count = 0;
    for (size_t i = 0; i < index && tombstone_count > 0; i++) {
        hidden_count += siftkv_run_overlap(&view->runs[i], part->from, part->to).entry_count;
    }
    return tombstone_count > 0 && tombstone_count * ENTRIES_PER_TOMBSTONE >= hidden_count;
}

bool siftkv_tombstones_merit_flush(const struct view *view)
{
    const size_t tombstone_count = view->logs[0]->entries.tombstone_count;
    const struct totals stored = siftkv_view_total(view, 0, view->run_count);
    return tombstone_count >= QUIET_MEMTABLE_TOMBSTONE_COUNT ||
           (stored.bytes >= SMALLEST_STORE_WORTH_FREEING &&
            tombstone_count * ENTRIES_PER_TOMBSTONE >= stored.entry_count);
}

static bool starts_small_tables(const struct run *run, size_t at, struct table_limits limits)
{
    if (at + SMALL_TABLE_COUNT > run->count) {
        return false;
    }
    double sum = 0;
    for (size_t i = at; i < at + SMALL_TABLE_COUNT; i++) {
        sum += siftkv_fullness(run->parts[i].file, limits);
    }
    return sum < 2;
}

/* Steps that stand alone. Like sweeps they take in all newer runs, which is what keeps the tables'
 * sequence numbers true, so none may be under way. */
static bool plan_tidying(const struct view *view, struct table_limits limits, merge_policy policy,
                         struct step_plan *plan)
{
    for (size_t i = 0; i < view->run_count; i++) {
        const struct run *const run = &view->runs[i];
        for (size_t at = 0; at < run->count; at++) {
            const struct part *const first = &run->parts[at];
            if (policy == SETTLING && is_dense_with_tombstones(view, i, first)) {
                *plan = (struct step_plan){.target = 0, .end = view->run_count};
                siftkv_extend_rewrite(view, limits, first->from, &first->to, plan);
                return true;
            }
            if (starts_small_tables(run, at, limits)) {
                *plan = (struct step_plan){.target = i, .end = view->run_count};
                siftkv_extend_rewrite(view, limits, first->from, &first[SMALL_TABLE_COUNT - 1].to,
                                      plan);
                return true;
            }
        }
    }
    return false;
}

bool siftkv_plan_step(const struct view *view, struct table_limits limits, merge_policy policy,
                      struct step_plan *plan)
{
    if (!choose_sweep(view, policy, plan)) {
        return plan_tidying(view, limits, policy, plan);
    }
    siftkv_extend_sweep(view, limits, lowest_draining_key(view, plan), plan);
    return true;
}

bool siftkv_plan_rewrite(const struct view *view, struct table_limits limits, size_t run_count,
                         siftkv_slice from, struct step_plan *plan)
{
    const siftkv_slice *lowest = NULL;
    for (size_t i = 0; i < run_count; i++) {
        const struct run *const next = &view->runs[i];
        const size_t at = siftkv_run_search(next, from);
        if (at < next->count && (!lowest || compare_keys(next->parts[at].from, *lowest) < 0)) {
            lowest = &next->parts[at].from;
        }
    }
    if (lowest) {
        *plan = (struct step_plan){.target = 0, .end = run_count, .is_sweep = true};
        siftkv_extend_rewrite(view, limits, *lowest, NULL, plan);
    }
    return lowest != NULL;
}
