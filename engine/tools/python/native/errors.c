#include "errors.h"

/* By the name of the status. Kept, since nothing can be imported while the interpreter shuts down.
 */
static PyObject *classes;

bool import_errors(void)
{
    PyObject *const errors = PyImport_ImportModule("siftkv._errors");
    classes = errors ? PyObject_GetAttrString(errors, "CLASSES") : NULL;
    Py_XDECREF(errors);
    return classes != NULL;
}

bool raise_failure(siftkv_status status, const char *message)
{
    PyObject *const text = PyUnicode_DecodeFSDefault(
        status == CLOSED ? "the store, snapshot or scan has been closed" : message);
    PyObject *const type =
        text ? PyMapping_GetItemString(classes, siftkv_status_name(status)) : NULL;
    if (type) {
        PyErr_SetObject(type, text);
    }
    Py_XDECREF(type);
    Py_XDECREF(text);
    return false;
}
