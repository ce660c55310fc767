#include "engine/compaction/extent.h"

#include <math.h>

/* In full tables read. A step prefers to end between two of the target's tables, because a table
 * that is cut keeps its space until the rest of it is gone too. */
enum { STEP_SIZE = 8, LARGEST_STEP_SIZE = 3 * STEP_SIZE };

double siftkv_fullness(const table_file *of, table_limits limits)
{
    const table_info *const info = &of->contents.info;
    return fmax(fmax((double)of->size / (double)limits.bytes,
                     (double)info->entry_count / (double)limits.entry_count),
                (double)info->separator_bytes / MAX_TABLE_SEPARATOR_BYTES);
}

static bool needs_no_rewrite(const view *in, const step_plan *plan, size_t index,
                             const part *judged)
{
    for (size_t i = plan->target; i < plan->end; i++) {
        if (i != index &&
            siftkv_run_overlap(&in->runs[i], judged->from, judged->to).file_count > 0) {
            return false;
        }
    }
    const bool must_drop_deletions =
        plan->target == 0 && judged->file->contents.info.deletion_count > 0;
    return index == plan->target || (part_is_whole(judged) && !must_drop_deletions);
}

/* What the plan's runs have at one bound of the view. */
typedef struct {
    double ended_size;
    bool has_ending, cuts_target;
    bool starts_move, starts_merge;
} crossing;

static crossing look_at(const view *in, table_limits limits, const step_plan *plan, size_t bound)
{
    const siftkv_slice key = in->bounds[bound];
    crossing seen = {0};
    for (size_t i = plan->target; i < plan->end; i++) {
        const part *const below =
            bound > 0 ? siftkv_run_part_at(&in->runs[i], in->bounds[bound - 1]) : NULL;
        const part *const above = siftkv_run_part_at(&in->runs[i], key);
        if (below && below != above) {
            seen.has_ending = true;
            seen.ended_size += siftkv_fullness(below->file, limits);
        }
        if (above && above != below) {
            *(needs_no_rewrite(in, plan, i, above) ? &seen.starts_move : &seen.starts_merge) = true;
        }
        seen.cuts_target |= i == plan->target && above && above == below;
    }
    return seen;
}

static size_t bound_at(const view *in, siftkv_slice key)
{
    return fences_rank(&in->segments, key) - 1;
}

static void extend(const view *in, table_limits limits, siftkv_slice start,
                   const siftkv_slice *stop, bool may_move, step_plan *plan)
{
    const part *const cut = siftkv_run_part_at(&in->runs[plan->target], start);
    plan->from = cut ? cut->from : start;
    size_t bound = bound_at(in, plan->from);
    plan->moves_only = may_move && look_at(in, limits, plan, bound).starts_move;

    double size = 0;
    while (++bound < in->segments.count) {
        const crossing seen = look_at(in, limits, plan, bound);
        size += plan->moves_only ? 0 : seen.ended_size;
        if (seen.has_ending) {
            plan->to = in->bounds[bound];
        }
        const bool is_enough =
            size >= STEP_SIZE || (stop && compare_keys(in->bounds[bound], *stop) >= 0);
        const bool changes_kind =
            may_move && (plan->moves_only ? seen.starts_merge : seen.starts_move);
        if (changes_kind || (is_enough && !seen.cuts_target) || size >= LARGEST_STEP_SIZE) {
            return;
        }
    }
}

void siftkv_extend_sweep(const view *in, table_limits limits, siftkv_slice start, step_plan *plan)
{
    extend(in, limits, start, NULL, true, plan);
}

void siftkv_extend_rewrite(const view *in, table_limits limits, siftkv_slice start,
                           const siftkv_slice *stop, step_plan *plan)
{
    extend(in, limits, start, stop, false, plan);
}
