/* Compaction is size-tiered. The planner goes from the oldest run to the newest, and stops at the
 * first that is at most a certain ratio times the size of all newer runs together. All of those are
 * then merged into it. For example, with sizes in MB:
 *
 *     run                   0     1     2     3
 *     size                  4     5    60  1000
 *     newer runs in all     0     4     9    69
 *     ratio                    1.25   6.7    14
 *
 * In an idle store the ratio is 10. Run 3 is above it and run 2 is not, so runs 0 and 1 are swept
 * into run 2, which leaves 69 and 1000. Once flushes have brought the 69 to 100, everything is
 * swept into the oldest run. So each run ends up over ten times the size of all newer ones, and
 * there are few. While flushes keep coming nothing would happen here: the ratio is then 3, and a
 * merge takes at least 8 runs.
 *
 * A newer run counts as its own size plus the size of the older entries that it overwrites or
 * deletes (weigh.h). */
#include "engine/compaction/plan.h"

#include <math.h>

#include "engine/compaction/weigh.h"
#include "engine/tuning.h"

/* ---- Merging runs ---- */

/* Whether the runs [first, target] are at most `ratio` times the size of all newer ones, with
 * the older entries that those hide. */
static bool is_within_ratio(const struct view *view, size_t first, size_t target, uint64_t ratio)
{
    uint64_t newer_bytes = siftkv_runs_bytes(view, 0, first);
    for (struct walk at = {.view = view}; next_table(&at) && at.run_index < first;) {
        newer_bytes += at.table->hidden_bytes;
    }
    return siftkv_runs_bytes(view, first, target + 1) <= ratio * newer_bytes;
}

/* Picks the runs: a new sweep over those that are newer than any under way, or else the newest
 * sweep that is under way. The action is MOVE until step.c finds tables in the step that overlap.
 */
static bool choose_sweep(const struct planner *planner, struct plan *plan)
{
    const struct view *const view = planner->view;
    *plan = (struct plan){.action = MOVE, .is_sweep = true};
    while (plan->first < view->run_count && !view->runs[plan->first].is_draining) {
        plan->first++;
    }
    const bool is_under_way = plan->first < view->run_count;
    for (plan->target = plan->first; is_under_way && view->runs[plan->target].is_draining;) {
        plan->target++;
    }
    /* Small merges get ahead of a large one, but only while they are the smaller. Otherwise steady
     * writes could put it off for ever, and with it the dropping of deleted keys. */
    if (is_under_way && is_within_ratio(view, plan->first, plan->target, 1)) {
        return true;
    }
    const bool is_writing = planner->mode == MODE_WRITING;
    for (size_t count = plan->first; count >= (is_writing ? WRITING_MERGE_WIDTH : 2); count--) {
        if (is_within_ratio(view, count - 1, count - 1,
                            is_writing ? WRITING_SIZE_RATIO : IDLE_SIZE_RATIO)) {
            *plan = (struct plan){.action = MOVE, .target = count - 1, .is_sweep = true};
            return true;
        }
    }
    return is_under_way;
}

/* Completes the plan of a sweep, from the lowest key that its newer runs still have. */
static bool plan_sweep_step(const struct planner *planner, struct plan *plan)
{
    const struct run *const runs = planner->view->runs;
    bool has_begun = !runs[plan->target].is_draining; /* with just these runs */
    for (size_t i = plan->first; i < plan->target; i++) {
        has_begun &= runs[i].is_draining;
    }
    const siftkv_slice *const lowest =
        siftkv_find_next_part(planner->view, plan->first, plan->target, (siftkv_slice){0});
    /* A sweep begins only if there is room to finish it. */
    return (has_begun || siftkv_sweep_has_room(planner, plan->first, plan->target)) &&
           siftkv_extend_step(planner, *lowest, NULL, plan);
}

static bool plan_newest_runs(const struct planner *planner, size_t count, struct plan *plan)
{
    *plan = (struct plan){.action = MOVE, .target = count - 1, .is_sweep = true};
    return plan_sweep_step(planner, plan);
}

bool siftkv_plan_fewer_runs(const struct planner *planner, struct plan *plan)
{
    for (size_t count = planner->view->run_count; count >= 2; count--) {
        if (plan_newest_runs(planner, count, plan)) {
            return true;
        }
    }
    return false;
}

