/* How far one step of compaction reaches. These complete a plan whose runs are chosen; `start` must
 * be where a part of those runs starts. They return false if even the shortest step lacks room. */
#ifndef SIFTKV_ENGINE_COMPACTION_EXTENT_H
#define SIFTKV_ENGINE_COMPACTION_EXTENT_H

#include "engine/compaction/step_plan.h"

/* A table's size, where 1 is that of a full one. */
double siftkv_fullness(const struct table_file *table, struct table_limits limits);

/* Whether there is room to merge the runs [target, end) through. No table is freed until the merge
 * has passed its end, so that may take a table of each run, less what is already cut from their
 * tables. */
bool siftkv_sweep_has_room(const struct situation *situation, size_t target, size_t end);

/* Moves or merges, whichever suits the tables at `start`, for as long as it suits them. */
bool siftkv_extend_sweep(const struct situation *situation, siftkv_slice start,
                         struct step_plan *plan);

/* Merges everything, up to `stop` if that is not NULL and not too far. */
bool siftkv_extend_merge(const struct situation *situation, siftkv_slice start,
                         const siftkv_slice *stop, struct step_plan *plan);

#endif
