/* What the library tells of a store. Its callbacks run without the GIL, so they write text, with a
 * NUL after each record and spaces between the fields. siftkv/_reports.py reads that. */
#include "byte_strings.h"
#include "job.h"
#include "methods.h"

PyObject *handle_stats(PyObject *self, PyObject *Py_UNUSED(unused))
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = siftkv_read_stats(call.object, &stats);
    }
    if (!end_call(&call)) {
        return NULL;
    }
#define FIELD(name) #name, (unsigned long long)stats.name
    return Py_BuildValue("{sKsKsKsKsK sKsKsKsKsK sKsKsKsKsK sKsKsKsKsK sKsKsKsK}", FIELD(lookups),
                         FIELD(filter_probes), FIELD(filter_rejections), FIELD(false_positives),
                         FIELD(block_reads), FIELD(bytes_written), FIELD(entry_count),
                         FIELD(file_count), FIELD(run_count), FIELD(disk_bytes),
                         FIELD(filter_bytes), FIELD(index_bytes), FIELD(memtable_bytes),
                         FIELD(cache_bytes), FIELD(cache_hits), FIELD(writes), FIELD(syncs),
                         FIELD(flushes), FIELD(compaction_steps), FIELD(stalls), FIELD(stall_ns),
                         FIELD(compaction_due_bytes), FIELD(room_bytes), FIELD(loaded_bytes));
#undef FIELD
}

static void write_hex(FILE *output, siftkv_slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        (void)fprintf(output, "%02x", ((const uint8_t *)bytes.data)[i]);
    }
    (void)fputc(' ', output);
}

static void write_file(void *output, const siftkv_file_info *file)
{
    (void)fprintf(output, "%s %d ", file->name, (int)file->filtering);
    write_hex(output, file->smallest_key);
    write_hex(output, file->largest_key);
    /* As bytes, because the program's locale decides how printf writes a decimal point. */
    write_hex(output, (siftkv_slice){&file->filter_bits_per_key, sizeof(double)});
    write_hex(output, (siftkv_slice){&file->expected_rate, sizeof(double)});
    const uint64_t numbers[] = {
        file->run,        file->entry_count,  file->deletion_count, file->expiring_count,
        file->disk_bytes, file->filter_bytes, file->index_bytes,    file->probe_count,
        file->prefix_size};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        (void)fprintf(output, i > 0 ? " %" PRIu64 : "%" PRIu64, numbers[i]);
    }
    (void)fputc('\0', output);
}

static void write_step(void *output, const siftkv_step *step)
{
    (void)fprintf(output, "%d %d %" PRIu64 " %s%c", (int)step->outcome, step->in_memtable,
                  step->run, step->file ? step->file : "", '\0');
}

static void write_event(void *output, const siftkv_event *event)
{
    (void)fprintf(output, "%" PRIu64 " %" PRIu64 " %d %" PRIu64 " %s%c", event->number,
                  event->time_ms, (int)event->kind, event->duration_ns, event->message, '\0');
}

/* Explains the key, or lists the events after a number, or given neither lists the files. */
static PyObject *describe(PyObject *self, const siftkv_slice *key, const uint64_t *after)
{
    char *text = NULL;
    size_t size = 0;
    FILE *const output = open_memstream(&text, &size);
    if (!output) {
        return PyErr_NoMemory();
    }
    struct call call = begin_call(lease_of(self));
    if (call.object) {
        call.status = key     ? siftkv_explain(call.object, *key, write_step, output)
                      : after ? siftkv_list_events(call.object, *after, write_event, output)
                              : siftkv_list_files(call.object, write_file, output);
    }
    const bool has_failed = ferror(output);
    const bool is_whole = fclose(output) == 0 && !has_failed;
    PyObject *records = NULL;
    if (end_call(&call)) {
        records = is_whole ? PyBytes_FromStringAndSize(text, (Py_ssize_t)size) : PyErr_NoMemory();
    }
    free(text);
    return records;
}

PyObject *handle_files(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return describe(self, NULL, NULL);
}

PyObject *handle_events(PyObject *self, PyObject *after)
{
    const uint64_t number = PyLong_AsUnsignedLongLong(after);
    return PyErr_Occurred() ? NULL : describe(self, NULL, &number);
}

PyObject *handle_explain(PyObject *self, PyObject *key)
{
    siftkv_slice slice;
    PyObject *const owner = to_slice(key, &slice);
    PyObject *const records = owner ? describe(self, &slice, NULL) : NULL;
    Py_XDECREF(owner);
    return records;
}

static void write_finding(void *output, const siftkv_finding *finding)
{
    (void)fprintf(output, "%d %s%c", (int)finding->kind, finding->message, '\0');
}

static siftkv_status verify(void *Py_UNUSED(state), const char *path, FILE *output)
{
    const siftkv_status status = siftkv_verify(path, write_finding, job_goes_on, output);
    return status == SIFTKV_CORRUPT && ftell(output) > 0 ? SIFTKV_OK : status;
}

static siftkv_status repair(void *Py_UNUSED(state), const char *path, FILE *output)
{
    return siftkv_repair(path, write_finding, job_goes_on, output);
}

PyObject *module_examine(PyObject *module, PyObject *arguments)
{
    const struct state *const state = PyModule_GetState(module);
    const char *path = NULL;
    int repairs = 0;
    PyObject *progress = NULL;
    return PyArg_ParseTuple(arguments, "ypO", &path, &repairs, &progress)
               ? run_job(state->lease, repairs ? repair : verify, path, progress)
               : NULL;
}
