/* Steps that stand alone, each for one place where the store has garbage or too many files. */
#ifndef SIFTKV_ENGINE_COMPACTION_TIDY_H
#define SIFTKV_ENGINE_COMPACTION_TIDY_H

#include "engine/compaction/step_plan.h"

/* Finds tables that can go unread. This may come between the steps of a sweep. */
bool siftkv_plan_drop(const struct situation *situation, struct step_plan *plan);

/* Finds a table that is worth rewriting alone, and has room. This too may come between those steps.
 */
bool siftkv_plan_rewrite(const struct situation *situation, struct step_plan *plan);

/* Any step but a drop, for when no sweep is under way or due. */
plan_outcome siftkv_plan_tidying(const struct situation *situation, struct step_plan *plan);

/* Of the pairs of neighbouring tables that would fit in one, joins the most equal in size. */
bool siftkv_plan_join(const struct situation *situation, struct step_plan *plan);

/* When more will have expired than has by `now_ms`, as far as the tables tell, or SIFTKV_NEVER. */
uint64_t siftkv_next_expiry_ms(const struct view *view, uint64_t now_ms);

#endif
