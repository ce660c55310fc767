#include "engine/write/write.h"

#include "engine/state/scheduler.h"
#include "engine/tuning.h"
#include "engine/write/batch.h"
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

siftkv_status siftkv_begin_write(struct store *store, size_t charge)
{
    TRY(siftkv_store_failure(store));
    if (charge > 0 && !has_room(store, charge)) {
        TRY(siftkv_rotate_log(store, charge));
    }
    return siftkv_log_start_record(&store->writer->record, charge);
}

static siftkv_status commit_record(struct store *store)
{
    struct log_file *const log = store->writer->log;
    if (log->entries.used == mark_limit(log_published(log))) {
        return SIFTKV_OK;
    }
    TRY(siftkv_store_stop_on_failure(store, siftkv_log_commit(log, &store->writer->record)));
    siftkv_note_written(store->syncer, last_sequence(store->writer));
    if (log->entries.tombstone_count > 0) {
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
    TRY(status);
    return store->options.sync_writes ? siftkv_sync_through(store, sequence) : SIFTKV_OK;
}

static siftkv_status write_entry(siftkv *db, const struct entry *written)
{
    TRY(siftkv_check_writable(db));
    size_t charge = 0;
    TRY(siftkv_admit_entry(written, &charge));
    struct store *const store = db->store;
    pthread_mutex_lock(&store->writer->mutex);
    const siftkv_status status = siftkv_begin_write(store, charge);
    if (status == SIFTKV_OK) {
        siftkv_log_stage(store->writer->log, &store->writer->record, written);
    }
    return siftkv_end_write(store, status);
}

siftkv_status siftkv_put(siftkv *db, siftkv_slice key, siftkv_slice value)
{
    return write_entry(db, &(struct entry){key, value, false});
}

siftkv_status siftkv_delete(siftkv *db, siftkv_slice key)
{
    return write_entry(db, &(struct entry){.key = key, .is_tombstone = true});
}

siftkv_status siftkv_write(siftkv *db, const siftkv_batch *batch)
{
    TRY(siftkv_check_writable(db));
    REQUIRE(batch);
    struct store *const store = db->store;
    pthread_mutex_lock(&store->writer->mutex);
    siftkv_status status = siftkv_begin_write(store, batch->charge);
    if (status == SIFTKV_OK) {
        status = siftkv_log_stage_batch(store->writer->log, &store->writer->record,
                                        buffer_slice(&batch->entries));
    }
    return siftkv_end_write(store, status);
}
