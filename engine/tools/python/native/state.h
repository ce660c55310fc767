/* What one import of the extension owns. A second import, or another interpreter, has its own. */
#ifndef SIFTKV_PYTHON_STATE_H
#define SIFTKV_PYTHON_STATE_H

#include <Python.h>
#include <siftkv/siftkv.h>

/* The status of a call on something closed. The library gives it to work that a close stopped. */
#define CLOSED SIFTKV_CANCELLED

struct state {
    /* The exceptions of siftkv/_errors.py, by the name of the status. They are kept here because
     * nothing can be imported while the interpreter shuts down. */
    PyObject *error_classes;
    PyTypeObject *handle_type, *cursor_type, *loader_type;
    struct lease *lease; /* the parent of its stores' leases */
};

bool import_errors(struct state *state);

/* Raises the exception for a failure, and returns false. */
bool raise_failure(const struct state *state, siftkv_status status, const char *message);

#endif
