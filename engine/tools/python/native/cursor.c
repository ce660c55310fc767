/* A scan. Giving up the GIL for each entry would cost more than reading it, so entries are read
 * ahead in chunks. Those start small and double, which keeps a short scan cheap. */
#include "answers.h"
#include "byte_strings.h"
#include "lease.h"
#include "methods.h"

enum { CHUNK_BYTES = 256 << 10, LARGEST_CHUNK_COUNT = 4096 };

/* What a scan yields, numbered as in siftkv/_reader.py. */
enum shape { KEYS, VALUES, PAIRS, PAIRS_WITH_EXPIRY };

/* In a chunk, each of these is followed by its key and value. */
struct header {
    size_t key_size, value_size;
    uint64_t expires_at_ms;
};

struct cursor {
    struct holder holder;
    enum shape shape;
    bool is_reversed;
    bool is_busy;   /* a thread is in cursor_next, perhaps without the GIL */
    bool has_ended; /* the chunk is the last */
    size_t chunk_count;
    char *chunk;
    size_t size, capacity, offset;
};

const int cursor_size = sizeof(struct cursor);

PyObject *handle_scan(PyObject *self, PyObject *arguments)
{
    siftkv_slice from = {0}, to = {0};
    int is_reversed = 0, shape = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&pi", parse_bound, &from, parse_bound, &to, &is_reversed,
                          &shape)) {
        return NULL;
    }
    struct cursor *const cursor =
        (struct cursor *)new_holder(state_of(self)->cursor_type, LEASE_CURSOR, self);
    if (!cursor) {
        return NULL;
    }
    cursor->shape = (enum shape)shape;
    cursor->is_reversed = is_reversed;
    cursor->chunk_count = 1;
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        siftkv_cursor *opened = NULL;
        call.status =
            siftkv_cursor_open(call.object, bound_or_null(&from), bound_or_null(&to), &opened);
        if (opened && is_reversed) {
            call.status = siftkv_cursor_seek_end(opened);
        }
        cursor->holder.lease->object = opened;
    }
    return finish_holder(&cursor->holder.base, &call);
}

static bool append(struct cursor *cursor, const void *data, size_t size)
{
    if (size > cursor->capacity - cursor->size) {
        const size_t capacity = 2 * cursor->size + size;
        char *const chunk = realloc(cursor->chunk, capacity);
        if (!chunk) {
            return false;
        }
        cursor->chunk = chunk;
        cursor->capacity = capacity;
    }
    if (size > 0) {
        memcpy(cursor->chunk + cursor->size, data, size);
        cursor->size += size;
    }
    return true;
}

/* False if memory ran out. */
static bool read_chunk(struct cursor *cursor, struct call *call)
{
    for (size_t i = 0; i < cursor->chunk_count && cursor->size < CHUNK_BYTES; i++) {
        siftkv_slice key = {0}, value = {0};
        call->status = (cursor->is_reversed ? siftkv_cursor_prev : siftkv_cursor_next)(
            call->object, &key, cursor->shape == KEYS ? NULL : &value);
        if (call->status != SIFTKV_OK) {
            break;
        }
        const struct header header = {key.size, value.size, siftkv_cursor_expiry(call->object)};
        if (!append(cursor, &header, sizeof header) || !append(cursor, key.data, key.size) ||
            !append(cursor, value.data, value.size)) {
            return false;
        }
    }
    return true;
}

static bool refill(struct cursor *cursor)
{
    cursor->size = cursor->offset = 0;
    struct call call = begin_call(cursor->holder.lease);
    const bool has_room = !call.object || read_chunk(cursor, &call);
    if (!end_call(&call) ||
        !(has_room || raise_failure(call.lease->state, SIFTKV_NO_MEMORY, "out of memory"))) {
        return false;
    }
    cursor->has_ended = call.status == SIFTKV_END;
    cursor->chunk_count *= cursor->chunk_count < LARGEST_CHUNK_COUNT ? 2 : 1;
    return PyErr_CheckSignals() == 0; /* list(db) would not look for Ctrl-C */
}

static PyObject *take_entry(struct cursor *cursor)
{
    struct header header;
    memcpy(&header, cursor->chunk + cursor->offset, sizeof header);
    const char *const data = cursor->chunk + cursor->offset + sizeof header;
    const siftkv_slice key = {data, header.key_size}, value = {data + key.size, header.value_size};
    cursor->offset += sizeof header + key.size + value.size;
    switch (cursor->shape) {
    case KEYS:
        return from_slice(key);
    case VALUES:
        return from_slice(value);
    case PAIRS:
        return Py_BuildValue("NN", from_slice(key), from_slice(value));
    default:
        return Py_BuildValue("NNN", from_slice(key), from_slice(value),
                             from_expiry(header.expires_at_ms));
    }
}

static PyObject *step(struct cursor *cursor)
{
    if (cursor->offset == cursor->size && !cursor->has_ended && !refill(cursor)) {
        return NULL;
    }
    return cursor->offset < cursor->size ? take_entry(cursor) : NULL;
}

PyObject *cursor_next(PyObject *self)
{
    struct cursor *const cursor = (struct cursor *)self;
    if (cursor->is_busy) {
        raise_failure(state_of(self), SIFTKV_BUSY, "another thread is reading from this scan");
        return NULL;
    }
    if (lease_of(self)->is_closed) {
        if (!cursor->has_ended || cursor->offset < cursor->size) {
            raise_failure(state_of(self), CLOSED, NULL);
        }
        return NULL;
    }
    cursor->is_busy = true;
    PyObject *const entry = step(cursor);
    cursor->is_busy = false;
    if (!entry) {
        /* At the end this lets go of the files. After a failure it keeps the scan from going on
         * with entries missing, or from seeming complete. */
        cursor->has_ended = !PyErr_Occurred();
        (void)close_lease(lease_of(self));
    }
    return entry;
}

PyObject *cursor_enter(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return Py_NewRef(self);
}

void cursor_dealloc(PyObject *self)
{
    free(((struct cursor *)self)->chunk);
    holder_dealloc(self);
}
