#include "engine/state/process.h"

#include <errno.h>

/* Every open store, so that a forked child can make each of them safe. */
static struct store *open_stores;
static pthread_mutex_t open_stores_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool handles_fork;

/* The child has only the forking thread, so no other may hold a lock that the child will need. */
static void before_fork(void)
{
    pthread_mutex_lock(&open_stores_mutex);
    for (struct store *store = open_stores; store; store = store->next_open) {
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

static void after_fork_in_child(void)
{
    for (struct store *store = open_stores; store; store = store->next_open) {
        for (size_t i = 0; i < siftkv_thread_number_limit(); i++) {
            store->slots[i].view = NULL;
        }
        store->sorting_locks = (struct sorting_locks)SORTING_LOCKS_INITIALIZER;
        if (!store->options.read_only && !store->orphaned_view) {
            store->orphaned_view = atomic_exchange(&store->handle.current, NULL);
        }
        /* Closing our copies leaves the locks with the parent. Unlocking would not. */
        if (store->lock.directory) {
            store->home.fs->close(store->home.fs, store->lock.descriptor);
            store->lock.directory = NULL;
            (void)siftkv_directory_reopen(&store->home);
        }
    }
    after_fork();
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

/* A lock stays for as long as any process has a copy of its descriptor. So both descriptors are
 * new, and no fork may come between getting them and noting that. */
static siftkv_status open_locks(struct store *store)
{
    TRY(check_os(siftkv_directory_reopen(&store->home), "open the directory", store->home.path.data,
                 NULL));
    return siftkv_file_open_lock(&store->home, LOCK_NAME, &store->lock);
}

siftkv_status siftkv_store_lock(struct store *store, const struct listing *listing)
{
    struct directory *const home = &store->home;
    const struct file_name oldest =
        listing->count > 0 ? siftkv_name_of(listing->files[0].kind, listing->files[0].number)
                           : (struct file_name){RECEIPT_NAME};
    TRY(siftkv_default_permissions(home, oldest.text));
    pthread_mutex_lock(&open_stores_mutex);
    const siftkv_status status = open_locks(store);
    pthread_mutex_unlock(&open_stores_mutex);
    TRY(status);
    int result = home->fs->lock(home->fs, store->lock.descriptor, true);
    if (result == 0) {
        result = home->fs->lock_directory(home->fs, home->descriptor, true);
    }
    if (result == -EAGAIN) {
        return FAIL(SIFTKV_LOCKED, "%s: the store is locked by another writer", home->path.data);
    }
    return check_os(result, "lock", home->path.data, NULL);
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
    if (store->lock.directory) {
        /* A child on its way to exec may still have copies of the descriptors. */
        (void)store->home.fs->lock_directory(store->home.fs, store->home.descriptor, false);
        (void)store->home.fs->lock(store->home.fs, store->lock.descriptor, false);
    }
    siftkv_file_close(&store->lock);
    pthread_mutex_unlock(&open_stores_mutex);
    siftkv_store_free(store);
}
