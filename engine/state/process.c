#include "engine/state/process.h"

#include <time.h>

#include "engine/state/scheduler.h"
#include "engine/state/sharing.h"
#include "engine/tuning.h"

/* Every open store, so that a forked child can make each of them safe. */
static struct store *open_stores;
static pthread_mutex_t open_stores_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool handles_fork;

/* ---- Fork ---- */

/* The child has only the forking thread, so no other may hold a lock that the child will need. */
static void before_fork(void)
{
    pthread_mutex_lock(&open_stores_mutex);
    for (struct store *store = open_stores; store; store = store->next_open) {
        store->has_forked |= store->is_open;
        pthread_mutex_lock(&store->view_mutex);
        pthread_mutex_lock(&store->mutex);
        siftkv_cache_lock(store->cache);
    }
}

static void after_fork(void)
{
    for (struct store *store = open_stores; store; store = store->next_open) {
        siftkv_cache_unlock(store->cache);
        pthread_mutex_unlock(&store->mutex);
        pthread_mutex_unlock(&store->view_mutex);
    }
    pthread_mutex_unlock(&open_stores_mutex);
}

/* Trades the directory's descriptor for one that shares no lock with it. A member takes its own
 * lock before it lets go of its parent's, so that the group is never without one. */
static int reopen_directory(struct store *store, bool as_member)
{
    struct directory *const home = &store->home;
    const int old = home->descriptor;
    const int fresh = open_retrying(home->fs, old, ".", OPEN_DIRECTORY);
    home->descriptor = MAX(fresh, -1);
    const int result = fresh >= 0 && as_member ? siftkv_become_member(store) : MIN(fresh, 0);
    home->fs->close(home->fs, old);
    return result;
}

/* A shared handle starts again as a new member, with the parent's mapping and lock file. */
static bool rejoin(struct store *store)
{
    if (reopen_directory(store, true) < 0) {
        return false;
    }
    store->failure = SIFTKV_OK;
    store->home.has_failed_sync = store->is_manifest_unsure = false;
    store->has_loader = false;
    store->added_bytes = 0;
    store->counters = (struct counters){0};
    store->event_count = 0;
    siftkv_scheduler_reset(store->scheduler);
    return true;
}

/* The child may never use the handle, and must not keep retired files alive. So it drops the view,
 * and its first call loads one. Only a preloaded view is worth keeping, and a thread to watch it.
 */
static void disown_writer(struct store *store)
{
    const bool was_writing = !store->is_shared && store->control->holders[WRITE_LOCK] != 0;
    if (was_writing) { /* another thread may have been halfway through growing it */
        store->record = (siftkv_buffer){0};
    }
    const bool is_member = store->is_shared && store->is_open && rejoin(store);
    store->handle.seen_change_count = UINT64_MAX;
    if (is_member && store->is_preloaded) {
        siftkv_request_job(store->scheduler, JOB_WATCH, WATCH_INTERVAL_MS);
    } else {
        siftkv_store_drop_views(store);
    }
    if (!is_member) {
        /* Closing our copies leaves the locks with the parent. Unlocking would not. */
        siftkv_leave_group(store);
        siftkv_file_close(&store->lock);
        (void)reopen_directory(store, false);
        store->is_inherited_writer = true;
        store->handle.change_count = &store->control->change_count;
        store->member = 0;
    }
}

static void after_fork_in_child(void)
{
    after_fork();
    for (struct store *store = open_stores; store; store = store->next_open) {
        for (size_t i = 0; i < siftkv_thread_number_limit(); i++) {
            store->slots[i].view = NULL;
        }
        store->budget.visitor_count = 0;
        store->sorting_locks = (struct sorting_locks)SORTING_LOCKS_INITIALIZER;
        if (store->lock.directory) {
            disown_writer(store);
        }
    }
}

static void handle_fork(void)
{
    handles_fork = pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
}

siftkv_status siftkv_store_attach(struct file_system *fs, const char *path,
                                  const siftkv_options *options, struct store **made)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handle_fork);
    TRY(handles_fork ? siftkv_store_new(options, made) : FAIL_NO_MEMORY());
    struct store *const store = *made;
    pthread_mutex_lock(&open_stores_mutex);
    store->next_open = open_stores;
    open_stores = store;
    pthread_mutex_unlock(&open_stores_mutex);
    store->home.model = MANIFEST_NAME;
    return siftkv_directory_open(fs, NULL, path, !options->must_exist, &store->home);
}

/* ---- The writer's lock. Its descriptors change only under `open_stores_mutex`. ---- */

static const struct byte_range every_byte = {0, 0};

