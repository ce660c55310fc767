/* How a reader gets hold of the current view while another thread may be replacing it.
 *
 * A reference count would do, but every lookup would then write one shared cache line. So a lookup
 * uses a hazard pointer instead: it names the view in its own thread's slot for the length of a
 * *read section*, and a view that has been replaced is let go only when no slot names it any more.
 * Nobody waits for that: until then the view is kept on a list of retired ones.
 * A reader that needs the view for longer takes a reference inside a read section. */
#ifndef SIFTKV_ENGINE_STATE_READERS_H
#define SIFTKV_ENGINE_STATE_READERS_H

#include "engine/state/store.h"

/* The contents of the store at one instant: a view, and how far its newest log had come. */
struct moment {
    struct view *view;
    log_mark mark;
};

static inline log_mark moment_mark(const struct moment *moment, size_t log_index)
{
    return log_index == 0 ? moment->mark : log_published(moment->view->logs[log_index]);
}

/* No other thread writes a slot's counter, so this needs no atomic update. */
static inline void count_up(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_release);
}

/* Reads what other members have announced in the control page, if anything. It waits for no other
 * process. After a failure the handle shows what it did before. Not for use in a read section. */
siftkv_status siftkv_catch_up(const siftkv *db);

/* Checks the handle, catches up, and gives this thread's slot. */
static inline siftkv_status find_slot(const siftkv *db, struct reader_slot **slot)
{
    if (!db) {
        (void)siftkv_check_readable(db); /* for its message */
        return SIFTKV_INVALID;
    }
    if (UNLIKELY(handle_is_behind(db))) {
        TRY(siftkv_catch_up(db));
    }
    uint32_t number = siftkv_thread_number;
    if (number == 0) {
        TRY(siftkv_claim_thread_number());
        number = siftkv_thread_number;
    }
    *slot = &db->store->slots[number];
    return SIFTKV_OK;
}

static inline struct cache_access cache_access_of(const siftkv *db)
{
    return (struct cache_access){.cache = db->store->cache, .lane = siftkv_thread_number};
}

/* Read sections do not nest. */
static inline struct moment begin_read(const siftkv *db, struct reader_slot *slot)
{
    /* The view is safe only if it is still current after other threads can see that it is named.
     * That takes a barrier between the store and the second load. But one here would keep a
     * lookup's cache misses from overlapping the next one's, so the replacing thread imposes it
     * instead. */
    struct view *view = NULL;
    do {
        view = atomic_load_explicit(&db->current, memory_order_relaxed);
        if (UNLIKELY(
                !atomic_load_explicit(&db->store->has_process_barrier, memory_order_relaxed))) {
            atomic_store(&slot->view, view);
        } else {
            atomic_store_explicit(&slot->view, view, memory_order_release);
            atomic_signal_fence(memory_order_seq_cst);
        }
    } while (UNLIKELY(atomic_load(&db->current) != view));
    const log_mark published = log_published(view->logs[0]);
    return (struct moment){view, MIN(published, db->ceiling)};
}

/* Whether nothing has been written since. Only inside the moment's read section. */
static inline bool moment_is_newest(const siftkv *db, struct moment moment)
{
    return !handle_is_behind(db) && db->current == moment.view &&
           MIN(log_published(moment.view->logs[0]), db->ceiling) == moment.mark;
}

static inline void end_read(struct reader_slot *slot)
{
    atomic_store_explicit(&slot->view, NULL, memory_order_release);
}

/* The present moment, for as long as the caller likes. The caller releases `held->view`. */
siftkv_status siftkv_hold_moment(const siftkv *db, struct moment *held);

/* A reference to the current view, for a writer. */
struct view *siftkv_hold_view(struct store *store);

/* The settings of that view. */
struct settings siftkv_current_settings(struct store *store);

/* Its newest log, which lasts while the caller holds the write lock. */
struct log_file *siftkv_newest_log(struct store *store);

/* Catches up by the files alone: the manifest, and the logs as far as whole records go. This is how
 * a read-only handle is opened and refreshed, and how recovery starts. */
siftkv_status siftkv_read_files(struct store *store);

/* The rest need `view_mutex`. */

/* Tells the other members that this one has moved `log_end` or `commit_count`. */
void siftkv_announce_change(struct store *store);

/* Takes over the reference to `next`, and retires the view before it. */
void siftkv_publish_view(struct store *store, struct view *next);

/* Releases the retired views that no slot names, and tells whether any is left. */
bool siftkv_release_retired_views(struct store *store);

#endif
