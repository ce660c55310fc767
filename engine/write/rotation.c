#include "engine/write/rotation.h"

#include "engine/compaction/compact.h"
#include "engine/state/readers.h"
#include "engine/state/scheduler.h"
#include "engine/write/group_commit.h"
#include "engine/write/new_log.h"

static siftkv_status create_next_log(struct store *store, uint64_t first_sequence,
                                     struct write_needs needs, struct log_file **created)
{
    const struct log_file *const last = store->writer->log;
    const struct settings settings = {.store_id = last->info.store_id,
                                      .hash_seed = last->info.hash_seed,
                                      .prefix_size = last->entries.prefix_size};
    return siftkv_create_log(store, &settings, first_sequence, needs, created);
}

static siftkv_status apply_rotation(struct view *draft, const void *context)
{
    INVARIANT(3, draft->logs[0]->synced_size == draft->logs[0]->sound_size);
    draft->synced_sizes[0] = draft->logs[0]->sound_size;
    siftkv_view_add_log(draft, *(struct log_file *const *)context, LOG_HEADER_SIZE);
    return SIFTKV_OK;
}

/* Only a lack of room keeps compaction from catching up. */
static siftkv_status make_way_for_a_run(struct store *store, size_t refusing_count)
{
    TRY(siftkv_compact_down_to(store, STALL_RUN_COUNT));
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    const size_t run_count = moment.view->run_count;
    siftkv_view_release(moment.view);
    return run_count < refusing_count
               ? SIFTKV_OK
               : FAIL(SIFTKV_NO_SPACE, "%s: the disk has no room to merge the store's %zu runs",
                      store->home.path.data, run_count);
}

siftkv_status siftkv_rotate_log(struct store *store, struct write_needs needs)
{
    const uint64_t sequence = last_sequence(store->writer);
    /* Otherwise a power cut could keep the new log's writes and lose earlier ones. */
    TRY(siftkv_sync_through(store, sequence));
    TRY(siftkv_flush_step(store, &(bool){false}));
    TRY(make_way_for_a_run(store, REFUSING_RUN_COUNT));

    struct log_file *next = NULL;
    siftkv_status status = create_next_log(store, sequence + 1, needs, &next);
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
    siftkv_status status =
        create_next_log(store, sequence + 1, (struct write_needs){0}, &extras.next_log);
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

siftkv_status siftkv_write_by_edit(struct store *store, struct flush_extras extras)
{
    if (!extras.discards_memtable) {
        /* A range delete may be what makes room, so it goes on while two logs and a load still fit.
         */
        TRY(make_way_for_a_run(store, MAX_RUN_COUNT - MAX_LOG_COUNT - 1));
    }
    fair_lock(&store->compactor->lock);
    const siftkv_status status = siftkv_replace_logs(store, extras);
    if (status == SIFTKV_OK) {
        (void)siftkv_write_receipt(store); /* the write stands even if this fails */
    }
    fair_unlock(&store->compactor->lock);
    return status;
}

siftkv_status siftkv_flush(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    struct store *const store = db->store;
    pthread_mutex_lock(&store->writer->mutex);
    /* Even an empty log of format 2 would keep the store in that format. */
    const struct log_file *const log = store->writer->log;
    const siftkv_status status = log->entries.used > 0 || log->info.takes_expiry
                                     ? siftkv_rotate_log(store, (struct write_needs){0})
                                     : SIFTKV_OK;
    pthread_mutex_unlock(&store->writer->mutex);
    TRY(status);
    return siftkv_flush_step(store, &(bool){false});
}

bool siftkv_memtable_merits_flush(const struct store *store, const struct view *view)
{
    const struct log_file *const log = view->logs[0];
    const size_t tombstone_count = log->entries.tombstone_count;
    const struct totals stored = siftkv_view_total(view, 0, view->run_count);
    return tombstone_count >= QUIET_MEMTABLE_TOMBSTONE_COUNT ||
           (stored.bytes >= SMALLEST_STORE_WORTH_FREEING &&
            tombstone_count * ENTRIES_PER_TOMBSTONE >= stored.entry_count) ||
           (log->sound_size > LARGEST_KEPT_LOG &&
            log->earliest_expiry_ms <= store->clock->wall_ms(store->clock));
}
