/* Keys and values on their way to the library. It reads them while other threads run, so all that
 * could change meanwhile, such as a bytearray or the list that holds the keys, is copied first. */
#ifndef SIFTKV_PYTHON_BYTE_STRINGS_H
#define SIFTKV_PYTHON_BYTE_STRINGS_H

#include <Python.h>
#include <siftkv/siftkv.h>

/* A str as UTF-8, or anything bytes-like, as a reference to bytes. Raises for anything else,
 * and for a buffer of pointers. */
PyObject *to_bytes(PyObject *object);

/* The same, but gives a slice, which lasts until the caller drops the reference returned. */
PyObject *to_slice(PyObject *object, siftkv_slice *slice);

/* Start it as {0}. */
struct byte_strings {
    siftkv_slice *slices;
    PyObject **owners;
    size_t count, capacity;
};

/* These two raise and return false on failure. */
bool append_string(struct byte_strings *strings, PyObject *object);
bool append_strings(struct byte_strings *strings, PyObject *iterable);

void free_strings(struct byte_strings *strings);

/* An iterator, unless `iterable` is one string, whose characters nobody means as keys. */
PyObject *iterate_many(PyObject *iterable);

bool is_string(PyObject *object);

/* For PyArg_ParseTuple's "O&": fills a bound from bytes, and from None leaves its data NULL. */
int parse_bound(PyObject *object, void *slice);

static inline const siftkv_slice *bound_or_null(const siftkv_slice *bound)
{
    return bound->data ? bound : NULL;
}

#endif
