#include "engine/store.h"

#include <errno.h>

#include "sst/base/memory.h"

static const size_t slots_size = MAX_THREAD_COUNT * sizeof(reader_slot);

/* Every open store, so that a forked child can make each of them safe. */
static store *open_stores;
static pthread_mutex_t open_stores_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool handles_fork;

/* The child has only the forking thread, so no other may hold a lock that the child will need. */
static void before_fork(void)
{
    pthread_mutex_lock(&open_stores_mutex);
    for (store *next = open_stores; next; next = next->next_open) {
        if (next->options.read_only) {
            pthread_mutex_lock(&next->commit_mutex);
        }
        pthread_mutex_lock(&next->sorting_mutex);
        pthread_mutex_lock(&next->mutex);
    }
}

static void after_fork(void)
{
    for (store *next = open_stores; next; next = next->next_open) {
        pthread_mutex_unlock(&next->mutex);
        pthread_mutex_unlock(&next->sorting_mutex);
        if (next->options.read_only) {
            pthread_mutex_unlock(&next->commit_mutex);
        }
    }
    pthread_mutex_unlock(&open_stores_mutex);
}

static void after_fork_in_child(void)
{
    for (store *next = open_stores; next; next = next->next_open) {
        for (size_t i = 0; i < siftkv_thread_number_limit(); i++) {
            next->slots[i].visits = 0;
        }
        if (!next->options.read_only && !next->orphaned_view) {
            next->orphaned_view = atomic_exchange(&next->handle.current, NULL);
        }
        /* Closing our copy leaves the lock with the parent. Unlocking would not. */
        if (next->lock.in) {
            next->home.fs->close(next->home.fs, next->lock.descriptor);
            next->lock.in = NULL;
        }
    }
    after_fork();
}

static void handle_fork(void)
{
    handles_fork = pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
}

siftkv_status siftkv_store_new(file_system *fs, const char *path, const siftkv_options *options,
                               store **made)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handle_fork);
    store *const it = handles_fork ? siftkv_allocate_pages(sizeof *it, PAGES_SPARSE) : NULL;
    reader_slot *const slots = it ? siftkv_allocate_pages(slots_size, PAGES_SPARSE) : NULL;
    if (!slots) {
        siftkv_release_pages(it, sizeof *it);
        return FAIL_NO_MEMORY();
    }
    *it = (store){
        .handle = {.ceiling = UINT64_MAX, .shared = it},
        .slots = slots,
        .uses_filters = true,
        .has_process_barrier = siftkv_enable_process_barrier(),
        .options = *options,
        .write_mutex = PTHREAD_MUTEX_INITIALIZER,
        .compaction_turn = TURN_INITIALIZER,
        .flush_turn = TURN_INITIALIZER,
        .commit_mutex = PTHREAD_MUTEX_INITIALIZER,
        .sorting_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .sync_ended = PTHREAD_COND_INITIALIZER,
    };
    pthread_mutex_lock(&open_stores_mutex);
    it->next_open = open_stores;
    open_stores = *made = it;
    pthread_mutex_unlock(&open_stores_mutex);
    return siftkv_directory_open(fs, NULL, path, !options->must_exist, &it->home);
}

siftkv_status siftkv_store_lock(store *locked)
{
    /* No fork may come between getting the descriptor and noting it. */
    pthread_mutex_lock(&open_stores_mutex);
    const siftkv_status status =
        siftkv_file_open(&locked->home, LOCK_NAME, OPEN_LOCK, &locked->lock);
    pthread_mutex_unlock(&open_stores_mutex);
    TRY(status);
    const int result = locked->home.fs->lock(locked->home.fs, locked->lock.descriptor, true);
    if (result == -EAGAIN) {
        return FAIL(SIFTKV_LOCKED, "%s: the store is locked by another writer",
                    locked->home.path.data);
    }
    return check_os(result, "lock", locked->lock.bytes.name, NULL);
}

void siftkv_store_free(store *freed)
{
    if (!freed) {
        return;
    }
    pthread_mutex_lock(&open_stores_mutex);
    store **link = &open_stores;
    while (*link != freed) {
        link = &(*link)->next_open;
    }
    *link = freed->next_open;
    if (freed->lock.in) {
        /* A child on its way to exec may still have a copy of the descriptor. */
        (void)freed->home.fs->lock(freed->home.fs, freed->lock.descriptor, false);
    }
    siftkv_file_close(&freed->lock);
    pthread_mutex_unlock(&open_stores_mutex);

    siftkv_view_release(freed->handle.current);
    siftkv_view_release(freed->orphaned_view);
    /* At a fork, another thread may have been halfway through growing the record. */
    if (!store_is_inherited_writer(freed) || pthread_mutex_trylock(&freed->write_mutex) == 0) {
        siftkv_buffer_free(&freed->record);
    }
    siftkv_directory_close(&freed->home);
    siftkv_release_pages(freed->slots, slots_size);
    siftkv_release_pages(freed, sizeof *freed);
}

siftkv_status siftkv_check_readable(const siftkv *db)
{
    if (!db) {
        return FAIL(SIFTKV_INVALID, "the handle is NULL");
    }
    if (!db->parent && store_is_inherited_writer(db->shared)) {
        return FAIL(SIFTKV_INVALID, "%s: a writer cannot be used after fork; open the store again",
                    db->shared->home.path.data);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_check_writable(siftkv *db)
{
    TRY(siftkv_check_readable(db));
    if (db->parent || db->shared->options.read_only) {
        return FAIL(SIFTKV_READ_ONLY, "%s: the handle is %s", db->shared->home.path.data,
                    db->parent ? "a snapshot, which is read-only" : "read-only");
    }
    return siftkv_store_failure(db->shared);
}

siftkv_status siftkv_store_failure(store *of)
{
    const siftkv_status failure = of->failure;
    return failure == SIFTKV_OK
               ? SIFTKV_OK
               : FAIL(failure, "%s; writes are refused until the store is opened again",
                      of->failure_message);
}

siftkv_status siftkv_store_stop_on_failure(store *of, siftkv_status status)
{
    if (status < 0 && status != SIFTKV_CANCELLED) {
        pthread_mutex_lock(&of->mutex);
        if (of->failure == SIFTKV_OK) {
            memcpy(of->failure_message, siftkv_last_error(), sizeof of->failure_message);
            of->failure = status;
        }
        pthread_mutex_unlock(&of->mutex);
    }
    return status;
}

siftkv_status siftkv_set_progress(siftkv *db, siftkv_progress_fn progress, void *context)
{
    TRY(siftkv_check_readable(db));
    pthread_mutex_lock(&db->shared->mutex);
    db->progress = progress;
    db->progress_context = context;
    pthread_mutex_unlock(&db->shared->mutex);
    return SIFTKV_OK;
}