/* A write lock needs a descriptor that is open for writing, which a directory never has. So each
 * rival takes a read lock, and then asks whether anyone else holds one. */
static int lock_exclusively(struct store *store)
{
    struct file_system *const fs = store->home.fs;
    int result = fs->lock(fs, store->lock.descriptor, every_byte, WRITE_LOCKED);
    result = result < 0 ? result : fs->lock(fs, store->home.descriptor, every_byte, READ_LOCKED);
    result = result < 0 ? result : fs->is_locked(fs, store->home.descriptor, every_byte);
    return result > 0 ? -EBUSY : result;
}

static void give_up_locks(struct store *store)
{
    struct file_system *const fs = store->home.fs;
    siftkv_leave_group(store);
    /* A child on its way to exec may still have copies of the descriptors, so closing ours is not
     * enough. But a forked member relies on the locks that it has inherited. */
    if (store->lock.directory && !(store->is_shared && store->has_forked)) {
        (void)fs->lock(fs, store->home.descriptor, every_byte, UNLOCKED);
        (void)fs->lock(fs, store->lock.descriptor, every_byte, UNLOCKED);
    }
    siftkv_file_close(&store->lock);
}

static const char *describe_rival(const struct store *store, int result)
{
    if (result == -EBUSY) {
        return "whose lock file has been deleted or replaced; close every writer first";
    }
    if (result == -EINPROGRESS) {
        return "that has stopped while it opened the store; let it go on, or end it";
    }
    if (!siftkv_has_exclusive_writer(store)) {
        return "that shares it; open it as shared too, or read-only";
    }
    return store->is_shared ? "that does not share it; every writer must open it as shared"
                            : "that has it to itself; wait for it, open read-only, or have every "
                              "writer open it as shared";
}

/* A lock stays for as long as any process has a copy of its descriptor, so both are new. */
static siftkv_status try_to_lock(struct store *store, bool *is_another_joining)
{
    const char *const path = store->home.path.data;
    TRY(check_os(reopen_directory(store, false), "open the directory", path, NULL));
    TRY(siftkv_file_open_lock(&store->home, LOCK_NAME, &store->lock));
    const int result = store->is_shared ? siftkv_join_group(store) : lock_exclusively(store);
    *is_another_joining = result == -EINPROGRESS;
    if (result == -EAGAIN || result == -EBUSY || result == -EINPROGRESS) {
        return FAIL(SIFTKV_LOCKED, "%s: the store is locked by another writer %s", path,
                    describe_rival(store, result));
    }
    return check_os(result, "lock", path, LOCK_NAME);
}

siftkv_status siftkv_store_lock(struct store *store, const struct listing *listing)
{
    const struct file_name oldest =
        listing->count > 0 ? siftkv_name_of(listing->files[0].kind, listing->files[0].number)
                           : (struct file_name){RECEIPT_NAME};
    TRY(siftkv_default_permissions(&store->home, oldest.text));
    enum { LONGEST_JOIN_MS = 10000 }; /* it takes microseconds, unless the process is stopped */
    enum { NS_PER_MS = 1000000, SHORTEST_PAUSE_NS = 100000, LONGEST_PAUSE_NS = 20 * NS_PER_MS };
    const uint64_t start_ns = siftkv_steady_ns();
    for (long pause_ns = SHORTEST_PAUSE_NS;; pause_ns = MIN(2 * pause_ns, LONGEST_PAUSE_NS)) {
        bool is_another_joining = false;
        pthread_mutex_lock(&open_stores_mutex);
        const siftkv_status status = try_to_lock(store, &is_another_joining);
        if (status != SIFTKV_OK) {
            give_up_locks(store);
        }
        pthread_mutex_unlock(&open_stores_mutex);
        const uint64_t limit_ms =
            MAX(store->options.lock_wait_ms, is_another_joining ? LONGEST_JOIN_MS : 0);
        if (status != SIFTKV_LOCKED || (siftkv_steady_ns() - start_ns) / NS_PER_MS >= limit_ms) {
            return status;
        }
        (void)nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
    }
}

void siftkv_store_detach(struct store *store)
{
    if (!store) {
        return;
    }
    pthread_mutex_lock(&open_stores_mutex);
    struct store **link = &open_stores;
    while (*link != store) {
        link = &(*link)->next_open;
    }
    *link = store->next_open;
    give_up_locks(store);
    /* A child that was forked from now on would keep it, and with it any lock that is left. */
    if (store->home.fs && store->home.descriptor >= 0) {
        store->home.fs->close(store->home.fs, store->home.descriptor);
        store->home.descriptor = -1;
    }
    pthread_mutex_unlock(&open_stores_mutex);
    siftkv_store_free(store);
}
