/* How a reader gets hold of the current view while another thread may be replacing it.
 *
 * A reader makes the count in its own slot odd, uses the view, and makes the count even again.
 * Whoever replaces the view then waits until each odd count has moved on before it lets the old
 * one go. A reader that needs the view for longer takes a reference during such a visit. */
#ifndef SIFTKV_ENGINE_READ_MOMENT_H
#define SIFTKV_ENGINE_READ_MOMENT_H

#include "engine/store.h"

/* The contents of the store at one instant: a view, and how far its newest log had come. */
typedef struct {
    view *files;
    log_mark mark;
} moment;

static inline log_mark moment_mark(const moment *of, size_t log_index)
{
    return log_index == 0 ? of->mark : log_published(of->files->logs[log_index]);
}

/* No other thread writes the counter, so this needs no atomic update. */
static inline void count_up(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_release);
}

static inline siftkv_status find_slot(const siftkv *db, reader_slot **slot)
{
    if (!db || !atomic_load_explicit(&db->current, memory_order_relaxed)) {
        (void)siftkv_check_readable(db); /* for its message */
        return SIFTKV_INVALID;
    }
    uint32_t number = siftkv_thread_number;
    if (number == 0) {
        TRY(siftkv_claim_thread_number());
        number = siftkv_thread_number;
    }
    *slot = &db->shared->slots[number];
    return SIFTKV_OK;
}

static inline moment begin_visit(const siftkv *db, reader_slot *slot)
{
    /* The odd count must be visible before the view is read. A barrier here would keep one lookup's
     * cache misses from overlapping the next one's, so the replacing thread imposes it instead. */
    if (atomic_load_explicit(&db->shared->has_process_barrier, memory_order_relaxed)) {
        count_up(&slot->visits, 1);
        atomic_signal_fence(memory_order_seq_cst);
    } else {
        atomic_fetch_add(&slot->visits, 1);
    }
    view *const files = atomic_load(&db->current);
    const log_mark published = log_published(files->logs[0]);
    return (moment){files, MIN(published, db->ceiling)};
}

static inline void end_visit(reader_slot *slot)
{
    count_up(&slot->visits, 1);
}

/* The caller releases `held->files`. */
siftkv_status siftkv_moment_hold(const siftkv *db, moment *held);

/* Takes over the reference to `next`, and releases the view before it once no visit uses that. */
void siftkv_publish_view(store *to, view *next);

#endif
