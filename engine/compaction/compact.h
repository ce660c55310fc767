/* Carrying out compaction. Any thread may; they take turns, a step at a time. */
#ifndef SIFTKV_ENGINE_COMPACTION_COMPACT_H
#define SIFTKV_ENGINE_COMPACTION_COMPACT_H

#include "engine/compaction/plan.h"

/* Writers help with compaction before they add to this many runs or tables. */
enum { STALL_RUN_COUNT = 32, STALL_TABLE_COUNT = 400 };
_Static_assert(STALL_RUN_COUNT + 3 < MAX_RUN_COUNT, "two logs and a load can always be added");

/* SIFTKV_END if nothing was due, or the step would rewrite more than that. A failure ends writing.
 */
siftkv_status siftkv_compaction_step_within(store *of, mood now, uint64_t byte_limit);

static inline siftkv_status compaction_step(store *of, mood now)
{
    return siftkv_compaction_step_within(of, now, UINT64_MAX);
}

/* Takes steps while there are more runs than that, or too many tables, and any is due. */
siftkv_status siftkv_compact_down_to(store *of, size_t run_count);

#endif
