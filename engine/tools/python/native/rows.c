#include "rows.h"

#include <endian.h>

enum {
    LARGEST_INLINE = 12,   /* of the keys that an Arrow view holds itself */
    PREFETCH_DISTANCE = 16 /* in rows */
};

/* Room for a key after the copies, or NULL. */
static inline char *reserve(struct row_reader *reader, size_t size)
{
    if (size >= reader->capacity - reader->copied_size) {
        const size_t capacity = 2 * reader->capacity + size + 1;
        char *const copies = realloc(reader->copies, capacity);
        if (!copies) {
            return NULL;
        }
        reader->copies = copies;
        reader->capacity = capacity;
    }
    return reader->copies + reader->copied_size;
}

/* The copies may yet move, so such a key gets its address only when the batch is complete. */
static inline enum row_fault keep_reserved(struct row_reader *reader, size_t size)
{
    if (reader->is_for_storing && size > SIFTKV_MAX_KEY_SIZE) {
        return ROW_TOO_LONG;
    }
    reader->keys[reader->key_count++] = (siftkv_slice){NULL, size};
    reader->copied_size += size;
    return ROW_OK;
}

static inline enum row_fault keep_copy(struct row_reader *reader, const void *data, size_t size)
{
    /* Every key that is too long is absent, so one byte too many does as well as all of them. */
    size = size > SIFTKV_MAX_KEY_SIZE ? SIFTKV_MAX_KEY_SIZE + 1 : size;
    char *const room = reserve(reader, size);
    if (!room) {
        return ROW_NO_MEMORY;
    }
    memcpy(room, data, size);
    return keep_reserved(reader, size);
}

static inline enum row_fault keep(struct row_reader *reader, const void *data, size_t size)
{
    if (reader->is_for_storing) {
        return keep_copy(reader, data, size);
    }
    reader->keys[reader->key_count++] = (siftkv_slice){data, size};
    return ROW_OK;
}

/* Widened to 64 bits. Elements need not be aligned. */
static inline uint64_t read_integer(const char *element, struct element_type type)
{
    union {
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } bytes;
    uint64_t number = (uint8_t)*element;
    if (type.size == 8) {
        memcpy(&bytes, element, 8);
        return type.is_swapped ? __builtin_bswap64(bytes.eight) : bytes.eight;
    }
    if (type.size == 4) {
        memcpy(&bytes, element, 4);
        number = type.is_swapped ? __builtin_bswap32(bytes.four) : bytes.four;
    } else if (type.size == 2) {
        memcpy(&bytes, element, 2);
        number = type.is_swapped ? __builtin_bswap16(bytes.two) : bytes.two;
    }
    const uint64_t sign_bit = (uint64_t)type.is_signed << (8 * type.size - 1);
    return (number ^ sign_bit) - sign_bit;
}

/* Returns the size, or 0 for a surrogate or a number past Unicode's end. */
static size_t encode_utf8(uint32_t point, char *out)
{
    if (point < 0x80) {
        *out = (char)point;
        return 1;
    }
    if (point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) {
        return 0;
    }
    const size_t size = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6) {
        out[i] = (char)(0x80 | (point & 0x3F));
    }
    out[0] = (char)(0xFF00U >> size | point); /* as many leading ones as there are bytes */
    return size;
}

static enum row_fault read_ucs4(struct row_reader *reader, const char *element,
                                struct element_type type)
{
    char *const room = reserve(reader, type.size); /* UTF-8 is never longer */
    if (!room) {
        return ROW_NO_MEMORY;
    }
    const struct element_type point_type = {.size = 4, .is_swapped = type.is_swapped};
    size_t end = type.size, size = 0;
    while (end > 0 && read_integer(element + end - 4, point_type) == 0) {
        end -= 4;
    }
    for (size_t at = 0; at < end; at += 4) {
        const size_t added =
            encode_utf8((uint32_t)read_integer(element + at, point_type), room + size);
        if (added == 0) {
            return ROW_BAD_TEXT;
        }
        size += added;
    }
    return keep_reserved(reader, size);
}

static enum row_fault read_offsets(struct row_reader *reader, const struct array *array,
                                   const char *element)
{
    const uint64_t start = read_integer(element, array->type);
    const uint64_t end = read_integer(element + array->stride, array->type);
    /* If all keys are empty, there may be no heap. */
    return keep(reader, end > start ? (const char *)array->heaps[0] + start : "", end - start);
}

static enum row_fault read_view(struct row_reader *reader, const struct array *array,
                                const char *element)
{
    struct {
        uint32_t size, prefix, heap, offset;
    } view;
    memcpy(&view, element, sizeof view);
    return keep(reader,
                view.size <= LARGEST_INLINE ? element + sizeof view.size
                                            : (const char *)array->heaps[view.heap] + view.offset,
                view.size);
}

static PyObject *object_at(const char *element)
{
    PyObject *object = NULL;
    memcpy(&object, element, sizeof(PyObject *));
    return object ? object : Py_None;
}

/* The key is copied, since another thread may drop the object during the lookups. */
static enum row_fault read_object(struct row_reader *reader, PyObject *object)
{
    Py_ssize_t size = 0;
    if (PyUnicode_CheckExact(object)) {
        const char *const text = PyUnicode_AsUTF8AndSize(object, &size);
        if (text) {
            return keep_copy(reader, text, (size_t)size);
        }
        PyErr_Clear(); /* `convert` fails too, and names the row */
    }
    PyObject *const key =
        PyBytes_CheckExact(object)
            ? Py_NewRef(object)
            : PyObject_CallFunction(reader->convert, "On", object, (Py_ssize_t)reader->row);
    char *data = NULL;
    const enum row_fault fault = key && PyBytes_AsStringAndSize(key, &data, &size) == 0
                                     ? keep_copy(reader, data, (size_t)size)
                                     : ROW_RAISED;
    Py_XDECREF(key);
    return fault;
}

