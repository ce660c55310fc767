#include "column.h"

/* ---- The structs of NumPy's array interface, and of Arrow's C data and stream interfaces ---- */

enum { NUMPY_NOT_SWAPPED = 0x200 };

struct numpy_array {
    int two, dimension_count;
    char kind;
    int item_size, flags;
    const Py_ssize_t *shape, *strides;
    const char *data;
};

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

static struct chunk *add_chunk(struct column *column)
{
    if (column->chunk_count == column->capacity) {
        const size_t capacity = 2 * column->capacity + 1;
        struct chunk *const chunks = PyMem_Realloc(column->chunks, capacity * sizeof *chunks);
        if (!chunks) {
            PyErr_NoMemory();
            return NULL;
        }
        column->chunks = chunks;
        column->capacity = capacity;
    }
    column->chunks[column->chunk_count] = (struct chunk){0};
    return &column->chunks[column->chunk_count++];
}

/* ---- NumPy. siftkv/_columns.py lets only one dimension and these kinds through. ---- */

static bool open_numpy(const struct numpy_array *array, struct column *column)
{
    struct chunk *const chunk = add_chunk(column);
    if (!chunk) {
        return false;
    }
    const struct element_type type = {.layout = array->kind == 'O'   ? OBJECTS
                                                : array->kind == 'U' ? UCS4
                                                : array->kind == 'V' ? BYTES
                                                                     : INTEGERS,
                                      .size = (size_t)array->item_size,
                                      .is_signed = array->kind == 'i',
                                      .is_swapped = !(array->flags & NUMPY_NOT_SWAPPED)};
    column->row_count = (size_t)array->shape[0];
    chunk->rows = (struct array){.type = type,
                                 .count = column->row_count,
                                 .elements = array->data,
                                 .stride = array->strides[0]};
    return true;
}

/* ---- Arrow ---- */

#define WANTED "a column must hold text, bytes or integers"

static bool refuse_format(const char *format)
{
    if (strcmp(format, "+s") == 0) {
        PyErr_SetString(PyExc_TypeError, "this is a table or struct; give one of its columns");
        return false;
    }
    const char *const name = strspn(format, "efg") ? "float"
                             : format[0] == 'b'    ? "bool"
                             : format[0] == 'd'    ? "decimal"
                             : format[0] == 't'    ? "date or time"
                                                   : "nested or unknown";
    PyErr_Format(PyExc_TypeError, WANTED ", not Arrow's %s type '%s'", name, format);
    return false;
}

static bool parse_format(const char *format, struct element_type *type)
{
    static const struct {
        const char *format;
        enum layout layout;
        uint8_t size;
        bool is_signed;
    } known[] = {{"c", INTEGERS, 1, true},  {"C", INTEGERS, 1, false}, {"s", INTEGERS, 2, true},
                 {"S", INTEGERS, 2, false}, {"i", INTEGERS, 4, true},  {"I", INTEGERS, 4, false},
                 {"l", INTEGERS, 8, true},  {"L", INTEGERS, 8, false}, {"u", OFFSETS, 4, true},
                 {"z", OFFSETS, 4, true},   {"U", OFFSETS, 8, true},   {"Z", OFFSETS, 8, true},
                 {"vu", VIEWS, 16, false},  {"vz", VIEWS, 16, false},  {"n", NULLS, 0, false}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(format, known[i].format) == 0) {
            *type =
                (struct element_type){known[i].layout, known[i].size, known[i].is_signed, false};
            return true;
        }
    }
    if (strncmp(format, "w:", 2) == 0) {
        *type = (struct element_type){.layout = BYTES, .size = strtoul(format + 2, NULL, 10)};
        return true;
    }
    return refuse_format(format);
}

/* Metadata is a count of pairs, and then their keys and values, each after its size. */
static int32_t take_number(const char **at)
{
    int32_t number = 0;
    memcpy(&number, *at, sizeof number);
    *at += sizeof number;
    return number;
}

static siftkv_slice take_string(const char **at)
{
    const size_t size = (size_t)take_number(at);
    *at += size;
    return (siftkv_slice){*at - size, size};
}

static bool is_text(siftkv_slice slice, const char *text)
{
    return slice.size == strlen(text) && memcmp(slice.data, text, slice.size) == 0;
}

/* An extension type's storage may mean anything, such as a period of time or an address. */
static bool check_extension(const char *metadata)
{
    for (int32_t left = metadata ? take_number(&metadata) : 0; left > 0; left--) {
        const siftkv_slice key = take_string(&metadata), name = take_string(&metadata);
        if (is_text(key, "ARROW:extension:name") && !is_text(name, "arrow.uuid")) {
            PyObject *const text =
                PyUnicode_DecodeUTF8(name.data, (Py_ssize_t)name.size, "replace");
            if (text) {
                PyErr_Format(PyExc_TypeError, WANTED ", not Arrow's extension type %R", text);
                Py_DECREF(text);
            }
            return false;
        }
    }
    return true;
}

static bool parse_type(const struct ArrowSchema *schema, struct element_type *type)
{
    return check_extension(schema->metadata) && parse_format(schema->format, type);
}

