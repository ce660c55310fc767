/* A writer's two threads, one to flush and one to compact, each started when first needed. They
 * only do early what a writer would otherwise do itself when it ran out of room, so nothing ever
 * waits for one of them to wake, and the store works without them. */
#ifndef SIFTKV_ENGINE_COMPACTION_BACKGROUND_H
#define SIFTKV_ENGINE_COMPACTION_BACKGROUND_H

#include "engine/store.h"

void siftkv_request_flush(store *of);

/* A run was added: compact patiently now, and settle once no more have come for a while. */
void siftkv_request_compaction(store *of);

/* Only the second of those. */
void siftkv_request_settling(store *of);

/* Lets a flush finish, abandons a compaction step, and ends the threads for good. */
void siftkv_stop_background(store *of);

#endif
