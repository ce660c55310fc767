/* What makes the library safe to use from any Python program.
 *
 * The library forbids closing a thing during a call on it, or before the things made from it. A
 * Python program may do either. So each store, snapshot, cursor and loader is held by a lease, and
 * the leases form a tree: the process at the root, then each import of the extension, its stores,
 * and so on. Three rules hold:
 *
 *  1. A library object is touched only under its lease's lock, and without the GIL.
 *  2. No thread runs Python code or waits for the GIL while it holds such a lock. So a close can
 *     always wait for the lock, even in a signal handler or after daemon threads were stopped.
 *  3. The tree and the reference counts change only under the GIL. All interpreters that can
 *     import the extension share one, since Python refuses it to those that have their own. */
#ifndef SIFTKV_PYTHON_LEASE_H
#define SIFTKV_PYTHON_LEASE_H

#include "state.h"

#include <pthread.h>
#include <stdatomic.h>

enum lease_kind { LEASE_PROCESS, LEASE_MODULE, LEASE_HANDLE, LEASE_CURSOR, LEASE_LOADER };

struct lease {
    enum lease_kind kind;
    const struct state *state;
    void *object; /* the library's; set during a call on the parent, and NULL once closed */
    pthread_rwlock_t lock;
    atomic_bool is_closed; /* set when closing starts */
    atomic_bool closes_quickly;
    bool is_shared_store;
    size_t reference_count;
    struct lease *first_child, *next_sibling, **link; /* `link` is the pointer to this lease */
};

/* Sets `state->lease`, and arranges for forks and for closing what is still open at exit. */
bool start_module_lease(struct state *state);

/* Closes the children and then the lease itself, each once the calls on it have ended. It may be
 * repeated, from any thread. Raises and returns false if the library reports a failure. */
bool close_lease(struct lease *lease);

/* Its two steps, for a caller that takes the second on another thread, without the GIL. */
void close_children(struct lease *lease);
siftkv_status close_object(struct lease *lease);

void drop_lease(struct lease *lease);

/* For a thread without the GIL. Locking gives the library's object, or NULL if it is closed.
 * Unlock either way. */
void *lock_lease(struct lease *lease);
void unlock_lease(struct lease *lease);

/* A stretch of work in the library, during which other threads run:
 *
 *     struct call call = begin_call(lease);
 *     if (call.object) {
 *         call.status = siftkv_sync(call.object);
 *     }
 *     return none_if(end_call(&call));
 */
struct call {
    void *object;
    siftkv_status status;
    struct lease *lease;
    PyThreadState *thread;
    bool has_tried;
    bool has_raised; /* a signal's handler did, between two tries */
};

struct call begin_call(struct lease *lease);

/* For a call that may wait for another process, in place of `if (call.object)`:
 *
 *     while (needs_try(&call)) { ... }
 *
 * Rule 2 keeps signal handlers out of the library's callbacks. So every 50 ms the wait is
 * cancelled, which leaves the store as it was, the handlers run, and the call is made again. */
bool needs_try(struct call *call);

/* Whether this thread is in a call whose wait is to be cancelled. */
extern _Thread_local bool cancels_wait;

/* Whether an exception ended this thread's last such call while it waited. The close that follows
 * would wait for the same process, so it gives up at once, and one Ctrl-C ends the program. */
extern _Thread_local bool was_interrupted;

/* Raises and returns false if the status is a failure. */
bool end_call(const struct call *call);

static inline PyObject *none_if(bool has_succeeded)
{
    return has_succeeded ? Py_NewRef(Py_None) : NULL;
}

/* How each of the extension's objects starts. */
struct holder {
    PyObject base;
    struct lease *lease;
    PyObject *parent; /* kept alive, or dropping a store would close it under its scans */
};

static inline struct lease *lease_of(PyObject *holder)
{
    return ((struct holder *)holder)->lease;
}

static inline const struct state *state_of(PyObject *holder)
{
    return lease_of(holder)->state;
}

/* An object of this type, with an empty lease under that of `parent`: a holder or the module. */
PyObject *new_holder(PyTypeObject *type, enum lease_kind kind, PyObject *parent);

/* Ends the call that was to fill the lease. Gives the holder, or after a failure drops it. */
PyObject *finish_holder(PyObject *holder, const struct call *call);

PyObject *holder_close(PyObject *holder, PyObject *unused);
void holder_dealloc(PyObject *holder);

#endif
