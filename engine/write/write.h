/* The steps of every write: lock the writer's mutex, begin, stage the entries in its log, end. */
#ifndef SIFTKV_ENGINE_WRITE_WRITE_H
#define SIFTKV_ENGINE_WRITE_WRITE_H

#include "engine/write/writer.h"

/* Makes a log ready for the entries, so that staging them cannot fail. */
siftkv_status siftkv_begin_write(struct store *store, struct write_needs needs);

/* If `status` is SIFTKV_OK, appends what was staged, if anything. Unlocks. Then, unless it has
 * failed for another reason than a conflict, waits until all writes so far are as durable as the
 * options promise: what a conditional write saw must not be lost after it has acted on it. */
siftkv_status siftkv_end_write(struct store *store, siftkv_status status);

#endif
