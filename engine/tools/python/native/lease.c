#include "lease.h"

static struct lease process_lease = {.kind = LEASE_PROCESS, .lock = PTHREAD_RWLOCK_INITIALIZER};

/* Threads may share a handle, but a cursor or loader serves one at a time. */
static bool serves_many(const struct lease *lease)
{
    return lease->kind != LEASE_CURSOR && lease->kind != LEASE_LOADER;
}

void *lock_lease(struct lease *lease)
{
    if (serves_many(lease)) {
        pthread_rwlock_rdlock(&lease->lock);
    } else {
        pthread_rwlock_wrlock(&lease->lock);
    }
    return lease->is_closed ? NULL : lease->object;
}

void unlock_lease(struct lease *lease)
{
    pthread_rwlock_unlock(&lease->lock);
}

struct call begin_call(struct lease *lease)
{
    struct call call = {.status = CLOSED, .lease = lease, .thread = PyEval_SaveThread()};
    call.object = lock_lease(lease);
    return call;
}

_Thread_local bool cancels_wait, was_interrupted;

bool needs_try(struct call *call)
{
    cancels_wait = false;
    if (call->has_tried && call->status == SIFTKV_CANCELLED) {
        unlock_lease(call->lease);
        PyEval_RestoreThread(call->thread);
        const bool has_raised = PyErr_CheckSignals() < 0;
        *call = begin_call(call->lease);
        call->has_raised = has_raised;
    }
    was_interrupted = call->has_raised;
    cancels_wait = call->object && !call->has_tried && !call->has_raised;
    call->has_tried = true;
    return cancels_wait;
}

bool end_call(const struct call *call)
{
    unlock_lease(call->lease);
    PyEval_RestoreThread(call->thread);
    return call->status >= 0 ||
           (!call->has_raised &&
            raise_failure(call->lease->state, call->status, siftkv_last_error()));
}

/* ---- Closing ---- */

static siftkv_status close_handle(siftkv *db, bool is_quick)
{
    cancels_wait = was_interrupted;
    const siftkv_status status = is_quick ? siftkv_close_quickly(db) : siftkv_close(db);
    cancels_wait = false;
    if (status == SIFTKV_CANCELLED) { /* raising this would hide the exception that caused it */
        (void)fputs("siftkv: a close was interrupted, so the last writes may not be synced\n",
                    stderr);
        return SIFTKV_OK;
    }
    return status == SIFTKV_BUSY ? SIFTKV_OK : status; /* only after a fork: see below */
}

siftkv_status close_object(struct lease *lease)
{
    pthread_rwlock_wrlock(&lease->lock);
    void *const object = lease->object;
    lease->object = NULL;
    siftkv_status status = SIFTKV_OK;
    if (lease->kind == LEASE_CURSOR) {
        siftkv_cursor_close(object);
    } else if (lease->kind == LEASE_LOADER) {
        siftkv_loader_close(object);
    } else if (lease->kind == LEASE_HANDLE) {
        status = close_handle(object, lease->closes_quickly);
    }
    pthread_rwlock_unlock(&lease->lock);
    return status;
}

static siftkv_status wait_for_calls(struct lease *lease)
{
    pthread_rwlock_wrlock(&lease->lock);
    pthread_rwlock_unlock(&lease->lock);
    return SIFTKV_OK;
}

static siftkv_status without_gil(siftkv_status (*step)(struct lease *), struct lease *lease)
{
    PyThreadState *const thread = Py_IsInitialized() ? PyEval_SaveThread() : NULL;
    const siftkv_status status = step(lease);
    if (thread) {
        PyEval_RestoreThread(thread);
    }
    return status;
}

static void leave_tree(struct lease *lease)
{
    if (lease->link) {
        *lease->link = lease->next_sibling;
        if (lease->next_sibling) {
            lease->next_sibling->link = lease->link;
        }
        lease->link = NULL;
    }
}

void drop_lease(struct lease *lease)
{
    if (--lease->reference_count == 0) {
        leave_tree(lease);
        free(lease);
    }
}

static siftkv_status close_tree(struct lease *lease);

void close_children(struct lease *lease)
{
    lease->is_closed = true;
    if (lease->first_child) {
        (void)without_gil(wait_for_calls, lease); /* a call may be making one of them */
    }
    while (lease->first_child) {
        struct lease *const child = lease->first_child;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the one before has left the tree
        child->reference_count++; /* its holder may go while we wait */
        /* Only a writer can fail, and it is a child only of a module, closed at exit. */
        if (close_tree(child) < 0) {
            (void)fprintf(stderr, "siftkv: %s\n", siftkv_last_error());
        }
        drop_lease(child);
    }
}

