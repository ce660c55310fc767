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
#include "engine/compaction/step.h"

#include <math.h>

#include "engine/compaction/weigh.h"
#include "engine/tuning.h"

double siftkv_fullness(const struct table_file *table, struct table_limits limits)
{
    const struct table_info *const info = &table->contents.info;
    const double size = (double)table->size;
    const double by_entries = (double)info->entry_count / (double)limits.entry_count;
    return fmax(fmax(size / (double)limits.bytes, by_entries),
                (double)info->separator_bytes / MAX_TABLE_SEPARATOR_BYTES);
}

uint64_t siftkv_bytes_to_rewrite(const struct view *view, const struct plan *plan)
{
    return plan->action == MERGE
               ? siftkv_overlap_bytes(view, plan->first, plan->target + 1, plan->from, plan->to)
               : 0;
}

bool siftkv_sweep_has_room(const struct planner *planner, size_t first, size_t target)
{
    uint64_t bytes = 0;
    for (size_t i = first; i <= target; i++) {
        const struct totals tables = siftkv_view_total(planner->view, i, i + 1);
        const uint64_t cut_bytes =
            tables.bytes - MIN(tables.bytes, siftkv_runs_bytes(planner->view, i, i + 1));
        bytes += tables.largest_bytes - MIN(tables.largest_bytes, cut_bytes);
        /* A cut adds two keys to the manifest, which state/room.c counts three times. The room for
         * two runs' cuts is kept anyway. */
        bytes += i > first + 1 ? tables.longest_key_size * 2 * 3 : 0;
    }
    return bytes <= planner->room_bytes;
}

const siftkv_slice *siftkv_find_next_part(const struct view *view, size_t first, size_t end,
                                          siftkv_slice key)
{
    const siftkv_slice *lowest = NULL;
    for (const struct run *run = &view->runs[first]; run < &view->runs[end]; run++) {
        const size_t at = siftkv_run_search(run, key);
        lowest = at < run->count ? at_most(&run->parts[at].from, lowest) : lowest;
    }
    return lowest;
}

/* Whether a part of the run at `index` can end up in the target as it is. */
static bool needs_no_rewrite(const struct view *view, const struct plan *plan, size_t index,
                             const struct part *part)
{
    for (size_t i = plan->first; i <= plan->target; i++) {
        if (i != index && siftkv_run_overlap(&view->runs[i], part->from, part->to).file_count > 0) {
            return false;
        }
    }
    /* The oldest run has no tombstones, and the kind of filter that was asked for it. */
    const struct table_info *const info = &part->file->contents.info;
    const bool lacks_fuse = view->remembered.has_fuse && !table_has_fuse(info);
    const bool suits_target =
        plan->target + 1 < view->run_count || (info->tombstone_count == 0 && !lacks_fuse);
    return index == plan->target || (part_is_whole(part) && suits_target);
}

/* What the plan's runs have at one bound of the view. */
struct bound_summary {
    bool has_ending;                /* some part ends here */
    double ended_size;              /* of those parts, in full tables */
    uint64_t started_bytes;         /* of the parts that start here */
    bool cuts_target;               /* it lies inside a part of the target */
    bool starts_move, starts_merge; /* a part starts here that needs no rewrite, or needs one */
};

static struct bound_summary look_at(const struct planner *planner, const struct plan *plan,
                                    size_t bound)
{
    const struct view *const view = planner->view;
    struct bound_summary at_bound = {0};
    for (size_t i = plan->first; i <= plan->target; i++) {
        const struct part *const below =
            bound > 0 ? siftkv_run_part_at(&view->runs[i], view->bounds[bound - 1]) : NULL;
        const struct part *const above = siftkv_run_part_at(&view->runs[i], view->bounds[bound]);
        if (below && below != above) {
            at_bound.has_ending = true;
            at_bound.ended_size += siftkv_fullness(below->file, planner->limits);
        }
        if (above && above != below) {
            const bool can_move = needs_no_rewrite(view, plan, i, above);
            at_bound.starts_move |= can_move;
            at_bound.starts_merge |= !can_move;
            at_bound.started_bytes += siftkv_part_bytes(above, AT_MOST);
        }
        at_bound.cuts_target |= i == plan->target && above && above == below;
    }
    return at_bound;
}

bool siftkv_extend_step(const struct planner *planner, siftkv_slice start, const siftkv_slice *stop,
                        struct plan *plan)
{
    const struct view *const view = planner->view;
    const bool may_move = plan->action == MOVE;
    /* Starting inside a table of the target would cut it for no gain. */
    const struct part *const cut = siftkv_run_part_at(&view->runs[plan->target], start);
    plan->from = cut ? cut->from : start;
    size_t bound = fences_rank(&view->segments, plan->from) - 1; /* a rank counts the key itself */
    plan->action = may_move && look_at(planner, plan, bound).starts_move ? MOVE : MERGE;
    const bool is_move = plan->action == MOVE;

    /* The step ends early where the parts that it has begun would no longer fit the room. */
    double tables_read = 0;
    uint64_t bytes = siftkv_overlap_bytes(view, plan->first, plan->target + 1, plan->from,
                                          view->bounds[bound + 1]);
    bool has_end = false;
    while (++bound < view->segments.count && (is_move || bytes <= planner->room_bytes)) {
        const struct bound_summary at_bound = look_at(planner, plan, bound);
        tables_read += is_move ? 0 : at_bound.ended_size;
        bytes += at_bound.started_bytes;
        if (at_bound.has_ending && compare_keys(view->bounds[bound], start) > 0) {
            plan->to = view->bounds[bound];
            has_end = true;
        }
        const bool is_enough = tables_read >= STEP_TABLE_COUNT ||
                               (stop && compare_keys(view->bounds[bound], *stop) >= 0);
        const bool changes_kind =
            may_move && (is_move ? at_bound.starts_merge : at_bound.starts_move);
        if (has_end && (changes_kind || (is_enough && !at_bound.cuts_target) ||
                        tables_read >= 3 * STEP_TABLE_COUNT)) {
            break;
        }
    }
    return has_end;
}
