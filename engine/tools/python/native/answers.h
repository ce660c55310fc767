/* The library's answers as Python objects. */
#ifndef SIFTKV_PYTHON_ANSWERS_H
#define SIFTKV_PYTHON_ANSWERS_H

#include <Python.h>
#include <siftkv/siftkv.h>

static inline PyObject *from_slice(siftkv_slice slice)
{
    return PyBytes_FromStringAndSize(slice.data, (Py_ssize_t)slice.size);
}

/* In seconds, as time.time() counts them, or None. */
static inline PyObject *from_expiry(uint64_t expires_at_ms)
{
    return expires_at_ms == SIFTKV_NEVER ? Py_NewRef(Py_None)
                                         : PyFloat_FromDouble((double)expires_at_ms / 1000);
}

static inline PyObject *from_flags(const bool *flags, size_t count)
{
    PyObject *const list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyList_SetItem(list, (Py_ssize_t)i, PyBool_FromLong(flags[i]));
    }
    return list;
}

#endif
