#include "engine/state/readers.h"

#include "engine/catalog/budget.h"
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

struct log_file *siftkv_newest_log(struct store *store)
{
    pthread_mutex_lock(&store->view_mutex);
    struct log_file *const log = store->handle.current->logs[0];
    pthread_mutex_unlock(&store->view_mutex);
    return log;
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
    return siftkv_store_free_evicted(store) || store->retired_views != NULL;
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
    if (store->handle.current != next) {
        siftkv_divide_budget(&store->budget, store->handle.current, next);
    }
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

/* ---- Catching up with the disk ---- */

/* A writer's options change the settings in its views, until one of its commits has saved them. */
static void adopt_options(struct store *store, struct view *loaded, const struct view *known)
{
    if (store->has_new_settings && loaded != known) {
        store->has_new_settings = siftkv_settings_update(&loaded->remembered, &store->options);
        if (store->has_new_settings && !known) {
            siftkv_memtable_filter_prefixes(&loaded->logs[0]->entries,
                                            loaded->remembered.prefix_size);
        }
    }
}

static siftkv_status load_view(struct store *store, log_position end)
{
    struct view *const known = store->handle.current;
    struct view *loaded = NULL;
    TRY(siftkv_load_view(&store->home, &store->options, end, known, &loaded));
    adopt_options(store, loaded, known);
    siftkv_publish_view(store, loaded);
    return SIFTKV_OK;
}

siftkv_status siftkv_read_files(struct store *store)
{
    pthread_mutex_lock(&store->view_mutex);
    const siftkv_status status = load_view(store, END_OF_FILE);
    pthread_mutex_unlock(&store->view_mutex);
    return status;
}

/* The words are read in the opposite order to that in which they are written. So the manifest is at
 * least as new as the log's end, and both are at least as new as the count. */
static siftkv_status read_announced(struct store *store)
{
    const uint64_t change_count = store->control->change_count;
    const log_position end = store->control->log_end;
    const uint64_t commit_count = store->control->commit_count;
    const struct view *const known = store->handle.current;
    TRY(known && commit_count == store->seen_commit_count ? siftkv_follow_logs(known, end)
                                                          : load_view(store, end));
    store->seen_commit_count = commit_count;
    store->handle.seen_change_count = change_count;
    return SIFTKV_OK;
}

siftkv_status siftkv_catch_up(const siftkv *db)
{
    if (!handle_is_behind(db)) {
        return SIFTKV_OK;
    }
    TRY(siftkv_check_readable(db));
    struct store *const store = db->store;
    pthread_mutex_lock(&store->view_mutex);
    const siftkv_status status = read_announced(store);
    pthread_mutex_unlock(&store->view_mutex);
    siftkv_request_job(store->scheduler, JOB_WATCH, WATCH_INTERVAL_MS); /* the first after a fork */
    return status;
}

void siftkv_announce_change(struct store *store)
{
    const uint64_t before = store->control->change_count++;
    if (store->handle.seen_change_count == before) {
        atomic_store_explicit(&store->handle.seen_change_count, before + 1, memory_order_release);
    }
}