/* Gives a chunk that has only its types. */
static bool parse_schema(const struct ArrowSchema *schema, struct chunk *model)
{
    const struct ArrowSchema *const values = schema->dictionary;
    *model = (struct chunk){.has_dictionary = values != NULL};
    if (values && values->dictionary) {
        return refuse_format("dictionary of a dictionary");
    }
    return parse_type(schema, &model->rows.type) &&
           (!values || parse_type(values, &model->dictionary.type));
}

static void describe_array(const struct ArrowArray *arrow, struct array *array)
{
    array->count = (size_t)arrow->length;
    if (array->count == 0 || array->type.layout == NULLS) {
        return; /* it may have no buffers */
    }
    array->stride = (ptrdiff_t)array->type.size;
    array->elements =
        array->stride ? (const char *)arrow->buffers[1] + arrow->offset * array->stride : "";
    array->heaps = arrow->buffers + 2;
    array->validity = arrow->null_count != 0 ? arrow->buffers[0] : NULL;
    array->first_bit = (size_t)arrow->offset;
}

static void describe_chunk(const struct ArrowArray *arrow, struct chunk *chunk,
                           struct column *column)
{
    describe_array(arrow, &chunk->rows);
    if (chunk->has_dictionary) {
        describe_array(arrow->dictionary, &chunk->dictionary);
    }
    column->row_count += chunk->rows.count;
}

static bool refuse_released(const struct state *state)
{
    return raise_failure(state, SIFTKV_INVALID, "the Arrow capsule has been used already");
}

/* The capsules release both structs when they go. */
static bool open_arrow_array(const struct state *state, PyObject *capsules, struct column *column)
{
    const struct ArrowSchema *const schema =
        PyCapsule_GetPointer(PyTuple_GetItem(capsules, 0), "arrow_schema");
    const struct ArrowArray *const array =
        schema ? PyCapsule_GetPointer(PyTuple_GetItem(capsules, 1), "arrow_array") : NULL;
    if (!array) {
        return false;
    }
    if (!schema->release || !array->release) {
        return refuse_released(state);
    }
    struct chunk *const chunk = add_chunk(column);
    if (!chunk || !parse_schema(schema, chunk)) {
        return false;
    }
    describe_chunk(array, chunk, column);
    return true;
}

static bool check_stream(struct ArrowArrayStream *stream, int error)
{
    if (error != 0) {
        const char *const message = stream->get_last_error(stream);
        PyErr_Format(PyExc_OSError, "the Arrow stream failed: %s",
                     message ? message : strerror(error));
    }
    return error == 0;
}

/* The producer's callbacks may be Python code, which must not start with an exception pending. */
static void release(struct ArrowSchema *schema, struct ArrowArray *array)
{
    PyObject *raised_type = NULL, *raised = NULL, *traceback = NULL;
    PyErr_Fetch(&raised_type, &raised, &traceback);
    if (schema && schema->release) {
        schema->release(schema);
    }
    if (array && array->release) {
        array->release(array);
    }
    PyErr_Restore(raised_type, raised, traceback);
}

/* It takes every chunk at once, so that a bad row in the last is seen before the first is added. */
static bool take_chunks(struct ArrowArrayStream *stream, const struct chunk *model,
                        struct column *column)
{
    while (PyErr_CheckSignals() == 0) {
        struct chunk *const chunk = add_chunk(column);
        if (!chunk) {
            return false;
        }
        *chunk = *model;
        chunk->owned = PyMem_Calloc(1, sizeof *chunk->owned);
        if (!chunk->owned) {
            PyErr_NoMemory();
            return false;
        }
        PyThreadState *const thread = PyEval_SaveThread(); /* it may read a file or run a query */
        const int error = stream->get_next(stream, chunk->owned);
        PyEval_RestoreThread(thread);
        if (error != 0 || !chunk->owned->release) {
            return check_stream(stream, error);
        }
        describe_chunk(chunk->owned, chunk, column);
    }
    return false;
}

static bool open_arrow_stream(const struct state *state, struct ArrowArrayStream *stream,
                              struct column *column)
{
    if (!stream->release) {
        return refuse_released(state);
    }
    struct ArrowSchema schema = {0};
    struct chunk model;
    const bool has_model =
        check_stream(stream, stream->get_schema(stream, &schema)) && parse_schema(&schema, &model);
    release(&schema, NULL);
    return has_model && take_chunks(stream, &model, column);
}

bool open_column(const struct state *state, PyObject *capsules, struct column *column)
{
    PyObject *const first = PyTuple_GetItem(capsules, 0);
    if (!first) {
        return false;
    }
    if (PyTuple_Size(capsules) > 1) {
        return open_arrow_array(state, capsules, column);
    }
    if (PyCapsule_IsValid(first, NULL)) { /* NumPy's has no name */
        return open_numpy(PyCapsule_GetPointer(first, NULL), column);
    }
    struct ArrowArrayStream *const stream = PyCapsule_GetPointer(first, "arrow_array_stream");
    return stream && open_arrow_stream(state, stream, column);
}

void close_column(struct column *column)
{
    for (size_t i = 0; i < column->chunk_count; i++) {
        release(NULL, column->chunks[i].owned);
        PyMem_Free(column->chunks[i].owned);
    }
    PyMem_Free(column->chunks);
}
