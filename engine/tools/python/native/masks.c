/* has_column and add_column. Each gives a bytearray with a bool for every row. */
#include "lease.h"
#include "methods.h"
#include "rows.h"

/* Some milliseconds of lookups. Between batches the GIL is taken back, to look for Ctrl-C. */
enum { LOOKUP_ROW_COUNT = 1 << 17 };

enum action { CHECK, LOOK_UP, ADD };

struct task {
    struct lease *lease;
    const struct column *column;
    PyObject *convert;
    uint64_t expires_at_ms;
    bool *mask;
};

static bool do_batch(const struct task *task, enum action action, struct row_reader *reader)
{
    bool *const answers = task->mask + reader->row;
    const bool is_read = reader_needs_gil(reader);
    if (is_read && !read_batch(reader)) {
        return check_rows(task->lease->state, reader);
    }
    struct call call = begin_call(task->lease);
    if (call.object) {
        call.status = !(is_read || read_batch(reader)) || action == CHECK ? SIFTKV_OK
                      : action == LOOK_UP
                          ? siftkv_has_many(call.object, reader->keys, reader->key_count, answers)
                          : siftkv_put_many_if_absent(call.object, reader->keys, NULL,
                                                      reader->key_count, answers);
    }
    return end_call(&call) && check_rows(task->lease->state, reader);
}

static bool do_all(const struct task *task, enum action action)
{
    /* Adding takes as many rows as one write can, so that a failure leaves none of them behind. */
    const size_t limit = action == ADD ? SIFTKV_MAX_BATCH_SIZE / ENTRY_CHARGE : LOOKUP_ROW_COUNT;
    const size_t row_count = task->column->row_count;
    struct row_reader reader = {.column = task->column,
                                .convert = task->convert,
                                .batch_limit = row_count < limit ? row_count + 1 : limit,
                                .is_for_storing = action != LOOK_UP};
    bool goes_on = true;
    do { /* even without rows, so that a closed or read-only store says so */
        goes_on = PyErr_CheckSignals() == 0 && do_batch(task, action, &reader);
    } while (goes_on && reader.row < row_count);
    free_reader(&reader);
    return goes_on;
}

static PyObject *make_mask(PyObject *self, PyObject *arguments, enum action action)
{
    PyObject *capsules = NULL, *convert = NULL, *mask = NULL;
    unsigned long long expires_at_ms = 0;
    struct column column = {0};
    if (PyArg_ParseTuple(arguments, "O!O|K", &PyTuple_Type, &capsules, &convert, &expires_at_ms) &&
        open_column(state_of(self), capsules, &column)) {
        mask = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)column.row_count);
    }
    if (mask) {
        const struct task task = {lease_of(self), &column, convert, expires_at_ms,
                                  (bool *)PyByteArray_AsString(mask)};
        if ((action == ADD && !do_all(&task, CHECK)) || !do_all(&task, action)) {
            Py_CLEAR(mask);
        }
    }
    close_column(&column);
    return mask;
}

PyObject *handle_has_column(PyObject *self, PyObject *arguments)
{
    return make_mask(self, arguments, LOOK_UP);
}

PyObject *handle_add_column(PyObject *self, PyObject *arguments)
{
    return make_mask(self, arguments, ADD);
}
