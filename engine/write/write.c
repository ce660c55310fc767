/* The whole of a put:
 *
 *     take the write lock, and catch up with what other processes have written
 *     make room: on the disk, in the log and in the memtable
 *     stage the entry: into the memtable, where no reader looks yet, and into a record
 *     append the record to the log, and publish the entry, here and to them
 *     unlock
 *     sync, if the options ask for it
 *
 * Read it from the last function up. Batches and conditional writes take the same steps. */
#include "engine/write/write.h"

#include "engine/compaction/compact.h"
#include "engine/state/scheduler.h"
#include "engine/write/batch.h"

/* ---- Syncing ----
 * A sync takes milliseconds, so one thread syncs the log for all that any process has written by
 * then, while the others wait to see whether that was enough. This is known as group commit. */

/* Needs the sync lock. It does nothing in two cases, which the write lock's holder sees to:
 *
 * - The last record is in a log that is being replaced, by a commit that will make it durable.
 * - An earlier sync failed, or its process died before it could tell. Linux reports a failed
 *   write-back once and may then drop the pages, so another proves nothing, and recovery is due. */
static siftkv_status sync_log(struct store *store, const struct log_file *log, log_position end,
                              uint64_t sequence)
{
    struct control *const control = store->control;
    if (size_at(end, log) == 0) {
        return SIFTKV_OK;
    }
    if (control->syncing_log == log->info.number) {
        control->recovered_epoch = 0;
        return SIFTKV_OK;
    }
    control->syncing_log = log->info.number;
    TRY(siftkv_end_writing(store, siftkv_file_sync(&log->disk)));
    control->syncing_log = 0;
    control->synced_end = end;
    raise_to(&control->synced_sequence, sequence);
    store->counters.syncs++;
    return SIFTKV_OK;
}

static siftkv_status sync_all_written(struct store *store)
{
    const uint64_t sequence = store->control->written_sequence;
    const log_position end = store->control->log_end;
    TRY(siftkv_catch_up(&store->handle));
    struct view *const view = siftkv_hold_view(store);
    const siftkv_status status = sync_log(store, view->logs[0], end, sequence);
    siftkv_view_release(view);
    return status;
}

static bool is_synced(const struct store *store, uint64_t sequence)
{
    return store->control->synced_sequence >= sequence;
}

/* It works after other failures have ended writing, since earlier writes can still be made safe. */
static siftkv_status try_to_sync(struct store *store, uint64_t sequence, bool may_give_up)
{
    while (!is_synced(store, sequence)) {
        if (siftkv_try_lock(store, SYNC_LOCK)) {
            const siftkv_status status =
                is_synced(store, sequence) ? SIFTKV_OK : sync_all_written(store);
            siftkv_unlock(store, SYNC_LOCK);
            return status;
        }
        TRY(siftkv_await_unlock(store, SYNC_LOCK, may_give_up));
    }
    return SIFTKV_OK;
}

static siftkv_status sync_through(struct store *store, uint64_t sequence, bool may_give_up)
{
    for (;;) {
        TRY(try_to_sync(store, sequence, may_give_up));
        if (is_synced(store, sequence)) {
            break;
        }
        /* Taking the write lock waits for a new log's commit, or recovers. */
        const siftkv_status status = lock_for_writing(store);
        if (status == SIFTKV_OK) {
            siftkv_unlock(store, WRITE_LOCK);
        } else if (status != SIFTKV_CANCELLED || may_give_up) {
            return status;
        }
    }
    /* A later epoch's sequence numbers say nothing of this one's writes. */
    return store->is_shared ? siftkv_store_failure(store) : SIFTKV_OK;
}

siftkv_status siftkv_sync_writes(struct store *store)
{
    return sync_through(store, store->control->written_sequence, true);
}

siftkv_status siftkv_sync(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    return siftkv_sync_writes(db->store);
}

/* ---- Making room ---- */

