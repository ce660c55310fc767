/* Recovery finds out how far the last writer had come, and makes that durable. It is due when the
 * first writer opens a store, when the write lock is taken from a dead holder (state/locks.c), when
 * a process has died in a sync (write.c), and in the epoch that follows a failure. */
#ifndef SIFTKV_ENGINE_WRITE_RECOVERY_H
#define SIFTKV_ENGINE_WRITE_RECOVERY_H

#include "engine/state/locks.h"

/* Needs the write lock. After a failure, the next writer tries again. */
siftkv_status siftkv_recover(struct store *store);

/* Takes the write lock, and recovers if that is due. After a failure it holds nothing. */
static inline siftkv_status lock_for_writing(struct store *store)
{
    TRY(siftkv_lock(store, WRITE_LOCK));
    const siftkv_status status = store_is_recovered(store) ? SIFTKV_OK : siftkv_recover(store);
    if (UNLIKELY(status != SIFTKV_OK)) {
        siftkv_unlock(store, WRITE_LOCK);
    }
    return status;
}

#endif
