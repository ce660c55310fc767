#include "engine/state/readers.h"

#include "engine/catalog/listing.h"
#include "engine/state/options.h"
#include "engine/state/scheduler.h"
#include "engine/tuning.h"

#include <unistd.h>

siftkv_status siftkv_hold_moment(const siftkv *db, struct moment *held)
{
    struct reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    *held = begin_read(db, slot);
    add_reference(&held->view->references);
    end_read(slot);
    return SIFTKV_OK;
}

struct view *siftkv_hold_view(struct store *store)
{
    pthread_mutex_lock(&store->view_mutex);
    struct view *const view = store->handle.current;
    if (view) {
        add_reference(&view->references);
    }
    pthread_mutex_unlock(&store->view_mutex);
    return view;
}

struct settings siftkv_current_settings(struct store *store)
{
    struct view *const view = siftkv_hold_view(store);
    const struct settings settings = view->remembered;
    siftkv_view_release(view);
    return settings;
}

static bool is_named(const struct store *store, const struct view *view)
{
    const size_t slot_count = siftkv_thread_number_limit();
    for (size_t i = 0; i < slot_count; i++) {
        if (store->slots[i].view == view) {
            return true;
        }
    }
    return false;
}

bool siftkv_release_retired_views(struct store *store)
{
    for (struct view **link = &store->retired_views; *link;) {
        struct view *const view = *link;
        if (is_named(store, view)) {
            link = &view->next_retired;
        } else {
            INVARIANT(12, view != store->handle.current);
            *link = view->next_retired;
            siftkv_view_release(view);
        }
    }
    return store->retired_views != NULL;
}

/* After this, every reader either has named the old view where we can see it, or will notice that
 * it has been replaced. */
static void impose_barrier(struct store *store)
{
    if (store->has_process_barrier && !siftkv_process_barrier()) {
        /* A sandbox closed after the open. Lookups bring their own barrier from now on, and the
         * pause is ample for the stores of those under way to become visible. */
        store->has_process_barrier = false;
        for (unsigned left = 1; left > 0;) {
            left = sleep(left);
        }
    }
}

void siftkv_publish_view(struct store *store, struct view *next)
{
    INVARIANT(6, next->is_finished);
    struct view *const before = atomic_exchange(&store->handle.current, next);
    if (before && before != next) {
        impose_barrier(store);
        before->next_retired = store->retired_views;
        store->retired_views = before;
    } else {
        siftkv_view_release(before);
    }
    if (siftkv_release_retired_views(store) && store->scheduler) {
        siftkv_request_job(store->scheduler, JOB_RELEASE, RELEASE_DELAY_MS);
    }
}

/* A writer's options change the settings in its view, and the next commit saves them. */
static void adopt_options(struct store *store, struct view *loaded)
{
    store->has_new_settings = siftkv_settings_update(&loaded->remembered, &store->options);
    if (store->has_new_settings) {
        siftkv_memtable_filter_prefixes(&loaded->logs[0]->entries, loaded->remembered.prefix_size);
    }
}

siftkv_status siftkv_catch_up(struct store *store)
{
    const bool writes = !store->options.read_only;
    pthread_mutex_lock(&store->view_mutex);
    struct view *loaded = NULL;
    const siftkv_status status =
        siftkv_load_view(&store->home, store->options.access, writes ? OPEN_UPDATE : OPEN_READ,
                         store->handle.current, &loaded);
    if (status == SIFTKV_OK) {
        if (writes) {
            adopt_options(store, loaded);
        }
        siftkv_publish_view(store, loaded);
    }
    pthread_mutex_unlock(&store->view_mutex);
    return status;
}
