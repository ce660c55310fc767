/* How far one step reaches. These complete a plan whose runs are chosen; `start` must be where a
 * part of those runs starts. */
#ifndef SIFTKV_ENGINE_COMPACTION_EXTENT_H
#define SIFTKV_ENGINE_COMPACTION_EXTENT_H

#include "engine/compaction/plan.h"

/* A table's size, where 1 is that of a full one. */
double siftkv_fullness(const table_file *of, table_limits limits);

/* Moves or merges, whichever suits the tables at `start`, for as long as it suits them. */
void siftkv_extend_sweep(const view *in, table_limits limits, siftkv_slice start, step_plan *plan);

/* Rewrites everything, up to `stop` if that is not NULL and not too far. */
void siftkv_extend_rewrite(const view *in, table_limits limits, siftkv_slice start,
                           const siftkv_slice *stop, step_plan *plan);

#endif
