#include "engine/state/scheduler.h"

#include <time.h>

#include "engine/os/threads.h"
#include "sst/base/bytes.h"
#include "sst/base/memory.h"

static const uint64_t not_requested = UINT64_MAX;

struct worker {
    struct scheduler *scheduler;
    job_kind first_job, end_job;
    pthread_t thread;
    bool is_started, is_busy;
};

struct scheduler {
    struct clock *clock;
    pthread_mutex_t mutex; /* guards the rest, and is not held during a job */
    pthread_cond_t changed;
    job_fn run; /* NULL while no thread may start */
    void *context;
    _Atomic uint64_t due_ms[JOB_COUNT]; /* may be read without the mutex */
    struct worker flusher, compactor;
    atomic_bool is_stopping; /* a step under way also reads it, without the mutex */
};

static _Thread_local bool is_background_thread;

bool siftkv_is_background_thread(void)
{
    return is_background_thread;
}

siftkv_status siftkv_scheduler_new(struct clock *clock, struct scheduler **made)
{
    *made = siftkv_allocate(1, sizeof **made);
    if (!*made) {
        return FAIL_NO_MEMORY();
    }
    (*made)->clock = clock;
    siftkv_scheduler_reset(*made);
    return SIFTKV_OK;
}

void siftkv_scheduler_reset(struct scheduler *scheduler)
{
    const struct worker flusher = {
        .scheduler = scheduler, .first_job = JOB_RELEASE, .end_job = JOB_ALARM};
    const struct worker compactor = {
        .scheduler = scheduler, .first_job = JOB_ALARM, .end_job = JOB_COUNT};
    scheduler->flusher = flusher;
    scheduler->compactor = compactor;
    pthread_mutex_init(&scheduler->mutex, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&scheduler->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    siftkv_scheduler_start(scheduler, scheduler->run, scheduler->context);
}

void siftkv_scheduler_start(struct scheduler *scheduler, job_fn run, void *context)
{
    scheduler->run = run;
    scheduler->context = context;
    for (size_t job = 0; job < JOB_COUNT; job++) {
        scheduler->due_ms[job] = not_requested;
    }
}

/* Gives 0 and a job that is due, or else how long it is until one will be. */
static uint64_t find_due_job(const struct worker *worker, job_kind *job)
{
    const struct scheduler *const scheduler = worker->scheduler;
    const uint64_t now_ms = scheduler->clock->steady_ms(scheduler->clock);
    uint64_t earliest_ms = not_requested;
    for (*job = worker->first_job; *job < worker->end_job; ++*job) {
        if (scheduler->due_ms[*job] <= now_ms) {
            return 0;
        }
        earliest_ms = MIN(earliest_ms, scheduler->due_ms[*job]);
    }
    return earliest_ms - now_ms;
}

static void wait_for_change(struct scheduler *scheduler, uint64_t at_most_ms)
{
    struct clock *const real = siftkv_system_clock();
    const uint64_t until_ms = real->steady_ms(real) + MIN(at_most_ms, (uint64_t)INT32_MAX);
    const struct timespec until = {(time_t)(until_ms / 1000), (long)(until_ms % 1000 * 1000000)};
    pthread_cond_timedwait(&scheduler->changed, &scheduler->mutex, &until);
}

static void run_job(struct worker *worker, job_kind job)
{
    struct scheduler *const scheduler = worker->scheduler;
    const job_fn run = scheduler->run;
    scheduler->due_ms[job] = not_requested;
    worker->is_busy = true;
    pthread_mutex_unlock(&scheduler->mutex);
    const bool has_more = run(scheduler->context, job);
    pthread_mutex_lock(&scheduler->mutex);
    worker->is_busy = false;
    if (has_more && scheduler->due_ms[job] == not_requested) {
        scheduler->due_ms[job] = 0;
    }
    pthread_cond_broadcast(&scheduler->changed);
}

static void *work(void *argument)
{
    struct worker *const worker = argument;
    struct scheduler *const scheduler = worker->scheduler;
    is_background_thread = true;
    pthread_mutex_lock(&scheduler->mutex);
    while (!scheduler->is_stopping) {
        job_kind job = JOB_COUNT;
        const uint64_t wait_ms = find_due_job(worker, &job);
        if (wait_ms == 0) {
            run_job(worker, job);
        } else {
            wait_for_change(scheduler, wait_ms);
        }
    }
    pthread_mutex_unlock(&scheduler->mutex);
    return NULL;
}

static void set_due(struct scheduler *scheduler, job_kind job, uint64_t delay_ms)
{
    scheduler->due_ms[job] = scheduler->clock->steady_ms(scheduler->clock) + delay_ms;
    struct worker *const worker =
        job < scheduler->flusher.end_job ? &scheduler->flusher : &scheduler->compactor;
    if (!worker->is_started && scheduler->run) {
        worker->is_started = siftkv_start_thread(&worker->thread, work, worker);
    }
    pthread_cond_broadcast(&scheduler->changed);
}

void siftkv_request_job(struct scheduler *scheduler, job_kind job, uint64_t delay_ms)
{
    if (scheduler->due_ms[job] != not_requested) { /* every write may ask */
        return;
    }
    pthread_mutex_lock(&scheduler->mutex);
    if (scheduler->due_ms[job] == not_requested) {
        set_due(scheduler, job, delay_ms);
    }
    pthread_mutex_unlock(&scheduler->mutex);
}

void siftkv_reschedule_job(struct scheduler *scheduler, job_kind job, uint64_t delay_ms)
{
    pthread_mutex_lock(&scheduler->mutex);
    set_due(scheduler, job, delay_ms);
    pthread_mutex_unlock(&scheduler->mutex);
}

static bool has_work(const struct worker *worker)
{
    job_kind job = JOB_COUNT;
    return worker->is_started && (worker->is_busy || find_due_job(worker, &job) == 0);
}

void siftkv_scheduler_await(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    pthread_cond_broadcast(&scheduler->changed);
    while (has_work(&scheduler->flusher) || has_work(&scheduler->compactor)) {
        pthread_cond_wait(&scheduler->changed, &scheduler->mutex);
    }
    pthread_mutex_unlock(&scheduler->mutex);
}

bool siftkv_scheduler_is_stopping(const struct scheduler *scheduler)
{
    return scheduler->is_stopping;
}

static void join(const struct worker *worker)
{
    if (worker->is_started) {
        pthread_join(worker->thread, NULL);
    }
}

void siftkv_scheduler_stop(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->run = NULL;
    scheduler->is_stopping = true;
    pthread_cond_broadcast(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->mutex);
    join(&scheduler->flusher);
    join(&scheduler->compactor);
    scheduler->is_stopping = false;
}
