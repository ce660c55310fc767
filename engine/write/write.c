/* The whole of a put:
 *
 *     take the write lock
 *     make room: on the disk, in the log and in the memtable
 *     stage the entry: into the memtable, where no reader looks yet, and into a record
 *     append the record to the log, and publish the entry
 *     unlock
 *     sync, if the options ask for it
 *
 * Read it from the last function up. Batches and conditional writes take the same steps. */
#include "engine/write/write.h"

#include "engine/compaction/compact.h"
#include "engine/state/scheduler.h"
#include "engine/write/batch.h"

/* ---- Syncing ----
 * A sync takes milliseconds, so one thread syncs the log for all that was written by then, while
 * the others wait to see whether that was enough. This is known as group commit. */

/* A log is synced before the next one takes a write, so only the newest can need it. */
static siftkv_status sync_newest_log(struct store *store)
{
    INVARIANT(5, !store->has_sync_failed);
    struct view *const view = siftkv_hold_view(store);
    struct log_file *const log = view->logs[0];
    const uint64_t size = mark_size(log_published(log));
    const siftkv_status status = siftkv_store_stop_on_failure(store, siftkv_file_sync(&log->disk));
    store->has_sync_failed = status != SIFTKV_OK;
    if (status == SIFTKV_OK) {
        log->synced_size = size;
    }
    siftkv_view_release(view);
    return status;
}

/* Waits out any sync under way. True if this thread must now lead the next. */
static bool must_lead(struct store *store, uint64_t sequence)
{
    pthread_mutex_lock(&store->mutex);
    while (store->control->synced_sequence < sequence && store->is_syncing) {
        pthread_cond_wait(&store->sync_ended, &store->mutex);
    }
    const bool leads = store->control->synced_sequence < sequence;
    store->is_syncing |= leads;
    pthread_mutex_unlock(&store->mutex);
    return leads;
}

siftkv_status siftkv_sync_through(struct store *store, uint64_t sequence)
{
    if (!must_lead(store, sequence)) {
        return SIFTKV_OK;
    }
    const uint64_t covered = store->control->written_sequence;
    /* Other failures end writing, but what was written before them can still be made safe. */
    const siftkv_status status =
        store->has_sync_failed ? siftkv_store_failure(store) : sync_newest_log(store);
    if (status == SIFTKV_OK) {
        raise_to(&store->control->synced_sequence, covered);
    }
    pthread_mutex_lock(&store->mutex);
    store->is_syncing = false;
    pthread_cond_broadcast(&store->sync_ended);
    pthread_mutex_unlock(&store->mutex);
    return status;
}

siftkv_status siftkv_sync(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    return siftkv_sync_through(db->store, db->store->control->written_sequence);
}

/* ---- Making room ---- */

static siftkv_status apply_new_log(struct view *draft, const void *context)
{
    INVARIANT(3, draft->logs[0]->synced_size == draft->logs[0]->sound_size);
    draft->synced_sizes[0] = draft->logs[0]->sound_size;
    siftkv_view_add_log(draft, *(struct log_file *const *)context, LOG_HEADER_SIZE);
    return SIFTKV_OK;
}

/* Starts a log that meets the needs, and leaves the old one to be flushed in the background. */
static siftkv_status start_new_log(struct store *store, struct write_needs needs)
{
    const uint64_t sequence = store->control->written_sequence;
    /* Otherwise a power cut could keep the new log's writes and lose earlier ones. */
    TRY(siftkv_sync_through(store, sequence));
    const struct settings settings = siftkv_current_settings(store);
    struct log_file *next = NULL;
    siftkv_status status =
        siftkv_create_log(store, &settings, sequence + 1, needs.bytes, needs.has_expiry, &next);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(store, apply_new_log, &next);
    }
    TRY(siftkv_finish_with_log(store, next, status));
    siftkv_request_job(store->scheduler, JOB_FLUSH, 0);
    return SIFTKV_OK;
}

/* How much the newest log may hold. It may have been made for one huge batch, or by an open with
 * other options. */
static size_t full_capacity(const struct store *store, struct write_needs needs)
{
    return MIN(store->log->info.capacity, MAX(store->memtable_capacity, needs.bytes));
}

static inline bool log_can_take(const struct log_file *log, struct write_needs needs,
                                size_t capacity)
{
    return needs.bytes == 0 || (log->entries.charged + needs.bytes <= capacity &&
                                log->entries.tombstone_count < MAX_MEMTABLE_TOMBSTONE_COUNT &&
                                (!needs.has_expiry || log->info.takes_expiry));
}

/* All of the store's back-pressure. A writer that outruns flushing or compaction does that work
 * itself, which is a *write stall*. So it never depends on a background thread waking up. */