static siftkv_status close_tree(struct lease *lease)
{
    close_children(lease);
    const siftkv_status status = without_gil(close_object, lease);
    leave_tree(lease);
    return status;
}

bool close_lease(struct lease *lease)
{
    const siftkv_status status = close_tree(lease);
    return status >= 0 || raise_failure(lease->state, status, siftkv_last_error());
}

/* ---- The process ---- */

static bool handles_fork, handles_exit;

/* The child has none of the threads that held locks. A cursor or loader that one of them was
 * changing can be neither used nor freed, and then the library will not free its handle either. */
static void mend_after_fork(struct lease *lease)
{
    if (!serves_many(lease) && pthread_rwlock_trywrlock(&lease->lock) != 0) {
        lease->object = NULL;
    }
    pthread_rwlock_init(&lease->lock, NULL);
    for (struct lease *child = lease->first_child; child; child = child->next_sibling) {
        mend_after_fork(child);
    }
}

static void after_fork_in_child(void)
{
    mend_after_fork(&process_lease);
}

/* Runs after the last Python code, so atexit functions and finalizers can use their stores. */
static void at_exit(void)
{
    (void)close_tree(&process_lease);
    handles_exit = false; /* a program that embeds Python may start it again */
}

static struct lease *new_lease(enum lease_kind kind, const struct state *state,
                               struct lease *parent)
{
    struct lease *const lease = malloc(sizeof *lease);
    if (!lease) {
        PyErr_NoMemory();
        return NULL;
    }
    *lease = (struct lease){.kind = kind,
                            .state = state,
                            .lock = PTHREAD_RWLOCK_INITIALIZER,
                            .reference_count = 1,
                            .next_sibling = parent->first_child,
                            .link = &parent->first_child};
    if (lease->next_sibling) {
        lease->next_sibling->link = &lease->next_sibling;
    }
    parent->first_child = lease;
    return lease;
}

bool start_module_lease(struct state *state)
{
    handles_fork = handles_fork || pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
    handles_exit = handles_exit || Py_AtExit(at_exit) == 0;
    if (!handles_fork || !handles_exit) {
        PyErr_SetString(PyExc_ImportError, "there is no room for siftkv's fork and exit handlers");
        return false;
    }
    state->lease = new_lease(LEASE_MODULE, state, &process_lease);
    if (state->lease) {
        state->lease->object = state; /* anything but NULL, which would mean closed */
    }
    return state->lease != NULL;
}

/* ---- Holders ---- */

PyObject *new_holder(PyTypeObject *type, enum lease_kind kind, PyObject *parent)
{
    struct lease *const above = PyModule_Check(parent)
                                    ? ((struct state *)PyModule_GetState(parent))->lease
                                    : lease_of(parent);
    struct lease *const lease = new_lease(kind, above->state, above);
    if (!lease) {
        return NULL;
    }
    struct holder *const holder = (struct holder *)PyType_GenericAlloc(type, 0);
    if (!holder) {
        drop_lease(lease);
        return NULL;
    }
    holder->lease = lease;
    holder->parent = Py_NewRef(parent);
    return &holder->base;
}

PyObject *finish_holder(PyObject *holder, const struct call *call)
{
    if (!end_call(call)) {
        Py_CLEAR(holder);
    }
    return holder;
}

PyObject *holder_close(PyObject *holder, PyObject *Py_UNUSED(unused))
{
    return none_if(close_lease(lease_of(holder)));
}

void holder_dealloc(PyObject *holder)
{
    PyTypeObject *const type = Py_TYPE(holder);
    PyObject *raised_type = NULL, *raised = NULL, *traceback = NULL;
    PyErr_Fetch(&raised_type, &raised, &traceback);
    if (!close_lease(lease_of(holder))) {
        PyErr_WriteUnraisable((PyObject *)type);
    }
    PyErr_Restore(raised_type, raised, traceback);
    drop_lease(lease_of(holder));
    Py_DECREF(((struct holder *)holder)->parent);
    (__extension__(freefunc) PyType_GetSlot(type, Py_tp_free))(holder);
    Py_DECREF(type);
}
