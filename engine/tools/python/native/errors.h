/* From a status to an exception. siftkv/_errors.py has the classes. */
#ifndef SIFTKV_PYTHON_ERRORS_H
#define SIFTKV_PYTHON_ERRORS_H

#include <Python.h>
#include <siftkv/siftkv.h>

/* The status of a call on something closed. The library gives it to work that a close stopped. */
#define CLOSED SIFTKV_CANCELLED

bool import_errors(void);

/* Raises the exception for a failure, and returns false. */
bool raise_failure(siftkv_status status, const char *message);

#endif
