#include "engine/compaction/plan.h"

#include "engine/compaction/extent.h"

enum {
    /* A run takes in the newer ones once it is no more than this many times their size. */
    PATIENT_RATIO = 3,
    SETTLING_RATIO = 10,
    PATIENT_RUN_COUNT = 8, /* the fewest that a patient merge takes */
    /* Rewriting this many entries is worth it to be rid of one deletion. */
    ENTRIES_PER_DELETION = 16,
    /* This many tables in a row are joined if they would fit in two. */
    SMALL_TABLE_COUNT = 8
};

/* Counting entries as well as bytes gives deletions, which are small, their due. */
static bool is_outgrown(const view *in, size_t index, mood now)
{
    const uint64_t ratio = now == PATIENT ? PATIENT_RATIO : SETTLING_RATIO;
    const totals own = siftkv_view_total(in, index, index + 1);
    const totals newer = siftkv_view_total(in, index + 1, in->run_count);
    return ratio * newer.bytes >= own.bytes || ratio * newer.entry_count >= own.entry_count;
}

/* Small merges get ahead of a large one, but only while they are the smaller. Otherwise steady
 * writes could put it off for ever, and with it the dropping of deleted keys. */
static bool may_overtake(const view *in, const step_plan *under_way)
{
    const totals own = siftkv_view_total(in, under_way->target, under_way->end);
    const totals newer = siftkv_view_total(in, under_way->end, in->run_count);
    return newer.bytes < own.bytes && newer.entry_count < own.entry_count;
}

/* Picks the runs: a new sweep over those that are newer than any under way, or else the newest one
 * under way. */
static bool choose_sweep(const view *in, mood now, step_plan *plan)
{
    size_t first_free = in->run_count;
    while (first_free > 0 && !in->runs[first_free - 1].is_draining) {
        first_free--;
    }
    if (first_free > 0) {
        *plan = (step_plan){.target = first_free - 1, .end = first_free, .is_sweep = true};
        while (in->runs[plan->target].is_draining) {
            plan->target--;
        }
        if (!may_overtake(in, plan)) {
            return true;
        }
    }
    const size_t fewest = now == PATIENT ? PATIENT_RUN_COUNT : 2;
    for (size_t target = first_free; target + fewest <= in->run_count; target++) {
        if (is_outgrown(in, target, now)) {
            *plan = (step_plan){.target = target, .end = in->run_count, .is_sweep = true};
            return true;
        }
    }
    return first_free > 0;
}

static siftkv_slice lowest_draining_key(const view *in, const step_plan *plan)
{
    siftkv_slice lowest = in->runs[plan->end - 1].parts[0].from;
    for (size_t i = plan->target + 1; i < plan->end; i++) {
        if (compare_keys(in->runs[i].parts[0].from, lowest) < 0) {
            lowest = in->runs[i].parts[0].from;
        }
    }
    return lowest;
}

static bool is_dense_with_deletions(const view *in, size_t index, const part *judged)
{
    const uint64_t deletion_count = judged->file->contents.info.deletion_count;
    uint64_t hidden_count = 0;
    for (size_t i = 0; i < index && deletion_count > 0; i++) {
        hidden_count += siftkv_run_overlap(&in->runs[i], judged->from, judged->to).entry_count;
    }
    return deletion_count > 0 && deletion_count * ENTRIES_PER_DELETION >= hidden_count;
}

bool siftkv_deletions_merit_flush(const view *in)
{
    enum { MANY_DELETIONS = 1024, SMALLEST_STORE_WORTH_FREEING = 1 << 20 };
    const size_t deletion_count = in->logs[0]->entries.deletion_count;
    const totals stored = siftkv_view_total(in, 0, in->run_count);
    return deletion_count >= MANY_DELETIONS ||
           (stored.bytes >= SMALLEST_STORE_WORTH_FREEING &&
            deletion_count * ENTRIES_PER_DELETION >= stored.entry_count);
}

static bool starts_small_tables(const run *in, size_t at, table_limits limits)
{
    if (at + SMALL_TABLE_COUNT > in->count) {
        return false;
    }
    double sum = 0;
    for (size_t i = at; i < at + SMALL_TABLE_COUNT; i++) {
        sum += siftkv_fullness(in->parts[i].file, limits);
    }
    return sum < 2;
}

/* Steps that stand alone. Like sweeps they take in all newer runs, which is what keeps the tables'
 * sequence numbers true, so none may be under way. */
static bool plan_tidying(const view *in, table_limits limits, mood now, step_plan *plan)
{
    for (size_t i = 0; i < in->run_count; i++) {
        const run *const judged = &in->runs[i];
        for (size_t at = 0; at < judged->count; at++) {
            const part *const first = &judged->parts[at];
            if (now == SETTLING && is_dense_with_deletions(in, i, first)) {
                *plan = (step_plan){.target = 0, .end = in->run_count};
                siftkv_extend_rewrite(in, limits, first->from, &first->to, plan);
                return true;
            }
            if (starts_small_tables(judged, at, limits)) {
                *plan = (step_plan){.target = i, .end = in->run_count};
                siftkv_extend_rewrite(in, limits, first->from, &first[SMALL_TABLE_COUNT - 1].to,
                                      plan);
                return true;
            }
        }
    }
    return false;
}

bool siftkv_plan_step(const view *in, table_limits limits, mood now, step_plan *plan)
{
    if (!choose_sweep(in, now, plan)) {
        return plan_tidying(in, limits, now, plan);
    }
    siftkv_extend_sweep(in, limits, lowest_draining_key(in, plan), plan);
    return true;
}

bool siftkv_plan_rewrite(const view *in, table_limits limits, size_t run_count, siftkv_slice from,
                         step_plan *plan)
{
    const siftkv_slice *lowest = NULL;
    for (size_t i = 0; i < run_count; i++) {
        const run *const next = &in->runs[i];
        const size_t at = siftkv_run_search(next, from);
        if (at < next->count && (!lowest || compare_keys(next->parts[at].from, *lowest) < 0)) {
            lowest = &next->parts[at].from;
        }
    }
    if (lowest) {
        *plan = (step_plan){.target = 0, .end = run_count, .is_sweep = true};
        siftkv_extend_rewrite(in, limits, *lowest, NULL, plan);
    }
    return lowest != NULL;
}
