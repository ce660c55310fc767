#ifndef SIFTKV_ENGINE_WRITE_SYNC_H
#define SIFTKV_ENGINE_WRITE_SYNC_H

#include "engine/store.h"

/* Returns once the writes up to that sequence number are durable. One thread syncs at a time, for
 * all that was written by then, and the others wait to see whether that was enough. */
siftkv_status siftkv_sync_through(store *of, uint64_t sequence);

/* Says that they have become durable some other way. */
void siftkv_note_synced(store *of, uint64_t sequence);

#endif
