#include "engine/state/store.h"

#include <unistd.h>

#include "engine/state/scheduler.h"
#include "engine/tuning.h"
#include "sst/base/memory.h"

static const size_t slots_size = MAX_THREAD_COUNT * sizeof(struct reader_slot);

/* Mapped blocks are in memory already. The cache's table grows with its budget, so one beyond the
 * machine's memory would only waste some. */
static size_t cache_budget(const siftkv_options *options)
{
    if (options->cache_bytes == 0 || options->access == SIFTKV_ACCESS_MMAP) {
        return 0;
    }
    return MIN(options->cache_bytes, (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize());
}

siftkv_status siftkv_store_new(const siftkv_options *options, struct store **made)
{
    struct store *const store = siftkv_allocate_pages(sizeof *store, PAGES_SPARSE);
    struct reader_slot *const slots =
        store ? siftkv_allocate_pages(slots_size, PAGES_SPARSE) : NULL;
    struct block_cache *cache = NULL;
    if (!slots || siftkv_cache_new(cache_budget(options), &cache) != SIFTKV_OK) {
        siftkv_release_pages(slots, slots_size);
        siftkv_release_pages(store, sizeof *store);
        return FAIL_NO_MEMORY();
    }
    *store = (struct store){
        .handle = {.ceiling = UINT64_MAX, .store = store, .time.clock = siftkv_system_clock()},
        .slots = slots,
        .cache = cache,
        .uses_filters = true,
        .has_process_barrier = siftkv_enable_process_barrier(),
        .options = *options,
        .clock = siftkv_system_clock(),
        .smallest_table_limit = SMALLEST_TABLE_LIMIT,
        .control = &store->own_control,
        .memtable_capacity = memtable_capacity_within(options->write_buffer_bytes),
        .view_mutex = PTHREAD_MUTEX_INITIALIZER,
        .sync_ended = PTHREAD_COND_INITIALIZER,
        .sorting_locks = SORTING_LOCKS_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    for (size_t i = 0; i < LOCK_COUNT; i++) {
        store->control->locks[i] = (struct fair_mutex)FAIR_MUTEX_INITIALIZER;
    }
    *made = store;
    return SIFTKV_OK;
}

void siftkv_store_free(struct store *store)
{
    if (store) {
        siftkv_view_release(store->handle.current);
        siftkv_view_release(store->orphaned_view);
        while (store->retired_views) {
            struct view *const view = store->retired_views;
            store->retired_views = view->next_retired;
            siftkv_view_release(view);
        }
        /* At a fork, another thread may have been halfway through growing the record. */
        if (!store_is_inherited_writer(store) ||
            pthread_mutex_trylock(&store->control->locks[WRITE_LOCK].held) == 0) {
            siftkv_buffer_free(&store->record);
        }
        siftkv_release(store->scheduler);
        siftkv_cache_free(store->cache);
        siftkv_directory_close(&store->home);
        siftkv_release_pages(store->slots, slots_size);
        siftkv_release_pages(store, sizeof *store);
    }
}

siftkv_status siftkv_lock(struct store *store, lock_name name)
{
    if (name == WRITE_LOCK) { /* taking turns would cost every write a switch of threads */
        pthread_mutex_lock(&store->control->locks[name].held);
    } else {
        fair_lock(&store->control->locks[name]);
    }
    if (UNLIKELY(store->failure != SIFTKV_OK)) {
        siftkv_unlock(store, name);
        return siftkv_store_failure(store);
    }
    return SIFTKV_OK;
}

void siftkv_unlock(struct store *store, lock_name name)
{
    fair_unlock(&store->control->locks[name]);
}

siftkv_status siftkv_check_readable(const siftkv *db)
{
    if (!db) {
        return FAIL(SIFTKV_INVALID, "the handle is NULL");
    }
    if (!db->parent && store_is_inherited_writer(db->store)) {
        return FAIL(SIFTKV_INVALID, "%s: a writer cannot be used after fork; open the store again",
                    db->store->home.path.data);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_check_writable(siftkv *db)
{
    TRY(siftkv_check_readable(db));
    if (db->parent || db->store->options.read_only) {
        return FAIL(SIFTKV_READ_ONLY, "%s: the handle is %s", db->store->home.path.data,
                    db->parent ? "a snapshot, which is read-only" : "read-only");
    }
    return siftkv_store_failure(db->store);
}

siftkv_status siftkv_store_failure(struct store *store)
{
    const siftkv_status failure = store->failure;
    return failure == SIFTKV_OK
               ? SIFTKV_OK
               : FAIL(failure, "%s; writes are refused until the store is opened again",
                      store->failure_message);
}

siftkv_status siftkv_store_stop_on_failure(struct store *store, siftkv_status status)
{
    if (status < 0 && status != SIFTKV_CANCELLED) {
        pthread_mutex_lock(&store->mutex);
        if (store->failure == SIFTKV_OK) {
            memcpy(store->failure_message, siftkv_last_error(), sizeof store->failure_message);
            store->failure = status;
        }
        pthread_mutex_unlock(&store->mutex);
    }
    return status;
}

siftkv_status siftkv_set_progress(siftkv *db, siftkv_progress_fn progress, void *context)
{
    TRY(siftkv_check_readable(db));
    pthread_mutex_lock(&db->store->mutex);
    db->progress = progress;
    db->progress_context = context;
    pthread_mutex_unlock(&db->store->mutex);
    return SIFTKV_OK;
}

struct meter siftkv_meter_for(siftkv *db, uint64_t total)
{
    pthread_mutex_lock(&db->store->mutex);
    const struct meter progress = {db->progress, db->progress_context, 0, total};
    pthread_mutex_unlock(&db->store->mutex);
    return progress;
}

siftkv_status siftkv_meter_advance(struct meter *progress, uint64_t amount)
{
    if (!progress || !progress->report) {
        return SIFTKV_OK;
    }
    progress->done = MIN(progress->done + amount, progress->total);
    return progress->report(progress->context, progress->done, progress->total)
               ? SIFTKV_OK
               : FAIL(SIFTKV_CANCELLED, "stopped by the progress callback");
}
