/* Choosing the next step of compaction. This only looks at a view; step.c does the work. */
#ifndef SIFTKV_ENGINE_COMPACTION_PLAN_H
#define SIFTKV_ENGINE_COMPACTION_PLAN_H

#include "engine/compaction/step_plan.h"

/* In order of preference: a drop, a step of a sweep, or one that tidies (tidy.c). */
plan_outcome siftkv_plan_step(const struct situation *situation, struct step_plan *plan);

/* The next step of merging as many of the newest runs as there is room for. False if not even two.
 */
bool siftkv_plan_fewer_runs(const struct situation *situation, struct step_plan *plan);

#endif