static siftkv_status apply_new_log(struct view *draft, const void *context)
{
    draft->synced_sizes[0] = draft->logs[0]->sound_size;
    siftkv_view_add_log(draft, *(struct log_file *const *)context, LOG_HEADER_SIZE);
    return SIFTKV_OK;
}

/* Starts a log that meets the needs, and leaves the old one to be flushed in the background. */
static siftkv_status start_new_log(struct store *store, struct write_needs needs)
{
    const uint64_t sequence = store->control->written_sequence;
    /* Otherwise a power cut could keep the new log's writes and lose earlier ones. */
    TRY(try_to_sync(store, sequence, true));
    TRY(is_synced(store, sequence) ? SIFTKV_OK : siftkv_recover(store));
    INVARIANT(3, is_synced(store, sequence));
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

/* What a write has been held back by, and since when. */
struct stall {
    const char *cause;
    uint64_t start_ns;
};

/* Of several causes the last counts: a flush comes first, but is the shortest. */
static void stall_for(struct store *store, struct stall *stall, const char *cause)
{
    *stall = (struct stall){cause, stall->cause ? stall->start_ns : siftkv_steady_ns()};
    store->control->is_stalled = true;
}

static siftkv_status note_refusal(struct store *store, siftkv_status status)
{
    if (status != SIFTKV_OK) {
        siftkv_record_event(store, SIFTKV_EVENT_NO_ROOM, 0, "%s", siftkv_last_error());
    }
    return status;
}

/* All of the store's back-pressure. A writer that outruns flushing or compaction does that work
 * itself, which is a *write stall*. So it never depends on a background thread waking up. */
static siftkv_status make_room(struct store *store, struct write_needs needs, struct stall *stall)
{
    const char *const disk_is_full = "space to be freed, since the disk was nearly full";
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
            stall_for(store, stall,
                      lacks_disk ? disk_is_full : "a flush, since both write buffers were full");
            TRY(siftkv_flush_older_log(store, &(bool){false}));
        } else if (adds_run && is_behind && can_merge) {
            stall_for(store, stall, "compaction, since the store had too many runs or files");
            TRY(siftkv_compaction_step(store, MODE_IDLE, &can_merge));
        } else if (adds_run && run_count >= (needs_log ? REFUSING_RUN_COUNT : MAX_RUN_COUNT - 3)) {
            /* A range delete may be what frees space, so it goes on while two flushes and a load
             * still fit. */
            return note_refusal(store,
                                FAIL(SIFTKV_NO_SPACE,
                                     "%s: the disk has no room to merge the store's %zu runs",
                                     store->home.path.data, run_count));
        } else if (needs_log) {
            if (!lacks_disk && !needs.forces_new_log) {
                /* The next log is likely to be used as this one was: for expiry, and for as much.
                 */
                needs.has_expiry |= log->earliest_expiry_ms != SIFTKV_NEVER;
                expected_bytes = MAX(expected_bytes, log->entries.charged);
                store->control->last_fill_ms = store->clock->steady_ms(store->clock);
            }
            TRY(start_new_log(store, needs));
            needs.forces_new_log = false;
        } else if (lacks_disk && can_free) {
            stall_for(store, stall, disk_is_full);
            TRY(siftkv_compaction_step(store, MODE_DISK_FULL, &can_free));
        } else if (lacks_disk) {
            TRY(note_refusal(store, siftkv_use_headroom(store, needs)));
        } else {
            const size_t full = full_capacity(store, needs);
            return siftkv_memtable_reserve(&store->log->entries, MIN(expected_bytes, full), full);
        }
    }
}

