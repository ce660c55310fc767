#include "engine/compaction/background.h"

#include <time.h>

#include "engine/compaction/compact.h"
#include "engine/read/moment.h"
#include "engine/write/flush.h"

enum { QUIET_SECONDS = 2 };

static siftkv_status rotate_for_deletions(store *of)
{
    moment now;
    TRY(siftkv_moment_hold(&of->handle, &now));
    const bool is_due = siftkv_deletions_merit_flush(now.files);
    siftkv_view_release(now.files);
    return is_due ? siftkv_rotate_log(of, 0) : SIFTKV_OK;
}

static siftkv_status settling_step(store *of)
{
    pthread_mutex_lock(&of->write_mutex);
    const siftkv_status status = rotate_for_deletions(of);
    pthread_mutex_unlock(&of->write_mutex);
    TRY(status);
    TRY(end_is_ok(siftkv_flush_step(of)));
    return compaction_step(of, SETTLING);
}

static void *flush_when_asked(void *argument)
{
    store *const of = argument;
    pthread_mutex_lock(&of->mutex);
    while (!of->is_stopping) {
        if (!of->wants_flush) {
            pthread_cond_wait(&of->flusher.wake, &of->mutex);
            continue;
        }
        of->wants_flush = false;
        pthread_mutex_unlock(&of->mutex);
        (void)siftkv_flush_step(of); /* the next write reports a failure */
        pthread_mutex_lock(&of->mutex);
    }
    pthread_mutex_unlock(&of->mutex);
    return NULL;
}

static bool has_come(struct timespec time)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec != time.tv_sec ? now.tv_sec > time.tv_sec : now.tv_nsec >= time.tv_nsec;
}

static void *compact_when_due(void *argument)
{
    store *const of = argument;
    pthread_mutex_lock(&of->mutex);
    while (!of->is_stopping) {
        const bool settles = of->wants_settling && has_come(of->quiet_from);
        if (settles || of->wants_compaction) {
            bool *const wish = settles ? &of->wants_settling : &of->wants_compaction;
            *wish = false;
            pthread_mutex_unlock(&of->mutex);
            const siftkv_status status = settles ? settling_step(of) : compaction_step(of, PATIENT);
            pthread_mutex_lock(&of->mutex);
            *wish |= status == SIFTKV_OK;
        } else if (of->wants_settling) {
            const struct timespec until = of->quiet_from;
            pthread_cond_timedwait(&of->compactor.wake, &of->mutex, &until);
        } else {
            pthread_cond_wait(&of->compactor.wake, &of->mutex);
        }
    }
    pthread_mutex_unlock(&of->mutex);
    return NULL;
}

/* Needs `mutex`. */
static void wake(store *of, worker *woken, void *(*body)(void *))
{
    if (woken->is_running) {
        pthread_cond_signal(&woken->wake);
    } else if (of->may_start_threads) {
        pthread_condattr_t monotonic;
        pthread_condattr_init(&monotonic);
        pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
        pthread_cond_init(&woken->wake, &monotonic);
        pthread_condattr_destroy(&monotonic);
        woken->is_running = siftkv_start_thread(&woken->thread, body, of);
    }
}

void siftkv_request_flush(store *of)
{
    pthread_mutex_lock(&of->mutex);
    of->wants_flush = true;
    wake(of, &of->flusher, flush_when_asked);
    pthread_mutex_unlock(&of->mutex);
}

static void settle_later(store *of)
{
    of->wants_settling = true;
    clock_gettime(CLOCK_MONOTONIC, &of->quiet_from);
    of->quiet_from.tv_sec += QUIET_SECONDS;
    wake(of, &of->compactor, compact_when_due);
}

void siftkv_request_compaction(store *of)
{
    pthread_mutex_lock(&of->mutex);
    of->wants_compaction = true;
    settle_later(of);
    pthread_mutex_unlock(&of->mutex);
}

void siftkv_request_settling(store *of)
{
    pthread_mutex_lock(&of->mutex);
    if (!of->wants_settling) {
        settle_later(of);
    }
    pthread_mutex_unlock(&of->mutex);
}

static void join(worker *stopped)
{
    if (stopped->is_running) {
        pthread_cond_signal(&stopped->wake);
        pthread_join(stopped->thread, NULL);
    }
}

void siftkv_stop_background(store *of)
{
    pthread_mutex_lock(&of->mutex);
    of->may_start_threads = false;
    of->is_stopping = true;
    pthread_mutex_unlock(&of->mutex);
    join(&of->flusher);
    join(&of->compactor);
    of->is_stopping = false;
}

siftkv_status siftkv_wait_idle(siftkv *db)
{
    TRY(siftkv_check_readable(db));
    if (db->parent || db->shared->options.read_only) {
        return SIFTKV_OK;
    }
    siftkv_status status = SIFTKV_OK;
    while (status == SIFTKV_OK) {
        status = settling_step(db->shared);
    }
    return end_is_ok(status);
}

siftkv_status siftkv_run_compaction_step(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    return compaction_step(db->shared, SETTLING);
}
