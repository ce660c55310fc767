#include "engine/write/rotation.h"

#include "engine/compaction/compact.h"
#include "engine/state/scheduler.h"
#include "engine/write/group_commit.h"
#include "engine/write/new_log.h"
#include "engine/write/writer.h"

static siftkv_status create_next_log(struct store *store, uint64_t first_sequence, size_t charge,
                                     struct log_file **created)
{
    const struct log_info *const last = &store->writer->log->info;
    const struct settings settings = {.store_id = last->store_id, .hash_seed = last->hash_seed};
    return siftkv_create_log(store, &settings, first_sequence, charge, created);
}

static siftkv_status apply_rotation(struct view *draft, const void *context)
{
    INVARIANT(3, draft->logs[0]->synced_size == draft->logs[0]->sound_size);
    draft->synced_sizes[0] = draft->logs[0]->sound_size;
    siftkv_view_add_log(draft, *(struct log_file *const *)context, LOG_HEADER_SIZE);
    return SIFTKV_OK;
}

siftkv_status siftkv_rotate_log(struct store *store, size_t charge)
{
    const uint64_t sequence = last_sequence(store->writer);
    /* Otherwise a power cut could keep the new log's writes and lose earlier ones. */
    TRY(siftkv_sync_through(store, sequence));
    TRY(siftkv_flush_step(store, &(bool){false}));
    TRY(siftkv_compact_down_to(store, STALL_RUN_COUNT));

    struct log_file *next = NULL;
    siftkv_status status = create_next_log(store, sequence + 1, charge, &next);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(store, apply_rotation, &next);
    }
    TRY(siftkv_finish_with_log(store, next, status));
    siftkv_request_job(store->scheduler, JOB_FLUSH, 0);
    return SIFTKV_OK;
}

static siftkv_status replace_logs(struct store *store, struct flush_extras extras)
{
    TRY(siftkv_flush_waiting_log(store, &(bool){false}));
    const uint64_t sequence = last_sequence(store->writer) + (extras.edit != NULL);
    siftkv_status status = create_next_log(store, sequence + 1, 0, &extras.next_log);
    if (status == SIFTKV_OK) {
        status = siftkv_flush_oldest_log(store, store->writer->log, extras);
    }
    return siftkv_finish_with_log(store, extras.next_log, status);
}

siftkv_status siftkv_replace_logs(struct store *store, struct flush_extras extras)
{
    fair_lock(&store->writer->flush_lock);
    const siftkv_status status = replace_logs(store, extras);
    fair_unlock(&store->writer->flush_lock);
    return status;
}

siftkv_status siftkv_flush(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    struct store *const store = db->store;
    pthread_mutex_lock(&store->writer->mutex);
    const siftkv_status status =
        store->writer->log->entries.used > 0 ? siftkv_rotate_log(store, 0) : SIFTKV_OK;
    pthread_mutex_unlock(&store->writer->mutex);
    TRY(status);
    return siftkv_flush_step(store, &(bool){false});
}
