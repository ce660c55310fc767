/* A store's place among processes: the lock that lets it write, and what becomes of it
 * in the child of a fork. The two belong together because a child must not keep the lock. */
#ifndef SIFTKV_ENGINE_STATE_PROCESS_H
#define SIFTKV_ENGINE_STATE_PROCESS_H

#include "engine/catalog/listing.h"
#include "engine/state/store.h"

/* Makes a store that is safe across fork, and opens its directory. Detach it after a failure too.
 */
siftkv_status siftkv_store_attach(struct file_system *fs, const char *path,
                                  const siftkv_options *options, struct store **made);

/* Gives up the lock and frees the store. Accepts NULL. */
void siftkv_store_detach(struct store *store);

/* Becomes the one writer, or a member of the group that shares the store (sharing.h). It fails with
 * SIFTKV_LOCKED once lock_wait_ms have passed. The listing need not be up to date.
 *
 * The one writer takes two locks. The one on the directory cannot be deleted from under a store, as
 * a lock file can. The one on the lock file keeps out siftkv 1.0, which knows no other, and picks
 * one winner among writers that start together. */
siftkv_status siftkv_store_lock(struct store *store, const struct listing *listing);

#endif
