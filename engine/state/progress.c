#include "engine/state/progress.h"

#include "engine/state/checks.h"

siftkv_status siftkv_set_progress(siftkv *db, siftkv_progress_fn progress, void *context)
{
    TRY(siftkv_check_readable(db));
    pthread_mutex_lock(&db->store->mutex);
    db->progress = progress;
    db->progress_context = context;
    pthread_mutex_unlock(&db->store->mutex);
    return SIFTKV_OK;
}

struct meter siftkv_meter_for(siftkv *db, uint64_t total)
{
    pthread_mutex_lock(&db->store->mutex);
    const struct meter progress = {db->progress, db->progress_context, 0, total};
    pthread_mutex_unlock(&db->store->mutex);
    return progress;
}

siftkv_status siftkv_meter_advance(struct meter *progress, uint64_t amount)
{
    if (!progress || !progress->report) {
        return SIFTKV_OK;
    }
    progress->done = MIN(progress->done + amount, progress->total);
    return progress->report(progress->context, progress->done, progress->total)
               ? SIFTKV_OK
               : FAIL(SIFTKV_CANCELLED, "stopped by the progress callback");
}
