/* The steps of every write: lock_for_writing, begin, stage the entries in the log, end. */
#ifndef SIFTKV_ENGINE_WRITE_WRITE_H
#define SIFTKV_ENGINE_WRITE_WRITE_H

#include "engine/write/flush.h"
#include "engine/write/headroom.h"
#include "engine/write/recovery.h"

/* Makes a log ready for the entries, so that staging them cannot fail. */
siftkv_status siftkv_begin_write(struct store *store, struct write_needs needs);

/* If `status` is SIFTKV_OK, appends what was staged, if anything. Unlocks. Then, unless it has
 * failed for another reason than a conflict, waits until all writes so far are as durable as the
 * options promise: what a conditional write saw must not be lost after it has acted on it. */
siftkv_status siftkv_end_write(struct store *store, siftkv_status status);

/* The same, as if the options had sync_writes. */
siftkv_status siftkv_end_synced_write(struct store *store, siftkv_status status);

/* Holds the writer back until the disk, the log and the runs can take the write. Needs the write
 * lock. */
siftkv_status siftkv_make_room(struct store *store, struct write_needs needs);

/* Returns once every write so far is durable. Not under the write lock. */
siftkv_status siftkv_sync_writes(struct store *store);

#endif