/* ---- Collecting garbage ----
 *
 * Sweeps go by the sizes of whole runs, and would leave garbage for long where few writes follow
 * it. So each part is also judged alone, by the bytes that a step would free against those it
 * rewrites:
 *
 *     the part                                  the step
 *     has wholly expired, and hides nothing     drops it unread
 *     has largely expired, or been cut away     rewrites it where it is
 *     hides much of the older data under it     merges its range of all runs into the oldest
 *
 * A table that is rewritten alone keeps its sequence number. Any other step must take in all the
 * newer runs, or its tables would claim to be newer than they are (invariant 10). */

static bool can_be_dropped(const struct planner *planner, size_t run_index, const struct part *part)
{
    const struct table_info *const info = &part->file->contents.info;
    return info->tombstone_count + info->expiry.count == info->entry_count &&
           info->expiry.latest_ms <= planner->now_ms &&
           siftkv_older_file_count(planner->view, run_index, part->from, part->to) == 0;
}

static bool plan_drop(const struct planner *planner, struct plan *plan)
{
    for (size_t i = planner->view->run_count; i-- > 0;) {
        const struct run *const run = &planner->view->runs[i];
        for (size_t first = 0; first < run->count; first++) {
            size_t end = first;
            while (end < run->count && can_be_dropped(planner, i, &run->parts[end])) {
                end++;
            }
            if (end > first) {
                *plan = (struct plan){DROP, i, i, run->parts[first].from, run->parts[end - 1].to,
                                      false};
                return true;
            }
        }
    }
    return false;
}

static uint64_t expired_bytes(const struct part *part, uint64_t now_ms)
{
    return siftkv_part_bytes(part, AT_MOST) *
           expired_eighths(&part->file->contents.info.expiry, now_ms) / EXPIRY_MARK_COUNT;
}

/* How many eighths of a table must have expired for it to be rewritten. */
static size_t expiry_threshold(const struct planner *planner)
{
    const struct view *const view = planner->view;
    if (planner->mode != MODE_WRITING) {
        return planner->mode == MODE_DISK_FULL ? 1 : EXPIRED_EIGHTHS;
    }
    uint64_t expired = 0;
    for (struct walk at = {.view = view}; next_part(&at);) {
        expired += expired_bytes(at.part, planner->now_ms);
    }
    const uint64_t stored = siftkv_runs_bytes(view, 0, view->run_count);
    return 100 * expired >= WRITING_EXPIRED_PERCENT * stored ? EXPIRED_EIGHTHS : SIZE_MAX;
}

static bool is_mostly_cut_away(const struct planner *planner, const struct run *run,
                               const struct part *part)
{
    if (part_is_whole(part) || part->repeats_file) {
        return false;
    }
    uint64_t live_bytes = 0;
    size_t part_count = 0;
    for (const struct part *other = part; other < run->parts + run->count &&
                                          compare_keys(other->from, table_file_end(part->file)) < 0;
         other++) {
        if (other->file == part->file) {
            live_bytes += siftkv_part_bytes(other, AT_LEAST);
            part_count++;
        }
    }
    const uint64_t cut_eighths = planner->mode == MODE_DISK_FULL ? 1 : CUT_EIGHTHS;
    return part_count > MAX_TABLE_PART_COUNT ||
           8 * live_bytes <= (8 - cut_eighths) * part->file->size;
}

static uint64_t older_bytes(const struct view *view, size_t run_index, const struct part *part)
{
    return siftkv_overlap_bytes(view, run_index + 1, view->run_count, part->from, part->to);
}

/* Whether the part is worth merging with the older data under it. */
static bool hides_much(const struct planner *planner, size_t run_index, const struct part *part)
{
    const bool is_oldest = run_index + 1 == planner->view->run_count;
    const uint64_t freed_bytes = (is_oldest ? 0 : part->file->hidden_bytes) +
                                 part->file->contents.info.tombstone_count * TOMBSTONE_BYTES;
    const uint64_t ratio =
        planner->mode == MODE_DISK_FULL ? DISK_FULL_REWRITE_RATIO : REWRITE_RATIO;
    return planner->mode != MODE_WRITING && freed_bytes > 0 &&
           ratio * freed_bytes >= older_bytes(planner->view, run_index, part);
}

/* Above older data, expired entries can only shrink to tombstones. If there is little of that, it
 * is better to merge with it and be rid of them. */
