/* siftkv._native: its types and their methods. Those without an underscore are public as they are,
 * since a Python function around a lookup would take longer than the lookup. The classes in
 * siftkv/ give the others their keywords, defaults and checks. Start reading at lease.h. */
#include "byte_strings.h"
#include "lease.h"
#include "methods.h"

/* Python keeps every function of a type as a void pointer, which ISO C does not provide for. */
#define SLOT(function) (__extension__(void *)(function))

static PyMethodDef handle_methods[] = {
    {"get", (PyCFunction)(void (*)(void))handle_get, METH_FASTCALL | METH_KEYWORDS,
     "get($self, key, /, default=None)\n--\n\nThe key's value, or `default` if it is absent."},
    {"has_many", handle_has_many, METH_O,
     "has_many($self, keys, /)\n--\n\nFor each key, whether it is stored, all at one moment."},
    {"get_many", handle_get_many, METH_O,
     "get_many($self, keys, /)\n--\n\nFor each key, its value or None, all at one moment."},
    {"has_prefix", handle_has_prefix, METH_O,
     "has_prefix($self, prefix, /)\n--\n\nWhether any key starts with `prefix`."},
    {"expiry", handle_expiry, METH_O,
     "expiry($self, key, /)\n--\n\nWhen the key expires, as time.time() counts, or None for "
     "never.\nRaises KeyError if it is absent."},
    {"preload", handle_preload, METH_NOARGS,
     "preload($self, /)\n--\n\nLoad all filters and indexes now, so that forks share them."},
    {"use_filters", handle_use_filters, METH_O,
     "use_filters($self, use, /)\n--\n\nSet whether lookups ask the filters. No answer changes."},
    {"stats", handle_stats, METH_NOARGS,
     "stats($self, /)\n--\n\nThe counters and sizes of siftkv_stats, by name."},
    {"health", handle_health, METH_NOARGS,
     "health($self, /)\n--\n\nRaise the failure for which the store refuses writes, if there is "
     "one. It does no I/O."},
    {"close", (PyCFunction)(void (*)(void))handle_close, METH_VARARGS | METH_KEYWORDS,
     "close($self, /, *, quickly=False)\n--\n\nClose this and its scans and snapshots, once other "
     "threads' calls have ended.\nA writer syncs first, and unless `quickly` does a share of the "
     "compaction that is due.\nClosing again does nothing."},
    {"_snapshot", handle_snapshot, METH_O, NULL},
    {"_has_column", handle_has_column, METH_VARARGS, NULL},
    {"_add_column", handle_add_column, METH_VARARGS, NULL},
    {"_count", handle_count, METH_VARARGS, NULL},
    {"_scan", handle_scan, METH_VARARGS, NULL},
    {"_put", handle_put, METH_VARARGS, NULL},
    {"_add_many", handle_add_many, METH_VARARGS, NULL},
    {"_get_or_put", handle_get_or_put, METH_VARARGS, NULL},
    {"_write", handle_write, METH_O, NULL},
    {"_delete_range", handle_delete_range, METH_VARARGS, NULL},
    {"_load", handle_load, METH_VARARGS, NULL},
    {"_sync", handle_sync, METH_NOARGS, NULL},
    {"_flush", handle_flush, METH_NOARGS, NULL},
    {"_wait_idle", handle_wait_idle, METH_NOARGS, NULL},
    {"_refresh", handle_refresh, METH_NOARGS, NULL},
    {"_compact", handle_compact, METH_O, NULL},
    {"_backup", handle_backup, METH_VARARGS, NULL},
    {"_files", handle_files, METH_NOARGS, NULL},
    {"_events", handle_events, METH_O, NULL},
    {"_explain", handle_explain, METH_O, NULL},
    {0}};

static PyGetSetDef handle_attributes[] = {
    {"closed", handle_is_closed, NULL, "Whether it has been closed.", NULL}, {0}};