static inline bool is_null(const struct array *array, size_t index)
{
    const size_t bit = array->first_bit + index;
    return array->validity ? !(array->validity[bit / 8] >> bit % 8 & 1)
                           : array->type.layout == NULLS;
}

static inline const char *element_at(const struct array *array, size_t index)
{
    return array->elements + (ptrdiff_t)index * array->stride;
}

static inline enum row_fault read_row(struct row_reader *reader, const struct chunk *chunk,
                                      size_t index)
{
    const struct array *array = &chunk->rows;
    if (chunk->has_dictionary && !is_null(array, index)) {
        index = read_integer(element_at(array, index), array->type);
        array = &chunk->dictionary;
        if (index >= array->count) {
            return ROW_BAD_INDEX;
        }
    }
    if (is_null(array, index)) {
        return ROW_NULL;
    }
    const char *const element = element_at(array, index);
    switch (array->type.layout) {
    case INTEGERS: {
        const uint64_t key = htole64(read_integer(element, array->type));
        return keep_copy(reader, &key, sizeof key);
    }
    case UCS4:
        return read_ucs4(reader, element, array->type);
    case OFFSETS:
        return read_offsets(reader, array, element);
    case VIEWS:
        return read_view(reader, array, element);
    case OBJECTS:
        if (index + PREFETCH_DISTANCE < array->count) {
            __builtin_prefetch(object_at(element_at(array, index + PREFETCH_DISTANCE)));
        }
        return read_object(reader, object_at(element));
    default:
        return keep(reader, element, array->type.size);
    }
}

/* Whether each element is its own key. */
static bool is_plain(const struct chunk *chunk)
{
    const struct element_type type = chunk->rows.type;
    const bool is_little_endian = type.is_swapped == (BYTE_ORDER == BIG_ENDIAN);
    return !chunk->has_dictionary && !chunk->rows.validity &&
           (type.layout == BYTES ||
            (type.layout == INTEGERS && type.size == 8 && is_little_endian));
}

/* As read_row for a stretch of plain rows, which saves a tenth of has_column's time. */
static void point_at_rows(struct row_reader *reader, struct array array)
{
    const size_t first = reader->chunk_row, room = reader->batch_limit - reader->key_count;
    const size_t count = array.count - first < room ? array.count - first : room;
    siftkv_slice *const keys = reader->keys + reader->key_count;
    for (size_t i = 0; i < count; i++) {
        keys[i] = (siftkv_slice){element_at(&array, first + i), array.type.size};
    }
    reader->key_count += count;
    reader->chunk_row += count;
    reader->row += count;
}

static inline bool has_room(const struct row_reader *reader)
{
    const size_t charge = reader->copied_size + (reader->key_count + 1) * ENTRY_CHARGE;
    return reader->key_count < reader->batch_limit &&
           charge + SIFTKV_MAX_KEY_SIZE <= SIFTKV_MAX_BATCH_SIZE;
}

static void read_rows(struct row_reader *reader, const struct chunk *chunk)
{
    for (; reader->chunk_row < chunk->rows.count && has_room(reader);
         reader->chunk_row++, reader->row++) {
        reader->fault = read_row(reader, chunk, reader->chunk_row);
        if (reader->fault != ROW_OK) {
            return;
        }
    }
}

void read_batch(struct row_reader *reader)
{
    reader->key_count = reader->copied_size = 0;
    reader->keys = reader->keys ? reader->keys : calloc(reader->batch_limit, sizeof *reader->keys);
    if (!reader->keys) {
        reader->fault = ROW_NO_MEMORY;
        return;
    }
    while (reader->row < reader->column->row_count && has_room(reader)) {
        const struct chunk *const chunk = &reader->column->chunks[reader->chunk_index];
        if (!reader->is_for_storing && is_plain(chunk)) {
            point_at_rows(reader, chunk->rows);
        } else {
            read_rows(reader, chunk);
        }
        if (reader->fault != ROW_OK) {
            return;
        }
        if (reader->chunk_row == chunk->rows.count) {
            reader->chunk_index++;
            reader->chunk_row = 0;
        }
    }
    for (size_t i = 0, offset = 0; reader->copies && i < reader->key_count; i++) {
        if (!reader->keys[i].data) {
            reader->keys[i].data = reader->copies + offset;
            offset += reader->keys[i].size;
        }
    }
}

static bool raise_for_row(const struct state *state, siftkv_status status, size_t row,
                          const char *complaint)
{
    char message[128];
    (void)snprintf(message, sizeof message, "row %zu %s", row, complaint);
    return raise_failure(state, status, message);
}

bool check_rows(const struct state *state, const struct row_reader *reader)
{
    switch (reader->fault) {
    case ROW_NULL:
        PyErr_Format(PyExc_TypeError, "row %zu is null; drop or fill the nulls first", reader->row);
        return false;
    case ROW_BAD_TEXT:
        return raise_for_row(state, SIFTKV_INVALID, reader->row, "is text that has no UTF-8");
    case ROW_BAD_INDEX:
        return raise_for_row(state, SIFTKV_INVALID, reader->row, "points outside its dictionary");
    case ROW_TOO_LONG:
        return raise_for_row(state, SIFTKV_TOO_BIG, reader->row,
                             "is longer than the 65535 bytes that a key may have");
    case ROW_NO_MEMORY:
        return raise_failure(state, SIFTKV_NO_MEMORY, "out of memory");
    default:
        return reader->fault == ROW_OK;
    }
}

void free_reader(struct row_reader *reader)
{
    free(reader->keys);
    free(reader->copies);
}