static bool covers_little(const struct planner *planner, size_t run_index, const struct part *part)
{
    const uint64_t bytes = older_bytes(planner->view, run_index, part);
    return bytes > 0 && bytes <= WRITING_SIZE_RATIO * expired_bytes(part, planner->now_ms);
}

/* Which steps a part's garbage is worth: a merge into the oldest run, or else a rewrite alone. */
struct cure {
    bool merges, rewrites;
};

static struct cure cure_for(const struct planner *planner, size_t threshold, size_t run_index,
                            const struct part *part)
{
    if (expired_eighths(&part->file->contents.info.expiry, planner->now_ms) >= threshold) {
        return (struct cure){.merges = covers_little(planner, run_index, part), .rewrites = true};
    }
    if (is_mostly_cut_away(planner, &planner->view->runs[run_index], part)) {
        return (struct cure){.rewrites = true};
    }
    return (struct cure){.merges = hides_much(planner, run_index, part)};
}

/* The part, and those of the same table that follow it directly. */
static bool plan_rewrite_alone(const struct planner *planner, size_t run_index,
                               const struct part *part, struct plan *plan)
{
    const struct run *const run = &planner->view->runs[run_index];
    const struct part *last = part;
    while (last + 1 < run->parts + run->count && last[1].file == part->file) {
        last++;
    }
    *plan = (struct plan){MERGE, run_index, run_index, part->from, last->to, false};
    return siftkv_bytes_to_rewrite(planner->view, plan) <= planner->room_bytes;
}

/* It may take several steps to get through the part, and they must not run out of room halfway. */
static bool plan_merge_into_oldest(const struct planner *planner, const struct part *part,
                                   struct plan *plan)
{
    *plan = (struct plan){.action = MERGE, .target = planner->view->run_count - 1};
    return siftkv_sweep_has_room(planner, 0, plan->target) &&
           siftkv_extend_step(planner, part->from, &part->to, plan);
}

/* Between the steps of a sweep, `may_merge` is false: tables are then only rewritten alone. */
static plan_outcome plan_garbage(const struct planner *planner, bool may_merge, struct plan *plan)
{
    const size_t threshold = expiry_threshold(planner);
    plan_outcome outcome = NOTHING_DUE;
    for (size_t i = planner->view->run_count; i-- > 0;) {
        const struct run *const run = &planner->view->runs[i];
        for (const struct part *part = run->parts; part < run->parts + run->count; part++) {
            const struct cure cure = cure_for(planner, threshold, i, part);
            if ((may_merge && cure.merges && plan_merge_into_oldest(planner, part, plan)) ||
                (cure.rewrites && plan_rewrite_alone(planner, i, part, plan))) {
                return PLANNED;
            }
            outcome = cure.rewrites || cure.merges ? LACKS_ROOM : outcome;
        }
    }
    return outcome;
}

uint64_t siftkv_next_expiry_ms(const struct view *view, uint64_t now_ms)
{
    uint64_t next_ms = SIFTKV_NEVER;
    for (struct walk at = {.view = view}; next_table(&at);) {
        const struct expiry_summary *const expiry = &at.table->contents.info.expiry;
        const size_t passed = expired_eighths(expiry, now_ms);
        const uint64_t mark_ms =
            passed < EXPIRY_MARK_COUNT ? expiry->marks_ms[passed] : SIFTKV_NEVER;
        if (expiry->latest_ms > now_ms) {
            next_ms = MIN(next_ms, MIN(mark_ms, expiry->latest_ms));
        }
    }
    return next_ms;
}

/* ---- Joining small tables ---- */

/* Of the rows of `width` neighbouring tables that would fit in `joined_count`, joins the most even:
 * the one whose largest table has the smallest share of it, if that is below `largest_share`.
 * Joining equals keeps the cost logarithmic, as the carries of a counter are. */