siftkv_status siftkv_make_room(struct store *store, struct write_needs needs)
{
    size_t expected_bytes = needs.bytes;
    for (bool can_merge = true, can_free = true;;) {
        const struct log_file *const log = store->log;
        struct view *const view = siftkv_hold_view(store);
        const size_t log_count = view->log_count;
        const size_t run_count = view->run_count;
        const bool is_behind = siftkv_compaction_is_behind(store, view);
        siftkv_view_release(view);

        const bool lacks_disk = !siftkv_find_room(store, needs);
        /* A flush frees the log's disk space, and lets its tombstones free more. */
        const bool is_worth_flushing =
            log->sound_size > LARGEST_KEPT_LOG || log->entries.tombstone_count > 0;
        const bool needs_log =
            lacks_disk
                ? is_worth_flushing
                : needs.forces_new_log || !log_can_take(log, needs, full_capacity(store, needs));
        const bool adds_run = needs_log || (needs.adds_runs && !lacks_disk);

        if ((needs_log || lacks_disk) && log_count > 1) {
            TRY(siftkv_flush_older_log(store, &(bool){false}));
        } else if (adds_run && is_behind && can_merge) {
            TRY(siftkv_compaction_step(store, MODE_IDLE, &can_merge));
        } else if (adds_run && run_count >= (needs_log ? REFUSING_RUN_COUNT : MAX_RUN_COUNT - 3)) {
            /* A range delete may be what frees space, so it goes on while two flushes and a load
             * still fit. */
            return FAIL(SIFTKV_NO_SPACE, "%s: the disk has no room to merge the store's %zu runs",
                        store->home.path.data, run_count);
        } else if (needs_log) {
            if (!lacks_disk && !needs.forces_new_log) {
                /* The next log is likely to be used as this one was: for expiry, and for as much.
                 */
                needs.has_expiry |= log->earliest_expiry_ms != SIFTKV_NEVER;
                expected_bytes = MAX(expected_bytes, log->entries.charged);
            }
            TRY(start_new_log(store, needs));
            needs.forces_new_log = false;
        } else if (lacks_disk && can_free) {
            TRY(siftkv_compaction_step(store, MODE_DISK_FULL, &can_free));
        } else if (lacks_disk) {
            TRY(siftkv_use_headroom(store, needs));
        } else {
            const size_t full = full_capacity(store, needs);
            return siftkv_memtable_reserve(&store->log->entries, MIN(expected_bytes, full), full);
        }
    }
}

siftkv_status siftkv_flush(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    struct store *const store = db->store;
    TRY(siftkv_lock(store, WRITE_LOCK));
    /* Even an empty log of format 2 would keep the store in that format. */
    const bool is_due = store->log->entries.used > 0 || store->log->info.takes_expiry;
    const siftkv_status status =
        siftkv_make_room(store, (struct write_needs){.forces_new_log = is_due});
    siftkv_unlock(store, WRITE_LOCK);
    TRY(status);
    return siftkv_flush_older_log(store, &(bool){false});
}

/* ---- Appending ---- */

siftkv_status siftkv_begin_write(struct store *store, struct write_needs needs)
{
    if (UNLIKELY(!room_is_granted(store, needs) ||
                 !log_can_take(store->log, needs, store->log->entries.capacity))) {
        TRY(siftkv_make_room(store, needs));
    }
    store->control->granted_bytes -= needs.bytes;
    return log_start_record(&store->record, needs.bytes);
}

static siftkv_status append_record(struct store *store)
{
    struct log_file *const log = store->log;
    if (log->entries.used == mark_limit(log_published(log))) {
        return SIFTKV_OK;
    }
    const siftkv_status status = siftkv_log_append(log, &store->record);
    if (status != SIFTKV_OK) {
        return siftkv_store_stop_on_failure(store, status);
    }
    atomic_store_explicit(&store->control->written_sequence, log->next_sequence - 1,
                          memory_order_release);
    if (log->entries.tombstone_count > 0 || log->earliest_expiry_ms != SIFTKV_NEVER) {
        siftkv_request_job(store->scheduler, JOB_IDLE, IDLE_MS);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_end_write(struct store *store, siftkv_status status)
{
    enum { LARGEST_KEPT_RECORD = 4 << 20 };
    if (status == SIFTKV_OK) {
        status = append_record(store);
    }
    if (store->record.capacity > LARGEST_KEPT_RECORD) {
        siftkv_buffer_free(&store->record);
    }
    const uint64_t sequence = store->control->written_sequence;
    siftkv_unlock(store, WRITE_LOCK);
    if (store->options.sync_writes && (status == SIFTKV_OK || status == SIFTKV_CONFLICT)) {
        TRY(siftkv_sync_through(store, sequence));
    }
    return status;
}

static siftkv_status write_entry(siftkv *db, struct entry *entry)
{
    TRY(siftkv_check_writable(db));
    TRY(siftkv_admit_entry(entry, &(size_t){0}));
    struct store *const store = db->store;
    resolve_expiry(entry, store->options.ttl_ms, &(struct call_time){.clock = store->clock});
    struct write_needs needs = {0};
    add_needs(&needs, entry);

    TRY(siftkv_lock(store, WRITE_LOCK));
    const siftkv_status status = siftkv_begin_write(store, needs);
    if (status == SIFTKV_OK) {
        siftkv_log_stage(store->log, &store->record, entry);
    }
    return siftkv_end_write(store, status);
}

siftkv_status siftkv_put(siftkv *db, siftkv_slice key, siftkv_slice value)
{
    return write_entry(db, &(struct entry){.key = key, .value = value});
}

siftkv_status siftkv_put_until(siftkv *db, siftkv_slice key, siftkv_slice value,
                               uint64_t expires_at_ms)
{
    struct entry entry;
    TRY(siftkv_entry_until(key, value, expires_at_ms, &entry));
    return write_entry(db, &entry);
}

siftkv_status siftkv_delete(siftkv *db, siftkv_slice key)
{
    return write_entry(db, &(struct entry){.key = key, .is_tombstone = true});
}
