/* Writes. An expiry of 0 stands for none named, which leaves it to the store's ttl. */
#include "answers.h"
#include "byte_strings.h"
#include "lease.h"
#include "methods.h"

static siftkv_status put(siftkv *db, siftkv_slice key, siftkv_slice value, uint64_t expires_at_ms)
{
    return expires_at_ms ? siftkv_put_until(db, key, value, expires_at_ms)
                         : siftkv_put(db, key, value);
}

PyObject *handle_put(PyObject *self, PyObject *arguments)
{
    PyObject *key_object = NULL, *value_object = NULL;
    unsigned long long expires_at_ms = 0;
    if (!PyArg_ParseTuple(arguments, "OOK", &key_object, &value_object, &expires_at_ms)) {
        return NULL;
    }
    siftkv_slice key, value;
    PyObject *const key_owner = to_slice(key_object, &key);
    PyObject *const value_owner = key_owner ? to_slice(value_object, &value) : NULL;
    PyObject *result = NULL;
    if (value_owner) {
        struct call call = begin_call(lease_of(self));
        while (needs_try(&call)) {
            call.status = put(call.object, key, value, expires_at_ms);
        }
        result = none_if(end_call(&call));
    }
    Py_XDECREF(key_owner);
    Py_XDECREF(value_owner);
    return result;
}

PyObject *handle_get_or_put(PyObject *self, PyObject *arguments)
{
    siftkv_slice key = {0}, value = {0};
    unsigned long long expires_at_ms = 0; /* which this call of the library must be given */
    if (!PyArg_ParseTuple(arguments, "O&O&K", parse_bound, &key, parse_bound, &value,
                          &expires_at_ms)) {
        return NULL;
    }
    siftkv_buffer held = {0};
    struct call call = begin_call(lease_of(self));
    while (needs_try(&call)) {
        call.status = siftkv_get_or_put(call.object, key, value, expires_at_ms, &held);
    }
    const bool has_answer = end_call(&call);
    PyObject *const result = call.status == SIFTKV_EXISTS
                                 ? from_slice((siftkv_slice){held.data, held.size})
                                 : none_if(has_answer);
    siftkv_buffer_free(&held);
    return result;
}

siftkv_status put_absent(siftkv *db, const siftkv_slice *keys, const siftkv_slice *values,
                         size_t count, uint64_t expires_at_ms, bool *inserted)
{
    return expires_at_ms
               ? siftkv_put_many_if_absent_until(db, keys, values, count, expires_at_ms, inserted)
               : siftkv_put_many_if_absent(db, keys, values, count, inserted);
}

/* `values` may be NULL. */
static PyObject *add_many(PyObject *self, const struct byte_strings *keys,
                          const struct byte_strings *values, uint64_t expires_at_ms)
{
    if (values && values->count != keys->count) {
        raise_failure(state_of(self), SIFTKV_INVALID, "there must be as many values as keys");
        return NULL;
    }
    bool *const inserted = PyMem_Calloc(keys->count, sizeof *inserted);
    if (!inserted) {
        return PyErr_NoMemory();
    }
    struct call call = begin_call(lease_of(self));
    while (needs_try(&call)) {
        call.status = put_absent(call.object, keys->slices, values ? values->slices : NULL,
                                 keys->count, expires_at_ms, inserted);
    }
    PyObject *const list = end_call(&call) ? from_flags(inserted, keys->count) : NULL;
    PyMem_Free(inserted);
    return list;
}

PyObject *handle_add_many(PyObject *self, PyObject *arguments)
{
    PyObject *key_objects = NULL, *value_objects = NULL, *result = NULL;
    struct byte_strings keys = {0}, values = {0};
    unsigned long long expires_at_ms = 0;
    if (PyArg_ParseTuple(arguments, "OOK", &key_objects, &value_objects, &expires_at_ms) &&
        append_strings(&keys, key_objects) &&
        (value_objects == Py_None || append_strings(&values, value_objects))) {
        result = add_many(self, &keys, value_objects == Py_None ? NULL : &values, expires_at_ms);
    }
    free_strings(&keys);
    free_strings(&values);
    return result;
}

/* An operation is (is_expectation, key, value or None, expiry). A write of None is a delete. */
static bool add_operation(PyObject *self, siftkv_batch *batch, PyObject *operation)
{
    int is_expectation = 0;
    siftkv_slice key = {0}, value = {0};
    unsigned long long expires_at_ms = 0;
    if (!PyArg_ParseTuple(operation, "pO&O&K", &is_expectation, parse_bound, &key, parse_bound,
                          &value, &expires_at_ms)) {
        return false;
    }
    const siftkv_status status =
        is_expectation  ? siftkv_batch_expect(batch, key, bound_or_null(&value))
        : !value.data   ? siftkv_batch_delete(batch, key)
        : expires_at_ms ? siftkv_batch_put_until(batch, key, value, expires_at_ms)
                        : siftkv_batch_put(batch, key, value);
    return status >= 0 || raise_failure(state_of(self), status, siftkv_last_error());
}

static bool write_batch(PyObject *self, siftkv_batch *batch, PyObject *operations)
{
    const Py_ssize_t count = PyTuple_Size(operations);
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!add_operation(self, batch, PyTuple_GetItem(operations, i))) {
            return false;
        }
    }
    if (count < 0) {
        return false;
    }
    struct call call = begin_call(lease_of(self));
    while (needs_try(&call)) {
        call.status = siftkv_write(call.object, batch);
    }
    return end_call(&call);
}

PyObject *handle_write(PyObject *self, PyObject *operations)
{
    siftkv_batch *batch = NULL;
    const siftkv_status status = siftkv_batch_new(&batch);
    const bool is_written = status >= 0
                                ? write_batch(self, batch, operations)
                                : raise_failure(state_of(self), status, siftkv_last_error());
    siftkv_batch_free(batch);
    return none_if(is_written);
}

PyObject *handle_delete_range(PyObject *self, PyObject *arguments)
{
    siftkv_slice from = {0}, to = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&", parse_bound, &from, parse_bound, &to)) {
        return NULL;
    }
    struct call call = begin_call(lease_of(self));
    while (needs_try(&call)) {
        call.status = siftkv_delete_range(call.object, bound_or_null(&from), bound_or_null(&to));
    }
    return none_if(end_call(&call));
}
