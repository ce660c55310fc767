#include "engine/write/write.h"

#include "engine/compaction/background.h"
#include "engine/write/batch.h"
#include "engine/write/flush.h"
#include "engine/write/sync.h"

enum {
    /* Cursors have to step over each deletion, and only a flush starts them on their way out. */
    MAX_MEMTABLE_DELETION_COUNT = 1 << 16,
    LARGEST_KEPT_RECORD = 4 << 20
};

static bool has_room(const store *in, size_t charge)
{
    const memtable *const entries = &in->active_log->entries;
    /* The log may have been sized for one huge batch, or by an earlier open. */
    const size_t wanted = siftkv_memtable_capacity_within(in->options.write_buffer_bytes);
    const size_t limit = entries->charged == 0 ? entries->capacity : MIN(entries->capacity, wanted);
    return entries->charged + charge <= limit &&
           entries->deletion_count < MAX_MEMTABLE_DELETION_COUNT;
}

siftkv_status siftkv_begin_write(store *to, size_t charge)
{
    TRY(siftkv_store_failure(to));
    if (charge > 0 && !has_room(to, charge)) {
        TRY(siftkv_rotate_log(to, charge));
    }
    return siftkv_log_start_record(&to->record, charge);
}

static siftkv_status commit_record(store *to)
{
    log_file *const log = to->active_log;
    if (log->entries.used == mark_limit(log_published(log))) {
        return SIFTKV_OK;
    }
    TRY(siftkv_store_stop_on_failure(to, siftkv_log_commit(log, &to->record)));
    atomic_store_explicit(&to->written_sequence, log->next_sequence - 1, memory_order_release);
    if (log->entries.deletion_count > 0) {
        siftkv_request_settling(to);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_end_write(store *to, siftkv_status status)
{
    if (status == SIFTKV_OK) {
        status = commit_record(to);
    }
    if (to->record.capacity > LARGEST_KEPT_RECORD) {
        siftkv_buffer_free(&to->record);
    }
    const uint64_t sequence = to->written_sequence;
    pthread_mutex_unlock(&to->write_mutex);
    TRY(status);
    return to->options.sync_writes ? siftkv_sync_through(to, sequence) : SIFTKV_OK;
}

static siftkv_status write_entry(siftkv *db, const entry *written)
{
    TRY(siftkv_check_writable(db));
    size_t charge = 0;
    TRY(siftkv_admit_entry(written, &charge));
    store *const to = db->shared;
    pthread_mutex_lock(&to->write_mutex);
    const siftkv_status status = siftkv_begin_write(to, charge);
    if (status == SIFTKV_OK) {
        siftkv_log_stage(to->active_log, &to->record, written);
    }
    return siftkv_end_write(to, status);
}

siftkv_status siftkv_put(siftkv *db, siftkv_slice key, siftkv_slice value)
{
    return write_entry(db, &(entry){key, value, false});
}

siftkv_status siftkv_delete(siftkv *db, siftkv_slice key)
{
    return write_entry(db, &(entry){.key = key, .deleted = true});
}

siftkv_status siftkv_write(siftkv *db, const siftkv_batch *batch)
{
    TRY(siftkv_check_writable(db));
    REQUIRE(batch);
    store *const to = db->shared;
    pthread_mutex_lock(&to->write_mutex);
    siftkv_status status = siftkv_begin_write(to, batch->charge);
    if (status == SIFTKV_OK) {
        status = siftkv_log_stage_batch(to->active_log, &to->record, buffer_slice(&batch->entries));
    }
    return siftkv_end_write(to, status);
}
