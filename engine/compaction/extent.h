/* How far one step of compaction reaches. These complete a plan whose runs are chosen; `start` must
 * be where a part of those runs starts. */
#ifndef SIFTKV_ENGINE_COMPACTION_EXTENT_H
#define SIFTKV_ENGINE_COMPACTION_EXTENT_H

#include "engine/build/policy.h"

struct step_plan {
    size_t target, end;    /* the runs [target, end) */
    siftkv_slice from, to; /* these point into the view */
    bool is_sweep;         /* the newer runs drain into the target from now on */
    bool moves_only;       /* no two tables in the range overlap, so none is rewritten */
};

/* A table's size, where 1 is that of a full one. */
double siftkv_fullness(const struct table_file *table, struct table_limits limits);

/* Moves or merges, whichever suits the tables at `start`, for as long as it suits them. */
void siftkv_extend_sweep(const struct view *view, struct table_limits limits, siftkv_slice start,
                         struct step_plan *plan);

/* Rewrites everything, up to `stop` if that is not NULL and not too far. */
void siftkv_extend_rewrite(const struct view *view, struct table_limits limits, siftkv_slice start,
                           const siftkv_slice *stop, struct step_plan *plan);

#endif
