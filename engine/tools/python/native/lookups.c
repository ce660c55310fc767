/* Lookups of one key and of many. Any of them may have to read the disk, so all let threads run. */
#include "answers.h"
#include "byte_strings.h"
#include "lease.h"
#include "methods.h"

/* Gives 1 for yes, 0 for no, and -1 after raising. */
static inline int ask(PyObject *self, PyObject *key,
                      siftkv_status (*question)(siftkv *, siftkv_slice, bool *))
{
    siftkv_slice slice;
    PyObject *const owner = to_slice(key, &slice);
    if (!owner) {
        return -1;
    }
    bool found = false;
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = question(call.object, slice, &found);
    }
    const int answer = end_call(&call) ? found : -1;
    Py_DECREF(owner);
    return answer;
}

int handle_contains(PyObject *self, PyObject *key)
{
    return ask(self, key, siftkv_has);
}

PyObject *handle_has_prefix(PyObject *self, PyObject *prefix)
{
    const int answer = ask(self, prefix, siftkv_has_prefix);
    return answer < 0 ? NULL : PyBool_FromLong(answer);
}

static PyObject *raise_key_error(PyObject *key)
{
    PyErr_SetObject(PyExc_KeyError, key);
    return NULL;
}

/* Without a fallback, a miss is a KeyError. */
static PyObject *get(PyObject *self, PyObject *key, PyObject *fallback)
{
    siftkv_slice slice;
    PyObject *const owner = to_slice(key, &slice);
    if (!owner) {
        return NULL;
    }
    siftkv_buffer value = {0};
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = siftkv_get(call.object, slice, &value);
    }
    PyObject *result = NULL;
    if (end_call(&call)) {
        result = call.status == SIFTKV_OK ? from_slice((siftkv_slice){value.data, value.size})
                 : fallback               ? Py_NewRef(fallback)
                                          : raise_key_error(key);
    }
    siftkv_buffer_free(&value);
    Py_DECREF(owner);
    return result;
}

PyObject *handle_subscript(PyObject *self, PyObject *key)
{
    return get(self, key, NULL);
}

/* Parsed by hand, because a tuple of arguments would cost about as much as the miss. */
PyObject *handle_get(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *names)
{
    const Py_ssize_t total = count + (names ? PyTuple_Size(names) : 0);
    if (count < 1 || total > 2 ||
        (total > count && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, 0), "default"))) {
        return PyErr_Format(PyExc_TypeError, "get() takes a key and an optional default");
    }
    return get(self, arguments[0], total == 2 ? arguments[1] : Py_None);
}

PyObject *handle_expiry(PyObject *self, PyObject *key)
{
    siftkv_slice slice;
    PyObject *const owner = to_slice(key, &slice);
    if (!owner) {
        return NULL;
    }
    uint64_t expires_at_ms = 0;
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = siftkv_get_expiry(call.object, slice, &expires_at_ms);
    }
    const bool has_answer = end_call(&call);
    Py_DECREF(owner);
    if (!has_answer) {
        return NULL;
    }
    return call.status == SIFTKV_OK ? from_expiry(expires_at_ms) : raise_key_error(key);
}

static PyObject *has_many(PyObject *self, const struct byte_strings *keys, bool *found)
{
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = siftkv_has_many(call.object, keys->slices, keys->count, found);
    }
    return end_call(&call) ? from_flags(found, keys->count) : NULL;
}

static PyObject *get_many(PyObject *self, const struct byte_strings *keys, bool *found)
{
    siftkv_buffer *const values = PyMem_Calloc(keys->count, sizeof *values);
    if (!values) {
        return PyErr_NoMemory();
    }
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = siftkv_get_many(call.object, keys->slices, keys->count, found, values);
    }
    PyObject *list = end_call(&call) ? PyList_New((Py_ssize_t)keys->count) : NULL;
    for (size_t i = 0; i < keys->count; i++) {
        if (list) {
            PyObject *const value = found[i]
                                        ? from_slice((siftkv_slice){values[i].data, values[i].size})
                                        : Py_NewRef(Py_None);
            if (!value || PyList_SetItem(list, (Py_ssize_t)i, value) < 0) {
                Py_CLEAR(list);
            }
        }
        siftkv_buffer_free(&values[i]);
    }
    PyMem_Free(values);
    return list;
}

static PyObject *ask_many(PyObject *self, PyObject *iterable,
                          PyObject *(*question)(PyObject *, const struct byte_strings *, bool *))
{
    struct byte_strings keys = {0};
    PyObject *answers = NULL;
    if (append_strings(&keys, iterable)) {
        bool *const found = PyMem_Calloc(keys.count, sizeof *found);
        answers = found ? question(self, &keys, found) : PyErr_NoMemory();
        PyMem_Free(found);
    }
    free_strings(&keys);
    return answers;
}

PyObject *handle_has_many(PyObject *self, PyObject *iterable)
{
    return ask_many(self, iterable, has_many);
}

PyObject *handle_get_many(PyObject *self, PyObject *iterable)
{
    return ask_many(self, iterable, get_many);
}

PyObject *handle_count(PyObject *self, PyObject *arguments)
{
    siftkv_slice from = {0}, to = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&", parse_bound, &from, parse_bound, &to)) {
        return NULL;
    }
    uint64_t count = 0;
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = siftkv_count(call.object, bound_or_null(&from), bound_or_null(&to), &count);
    }
    return end_call(&call) ? PyLong_FromUnsignedLongLong(count) : NULL;
}
