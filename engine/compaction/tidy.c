/* Sweeps go by the sizes of whole runs, and would leave garbage for long where few writes follow
 * it. So each part is also judged alone, by the bytes that a step would free against those it
 * rewrites:
 *
 *     the part                                  the step
 *     has wholly expired, and hides nothing     drops it unread
 *     has largely expired, or been cut away     rewrites it where it is
 *     hides much of the older data under it     merges its range of all runs into the oldest
 *     starts a row of small tables              joins them
 *
 * A table that is rewritten alone keeps its sequence number. Any other step must take in all the
 * newer runs, or its tables would claim to be newer than they are (invariant 10). */
#include "engine/compaction/tidy.h"

#include <math.h>

#include "engine/compaction/extent.h"
#include "engine/compaction/weigh.h"
#include "engine/tuning.h"

static uint64_t bytes_under(const struct view *view, size_t run_index, const struct part *part)
{
    return siftkv_overlap_bytes(view, 0, run_index, part->from, part->to);
}

static bool can_be_dropped(const struct situation *situation, size_t run_index,
                           const struct part *part)
{
    const struct table_info *const info = &part->file->contents.info;
    return info->tombstone_count + info->expiry.count == info->entry_count &&
           info->expiry.latest_ms <= situation->now_ms &&
           bytes_under(situation->view, run_index, part) == 0;
}

bool siftkv_plan_drop(const struct situation *situation, struct step_plan *plan)
{
    for (size_t i = 0; i < situation->view->run_count; i++) {
        const struct run *const run = &situation->view->runs[i];
        for (size_t first = 0; first < run->count; first++) {
            size_t end = first;
            while (end < run->count && can_be_dropped(situation, i, &run->parts[end])) {
                end++;
            }
            if (end > first) {
                *plan = (struct step_plan){.action = DROP,
                                           .target = i,
                                           .end = i + 1,
                                           .from = run->parts[first].from,
                                           .to = run->parts[end - 1].to};
                return true;
            }
        }
    }
    return false;
}

static uint64_t expired_bytes(const struct part *part, uint64_t now_ms)
{
    return siftkv_part_most_bytes(part) *
           expired_eighths(&part->file->contents.info.expiry, now_ms) / EXPIRY_MARK_COUNT;
}

/* How many eighths of a table must have expired for it to be rewritten. */
static size_t expiry_threshold(const struct situation *situation)
{
    if (situation->policy != PATIENT) {
        return situation->policy == CRAMPED ? 1 : EXPIRED_EIGHTHS;
    }
    uint64_t expired = 0;
    uint64_t stored = 0;
    for (size_t i = 0; i < situation->view->run_count; i++) {
        const struct run *const run = &situation->view->runs[i];
        for (size_t j = 0; j < run->count; j++) {
            expired += expired_bytes(&run->parts[j], situation->now_ms);
        }
        stored += siftkv_run_bytes(run);
    }
    return 100 * expired >= PATIENT_EXPIRED_PERCENT * stored ? EXPIRED_EIGHTHS : SIZE_MAX;
}

static bool is_mostly_cut_away(const struct situation *situation, const struct run *run,
                               const struct part *part)
{
    if (part_is_whole(part) || part->repeats_file) {
        return false;
    }
    uint64_t live_bytes = 0;
    size_t part_count = 0;
    for (const struct part *other = part; other < run->parts + run->count; other++) {
        if (other->file == part->file) {
            live_bytes += siftkv_part_least_bytes(other);
            part_count++;
        }
    }
    const uint64_t cut_eighths = situation->policy == CRAMPED ? 1 : CUT_EIGHTHS;
    return part_count > MAX_TABLE_PART_COUNT ||
           (situation->policy != PATIENT && 8 * live_bytes <= (8 - cut_eighths) * part->file->size);
}

static bool hides_much(const struct situation *situation, size_t run_index, const struct part *part)
{
    const uint64_t freed_bytes = (run_index > 0 ? part->file->hidden_bytes : 0) +
                                 part->file->contents.info.tombstone_count * TOMBSTONE_BYTES;
    const uint64_t ratio = situation->policy == CRAMPED ? CRAMPED_REWRITE_RATIO : REWRITE_RATIO;
    return situation->policy != PATIENT && freed_bytes > 0 &&
           ratio * freed_bytes >= bytes_under(situation->view, run_index, part);
}

/* No one of them may be most of the row, or a table would be rewritten for every few that follow
 * it. */
static bool starts_small_tables(const struct run *run, size_t at, struct table_limits limits)
{
    if (at + SMALL_TABLE_COUNT > run->count) {
        return false;
    }
    double sum = 0;
    double largest = 0;
    for (size_t i = at; i < at + SMALL_TABLE_COUNT; i++) {
        const double fullness = siftkv_fullness(run->parts[i].file, limits);
        sum += fullness;
        largest = fmax(largest, fullness);
    }
    return sum < 2 && largest <= sum / 2;
}

/* The part, and those of the same table that follow it directly. */
static bool plan_rewrite_alone(const struct situation *situation, size_t run_index,
                               const struct part *part, struct step_plan *plan)
{
    const struct run *const run = &situation->view->runs[run_index];
    const struct part *last = part;
    while (last + 1 < run->parts + run->count && last[1].file == part->file) {
        last++;
    }
    *plan = (struct step_plan){.action = MERGE,
                               .target = run_index,
                               .end = run_index + 1,
                               .from = part->from,
                               .to = last->to};
    return siftkv_overlap_bytes(situation->view, plan->target, plan->end, plan->from, plan->to) <=
           situation->room_bytes;
}

