/* The steps of every write: lock the writer's mutex, begin, stage the entries in its log, end. */
#ifndef SIFTKV_ENGINE_WRITE_WRITE_H
#define SIFTKV_ENGINE_WRITE_WRITE_H

#include "engine/write/writer.h"

/* Makes room for entries of that much charge, so that staging them cannot fail. */
siftkv_status siftkv_begin_write(struct store *store, size_t charge);

/* Unless `status` is a failure, commits what was staged, if anything. Unlocks, and then waits until
 * all writes so far are as durable as the options promise. */
siftkv_status siftkv_end_write(struct store *store, siftkv_status status);

#endif
