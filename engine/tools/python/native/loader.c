/* A bulk load. It takes a chunk of entries from the iterable, adds them while other threads run,
 * and so on. The iterable's code thus runs between calls of the library, and may do what it likes.
 */
#include "byte_strings.h"
#include "job.h"
#include "methods.h"

enum { CHUNK_STRING_COUNT = 16384, CHUNK_BYTES = 1 << 20 };

static bool append_pair(const struct state *state, struct byte_strings *chunk, PyObject *entry)
{
    PyObject *const pair = PySequence_Tuple(entry);
    if (!pair) {
        return false;
    }
    const bool is_added =
        PyTuple_Size(pair) == 2
            ? append_string(chunk, PyTuple_GetItem(pair, 0)) &&
                  append_string(chunk, PyTuple_GetItem(pair, 1))
            : raise_failure(state, SIFTKV_INVALID, "an entry must be a key or a pair");
    Py_DECREF(pair);
    return is_added;
}

static bool append_lone_key(struct byte_strings *chunk, PyObject *key)
{
    PyObject *const empty = PyBytes_FromString("");
    const bool is_added = empty && append_string(chunk, key) && append_string(chunk, empty);
    Py_XDECREF(empty);
    return is_added;
}

/* Whatever is bytes-like is a key, but for a NumPy row or record of two, which is a pair. */
static bool is_lone_key(PyObject *entry)
{
    if (PyTuple_Check(entry) || PyList_Check(entry)) {
        return false;
    }
    if (is_string(entry)) {
        return true;
    }
    PyObject *const view = PyMemoryView_FromObject(entry);
    const bool is_key =
        view && !(PyObject_HasAttrString(entry, "dtype") && PyObject_Size(entry) == 2);
    Py_XDECREF(view);
    PyErr_Clear(); /* it has no buffer, or no length */
    return is_key;
}

/* Keys and values take turns in the chunk. False at the iterator's end, or after raising. */
static bool fill_chunk(const struct lease *loader, struct byte_strings *chunk, PyObject *iterator)
{
    for (size_t size = 0; size < CHUNK_BYTES && chunk->count < CHUNK_STRING_COUNT;) {
        if (loader->is_closed) { /* a slow iterable could take hours to fill the chunk */
            return raise_failure(loader->state, CLOSED, NULL);
        }
        PyObject *const entry = PyIter_Next(iterator);
        const bool is_added =
            entry && (is_lone_key(entry) ? append_lone_key(chunk, entry)
                                         : append_pair(loader->state, chunk, entry));
        Py_XDECREF(entry);
        if (!is_added) {
            return false;
        }
        size += chunk->slices[chunk->count - 2].size + chunk->slices[chunk->count - 1].size;
    }
    return true;
}

static bool add_chunk(struct lease *loader, const struct byte_strings *chunk,
                      uint64_t expires_at_ms)
{
    struct call call = begin_call(loader);
    call.status = call.object ? SIFTKV_OK : CLOSED;
    for (size_t i = 0; i < chunk->count && call.status == SIFTKV_OK; i += 2) {
        const siftkv_slice key = chunk->slices[i], value = chunk->slices[i + 1];
        call.status = expires_at_ms
                          ? siftkv_loader_add_until(call.object, key, value, expires_at_ms)
                          : siftkv_loader_add(call.object, key, value);
    }
    return end_call(&call);
}

static bool add_all(struct lease *loader, PyObject *entries, uint64_t expires_at_ms)
{
    PyObject *const iterator = iterate_many(entries);
    for (bool goes_on = iterator != NULL; goes_on;) {
        struct byte_strings chunk = {0};
        const bool has_more = fill_chunk(loader, &chunk, iterator);
        goes_on = !PyErr_Occurred() && add_chunk(loader, &chunk, expires_at_ms) &&
                  PyErr_CheckSignals() == 0 && has_more;
        free_strings(&chunk);
    }
    Py_XDECREF(iterator);
    return !PyErr_Occurred();
}

static siftkv_status commit(void *loader, const char *Py_UNUSED(path), FILE *output)
{
    const siftkv_status status = siftkv_loader_commit(loader);
    (void)fprintf(output, "%" PRIu64, siftkv_loader_key_count(loader));
    return status;
}

static PyObject *open_loader(PyObject *store, siftkv_load_mode mode)
{
    PyObject *const holder = new_holder(state_of(store)->loader_type, LEASE_LOADER, store);
    if (!holder) {
        return NULL;
    }
    struct call call = begin_call(lease_of(store));
    while (needs_try(&call)) {
        siftkv_loader *loader = NULL;
        call.status = siftkv_loader_open(call.object, mode, &loader);
        lease_of(holder)->object = loader;
    }
    return finish_holder(holder, &call);
}

PyObject *handle_load(PyObject *self, PyObject *arguments)
{
    PyObject *entries = NULL, *progress = NULL;
    int replaces = 0;
    unsigned long long expires_at_ms = 0;
    if (!PyArg_ParseTuple(arguments, "OpKO", &entries, &replaces, &expires_at_ms, &progress)) {
        return NULL;
    }
    PyObject *const loader = open_loader(self, replaces ? SIFTKV_LOAD_REPLACE : SIFTKV_LOAD_MERGE);
    PyObject *const key_count = loader && add_all(lease_of(loader), entries, expires_at_ms)
                                    ? run_job(lease_of(loader), commit, "", progress)
                                    : NULL;
    Py_XDECREF(loader);
    return key_count;
}