static bool plan_merge(const struct situation *situation, size_t target, const struct part *first,
                       const struct part *last, struct step_plan *plan)
{
    *plan = (struct step_plan){.target = target, .end = situation->view->run_count};
    return siftkv_extend_merge(situation, first->from, &last->to, plan);
}

/* It may take several steps to get through the part, and they must not run out of room halfway. */
static bool plan_merge_into_oldest(const struct situation *situation, const struct part *part,
                                   struct step_plan *plan)
{
    return siftkv_sweep_has_room(situation, 0, situation->view->run_count) &&
           plan_merge(situation, 0, part, part, plan);
}

/* A step that had room for the first table alone would write it again as it is, for ever. */
static bool plan_join(const struct situation *situation, size_t run_index, const struct part *first,
                      const struct part *last, struct step_plan *plan)
{
    const struct view *const view = situation->view;
    return siftkv_overlap_bytes(view, run_index, view->run_count, first->from, first[1].to) <=
               situation->room_bytes &&
           plan_merge(situation, run_index, first, last, plan);
}

static bool has_largely_expired(const struct situation *situation, size_t expired_enough,
                                const struct part *part)
{
    return expired_eighths(&part->file->contents.info.expiry, situation->now_ms) >= expired_enough;
}

bool siftkv_plan_rewrite(const struct situation *situation, struct step_plan *plan)
{
    const size_t expired_enough = expiry_threshold(situation);
    for (size_t i = 0; i < situation->view->run_count; i++) {
        const struct run *const run = &situation->view->runs[i];
        for (size_t at = 0; at < run->count; at++) {
            const struct part *const part = &run->parts[at];
            if ((has_largely_expired(situation, expired_enough, part) ||
                 is_mostly_cut_away(situation, run, part)) &&
                plan_rewrite_alone(situation, i, part, plan)) {
                return true;
            }
        }
    }
    return false;
}

static plan_outcome plan_for_part(const struct situation *situation, size_t expired_enough,
                                  size_t run_index, size_t at, struct step_plan *plan)
{
    const struct run *const run = &situation->view->runs[run_index];
    const struct part *const part = &run->parts[at];
    bool fits = false;
    if (has_largely_expired(situation, expired_enough, part)) {
        /* Above older data, expired entries can only shrink to tombstones. If there is little of
         * that, it is better to merge with it and be rid of them. */
        const uint64_t older_bytes = bytes_under(situation->view, run_index, part);
        fits = (older_bytes > 0 &&
                older_bytes <= PATIENT_RATIO * expired_bytes(part, situation->now_ms) &&
                plan_merge_into_oldest(situation, part, plan)) ||
               plan_rewrite_alone(situation, run_index, part, plan);
    } else if (is_mostly_cut_away(situation, run, part)) {
        fits = plan_rewrite_alone(situation, run_index, part, plan);
    } else if (hides_much(situation, run_index, part)) {
        fits = plan_merge_into_oldest(situation, part, plan);
    } else if (starts_small_tables(run, at, situation->limits)) {
        fits = plan_join(situation, run_index, part, part + SMALL_TABLE_COUNT - 1, plan);
    } else {
        return NOTHING_DUE;
    }
    return fits ? PLANNED : LACKS_ROOM;
}

plan_outcome siftkv_plan_tidying(const struct situation *situation, struct step_plan *plan)
{
    const size_t expired_enough = expiry_threshold(situation);
    plan_outcome best = NOTHING_DUE;
    for (size_t i = 0; i < situation->view->run_count; i++) {
        for (size_t at = 0; at < situation->view->runs[i].count && best != PLANNED; at++) {
            const plan_outcome outcome = plan_for_part(situation, expired_enough, i, at, plan);
            best = outcome == NOTHING_DUE ? best : outcome;
        }
    }
    return best;
}

/* Joining those that are nearest in size keeps the cost logarithmic, as the carries of a counter
 * are. */
bool siftkv_plan_join(const struct situation *situation, struct step_plan *plan)
{
    const struct part *best = NULL;
    size_t best_run = 0;
    double best_balance = 0;
    for (size_t i = 0; i < situation->view->run_count; i++) {
        const struct run *const run = &situation->view->runs[i];
        for (size_t at = 0; at + 1 < run->count; at++) {
            const double left = siftkv_fullness(run->parts[at].file, situation->limits);
            const double right = siftkv_fullness(run->parts[at + 1].file, situation->limits);
            const double balance = fmin(left, right) / fmax(left, right);
            if (left + right < 1 && balance > best_balance) {
                best = &run->parts[at];
                best_run = i;
                best_balance = balance;
            }
        }
    }
    return best && plan_join(situation, best_run, best, best + 1, plan);
}

struct expiry_search {
    uint64_t now_ms, next_ms;
};

static siftkv_status find_next_expiry(void *context, struct table_file *table, size_t run_index)
{
    (void)run_index;
    struct expiry_search *const search = context;
    const struct expiry_summary *const expiry = &table->contents.info.expiry;
    if (expiry->latest_ms > search->now_ms) {
        const size_t passed = expired_eighths(expiry, search->now_ms);
        const uint64_t mark_ms =
            passed < EXPIRY_MARK_COUNT ? expiry->marks_ms[passed] : SIFTKV_NEVER;
        search->next_ms = MIN(search->next_ms, MIN(mark_ms, expiry->latest_ms));
    }
    return SIFTKV_OK;
}

uint64_t siftkv_next_expiry_ms(const struct view *view, uint64_t now_ms)
{
    struct expiry_search search = {now_ms, SIFTKV_NEVER};
    (void)siftkv_view_each_table(view, find_next_expiry, &search);
    return search.next_ms;
}
