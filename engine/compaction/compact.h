/* Carrying out compaction. Any thread may, a step at a time. A step that fails before its commit
 * has changed nothing. */
#ifndef SIFTKV_ENGINE_COMPACTION_COMPACT_H
#define SIFTKV_ENGINE_COMPACTION_COMPACT_H

#include "engine/compaction/plan.h"
#include "engine/tuning.h"

_Static_assert(STALL_RUN_COUNT + 3 < MAX_RUN_COUNT, "two logs and a load can always be added");

/* The room that a store of that size needs for merging two runs: a table of each, their commit,
 * and the reserve once more. */
uint64_t siftkv_merge_room_bytes(const struct store *store, struct totals stored);

/* Whether there are so many runs or tables that writers must stall. */
bool siftkv_compaction_is_behind(const struct store *store, const struct view *view);

/* Whether a step may be due, as far as can be told without reading any table. */
bool siftkv_may_need_compaction(const struct store *store, const struct view *view);

/* About what an idle store would yet read to compact. It does no I/O, and needs no lock. */
uint64_t siftkv_compaction_due_bytes(const struct store *store, const struct view *view);

/* Takes the step that is due, if any is and has room. */
siftkv_status siftkv_compaction_step(struct store *store, compaction_mode mode, bool *has_stepped);

/* Takes steps while compaction is behind and any is due. */
siftkv_status siftkv_compact_until_not_behind(struct store *store);

/* For closing: compacts in proportion to what the handle has added to the runs. Steps that write no
 * table, such as dropping what has expired, are free. */
siftkv_status siftkv_compact_share(struct store *store);

/* Rewrites the runs that there are now as one, and reports to the handle's progress callback. If
 * the disk lacks the room, it gives SIFTKV_NO_SPACE and writing goes on. */
siftkv_status siftkv_rewrite_all_runs(siftkv *db);

#endif
