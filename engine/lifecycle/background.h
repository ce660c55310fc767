/* The jobs that a writer's scheduler runs, and the calls that run them on the caller's thread. */
#ifndef SIFTKV_ENGINE_LIFECYCLE_BACKGROUND_H
#define SIFTKV_ENGINE_LIFECYCLE_BACKGROUND_H

#include "engine/state/store.h"

/* Lets the threads start, once the open has succeeded. */
void siftkv_start_background(struct store *store);

#endif
