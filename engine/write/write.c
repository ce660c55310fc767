#include "engine/write/write.h"

#include "engine/state/scheduler.h"
#include "engine/tuning.h"
#include "engine/write/group_commit.h"
#include "engine/write/headroom.h"
#include "engine/write/rotation.h"

enum { LARGEST_KEPT_RECORD = 4 << 20 };

/* How much the newest log may hold. It may have been made for one huge batch, or by an open with
 * other options. */
static size_t full_capacity(const struct store *store, size_t charge)
{
    const size_t wanted = memtable_capacity_within(store->options.write_buffer_bytes);
    return MIN(store->writer->log->info.capacity, MAX(wanted, charge));
}

static inline bool log_can_take(const struct log_file *log, struct write_needs needs,
                                size_t capacity)
{
    return log->entries.charged + needs.charge <= capacity &&
           log->entries.tombstone_count < MAX_MEMTABLE_TOMBSTONE_COUNT &&
           (!needs.has_expiry || log->info.takes_expiry);
}

OUT_OF_LINE static siftkv_status make_room(struct store *store, struct write_needs needs)
{
    size_t expected_charge = needs.charge;
    const struct log_file *const last = store->writer->log;
    if (!log_can_take(last, needs, full_capacity(store, needs.charge))) {
        /* The next log is likely to be used as this one was: for expiry too, and for as much. */
        needs.has_expiry |= last->earliest_expiry_ms != SIFTKV_NEVER;
        expected_charge = MAX(expected_charge, last->entries.charged);
        TRY(siftkv_rotate_log(store, needs));
    }
    const size_t full = full_capacity(store, needs.charge);
    return siftkv_memtable_reserve(&store->writer->log->entries, MIN(expected_charge, full), full);
}

siftkv_status siftkv_begin_write(struct store *store, struct write_needs needs)
{
    TRY(siftkv_store_failure(store));
    TRY(take_disk_room(store, needs));
    const struct log_file *const log = store->writer->log;
    if (UNLIKELY(!log_can_take(log, needs, log->entries.capacity)) && needs.charge > 0) {
        TRY(make_room(store, needs));
    }
    return log_start_record(&store->writer->record, needs.charge);
}

static siftkv_status append_record(struct store *store)
{
    struct log_file *const log = store->writer->log;
    if (log->entries.used == mark_limit(log_published(log))) {
        return SIFTKV_OK;
    }
    const siftkv_status status = siftkv_log_append(log, &store->writer->record);
    if (status != SIFTKV_OK) {
        return siftkv_store_stop_on_failure(store, status);
    }
    siftkv_note_written(store->syncer, last_sequence(store->writer));
    if (log->entries.tombstone_count > 0 || log->earliest_expiry_ms != SIFTKV_NEVER) {
        siftkv_request_job(store->scheduler, JOB_SETTLE, QUIET_MS);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_end_write(struct store *store, siftkv_status status)
{
    if (status == SIFTKV_OK) {
        status = append_record(store);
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
