#include "engine/lifecycle/background.h"

#include "engine/compaction/compact.h"
#include "engine/seams.h"
#include "engine/state/readers.h"
#include "engine/state/scheduler.h"
#include "engine/write/rotation.h"
#include "engine/write/writer.h"

static siftkv_status rotate_for_tombstones(struct store *store)
{
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    const bool is_due = siftkv_tombstones_merit_flush(moment.view);
    siftkv_view_release(moment.view);
    return is_due ? siftkv_rotate_log(store, (struct write_needs){0}) : SIFTKV_OK;
}

static siftkv_status settling_step(struct store *store, bool *has_stepped)
{
    pthread_mutex_lock(&store->writer->mutex);
    const siftkv_status status = rotate_for_tombstones(store);
    pthread_mutex_unlock(&store->writer->mutex);
    TRY(status);
    TRY(siftkv_flush_step(store, &(bool){false}));
    return siftkv_compaction_step(store, SETTLING, UINT64_MAX, has_stepped);
}

static void release_views(struct store *store)
{
    pthread_mutex_lock(&store->commit_mutex);
    if (siftkv_release_retired_views(store)) {
        siftkv_request_job(store->scheduler, JOB_RELEASE, RELEASE_DELAY_MS);
    }
    pthread_mutex_unlock(&store->commit_mutex);
}

/* A failure has ended writing, so the next write reports it. */
static bool run_job(void *context, job_kind job)
{
    struct store *const store = context;
    bool has_more = false;
    if (job == JOB_RELEASE) {
        release_views(store);
    } else if (job == JOB_FLUSH) {
        (void)siftkv_flush_step(store, &(bool){false});
    } else if (job == JOB_SETTLE) {
        (void)settling_step(store, &has_more);
    } else {
        (void)siftkv_compaction_step(store, PATIENT, UINT64_MAX, &has_more);
    }
    return has_more;
}

void siftkv_start_background(struct store *store)
{
    const struct view *const view = store->handle.current;
    const struct table_limits limits =
        siftkv_table_limits(store, siftkv_view_total(view, 0, view->run_count));
    struct step_plan unused;
    siftkv_scheduler_start(store->scheduler, run_job, store);
    if (siftkv_tombstones_merit_flush(view) || siftkv_plan_step(view, limits, SETTLING, &unused)) {
        siftkv_request_job(store->scheduler, JOB_SETTLE, QUIET_MS);
    }
}

siftkv_status siftkv_wait_idle(siftkv *db)
{
    TRY(siftkv_check_readable(db));
    for (bool has_more = !db->parent && !db->store->options.read_only; has_more;) {
        TRY(settling_step(db->store, &has_more));
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_compact(siftkv *db)
{
    TRY(siftkv_flush(db));
    return siftkv_rewrite_all_runs(db);
}

siftkv_status siftkv_run_flush_step(siftkv *db, bool *was_due)
{
    TRY(siftkv_check_writable(db));
    return siftkv_flush_step(db->store, was_due);
}

siftkv_status siftkv_run_compaction_step(siftkv *db, bool *was_due)
{
    TRY(siftkv_check_writable(db));
    return siftkv_compaction_step(db->store, SETTLING, UINT64_MAX, was_due);
}

void siftkv_await_background(siftkv *db)
{
    siftkv_scheduler_await(db->store->scheduler);
}
