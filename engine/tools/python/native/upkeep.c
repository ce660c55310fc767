/* The calls that look after a store as a whole. */
#include "job.h"
#include "methods.h"

static PyObject *perform(PyObject *self, siftkv_status (*action)(siftkv *))
{
    struct call call = begin_call(lease_of(self));
    while (needs_try(&call)) {
        call.status = action(call.object);
    }
    return none_if(end_call(&call));
}

PyObject *handle_sync(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return perform(self, siftkv_sync);
}

PyObject *handle_flush(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return perform(self, siftkv_flush);
}

PyObject *handle_wait_idle(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return perform(self, siftkv_wait_idle);
}

PyObject *handle_refresh(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return perform(self, siftkv_refresh);
}

PyObject *handle_health(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return perform(self, siftkv_health);
}

PyObject *handle_preload(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return perform(self, siftkv_preload);
}

PyObject *handle_use_filters(PyObject *self, PyObject *use)
{
    const int uses = PyObject_IsTrue(use);
    if (uses < 0) {
        return NULL;
    }
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = siftkv_use_filters(call.object, uses);
    }
    return none_if(end_call(&call));
}

static siftkv_status compact(void *db, const char *Py_UNUSED(path), FILE *Py_UNUSED(output))
{
    return siftkv_compact(db);
}

PyObject *handle_compact(PyObject *self, PyObject *progress)
{
    return run_job(lease_of(self), compact, "", progress);
}

static siftkv_status back_up(void *db, const char *path, FILE *Py_UNUSED(output))
{
    return siftkv_backup(db, path);
}

PyObject *handle_backup(PyObject *self, PyObject *arguments)
{
    const char *path = NULL;
    PyObject *progress = NULL;
    return PyArg_ParseTuple(arguments, "yO", &path, &progress)
               ? run_job(lease_of(self), back_up, path, progress)
               : NULL;
}
