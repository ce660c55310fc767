/* What each file gives to the tables of module.c. siftkv/_native.pyi has the Python signatures. */
#ifndef SIFTKV_PYTHON_METHODS_H
#define SIFTKV_PYTHON_METHODS_H

#include <Python.h>
#include <siftkv/siftkv.h>

/* handle.c */
PyObject *module_open(PyObject *module, PyObject *arguments);
PyObject *handle_snapshot(PyObject *self, PyObject *type);
PyObject *handle_close(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *handle_is_closed(PyObject *self, void *unused);

/* lookups.c */
int handle_contains(PyObject *self, PyObject *key);
PyObject *handle_subscript(PyObject *self, PyObject *key);
PyObject *handle_get(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *names);
PyObject *handle_expiry(PyObject *self, PyObject *key);
PyObject *handle_has_prefix(PyObject *self, PyObject *prefix);
PyObject *handle_has_many(PyObject *self, PyObject *iterable);
PyObject *handle_get_many(PyObject *self, PyObject *iterable);
PyObject *handle_count(PyObject *self, PyObject *arguments);

/* writes.c */
siftkv_status put_absent(siftkv *db, const siftkv_slice *keys, const siftkv_slice *values,
                         size_t count, uint64_t expires_at_ms, bool *inserted);
PyObject *handle_put(PyObject *self, PyObject *arguments);
PyObject *handle_add_many(PyObject *self, PyObject *arguments);
PyObject *handle_get_or_put(PyObject *self, PyObject *arguments);
PyObject *handle_write(PyObject *self, PyObject *operations);
PyObject *handle_delete_range(PyObject *self, PyObject *arguments);

/* masks.c */
PyObject *handle_has_column(PyObject *self, PyObject *arguments);
PyObject *handle_add_column(PyObject *self, PyObject *arguments);

/* loader.c */
PyObject *handle_load(PyObject *self, PyObject *arguments);

/* cursor.c */
extern const int cursor_size;
PyObject *handle_scan(PyObject *self, PyObject *arguments);
PyObject *cursor_next(PyObject *self);
PyObject *cursor_enter(PyObject *self, PyObject *unused);
void cursor_dealloc(PyObject *self);

/* upkeep.c */
PyObject *handle_sync(PyObject *self, PyObject *unused);
PyObject *handle_flush(PyObject *self, PyObject *unused);
PyObject *handle_wait_idle(PyObject *self, PyObject *unused);
PyObject *handle_refresh(PyObject *self, PyObject *unused);
PyObject *handle_health(PyObject *self, PyObject *unused);
PyObject *handle_preload(PyObject *self, PyObject *unused);
PyObject *handle_use_filters(PyObject *self, PyObject *use);
PyObject *handle_compact(PyObject *self, PyObject *progress);
PyObject *handle_backup(PyObject *self, PyObject *arguments);

/* reports.c */
PyObject *handle_stats(PyObject *self, PyObject *unused);
PyObject *handle_files(PyObject *self, PyObject *unused);
PyObject *handle_events(PyObject *self, PyObject *after);
PyObject *handle_explain(PyObject *self, PyObject *key);
PyObject *module_examine(PyObject *module, PyObject *arguments);

#endif
