#include "engine/state/store.h"

#include <unistd.h>

#include "engine/state/scheduler.h"
#include "engine/tuning.h"
#include "sst/base/memory.h"

/* One sparse mapping holds the slots, and then the events. */
static const size_t slots_size =
    MAX_THREAD_COUNT * sizeof(struct reader_slot) + KEPT_EVENT_COUNT * sizeof(struct event);

/* Mapped blocks are in memory already. The cache's table grows with its budget, so one beyond the
 * machine's memory would only waste some. */
static size_t cache_budget(const siftkv_options *options)
{
    if (options->cache_bytes == 0 || options->access == SIFTKV_ACCESS_MMAP) {
        return 0;
    }
    return MIN(options->cache_bytes, (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize());
}

bool siftkv_store_free_evicted(struct store *store)
{
    bool is_in_use = false;
    for (size_t i = 0; i < siftkv_thread_number_limit() && store->budget.evicted; i++) {
        const struct view *const named = store->slots[i].view;
        is_in_use |= named && named != store->handle.current;
    }
    if (!is_in_use) {
        siftkv_free_evicted(&store->budget);
    }
    return store->budget.evicted != NULL;
}

static void try_to_free_evicted(struct table_budget *budget)
{
    struct store *const store = (struct store *)((char *)budget - offsetof(struct store, budget));
    if (pthread_mutex_trylock(&store->view_mutex) == 0) {
        (void)siftkv_store_free_evicted(store);
        pthread_mutex_unlock(&store->view_mutex);
    }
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
        .is_shared = (options->flags & SIFTKV_SHARED) != 0,
        .member = 1,
        .has_new_settings = !options->read_only,
        .events = (struct event *)(slots + MAX_THREAD_COUNT),
        .budget = {.limit_bytes = options->filter_budget_bytes,
                   .try_to_free_evicted = try_to_free_evicted},
        .sorting_locks = SORTING_LOCKS_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    store->epoch = 1;
    store->control->epoch = 1;
    *made = store;
    return SIFTKV_OK;
}

void siftkv_store_drop_views(struct store *store)
{
    siftkv_view_release(atomic_exchange(&store->handle.current, NULL));
    while (store->retired_views) {
        struct view *const view = store->retired_views;
        store->retired_views = view->next_retired;
        siftkv_view_release(view);
    }
}

void siftkv_store_free(struct store *store)
{
    if (store) {
        siftkv_store_drop_views(store);
        siftkv_free_evicted(&store->budget);
        siftkv_buffer_free(&store->record);
        siftkv_release(store->scheduler);
        siftkv_cache_free(store->cache);
        siftkv_directory_close(&store->home);
        siftkv_release_pages(store->slots, slots_size);
        siftkv_release_pages(store, sizeof *store);
    }
}

siftkv_status siftkv_check_readable(const siftkv *db)
{
    if (!db) {
        return FAIL(SIFTKV_INVALID, "the handle is NULL");
    }
    if (!db->parent && db->store->is_inherited_writer) {
        return FAIL(
            SIFTKV_INVALID,
            "%s: a writer cannot be used after fork unless it is shared; open the store again",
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
    struct store *const store = db->store;
    return store->control->epoch == store->epoch ? SIFTKV_OK : siftkv_store_failure(store);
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
