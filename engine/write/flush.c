#include "engine/write/flush.h"

#include "engine/build/run_builder.h"
#include "engine/compaction/warm.h"
#include "engine/state/receipt.h"
#include "engine/state/scheduler.h"
#include "engine/state/sharing.h"
#include "engine/tuning.h"
#include "sst/merge.h"

/* ---- Starting a log ---- */

siftkv_status siftkv_create_log(struct store *store, const struct settings *settings,
                                uint64_t first_sequence, size_t capacity, bool takes_expiry,
                                struct log_file **created)
{
    struct log_info info = {.store_id = settings->store_id,
                            .hash_seed = settings->hash_seed,
                            .first_sequence = first_sequence,
                            .capacity = MAX(capacity, store->memtable_capacity),
                            .takes_expiry = takes_expiry};
    TRY(siftkv_claim_file_number(store, &info.number));
    TRY(siftkv_log_new(&info, created));
    siftkv_memtable_filter_prefixes(&(*created)->entries, settings->prefix_size);
    return siftkv_open_log_in(&store->home, *created, OPEN_CREATE);
}

void siftkv_write_to_log(struct store *store, struct log_file *log)
{
    store->log = log;
    store->control->written_sequence = log->next_sequence - 1;
    store->control->synced_end = position_in(log, log->sound_size);
    raise_to(&store->control->synced_sequence, log->next_sequence - 1);
}

siftkv_status siftkv_finish_with_log(struct store *store, struct log_file *log,
                                     siftkv_status status)
{
    if (status == SIFTKV_OK) {
        siftkv_write_to_log(store, log);
    }
    if (log) {
        siftkv_discard_file(store, LOG_FILE, log->info.number);
    }
    siftkv_log_release(log);
    return siftkv_note_failure(store, status);
}

/* ---- Flushing. All of it needs the flush lock. ---- */

struct flush {
    struct run_policy policy;
    struct iterator *merge;
    struct run run;
    uint64_t log_number;
    const char *cause; /* for the event */
    /* Of a checkpoint: the log that takes over, and the caller's edit if there is one. */
    struct log_file *next_log;
    const struct run_edit *edit;
};

static siftkv_status write_oldest_memtable(struct store *store, struct flush *flush)
{
    struct view *const view = siftkv_hold_view(store);
    struct log_file *const log = view->logs[view->log_count - 1];
    const log_mark mark = log_published(log);
    flush->log_number = log->info.number;
    const struct totals coming = {.bytes = mark_size(mark),
                                  .entry_count =
                                      siftkv_memtable_count(&log->entries, mark_limit(mark)),
                                  .sequence = log->next_sequence - 1};
    flush->policy = siftkv_run_policy(store, view, 0, 0, coming);
    flush->policy.now_ms = store->clock->wall_ms(store->clock);
    siftkv_view_release(view); /* the log stays in every view until this flush retires it */

    TRY(siftkv_merge_open(&flush->merge));
    TRY(siftkv_memtable_iterate(&log->entries, &store->sorting_locks, mark_limit(mark),
                                (struct key_range){0}, flush->merge));
    return siftkv_build_run(store, &flush->policy, flush->merge, &flush->run);
}

static siftkv_status apply_flush(struct view *draft, const void *context)
{
    const struct flush *const flush = context;
    INVARIANT(9, !flush->policy.drops_tombstones || draft->run_count == 0);
    INVARIANT(11, !flush->edit || flush->next_log);
    siftkv_view_drop_oldest_log(draft);
    if (flush->next_log) {
        siftkv_view_add_log(draft, flush->next_log, LOG_HEADER_SIZE);
    }
    TRY(siftkv_view_add_run(draft, &flush->run));
    return flush->edit ? flush->edit->apply(draft, flush->edit->context) : SIFTKV_OK;
}

static uint64_t mark_as_own(const struct run *run)
{
    uint64_t bytes = 0;
    for (size_t i = 0; run && i < run->count; i++) {
        run->parts[i].file->is_own = true;
        bytes += run->parts[i].file->size;
    }
    return bytes;
}

