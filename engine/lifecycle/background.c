#include "engine/lifecycle/background.h"

#include "engine/compaction/compact.h"
#include "engine/seams.h"
#include "engine/state/readers.h"
#include "engine/state/scheduler.h"
#include "engine/write/write.h"

static siftkv_status idle_step(struct store *store, bool *has_stepped)
{
    TRY(lock_for_writing(store));
    const siftkv_status status = siftkv_make_room(
        store, (struct write_needs){.forces_new_log = siftkv_memtable_merits_flush(store)});
    siftkv_unlock(store, WRITE_LOCK);
    TRY(status);
    TRY(siftkv_flush_older_log(store, &(bool){false}));
    return siftkv_compaction_step(store, MODE_IDLE, has_stepped);
}

static void release_views(struct store *store)
{
    pthread_mutex_lock(&store->view_mutex);
    if (siftkv_release_retired_views(store)) {
        siftkv_request_job(store->scheduler, JOB_RELEASE, RELEASE_DELAY_MS);
    }
    pthread_mutex_unlock(&store->view_mutex);
}

/* Sets the alarm for when more will have expired than had by `seen_ms`, in a table or the memtable.
 * Nothing tells of room that others free, so a step that waits for it is tried now and then. */
static void set_alarm(struct store *store, uint64_t seen_ms)
{
    struct view *const view = siftkv_hold_view(store);
    const uint64_t in_tables_ms = siftkv_next_expiry_ms(view, seen_ms);
    const uint64_t in_log_ms = view->logs[0]->earliest_expiry_ms;
    siftkv_view_release(view);
    const uint64_t next_ms = in_log_ms > seen_ms ? MIN(in_log_ms, in_tables_ms) : in_tables_ms;
    if (next_ms != SIFTKV_NEVER || store->awaits_room) {
        const uint64_t now_ms = store->clock->wall_ms(store->clock);
        const uint64_t delay_ms = MAX(next_ms, now_ms + SHORTEST_ALARM_DELAY_MS) - now_ms;
        siftkv_reschedule_job(store->scheduler, JOB_ALARM,
                              MIN(delay_ms, (uint64_t)LONGEST_ALARM_DELAY_MS));
    }
}

/* A shared handle that makes no calls must still let go of retired files. It also takes up what a
 * process that has gone left undone: a flush, or compaction once nothing else is being committed.
 */
static siftkv_status watch_others(struct store *store)
{
    siftkv_request_job(store->scheduler, JOB_WATCH, WATCH_INTERVAL_MS);
    TRY(siftkv_catch_up(&store->handle));
    TRY(siftkv_store_failure(store));
    const uint64_t commit_count = store->control->commit_count;
    if (commit_count == store->watched_commit_count &&
        commit_count != store->planned_commit_count) {
        store->planned_commit_count = commit_count;
        siftkv_request_job(store->scheduler, JOB_IDLE, 0);
    }
    store->watched_commit_count = commit_count;
    return siftkv_remove_leftovers(store);
}

static bool are_others_filling_logs(const struct store *store)
{
    return store->is_shared && store->control->last_fill_ms > 0 &&
           store->clock->steady_ms(store->clock) - store->control->last_fill_ms < IDLE_MS;
}

static siftkv_status run_step(struct store *store, job_kind job, bool *has_more)
{
    if (job == JOB_RELEASE) {
        release_views(store);
    } else if (job == JOB_WATCH) {
        return watch_others(store);
    } else if (job == JOB_FLUSH) {
        return siftkv_flush_older_log(store, &(bool){false});
    } else if (job == JOB_ALARM) {
        /* If writes are flowing, JOB_IDLE is already waiting for their end, and goes on waiting. */
        siftkv_request_job(store->scheduler, JOB_IDLE, 0);
        siftkv_request_job(store->scheduler, JOB_COMPACT, 0);
    } else if (job == JOB_IDLE && are_others_filling_logs(store)) {
        siftkv_request_job(store->scheduler, JOB_IDLE, IDLE_MS);
    } else {
        /* From before the step, so that what expires during it is not taken as seen to. */
        const uint64_t start_ms = store->clock->wall_ms(store->clock);
        TRY(job == JOB_IDLE ? idle_step(store, has_more)
                            : siftkv_compaction_step(store, MODE_WRITING, has_more));
        if (!*has_more) {
            set_alarm(store, start_ms);
        }
    }
    return SIFTKV_OK;
}

/* A failure is in the events. If it has ended writing, the next write reports it. */
static bool run_job(void *context, job_kind job)
{
    struct store *const store = context;
    bool has_more = false;
    if (run_step(store, job, &has_more) < 0 && siftkv_store_failure(store) == SIFTKV_OK) {
        siftkv_request_job(store->scheduler, job, RETRY_DELAY_MS);
    }
    return has_more;
}

void siftkv_start_background(struct store *store)
{
    const struct view *const view = store->handle.current;
    const uint64_t start_ms = store->clock->wall_ms(store->clock);
    const bool is_due = !store->is_shared && (siftkv_memtable_merits_flush(store) ||
                                              siftkv_may_need_compaction(store, view));
    store->planned_commit_count = UINT64_MAX;
    siftkv_scheduler_start(store->scheduler, run_job, store);
    set_alarm(store, start_ms);
    if (store->is_shared) {
        siftkv_request_job(store->scheduler, JOB_WATCH, WATCH_INTERVAL_MS);
    } else if (is_due) {
        siftkv_request_job(store->scheduler, JOB_IDLE, IDLE_MS);
    }
}

siftkv_status siftkv_wait_idle(siftkv *db)
{
    TRY(siftkv_check_readable(db));
    if (db->parent || db->store->options.read_only) {
        return SIFTKV_OK;
    }
    for (bool has_more = true; has_more;) {
        TRY(idle_step(db->store, &has_more));
    }
    return db->store->is_shared ? siftkv_remove_leftovers(db->store) : SIFTKV_OK;
}

siftkv_status siftkv_compact(siftkv *db)
{
    TRY(siftkv_flush(db));
    return siftkv_rewrite_all_runs(db);
}

siftkv_status siftkv_run_flush_step(siftkv *db, bool *was_due)
{
    TRY(siftkv_check_writable(db));
    return siftkv_flush_older_log(db->store, was_due);
}

siftkv_status siftkv_run_compaction_step(siftkv *db, bool *was_due)
{
    TRY(siftkv_check_writable(db));
    return siftkv_compaction_step(db->store, MODE_IDLE, was_due);
}

void siftkv_await_background(siftkv *db)
{
    siftkv_scheduler_await(db->store->scheduler);
}
