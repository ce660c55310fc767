/* A column of NumPy or Arrow, described so that its rows can be read without the GIL. Neither
 * library is linked: both publish their memory as C structs in capsules. */
#ifndef SIFTKV_PYTHON_COLUMN_H
#define SIFTKV_PYTHON_COLUMN_H

#include "state.h"

/* What the element of a row is. */
enum layout {
    INTEGERS,
    BYTES,   /* the key itself */
    UCS4,    /* NumPy's text: code points, padded with zeros */
    OBJECTS, /* a pointer to a Python object; only these need the GIL */
    OFFSETS, /* where the key starts in heaps[0]; it ends where the next one starts */
    VIEWS,   /* Arrow's 16 bytes: a short key, or a long one's place in one of the heaps */
    NULLS    /* nothing, since every row is null */
};

struct element_type {
    enum layout layout;
    size_t size;
    bool is_signed;
    bool is_swapped; /* its byte order is not this machine's */
};

struct array {
    struct element_type type;
    size_t count;
    const char *elements;
    ptrdiff_t stride;
    const void *const *heaps;
    const uint8_t *validity; /* a bit for each row, clear for a null; may be NULL */
    size_t first_bit;
};

struct chunk {
    struct array rows;
    struct array dictionary; /* of a categorical column, whose rows are indexes into it */
    bool has_dictionary;
    struct ArrowArray *owned; /* released with the column; may be NULL */
};

/* Start it as {0}. */
struct column {
    struct chunk *chunks;
    size_t chunk_count, capacity;
    size_t row_count;
};

/* `capsules` is a tuple that must outlive the column. It has NumPy's __array_struct__, Arrow's
 * stream, or Arrow's schema and array. Raises and returns false on failure. Close it either way. */
bool open_column(const struct state *state, PyObject *capsules, struct column *column);
void close_column(struct column *column);

#endif
