/* Choosing the next step of compaction. This only looks at a view; compact.c does the work.
 *
 * A step takes one range of keys out of some adjacent runs and puts it into the oldest of them, the
 * *target*. To merge runs whole, steps *sweep* from the lowest key up, and meanwhile the newer runs
 * are marked as draining. So each step is short and needs little spare disk, and a sweep survives a
 * restart. */
#ifndef SIFTKV_ENGINE_COMPACTION_PLAN_H
#define SIFTKV_ENGINE_COMPACTION_PLAN_H

#include "engine/compaction/extent.h"

typedef enum {
    PATIENT, /* writes are flowing: let runs gather, since merging many at once writes less */
    SETTLING /* they are not: get the runs as few as is worth while, for the sake of lookups */
} merge_policy;

/* Whether the newest memtable's tombstones are enough to slow cursors, or to free much of the
 * store. Writes must be held off. */
bool siftkv_tombstones_merit_flush(const struct view *view);

/* False if nothing is due. */
bool siftkv_plan_step(const struct view *view, struct table_limits limits, merge_policy policy,
                      struct step_plan *plan);

/* The next step of a sweep that rewrites the oldest `run_count` runs from a key on. False if they
 * have nothing there. */
bool siftkv_plan_rewrite(const struct view *view, struct table_limits limits, size_t run_count,
                         siftkv_slice from, struct step_plan *plan);

#endif
