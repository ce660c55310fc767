#include "engine/write/group_commit.h"

#include "engine/state/readers.h"
#include "sst/base/memory.h"

struct syncer {
    _Atomic uint64_t written_sequence;
    pthread_mutex_t mutex; /* guards the next three, and is not held during the sync */
    pthread_cond_t sync_ended;
    uint64_t synced_sequence;
    bool has_leader; /* a thread is syncing */
    bool has_failed; /* this one belongs to the leader */
};

siftkv_status siftkv_syncer_new(struct syncer **made)
{
    *made = siftkv_allocate(1, sizeof **made);
    if (!*made) {
        return FAIL_NO_MEMORY();
    }
    **made =
        (struct syncer){.mutex = PTHREAD_MUTEX_INITIALIZER, .sync_ended = PTHREAD_COND_INITIALIZER};
    return SIFTKV_OK;
}

void siftkv_note_written(struct syncer *syncer, uint64_t sequence)
{
    atomic_store_explicit(&syncer->written_sequence, sequence, memory_order_release);
}

void siftkv_note_synced(struct syncer *syncer, uint64_t sequence)
{
    pthread_mutex_lock(&syncer->mutex);
    syncer->synced_sequence = MAX(syncer->synced_sequence, sequence);
    pthread_mutex_unlock(&syncer->mutex);
}

/* A log is synced before the next one takes a write, so only the newest can need it. */
static siftkv_status sync_newest_log(struct store *store)
{
    INVARIANT(5, !store->syncer->has_failed);
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    struct log_file *const log = moment.view->logs[0];
    const siftkv_status status = siftkv_store_stop_on_failure(store, siftkv_file_sync(&log->disk));
    store->syncer->has_failed = status != SIFTKV_OK;
    if (status == SIFTKV_OK) {
        log->synced_size = mark_size(moment.mark);
    }
    siftkv_view_release(moment.view);
    return status;
}

/* Waits out any sync under way. True if this thread must now lead the next. */
static bool must_lead(struct syncer *syncer, uint64_t sequence)
{
    pthread_mutex_lock(&syncer->mutex);
    while (syncer->synced_sequence < sequence && syncer->has_leader) {
        pthread_cond_wait(&syncer->sync_ended, &syncer->mutex);
    }
    const bool leads = syncer->synced_sequence < sequence;
    syncer->has_leader |= leads;
    pthread_mutex_unlock(&syncer->mutex);
    return leads;
}

siftkv_status siftkv_sync_through(struct store *store, uint64_t sequence)
{
    struct syncer *const syncer = store->syncer;
    if (!must_lead(syncer, sequence)) {
        return SIFTKV_OK;
    }
    const uint64_t covered = syncer->written_sequence;
    /* Other failures end writing, but what was written before them can still be made safe. */
    const siftkv_status status =
        syncer->has_failed ? siftkv_store_failure(store) : sync_newest_log(store);
    if (status == SIFTKV_OK) {
        siftkv_note_synced(syncer, covered);
    }
    pthread_mutex_lock(&syncer->mutex);
    syncer->has_leader = false;
    pthread_cond_broadcast(&syncer->sync_ended);
    pthread_mutex_unlock(&syncer->mutex);
    return status;
}

siftkv_status siftkv_sync(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    return siftkv_sync_through(db->store, db->store->syncer->written_sequence);
}