static PyMethodDef cursor_methods[] = {
    {"close", holder_close, METH_NOARGS,
     "close($self, /)\n--\n\nLet go of the scan's memory and files before its end."},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {"__enter__", cursor_enter, METH_NOARGS, NULL},
    {"__exit__", holder_close, METH_VARARGS, NULL},
    {0}};

static PyObject *module_to_bytes(PyObject *Py_UNUSED(module), PyObject *object)
{
    return to_bytes(object);
}

static PyMethodDef functions[] = {{"to_bytes", module_to_bytes, METH_O, NULL},
                                  {"open", module_open, METH_VARARGS, NULL},
                                  {"examine", module_examine, METH_VARARGS, NULL},
                                  {0}};

/* Only this extension can make their instances, so each has a lease. */
static bool add_type(PyObject *module, PyType_Spec spec, PyTypeObject **type)
{
    spec.flags |= Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE;
    *type = (PyTypeObject *)PyType_FromModuleAndSpec(module, &spec, NULL);
    return *type && PyModule_AddType(module, *type) == 0;
}

static bool add_types(PyObject *module, struct state *state)
{
    PyType_Slot handle[] = {
        {Py_tp_dealloc, SLOT(holder_dealloc)},     {Py_sq_contains, SLOT(handle_contains)},
        {Py_mp_subscript, SLOT(handle_subscript)}, {Py_tp_methods, handle_methods},
        {Py_tp_getset, handle_attributes},         {0}};
    static char cursor_doc[] = "An iterator over one moment of a store.";
    PyType_Slot cursor[] = {{Py_tp_doc, cursor_doc},
                            {Py_tp_dealloc, SLOT(cursor_dealloc)},
                            {Py_tp_iter, SLOT(PyObject_SelfIter)},
                            {Py_tp_iternext, SLOT(cursor_next)},
                            {Py_tp_methods, cursor_methods},
                            {0}};
    PyType_Slot loader[] = {{Py_tp_dealloc, SLOT(holder_dealloc)}, {0}};
    const int size = sizeof(struct holder);
    return add_type(module,
                    (PyType_Spec){"siftkv._native.Handle", size, 0, Py_TPFLAGS_BASETYPE, handle},
                    &state->handle_type) &&
           add_type(module, (PyType_Spec){"siftkv._native.Scan", cursor_size, 0, 0, cursor},
                    &state->cursor_type) &&
           add_type(module, (PyType_Spec){"siftkv._native._Loader", size, 0, 0, loader},
                    &state->loader_type);
}

static int fill_module(PyObject *module)
{
    struct state *const state = PyModule_GetState(module);
    const bool is_filled =
        import_errors(state) && add_types(module, state) && start_module_lease(state) &&
        PyModule_AddStringConstant(module, "version", siftkv_version()) == 0 &&
        PyModule_AddStringConstant(module, "probe_path", siftkv_probe_path()) == 0;
    return is_filled ? 0 : -1;
}

/* Py_VISIT needs these names. There is no function to clear the state: the collector breaks the
 * circle between a module and its types at the types. */
static int traverse_module(PyObject *module, visitproc visit, void *arg)
{
    const struct state *const state = PyModule_GetState(module);
    Py_VISIT(state->error_classes);
    Py_VISIT(state->handle_type);
    Py_VISIT(state->cursor_type);
    Py_VISIT(state->loader_type);
    return 0;
}

/* Every store keeps its module alive, so none is left by now. */
static void free_module(void *module)
{
    const struct state *const state = PyModule_GetState(module);
    Py_XDECREF(state->error_classes);
    Py_XDECREF((PyObject *)state->handle_type);
    Py_XDECREF((PyObject *)state->cursor_type);
    Py_XDECREF((PyObject *)state->loader_type);
    if (state->lease) {
        drop_lease(state->lease);
    }
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, SLOT(fill_module)}, {0}};
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT,  .m_name = "siftkv._native", .m_size = sizeof(struct state),
        .m_methods = functions, .m_slots = slots,           .m_traverse = traverse_module,
        .m_free = free_module};
    return PyModuleDef_Init(&definition);
}
