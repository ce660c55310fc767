/* Carries out one plan. */
#ifndef SIFTKV_ENGINE_COMPACTION_STEP_H
#define SIFTKV_ENGINE_COMPACTION_STEP_H

#include "engine/compaction/step_plan.h"

/* Needs the compactor's lock. Takes over the reference to `view`, which the plan was made from, and
 * lets it go early. `end`, which may be NULL, gets a copy of the key where the step ends. */
siftkv_status siftkv_carry_out(struct store *store, struct view *view, struct step_plan plan,
                               struct meter *progress, siftkv_buffer *end);

#endif
