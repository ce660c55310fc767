#include "state.h"

bool import_errors(struct state *state)
{
    PyObject *const errors = PyImport_ImportModule("siftkv._errors");
    state->error_classes = errors ? PyObject_GetAttrString(errors, "CLASSES") : NULL;
    Py_XDECREF(errors);
    return state->error_classes != NULL;
}

bool raise_failure(const struct state *state, siftkv_status status, const char *message)
{
    PyObject *const text = PyUnicode_DecodeFSDefault(
        status == CLOSED ? "the store, snapshot or scan has been closed" : message);
    PyObject *const type =
        text ? PyMapping_GetItemString(state->error_classes, siftkv_status_name(status)) : NULL;
    if (type) {
        PyErr_SetObject(type, text);
    }
    Py_XDECREF(type);
    Py_XDECREF(text);
    return false;
}
