#include "engine/write/write.h"

#include "engine/state/scheduler.h"
#include "engine/tuning.h"
#include "engine/write/group_commit.h"
#include "engine/write/rotation.h"

enum { LARGEST_KEPT_RECORD = 4 << 20 };

static bool has_room(const struct store *store, size_t charge)
{
    const struct memtable *const entries = &store->writer->log->entries;
    /* The log may have been sized for one huge batch, or by an earlier open. */
    const size_t wanted = siftkv_memtable_capacity_within(store->options.write_buffer_bytes);
    const size_t limit = entries->charged == 0 ? entries->capacity : MIN(entries->capacity, wanted);
    return entries->charged + charge <= limit &&
           entries->tombstone_count < MAX_MEMTABLE_TOMBSTONE_COUNT;
}

siftkv_status siftkv_begin_write(struct store *store, struct write_needs needs)
{
    TRY(siftkv_store_failure(store));
    const struct log_file *const log = store->writer->log;
    if (needs.charge > 0 &&
        (!has_room(store, needs.charge) || (needs.has_expiry && !log->info.takes_expiry))) {
        /* Where expiry is in use, it will soon be needed again. */
        needs.has_expiry |= log->earliest_expiry_ms != SIFTKV_NEVER;
        TRY(siftkv_rotate_log(store, needs));
    }
    return siftkv_log_start_record(&store->writer->record, needs.charge);
}

static siftkv_status commit_record(struct store *store)
{
    struct log_file *const log = store->writer->log;
    if (log->entries.used == mark_limit(log_published(log))) {
        return SIFTKV_OK;
    }
    TRY(siftkv_store_stop_on_failure(store, siftkv_log_commit(log, &store->writer->record)));
    siftkv_note_written(store->syncer, last_sequence(store->writer));
    if (log->entries.tombstone_count > 0 || log->earliest_expiry_ms != SIFTKV_NEVER) {
        siftkv_request_job(store->scheduler, JOB_SETTLE, QUIET_MS);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_end_write(struct store *store, siftkv_status status)
{
    if (status == SIFTKV_OK) {
        status = commit_record(store);
    }
    if (store->writer->record.capacity > LARGEST_KEPT_RECORD) {
        siftkv_buffer_free(&store->writer->record);
    }
    const uint64_t sequence = last_sequence(store->writer);
    pthread_mutex_unlock(&store->writer->mutex);
    if (store->options.sync_writes && (status == SIFTKV_OK || status == SIFTKV_CONFLICT)) {
        TRY(siftkv_sync_through(store, sequence));
    }
    return status;
}
