/* The writers' locks, which control.h lists. They order the threads of one process and the members
 * of a group alike. */
#ifndef SIFTKV_ENGINE_STATE_LOCKS_H
#define SIFTKV_ENGINE_STATE_LOCKS_H

#include "engine/state/readers.h"

/* Takes the lock, and catches up with the disk. It fails, and holds nothing, if a failure has ended
 * writing, if catching up fails, or with SIFTKV_CANCELLED if the wait was given up. The write lock
 * is taken by lock_for_writing in write/recovery.h, which catches up by recovering if that is due.
 */
siftkv_status siftkv_lock(struct store *store, lock_name name);
void siftkv_unlock(struct store *store, lock_name name);

/* For a thread that may do without the lock. The first does not catch up. The second returns when
 * it is worth trying again. */
bool siftkv_try_lock(struct store *store, lock_name name);
siftkv_status siftkv_await_unlock(struct store *store, lock_name name, bool may_give_up);

#endif
