/* Putting a writer's parts together, and taking a store apart. */
#ifndef SIFTKV_ENGINE_LIFECYCLE_ASSEMBLY_H
#define SIFTKV_ENGINE_LIFECYCLE_ASSEMBLY_H

#include "engine/state/store.h"

siftkv_status siftkv_add_writer_parts(struct store *store);

/* Frees a store with whatever parts it has, and gives up its lock. Accepts NULL. */
void siftkv_dismantle(struct store *store);

#endif
