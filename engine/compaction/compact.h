/* Carrying out compaction. Any thread may, a step at a time. A failure ends writing. */
#ifndef SIFTKV_ENGINE_COMPACTION_COMPACT_H
#define SIFTKV_ENGINE_COMPACTION_COMPACT_H

#include "engine/compaction/plan.h"
#include "engine/tuning.h"

_Static_assert(STALL_RUN_COUNT + 3 < MAX_RUN_COUNT, "two logs and a load can always be added");

/* Whether there are more runs than that, or too many tables. */
bool siftkv_compaction_is_behind(const struct store *store, const struct view *view,
                                 size_t run_count);

/* Whether a step may be due, as far as can be told without reading any table. */
bool siftkv_may_need_compaction(const struct store *store, const struct view *view);

/* Takes the step that is due, unless it would rewrite more than `byte_limit`. */
siftkv_status siftkv_compaction_step(struct store *store, compaction_mode mode, uint64_t byte_limit,
                                     bool *has_stepped);

/* Takes steps while there are more runs than that, or too many tables, and any is due. */
siftkv_status siftkv_compact_down_to(struct store *store, size_t run_count);

/* Rewrites the runs that there are now as one, and reports to the handle's progress callback. If
 * the disk lacks the room, it gives SIFTKV_NO_SPACE and writing goes on. */
siftkv_status siftkv_rewrite_all_runs(siftkv *db);

#endif
