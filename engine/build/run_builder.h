/* Turns sorted entries into a run of new, synced tables: for flushes, compactions and loads. */
#ifndef SIFTKV_ENGINE_BUILD_RUN_BUILDER_H
#define SIFTKV_ENGINE_BUILD_RUN_BUILDER_H

#include "engine/build/policy.h"

/* Appends the tables to `built`. Pass that to siftkv_finish_with_run after a failure too. */
siftkv_status siftkv_build_run(struct store *store, const struct run_policy *policy,
                               struct iterator *entries, struct run *built);

#endif
