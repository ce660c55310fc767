/* The steps of every write: lock `write_mutex`, begin, stage the entries in the active log, end. */
#ifndef SIFTKV_ENGINE_WRITE_WRITE_H
#define SIFTKV_ENGINE_WRITE_WRITE_H

#include "engine/store.h"

/* Makes room for entries of that much charge, so that staging them cannot fail. */
siftkv_status siftkv_begin_write(store *to, size_t charge);

/* Unless `status` is a failure, commits what was staged, if anything. Unlocks, and then waits until
 * all writes so far are as durable as the options promise. */
siftkv_status siftkv_end_write(store *to, siftkv_status status);

#endif
