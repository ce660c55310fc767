#include "engine/write/sync.h"

#include "engine/read/moment.h"

/* A log is synced before the next one takes a write, so only the newest can need it. */
static siftkv_status sync_newest_log(store *of)
{
    moment now;
    TRY(siftkv_moment_hold(&of->handle, &now));
    log_file *const log = now.files->logs[0];
    const siftkv_status status = siftkv_store_stop_on_failure(of, siftkv_file_sync(&log->disk));
    of->has_sync_failed = status != SIFTKV_OK;
    if (status == SIFTKV_OK) {
        log->synced_size = mark_size(now.mark);
    }
    siftkv_view_release(now.files);
    return status;
}

void siftkv_note_synced(store *of, uint64_t sequence)
{
    pthread_mutex_lock(&of->mutex);
    of->synced_sequence = MAX(of->synced_sequence, sequence);
    pthread_mutex_unlock(&of->mutex);
}

siftkv_status siftkv_sync_through(store *of, uint64_t sequence)
{
    pthread_mutex_lock(&of->mutex);
    while (of->synced_sequence < sequence && of->is_syncing) {
        pthread_cond_wait(&of->sync_ended, &of->mutex);
    }
    const bool is_needed = of->synced_sequence < sequence;
    of->is_syncing |= is_needed;
    pthread_mutex_unlock(&of->mutex);
    if (!is_needed) {
        return SIFTKV_OK;
    }

    const uint64_t covered = of->written_sequence;
    /* Other failures end writing, but what was written before them can still be made safe. */
    const siftkv_status status =
        of->has_sync_failed ? siftkv_store_failure(of) : sync_newest_log(of);
    if (status == SIFTKV_OK) {
        siftkv_note_synced(of, covered);
    }
    pthread_mutex_lock(&of->mutex);
    of->is_syncing = false;
    pthread_cond_broadcast(&of->sync_ended);
    pthread_mutex_unlock(&of->mutex);
    return status;
}

siftkv_status siftkv_sync(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    return siftkv_sync_through(db->shared, db->shared->written_sequence);
}
