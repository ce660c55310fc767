/* Long work that Ctrl-C can stop.
 *
 * Python runs a signal's handler only on the main thread, with the GIL, and the handler may do
 * anything, even close the store. That cannot happen inside a callback of the library. So the work
 * gets a thread of its own, which never meets Python, while the caller waits and runs handlers. */
#ifndef SIFTKV_PYTHON_JOB_H
#define SIFTKV_PYTHON_JOB_H

#include "lease.h"

/* Gets the lease's object. What it writes to `output` is the job's result. */
typedef siftkv_status (*job_fn)(void *object, const char *path, FILE *output);

/* The job that takes the second step of closing a lease. */
#define CLOSING_JOB ((job_fn)NULL)

/* Gives the output as bytes. Unless `progress` is None, it is called now and then with the work
 * done and the total. An exception from it or from a signal handler stops the job, as does closing
 * the lease. */
PyObject *run_job(struct lease *lease, job_fn work, const char *path, PyObject *progress);

/* The progress callback to give the library for every handle. Outside a job, it ends the waits of
 * needs_try. */
bool job_goes_on(void *context, uint64_t done, uint64_t total);

#endif