static plan_outcome plan_join(const struct planner *planner, size_t width, double joined_count,
                              double largest_share, struct plan *plan)
{
    /* Joining only saves descriptors. While there are enough, it leaves tables of a fair size
     * alone, such as the first ones of a sorted load, which did not know how large it would be. */
    struct table_limits limits = planner->limits;
    const struct totals stored = siftkv_view_total(planner->view, 0, planner->view->run_count);
    if (stored.file_count < MIN(limits.table_count, 2 * (uint64_t)TARGET_TABLE_COUNT)) {
        limits.bytes = MIN(limits.bytes, 2 * (uint64_t)SMALLEST_TABLE_LIMIT);
        limits.entry_count =
            MIN(limits.entry_count, TABLE_WRITER_BYTES / MAX(limits.memory_per_entry, 1));
    }
    const struct part *best = NULL;
    for (size_t i = planner->view->run_count; i-- > 0;) {
        const struct run *const run = &planner->view->runs[i];
        for (size_t at = 0; at + width <= run->count; at++) {
            double sum = 0;
            double largest = 0;
            for (size_t j = at; j < at + width; j++) {
                const double fullness = siftkv_fullness(run->parts[j].file, limits);
                sum += fullness;
                largest = fmax(largest, fullness);
            }
            if (sum < joined_count && largest / sum < largest_share) {
                largest_share = largest / sum;
                best = &run->parts[at];
                *plan = (struct plan){MERGE, 0, i, best->from, best[1].to, false};
            }
        }
    }
    if (!best) {
        return NOTHING_DUE;
    }
    /* A step that had room for the first table alone would write it again as it is, for ever. */
    const bool fits = siftkv_bytes_to_rewrite(planner->view, plan) <= planner->room_bytes &&
                      siftkv_extend_step(planner, best->from, &best[width - 1].to, plan);
    return fits ? PLANNED : LACKS_ROOM;
}

/* ---- The order of preference ---- */

static plan_outcome plan_what_is_due(const struct planner *planner, struct plan *plan)
{
    if (plan_drop(planner, plan)) {
        return PLANNED;
    }
    if (choose_sweep(planner, plan)) {
        /* Without room for the sweep, a rewrite may free some. */
        return plan_sweep_step(planner, plan) || plan_garbage(planner, false, plan) == PLANNED
                   ? PLANNED
                   : LACKS_ROOM;
    }
    const plan_outcome garbage = plan_garbage(planner, true, plan);
    const plan_outcome join =
        garbage == PLANNED ? PLANNED : plan_join(planner, JOIN_WIDTH, 2, 0.5, plan);
    return join == NOTHING_DUE ? garbage : join;
}

plan_outcome siftkv_plan_step(const struct planner *planner, struct plan *plan)
{
    /* Each table takes a descriptor, so a store with too many cannot let runs gather. */
    const struct view *const view = planner->view;
    const bool has_too_many =
        siftkv_view_total(view, 0, view->run_count).file_count >= planner->limits.table_count;
    struct planner urged = *planner;
    if (has_too_many && urged.mode == MODE_WRITING) {
        urged.mode = MODE_IDLE;
    }
    const plan_outcome outcome = plan_what_is_due(&urged, plan);
    /* A merge of fewer runs needs less room, and leaves fewer for the one that is due. */
    if (outcome == LACKS_ROOM && siftkv_plan_fewer_runs(planner, plan)) {
        return PLANNED;
    }
    /* With too many tables, any two that fit in one are joined, or else the two newest runs. */
    if (outcome == NOTHING_DUE && has_too_many &&
        (plan_join(planner, 2, 1, 1, plan) == PLANNED ||
         (view->run_count >= 2 && plan_newest_runs(planner, 2, plan)))) {
        return PLANNED;
    }
    return outcome;
}

uint64_t siftkv_due_bytes(const struct planner *planner)
{
    const struct view *const view = planner->view;
    struct plan plan;
    if (siftkv_plan_step(planner, &plan) == NOTHING_DUE) {
        return 0;
    }
    uint64_t bytes = siftkv_bytes_to_rewrite(view, &plan);
    if (plan.is_sweep) {
        bytes = siftkv_overlap_bytes(view, plan.first, plan.target + 1, plan.from,
                                     view->bounds[view->segments.count - 1]);
    }
    uint64_t garbage_bytes = 0;
    const size_t threshold = expiry_threshold(planner);
    for (struct walk at = {.view = view}; next_part(&at);) {
        const struct cure cure = cure_for(planner, threshold, at.run_index, at.part);
        if ((cure.merges || cure.rewrites) && !can_be_dropped(planner, at.run_index, at.part)) {
            garbage_bytes += siftkv_part_bytes(at.part, AT_MOST) +
                             (cure.merges ? older_bytes(view, at.run_index, at.part) : 0);
        }
    }
    /* One merge may serve several parts, and the sweep may take them all in. */
    bytes = MAX(bytes, MIN(garbage_bytes, siftkv_runs_bytes(view, 0, view->run_count)));
    return MAX(bytes, 1);
}
