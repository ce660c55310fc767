#include "engine/state/store.h"

#include <unistd.h>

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
        .commit_mutex = PTHREAD_MUTEX_INITIALIZER,
        .sorting_locks = SORTING_LOCKS_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    *made = store;
    return SIFTKV_OK;
}

void siftkv_store_free(struct store *store)
{
    if (store) {
        siftkv_view_release(store->handle.current);
        siftkv_view_release(store->orphaned_view);
        /* At a fork, another thread may have been halfway through changing the list. */
        const bool is_list_whole = pthread_mutex_trylock(&store->commit_mutex) == 0;
        while (is_list_whole && store->retired_views) {
            struct view *const view = store->retired_views;
            store->retired_views = view->next_retired;
            siftkv_view_release(view);
        }
        if (is_list_whole) {
            pthread_mutex_unlock(&store->commit_mutex);
        }
        siftkv_cache_free(store->cache);
        siftkv_directory_close(&store->home);
        siftkv_release_pages(store->slots, slots_size);
        siftkv_release_pages(store, sizeof *store);
    }
}
