/* The writers' locks, which control.h lists. They order the threads of one process and the members
 * of a group alike. Whoever takes one has also caught up with the disk. */
#ifndef SIFTKV_ENGINE_STATE_LOCKS_H
#define SIFTKV_ENGINE_STATE_LOCKS_H

#include "engine/state/readers.h"

/* Fails, and holds nothing, if a failure has ended writing, if catching up fails, or with
 * SIFTKV_CANCELLED if the wait was given up. The holder of the write lock must see to it that the
 * store is recovered: see write/write.h. */
siftkv_status siftkv_lock(struct store *store, lock_name name);
void siftkv_unlock(struct store *store, lock_name name);

/* For the sync lock, which a thread may find that it no longer needs. The second returns when it is
 * worth trying again. */
bool siftkv_try_lock(struct store *store, lock_name name);
siftkv_status siftkv_await_unlock(struct store *store, lock_name name, bool may_give_up);

#endif
