/* Turning a column's rows into keys, a batch at a time. */
#ifndef SIFTKV_PYTHON_ROWS_H
#define SIFTKV_PYTHON_ROWS_H

#include "column.h"

enum { ENTRY_CHARGE = 32 }; /* what each entry counts toward SIFTKV_MAX_BATCH_SIZE */

/* Why a row gave no key. It is noted without the GIL, and raised later. */
enum row_fault {
    ROW_OK,
    ROW_NULL,
    ROW_BAD_TEXT,
    ROW_BAD_INDEX,
    ROW_TOO_LONG,
    ROW_NO_MEMORY,
    ROW_RAISED
};

/* The caller sets the first four fields, and zeroes the rest. */
struct row_reader {
    const struct column *column;
    PyObject *convert;  /* gives the key of an object that is not str or bytes, or raises */
    size_t batch_limit; /* in rows */
    /* Keys that are to be stored must not be too long. They are all copied, since the store would
     * be harmed if another thread changed one during the write. */
    bool is_for_storing;

    size_t chunk_index, chunk_row, row; /* the next to be read; `row` counts through the chunks */
    enum row_fault fault;

    siftkv_slice *keys; /* the batch */
    size_t key_count;
    char *copies; /* the keys that are not read in place, one after another */
    size_t copied_size, capacity;
};

static inline bool reader_needs_gil(const struct row_reader *reader)
{
    return reader->column->chunks[0].rows.type.layout == OBJECTS;
}

/* Replaces the batch with the next rows: up to the limit, and no more than one write can take.
 * It stops at a fault, and then the batch means nothing. */
void read_batch(struct row_reader *reader);

/* With the GIL. Raises the reader's fault and returns false, if it has one. */
bool check_rows(const struct state *state, const struct row_reader *reader);

void free_reader(struct row_reader *reader);

#endif
