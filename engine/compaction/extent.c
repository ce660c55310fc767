/* A step's range grows from bound to bound of the view, and ends where the kind of work changes or
 * enough has been read. Here a sweep merges a newer run into a target:
 *
 *     newer     [- A -)         [------ B ------)         [- C -)
 *     target            [- P -) [- Q -) [--- R ---) [- S -)
 *     steps     |- 1: move ---| |---- 2: merge ---|       |  3  |
 *
 * 1. A overlaps nothing, so it moves to the target as it is, by an edit of the manifest alone.
 * 2. B overlaps Q and R, so all three are read and written anew. S is not touched.
 * 3. C moves, as A did.
 *
 * Had B spanned more than STEP_TABLE_COUNT tables, step 2 would have stopped part of the way, and
 * left the rest of B in its run as a part. It prefers to stop between two of the target's tables,
 * because a table that is cut keeps its space until the rest of it is gone too. */
#include "engine/compaction/extent.h"

#include <math.h>

#include "engine/tuning.h"

double siftkv_fullness(const struct table_file *table, struct table_limits limits)
{
    const struct table_info *const info = &table->contents.info;
    return fmax(fmax((double)table->size / (double)limits.bytes,
                     (double)info->entry_count / (double)limits.entry_count),
                (double)info->separator_bytes / MAX_TABLE_SEPARATOR_BYTES);
}

/* Whether a part of the run at `index` can end up in the target as it is. */
static bool needs_no_rewrite(const struct view *view, const struct step_plan *plan, size_t index,
                             const struct part *part)
{
    for (size_t i = plan->target; i < plan->end; i++) {
        if (i != index && siftkv_run_overlap(&view->runs[i], part->from, part->to).file_count > 0) {
            return false;
        }
    }
    const bool must_drop_tombstones =
        plan->target == 0 && part->file->contents.info.tombstone_count > 0;
    return index == plan->target || (part_is_whole(part) && !must_drop_tombstones);
}

/* What the plan's runs have at one bound of the view. */
struct crossing {
    bool has_ending;   /* some part ends here */
    double ended_size; /* of those parts, in full tables */
    bool cuts_target;  /* it lies inside a part of the target */
    bool starts_move,
        starts_merge; /* a part starts here that needs no rewrite, or that needs one */
};

static struct crossing look_at(const struct view *view, struct table_limits limits,
                               const struct step_plan *plan, size_t bound)
{
    const siftkv_slice key = view->bounds[bound];
    struct crossing seen = {0};
    for (size_t i = plan->target; i < plan->end; i++) {
        const struct part *const below =
            bound > 0 ? siftkv_run_part_at(&view->runs[i], view->bounds[bound - 1]) : NULL;
        const struct part *const above = siftkv_run_part_at(&view->runs[i], key);
        if (below && below != above) {
            seen.has_ending = true;
            seen.ended_size += siftkv_fullness(below->file, limits);
        }
        if (above && above != below) {
            *(needs_no_rewrite(view, plan, i, above) ? &seen.starts_move : &seen.starts_merge) =
                true;
        }
        seen.cuts_target |= i == plan->target && above && above == below;
    }
    return seen;
}

static size_t bound_at(const struct view *view, siftkv_slice key)
{
    return fences_rank(&view->segments, key) - 1;
}

static void extend(const struct view *view, struct table_limits limits, siftkv_slice start,
                   const siftkv_slice *stop, bool may_move, struct step_plan *plan)
{
    /* Starting inside a table of the target would cut it for no gain. */
    const struct part *const cut = siftkv_run_part_at(&view->runs[plan->target], start);
    plan->from = cut ? cut->from : start;
    size_t bound = bound_at(view, plan->from);
    plan->moves_only = may_move && look_at(view, limits, plan, bound).starts_move;

    double size = 0;
    while (++bound < view->segments.count) {
        const struct crossing seen = look_at(view, limits, plan, bound);
        size += plan->moves_only ? 0 : seen.ended_size;
        if (seen.has_ending) {
            plan->to = view->bounds[bound];
        }
        const bool is_enough =
            size >= STEP_TABLE_COUNT || (stop && compare_keys(view->bounds[bound], *stop) >= 0);
        const bool changes_kind =
            may_move && (plan->moves_only ? seen.starts_merge : seen.starts_move);
        if (changes_kind || (is_enough && !seen.cuts_target) || size >= LARGEST_STEP_TABLE_COUNT) {
            return;
        }
    }
}

void siftkv_extend_sweep(const struct view *view, struct table_limits limits, siftkv_slice start,
                         struct step_plan *plan)
{
    extend(view, limits, start, NULL, true, plan);
}

void siftkv_extend_rewrite(const struct view *view, struct table_limits limits, siftkv_slice start,
                           const siftkv_slice *stop, struct step_plan *plan)
{
    extend(view, limits, start, stop, false, plan);
}
