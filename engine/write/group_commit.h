/* Group commit: a sync takes milliseconds, so one thread syncs the log for all that was written by
 * then, while the others wait to see whether that was enough. Writing goes on meanwhile. */
#ifndef SIFTKV_ENGINE_WRITE_GROUP_COMMIT_H
#define SIFTKV_ENGINE_WRITE_GROUP_COMMIT_H

#include "engine/state/checks.h"

/* Free it with siftkv_release. */
siftkv_status siftkv_syncer_new(struct syncer **made);

/* Says that the writes up to that sequence number are in the log. Needs the writer's mutex. */
void siftkv_note_written(struct syncer *syncer, uint64_t sequence);

/* Says that they are durable too, by some other way than a sync here. */
void siftkv_note_synced(struct syncer *syncer, uint64_t sequence);

/* Returns once they are durable. */
siftkv_status siftkv_sync_through(struct store *store, uint64_t sequence);

#endif
