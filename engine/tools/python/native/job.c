#include "job.h"

enum { POLL_NS = 50 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

/* It owns all that the worker touches, because at exit a daemon thread that waits just vanishes. */
struct job {
    struct lease *lease;
    job_fn work;
    pthread_t worker;
    atomic_bool is_stopped, is_waiting;
    _Atomic uint64_t done, total;
    siftkv_status status;
    char *output; /* after a failure, the message */
    size_t output_size;
    char path[];
};

static _Thread_local struct job *own_job;

bool job_goes_on(void *Py_UNUSED(context), uint64_t done, uint64_t total)
{
    if (!own_job) { /* so the library is waiting for another process */
        return !cancels_wait;
    }
    own_job->is_waiting = total == 0;
    own_job->total = total;
    own_job->done = done;
    return !own_job->is_stopped && (own_job->work == CLOSING_JOB || !own_job->lease->is_closed);
}

static siftkv_status work_under_lock(const struct job *job, FILE *output)
{
    void *const object = lock_lease(job->lease);
    const siftkv_status status = object ? job->work(object, job->path, output) : CLOSED;
    unlock_lease(job->lease);
    return status;
}

static void *do_work(void *context)
{
    struct job *const job = own_job = context;
    FILE *const output = open_memstream(&job->output, &job->output_size);
    if (!output) {
        return NULL;
    }
    const siftkv_status status =
        job->work == CLOSING_JOB ? close_object(job->lease) : work_under_lock(job, output);
    if (status < 0) {
        rewind(output);
        (void)fprintf(output, "%s%c", siftkv_last_error(), '\0');
    }
    const bool is_whole = !ferror(output);
    job->status = fclose(output) == 0 && is_whole ? status : SIFTKV_NO_MEMORY;
    return NULL;
}

static bool ends_soon(const struct job *job)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    const long ns = limit.tv_nsec + POLL_NS;
    limit = (struct timespec){.tv_sec = limit.tv_sec + ns / SECOND_NS, .tv_nsec = ns % SECOND_NS};
    PyThreadState *const thread = PyEval_SaveThread();
    const bool has_ended = pthread_timedjoin_np(job->worker, NULL, &limit) == 0;
    PyEval_RestoreThread(thread);
    return has_ended;
}

static bool tell_progress(const struct job *job, PyObject *progress)
{
    const unsigned long long done = job->done, total = job->total;
    if (progress == Py_None || total == 0) {
        return true;
    }
    PyObject *const result = PyObject_CallFunction(progress, "KK", done, total);
    Py_XDECREF(result);
    return result != NULL;
}

/* False if a handler or `progress` forked and this is the child, which has no worker. */
static bool wait_for(struct job *job, PyObject *progress)
{
    const pid_t process = getpid();
    while (!ends_soon(job)) {
        if (!job->is_stopped) {
            job->is_stopped = PyErr_CheckSignals() < 0 || !tell_progress(job, progress);
        }
        if (getpid() != process) {
            return false;
        }
    }
    return true;
}

static PyObject *result_of(const struct job *job)
{
    if (job->is_stopped) {
        return NULL;
    }
    if (job->status < 0) {
        raise_failure(job->lease->state, job->status,
                      job->status == SIFTKV_NO_MEMORY ? "out of memory" : job->output);
        return NULL;
    }
    return PyBytes_FromStringAndSize(job->output, (Py_ssize_t)job->output_size);
}

PyObject *run_job(struct lease *lease, job_fn work, const char *path, PyObject *progress)
{
    const size_t path_size = strlen(path) + 1;
    struct job *const job = malloc(sizeof *job + path_size);
    if (!job) {
        return PyErr_NoMemory();
    }
    *job = (struct job){.lease = lease, .work = work, .status = SIFTKV_NO_MEMORY};
    memcpy(job->path, path, path_size);
    PyObject *result = NULL;
    if (pthread_create(&job->worker, NULL, do_work, job) != 0) {
        raise_failure(lease->state, SIFTKV_IO_ERROR, "cannot start a thread");
    } else if (wait_for(job, progress)) {
        was_interrupted = job->is_stopped && job->is_waiting;
        result = result_of(job);
        free(job->output);
    } else if (!job->is_stopped) {
        raise_failure(lease->state, SIFTKV_INVALID,
                      "after a fork, only the parent goes on with this work");
    }
    free(job);
    return result;
}
