/* Telling the caller of a long operation how far it is, and letting the caller stop it. */
#ifndef SIFTKV_ENGINE_PROGRESS_H
#define SIFTKV_ENGINE_PROGRESS_H

#include "engine/store.h"

typedef struct {
    siftkv_progress_fn report;
    void *context;
    uint64_t done, total;
} meter;

static inline meter meter_for(siftkv *db, uint64_t total)
{
    pthread_mutex_lock(&db->shared->mutex);
    const meter made = {db->progress, db->progress_context, 0, total};
    pthread_mutex_unlock(&db->shared->mutex);
    return made;
}

/* `progress` may be NULL. */
static inline siftkv_status meter_advance(meter *progress, uint64_t amount)
{
    if (!progress || !progress->report) {
        return SIFTKV_OK;
    }
    progress->done = MIN(progress->done + amount, progress->total);
    return progress->report(progress->context, progress->done, progress->total)
               ? SIFTKV_OK
               : FAIL(SIFTKV_CANCELLED, "stopped by the progress callback");
}

#endif
