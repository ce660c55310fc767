#include "engine/write/flush.h"

#include "engine/build/run_builder.h"
#include "engine/state/readers.h"
#include "engine/state/scheduler.h"
#include "engine/tuning.h"
#include "engine/write/writer.h"
#include "sst/merge.h"

struct flush {
    struct flush_extras extras;
    struct run_policy policy;
    struct iterator *merge;
    struct run run;
};

/* The caller has the flush lock, so the log stays in every view until the caller retires it. */
static siftkv_status write_memtable(struct store *store, struct log_file *log, struct flush *flush)
{
    const log_mark mark = log_published(log);
    const struct totals coming = {.bytes = mark_size(mark),
                                  .entry_count =
                                      siftkv_memtable_count(&log->entries, mark_limit(mark)),
                                  .sequence = log->next_sequence - 1};
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    const size_t run_count = moment.view->run_count;
    flush->policy = siftkv_run_policy(store, moment.view, run_count, run_count, coming);
    flush->policy.now_ms = store->clock->wall_ms(store->clock);
    siftkv_view_release(moment.view);

    TRY(siftkv_merge_open(&flush->merge));
    TRY(siftkv_memtable_iterate(&log->entries, &store->sorting_locks, mark_limit(mark),
                                (struct key_range){0}, flush->merge));
    return siftkv_build_run(store, &flush->policy, flush->merge, &flush->run);
}

static siftkv_status apply_flush(struct view *draft, const void *context)
{
    const struct flush *const flush = context;
    INVARIANT(9, !flush->policy.drops_tombstones || draft->run_count == 0);
    INVARIANT(11, !flush->extras.edit || flush->extras.next_log);
    siftkv_view_drop_oldest_log(draft);
    if (flush->extras.next_log) {
        siftkv_view_add_log(draft, flush->extras.next_log, LOG_HEADER_SIZE);
    }
    TRY(siftkv_view_add_run(draft, &flush->run));
    return flush->extras.edit ? flush->extras.edit(draft, flush->extras.edit_context) : SIFTKV_OK;
}

/* A range delete can cut away a table that the same commit has just added, and no view lists that.
 */
static void discard_tables_cut_at_once(struct store *store, const struct run *flushed)
{
    for (size_t i = 0; i < flushed->count; i++) {
        const uint64_t number = flushed->parts[i].file->contents.info.number;
        if (!siftkv_is_listed(store, TABLE_FILE, number)) {
            siftkv_discard_file(store, TABLE_FILE, number);
        }
    }
}

siftkv_status siftkv_flush_oldest_log(struct store *store, struct log_file *log,
                                      struct flush_extras extras)
{
    struct flush flush = {.extras = extras};
    siftkv_status status =
        extras.discards_memtable ? SIFTKV_OK : write_memtable(store, log, &flush);
    iterator_close(flush.merge);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(store, apply_flush, &flush);
    }
    if (status == SIFTKV_OK && (flush.run.count > 0 || extras.edit)) {
        /* Merge patiently now, and settle once no more runs have come for a while. */
        store->writer->has_added_runs = true;
        siftkv_reschedule_job(store->scheduler, JOB_SETTLE, QUIET_MS);
        siftkv_request_job(store->scheduler, JOB_COMPACT, 0);
    }
    if (status == SIFTKV_OK && extras.edit) {
        discard_tables_cut_at_once(store, &flush.run);
    }
    siftkv_finish_with_run(store, &flush.run, status);
    return siftkv_store_stop_on_failure(store, status);
}

siftkv_status siftkv_flush_waiting_log(struct store *store, bool *has_flushed)
{
    *has_flushed = false;
    TRY(siftkv_store_failure(store));
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    struct log_file *const waiting = moment.view->logs[1];
    siftkv_view_release(moment.view);
    *has_flushed = waiting != NULL;
    return waiting ? siftkv_flush_oldest_log(store, waiting, (struct flush_extras){0}) : SIFTKV_OK;
}

siftkv_status siftkv_flush_step(struct store *store, bool *has_flushed)
{
    fair_lock(&store->writer->flush_lock);
    const siftkv_status status = siftkv_flush_waiting_log(store, has_flushed);
    fair_unlock(&store->writer->flush_lock);
    return status;
}