siftkv_status siftkv_make_room(struct store *store, struct write_needs needs)
{
    enum { SLOW_SYNC_NS = 100000000 };
    const uint64_t start_ns = siftkv_steady_ns();
    struct stall stall = {0};
    const siftkv_status status = make_room(store, needs, &stall);
    store->control->is_stalled = false;
    if (needs.bytes == 0 && !needs.adds_runs) { /* no write was waiting */
        return status;
    }
    if (stall.cause) {
        store->counters.stalls++;
        store->counters.stall_ns += siftkv_steady_ns() - stall.start_ns;
        siftkv_record_event(store, SIFTKV_EVENT_STALL, stall.start_ns, "a write waited for %s",
                            stall.cause);
    } else if (siftkv_steady_ns() - start_ns > SLOW_SYNC_NS) {
        siftkv_record_event(store, SIFTKV_EVENT_STALL, start_ns,
                            "a write waited for a new log or a larger write buffer, since the last "
                            "was full");
    }
    return status;
}

siftkv_status siftkv_flush(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    struct store *const store = db->store;
    TRY(lock_for_writing(store));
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
    const size_t capacity = MIN(store->log->entries.capacity, store->memtable_capacity);
    if (UNLIKELY(!room_is_granted(store, needs) || !log_can_take(store->log, needs, capacity))) {
        TRY(siftkv_make_room(store, needs));
    }
    store->control->granted_bytes -= needs.bytes;
    if (store->is_shared) { /* a lookup that catches up adds to the memtable too */
        pthread_mutex_lock(&store->view_mutex);
        store->is_staging = true;
    }
    return log_start_record(&store->record, needs.bytes);
}

static siftkv_status append_record(struct store *store)
{
    struct control *const control = store->control;
    struct log_file *const log = store->log;
    if (log->entries.used == mark_limit(log_published(log))) {
        return SIFTKV_OK;
    }
    INVARIANT(15, size_at(control->log_end, log) <= log->sound_size);
    const siftkv_status status =
        siftkv_log_append(log, &store->record, size_at(control->synced_end, log));
    if (status != SIFTKV_OK) {
        return siftkv_end_writing(store, status);
    }
    atomic_store_explicit(&control->log_end, position_in(log, log->sound_size),
                          memory_order_release);
    if (store->is_shared) {
        siftkv_announce_change(store);
    }
    atomic_store_explicit(&control->written_sequence, log->next_sequence - 1, memory_order_release);
    count_up(&store->counters.writes, 1);
    if (log->entries.tombstone_count > 0 || log->earliest_expiry_ms != SIFTKV_NEVER) {
        siftkv_request_job(store->scheduler, JOB_IDLE, IDLE_MS);
    }
    return SIFTKV_OK;
}

static inline siftkv_status end_write(struct store *store, siftkv_status status, bool syncs)
{
    enum { LARGEST_KEPT_RECORD = 4 << 20 };
    if (status == SIFTKV_OK) {
        status = append_record(store);
    }
    if (store->record.capacity > LARGEST_KEPT_RECORD) {
        siftkv_buffer_free(&store->record);
    }
    if (store->is_staging) {
        store->is_staging = false;
        pthread_mutex_unlock(&store->view_mutex);
    }
    const uint64_t sequence = store->control->written_sequence;
    siftkv_unlock(store, WRITE_LOCK);
    if (syncs && (status == SIFTKV_OK || status == SIFTKV_CONFLICT)) {
        /* SIFTKV_CANCELLED would say that nothing was written, so this wait cannot be given up. */
        TRY(sync_through(store, sequence, false));
    }
    return status;
}

siftkv_status siftkv_end_write(struct store *store, siftkv_status status)
{
    return end_write(store, status, store->options.sync_writes);
}

siftkv_status siftkv_end_synced_write(struct store *store, siftkv_status status)
{
    return end_write(store, status, true);
}

static siftkv_status write_entry(siftkv *db, struct entry *entry)
{
    TRY(siftkv_check_writable(db));
    TRY(siftkv_admit_entry(entry, &(size_t){0}));
    struct store *const store = db->store;
    resolve_expiry(entry, store->options.ttl_ms, &(struct call_time){.clock = store->clock});
    struct write_needs needs = {0};
    add_needs(&needs, entry);

    TRY(lock_for_writing(store));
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
