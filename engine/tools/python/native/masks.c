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

static siftkv_status act(const struct task *task, enum action action, siftkv *db,
                         const struct row_reader *reader)
{
    bool *const answers = task->mask + (reader->row - reader->key_count);
    switch (action) {
    case LOOK_UP:
        return siftkv_has_many(db, reader->keys, reader->key_count, answers);
    case ADD:
        return put_absent(db, reader->keys, NULL, reader->key_count, task->expires_at_ms, answers);
    default:
        return SIFTKV_OK;
    }
}

static bool do_batch(const struct task *task, enum action action, struct row_reader *reader)
{
    const bool needs_gil = reader_needs_gil(reader);
    if (needs_gil) {
        read_batch(reader);
    }
    if (reader->fault != ROW_OK) {
        return check_rows(task->lease->state, reader);
    }
    struct call call = begin_call(task->lease);
    if (!needs_gil) {
        read_batch(reader);
    }
    while (needs_try(&call)) {
        call.status = reader->fault == ROW_OK ? act(task, action, call.object, reader) : SIFTKV_OK;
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
