/* Opening and closing a store, and taking a snapshot. */
#include "job.h"
#include "methods.h"

static bool parse_options(PyObject *arguments, PyObject **type, const char **path,
                          siftkv_options *options)
{
    int read_only = 0, shared = 0, must_exist = 0, sync_writes = 0, access = 0, filtering = 0,
        compression = 0;
    unsigned long long write_buffer_bytes = 0, hash_seed = 0, ttl_ms = 0, cache_bytes = 0,
                       prefix_size = 0, lock_wait_ms = 0, filter_budget_bytes = 0;
    double filter_bits_per_key = 0;
    if (!PyArg_ParseTuple(arguments, "OyKppppiKiidKKKKK", type, path, &lock_wait_ms, &shared,
                          &read_only, &must_exist, &sync_writes, &access, &write_buffer_bytes,
                          &filtering, &compression, &filter_bits_per_key, &hash_seed, &ttl_ms,
                          &cache_bytes, &prefix_size, &filter_budget_bytes)) {
        return false;
    }
    *options = (siftkv_options){.struct_size = sizeof *options,
                                .read_only = read_only,
                                .must_exist = must_exist,
                                .sync_writes = sync_writes,
                                .access = (siftkv_access)access,
                                .write_buffer_bytes = write_buffer_bytes,
                                .filtering = (siftkv_filtering)filtering,
                                .compression = (siftkv_compression)compression,
                                .filter_bits_per_key = filter_bits_per_key,
                                .hash_seed = hash_seed,
                                .ttl_ms = ttl_ms,
                                .cache_bytes = cache_bytes,
                                .prefix_size = prefix_size,
                                .flags = shared ? SIFTKV_SHARED : 0,
                                .lock_wait_ms = lock_wait_ms,
                                .filter_budget_bytes = filter_budget_bytes};
    return true;
}

static void adopt(PyObject *holder, siftkv *db)
{
    if (db) {
        (void)siftkv_set_progress(db, job_goes_on, NULL);
        lease_of(holder)->object = db;
    }
}

/* `type` is the class of siftkv/ that the handle is to have. */
static PyObject *new_handle(const struct state *state, PyObject *type, PyObject *parent)
{
    return PyType_Check(type) && PyType_IsSubtype((PyTypeObject *)type, state->handle_type)
               ? new_holder((PyTypeObject *)type, LEASE_HANDLE, parent)
               : PyErr_Format(PyExc_TypeError, "%R is not a class of handles", type);
}

PyObject *module_open(PyObject *module, PyObject *arguments)
{
    const struct state *const state = PyModule_GetState(module);
    PyObject *type = NULL;
    const char *path = NULL;
    siftkv_options options;
    PyObject *const store =
        parse_options(arguments, &type, &path, &options) ? new_handle(state, type, module) : NULL;
    if (!store) {
        return NULL;
    }
    lease_of(store)->is_shared_store = options.flags & SIFTKV_SHARED;
    struct call call = begin_call(state->lease);
    if (call.object) {
        siftkv *db = NULL;
        call.status = siftkv_open(path, &options, &db);
        adopt(store, db);
    }
    return finish_holder(store, &call);
}

PyObject *handle_snapshot(PyObject *self, PyObject *type)
{
    /* No snapshot of a snapshot, which keeps the tree of leases shallow enough to recurse on. */
    if (!PyModule_Check(((struct holder *)self)->parent)) {
        return PyErr_Format(PyExc_TypeError, "%R is not a store", self);
    }
    PyObject *const snapshot = new_handle(state_of(self), type, self);
    if (!snapshot) {
        return NULL;
    }
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        siftkv *db = NULL;
        call.status = siftkv_snapshot(call.object, &db);
        adopt(snapshot, db);
    }
    return finish_holder(snapshot, &call);
}

PyObject *handle_close(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static char quickly[] = "quickly", *names[] = {quickly, NULL};
    int is_quick = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$p:close", names, &is_quick)) {
        return NULL;
    }
    struct lease *const lease = lease_of(self);
    lease->closes_quickly = is_quick;
    if (!lease->is_shared_store || lease->is_closed || was_interrupted) {
        return holder_close(self, NULL);
    }
    /* It may wait for another process, and cannot be tried again. So Ctrl-C needs a job. */
    close_children(lease);
    PyObject *const output = run_job(lease, CLOSING_JOB, "", Py_None);
    const bool is_closed = close_lease(lease) && output; /* in case the job could not start */
    Py_XDECREF(output);
    return none_if(is_closed);
}

PyObject *handle_is_closed(PyObject *self, void *Py_UNUSED(unused))
{
    return PyBool_FromLong(lease_of(self)->is_closed);
}
