#include "byte_strings.h"

enum { FIRST_CAPACITY = 64 };

/* Reads a format of PEP 3118, where the names of fields stand between colons. O is an object, & a
 * pointer, and z and Z are ctypes' strings, unless the Z makes a complex number of what follows. */
static bool names_pointers(const char *format)
{
    bool is_in_name = false;
    for (const char *at = format; *at; at++) {
        is_in_name ^= *at == ':';
        const bool is_complex = at[0] == 'Z' && at[1] && strchr("fdg", at[1]);
        if (!is_in_name && !is_complex && strchr("O&zZ", *at)) {
            return true;
        }
    }
    return false;
}

/* An address says nothing of the object: equal ones differ in it, and a later one may reuse it. */
static bool check_no_pointers(PyObject *view, PyObject *object)
{
    PyObject *const format = PyObject_GetAttrString(view, "format");
    const char *const text = format ? PyUnicode_AsUTF8AndSize(format, NULL) : NULL;
    const bool is_plain = text && !names_pointers(text);
    if (text && !is_plain) {
        PyErr_Format(PyExc_TypeError,
                     "a key or value must be str or bytes-like, but this %R holds pointers to "
                     "objects; join its fields into one str or bytes",
                     (PyObject *)Py_TYPE(object));
    }
    Py_XDECREF(format);
    return is_plain;
}

PyObject *to_bytes(PyObject *object)
{
    if (PyBytes_CheckExact(object)) {
        return Py_NewRef(object);
    }
    if (PyUnicode_Check(object)) {
        return PyUnicode_AsUTF8String(object);
    }
    /* By way of a view, because bytes() would take a list of numbers too. */
    PyObject *const view = PyMemoryView_FromObject(object);
    if (!view) {
        if (PyErr_ExceptionMatches(PyExc_TypeError)) {
            PyErr_Format(PyExc_TypeError, "a key or value must be str or bytes-like, not %R",
                         (PyObject *)Py_TYPE(object));
        }
        return NULL;
    }
    PyObject *const bytes = PyByteArray_Check(object) || check_no_pointers(view, object)
                                ? PyBytes_FromObject(view)
                                : NULL;
    Py_DECREF(view);
    return bytes;
}

static bool view_bytes(PyObject *bytes, siftkv_slice *slice)
{
    char *data = NULL;
    Py_ssize_t size = 0;
    const int result = PyBytes_AsStringAndSize(bytes, &data, &size);
    *slice = (siftkv_slice){data, (size_t)size};
    return result == 0;
}

PyObject *to_slice(PyObject *object, siftkv_slice *slice)
{
    PyObject *const bytes = to_bytes(object);
    return bytes && view_bytes(bytes, slice) ? bytes : NULL;
}

int parse_bound(PyObject *object, void *slice)
{
    return object == Py_None || view_bytes(object, slice);
}

static bool grow(struct byte_strings *strings)
{
    const size_t capacity = strings->capacity ? 2 * strings->capacity : FIRST_CAPACITY;
    siftkv_slice *const slices = PyMem_Realloc(strings->slices, capacity * sizeof(siftkv_slice));
    strings->slices = slices ? slices : strings->slices;
    PyObject **const owners = PyMem_Realloc(strings->owners, capacity * sizeof(PyObject *));
    strings->owners = owners ? owners : strings->owners;
    if (!slices || !owners) {
        PyErr_NoMemory();
        return false;
    }
    strings->capacity = capacity;
    return PyErr_CheckSignals() == 0; /* an iterator written in C may never look for Ctrl-C */
}

bool append_string(struct byte_strings *strings, PyObject *object)
{
    if (strings->count == strings->capacity && !grow(strings)) {
        return false;
    }
    PyObject *const owner = to_slice(object, &strings->slices[strings->count]);
    if (owner) {
        strings->owners[strings->count++] = owner;
    }
    return owner != NULL;
}

bool is_string(PyObject *object)
{
    return PyBytes_Check(object) || PyUnicode_Check(object) || PyByteArray_Check(object) ||
           PyMemoryView_Check(object);
}

PyObject *iterate_many(PyObject *iterable)
{
    return is_string(iterable) ? PyErr_Format(PyExc_TypeError, "expected many items, not one %R",
                                              (PyObject *)Py_TYPE(iterable))
                               : PyObject_GetIter(iterable);
}

bool append_strings(struct byte_strings *strings, PyObject *iterable)
{
    PyObject *const iterator = iterate_many(iterable);
    for (bool goes_on = iterator != NULL; goes_on;) {
        PyObject *const item = PyIter_Next(iterator);
        goes_on = item && append_string(strings, item);
        Py_XDECREF(item);
    }
    Py_XDECREF(iterator);
    return !PyErr_Occurred();
}

void free_strings(struct byte_strings *strings)
{
    for (size_t i = 0; i < strings->count; i++) {
        Py_DECREF(strings->owners[i]);
    }
    PyMem_Free(strings->slices);
    PyMem_Free(strings->owners);
}
