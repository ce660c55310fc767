/* Choosing the next step of compaction. This only looks at a view; compact.c does the work. */
#ifndef SIFTKV_ENGINE_COMPACTION_PLAN_H
#define SIFTKV_ENGINE_COMPACTION_PLAN_H

#include "engine/compaction/step.h"

typedef enum { NOTHING_DUE, LACKS_ROOM, PLANNED } plan_outcome;

/* In order of preference: a drop, a step of a sweep, collecting garbage, joining small tables. */
plan_outcome siftkv_plan_step(const struct planner *planner, struct plan *plan);

/* The next step of merging as many of the newest runs as there is room for, if that is two. */
bool siftkv_plan_fewer_runs(const struct planner *planner, struct plan *plan);

/* About what the steps that are due would read, and 0 only if none is. Give it unlimited room. */
uint64_t siftkv_due_bytes(const struct planner *planner);

/* When more will have expired than has by `now_ms`, as far as the tables tell, or SIFTKV_NEVER. */
uint64_t siftkv_next_expiry_ms(const struct view *view, uint64_t now_ms);

#endif
