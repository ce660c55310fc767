/* When a writer's background jobs run. It has two threads, one to flush and one to compact, each
 * started when first needed. They only do early what a writer would otherwise do itself when it ran
 * out of room, so nothing ever waits for one of them to wake, and the store works without them.
 *
 * What the jobs are is installed from above (lifecycle/background.c), so that any layer can ask for
 * one without knowing it. */
#ifndef SIFTKV_ENGINE_STATE_SCHEDULER_H
#define SIFTKV_ENGINE_STATE_SCHEDULER_H

#include "engine/os/clock.h"
#include "sst/base/status.h"

/* Of the jobs that are due on one thread, the first in this list runs. */
typedef enum {
    /* These three have a thread of their own, so that no long merge holds them up. */
    JOB_RELEASE, /* let go of the views that a slow lookup was still using */
    JOB_WATCH,   /* on a shared handle: catch up, and see to what others have left undone */
    JOB_FLUSH,

    JOB_ALARM,   /* more has expired, or room may have come free: try the next two */
    JOB_IDLE,    /* compact in MODE_IDLE, now that no flush has come for a while */
    JOB_COMPACT, /* compact in MODE_WRITING */
    JOB_COUNT
} job_kind;

/* Does one step of a job, and tells whether there may be more. */
typedef bool (*job_fn)(void *context, job_kind job);

struct scheduler;

/* It only notes what is asked of it until it is started. Free it with siftkv_release. */
siftkv_status siftkv_scheduler_new(struct clock *clock, struct scheduler **made);

/* Forgets what was asked so far, and lets threads run the jobs from now on. */
void siftkv_scheduler_start(struct scheduler *scheduler, job_fn run, void *context);

/* In the child of a fork, which has none of the threads: forgets them, and what was asked. */
void siftkv_scheduler_reset(struct scheduler *scheduler);

/* Whether the caller is one of any scheduler's threads. */
bool siftkv_is_background_thread(void);

/* Lets the steps under way return, and ends the threads for good. */
void siftkv_scheduler_stop(struct scheduler *scheduler);

/* True while siftkv_scheduler_stop waits. A long step should then give up. */
bool siftkv_scheduler_is_stopping(const struct scheduler *scheduler);

/* Has the job run after the delay, unless it is already waiting to. */
void siftkv_request_job(struct scheduler *scheduler, job_kind job, uint64_t delay_ms);

/* Has the job run after the delay, whatever was asked before. */
void siftkv_reschedule_job(struct scheduler *scheduler, job_kind job, uint64_t delay_ms);

/* Returns once no job is running or due. */
void siftkv_scheduler_await(struct scheduler *scheduler);

#endif