/* Only a new run puts off the idle store's compaction: cuts that keep coming must not. */
static void note_new_runs(struct store *store, const struct flush *flush)
{
    const uint64_t bytes =
        mark_as_own(&flush->run) + mark_as_own(flush->edit ? flush->edit->loaded : NULL);
    store->added_bytes += MAX(bytes, 1);
    (bytes > 0 ? siftkv_reschedule_job : siftkv_request_job)(store->scheduler, JOB_IDLE, IDLE_MS);
    siftkv_request_job(store->scheduler, JOB_COMPACT, 0);
}

static siftkv_status flush_oldest_log(struct store *store, struct flush *flush)
{
    const uint64_t start_ns = siftkv_steady_ns();
    siftkv_status status =
        flush->edit && flush->edit->replaces_all ? SIFTKV_OK : write_oldest_memtable(store, flush);
    iterator_close(flush->merge);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(store, apply_flush, flush);
    }
    if (status == SIFTKV_OK && (flush->run.count > 0 || flush->edit)) {
        note_new_runs(store, flush);
    }
    if (status == SIFTKV_OK && flush->run.count > 0) {
        struct totals written = {0};
        siftkv_run_total(&flush->run, &written);
        store->counters.flushes++;
        siftkv_warm_cache(store, NULL, 0, &flush->run);
        siftkv_record_event(store, SIFTKV_EVENT_FLUSH, start_ns,
                            "wrote the %" PRIu64 " entries of %s as a run of %" PRIu64 " bytes, %s",
                            written.entry_count, siftkv_name_of(LOG_FILE, flush->log_number).text,
                            written.bytes, flush->cause);
    }
    siftkv_finish_with_run(store, &flush->run);
    return siftkv_note_failure(store, status);
}

static siftkv_status flush_older_log(struct store *store, bool *has_flushed)
{
    struct view *const view = siftkv_hold_view(store);
    *has_flushed = view->log_count > 1;
    siftkv_view_release(view);
    struct flush flush = {.cause = "since a new log has taken over"};
    return *has_flushed ? flush_oldest_log(store, &flush) : SIFTKV_OK;
}

siftkv_status siftkv_flush_older_log(struct store *store, bool *has_flushed)
{
    *has_flushed = false;
    TRY(siftkv_lock(store, FLUSH_LOCK));
    const siftkv_status status = flush_older_log(store, has_flushed);
    siftkv_unlock(store, FLUSH_LOCK);
    return status;
}

/* ---- Checkpoints ---- */

static siftkv_status flush_all_logs(struct store *store, const struct run_edit *edit)
{
    TRY(flush_older_log(store, &(bool){false}));
    struct flush flush = {
        .edit = edit, .cause = edit ? "ahead of a load or range delete" : "to recover or close"};
    const struct settings settings = siftkv_current_settings(store);
    siftkv_status status = siftkv_create_log(
        store, &settings, store->log->next_sequence + (edit != NULL), 0, false, &flush.next_log);
    if (status == SIFTKV_OK) {
        status = flush_oldest_log(store, &flush);
    }
    TRY(siftkv_finish_with_log(store, flush.next_log, status));
    if (edit) {
        store->counters.writes++;
        (void)siftkv_write_receipt(store); /* the write stands even if this fails */
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_checkpoint(struct store *store, const struct run_edit *edit)
{
    /* A compaction step under way would put back what the edit removes. */
    TRY(edit ? siftkv_lock(store, COMPACTION_LOCK) : SIFTKV_OK);
    siftkv_status status = siftkv_lock(store, FLUSH_LOCK);
    if (status == SIFTKV_OK) {
        status = flush_all_logs(store, edit);
        siftkv_unlock(store, FLUSH_LOCK);
    }
    if (edit) {
        siftkv_unlock(store, COMPACTION_LOCK);
    }
    return status;
}

bool siftkv_memtable_merits_flush(struct store *store)
{
    struct view *const view = siftkv_hold_view(store);
    const struct log_file *const log = store->log;
    const size_t tombstone_count = log->entries.tombstone_count;
    const struct totals stored = siftkv_view_total(view, 0, view->run_count);
    siftkv_view_release(view);
    return tombstone_count >= IDLE_MEMTABLE_TOMBSTONE_COUNT ||
           (stored.bytes >= SMALLEST_STORE_WORTH_FREEING &&
            tombstone_count * ENTRIES_PER_TOMBSTONE >= stored.entry_count) ||
           (log->sound_size > LARGEST_KEPT_LOG &&
            log->earliest_expiry_ms <= store->clock->wall_ms(store->clock));
}
