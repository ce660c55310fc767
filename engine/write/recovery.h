/* Recovery: the first writer to open a store, and the next to write after one has died or failed,
 * finds out how far the last one had come, and makes that durable. */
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
