#include "engine/state/readers.h"

#include <time.h>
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

static void wait_for_read_section(const struct reader_slot *slot, const struct view *view)
{
    enum { SPIN_COUNT = 1000, PAUSE_NANOSECONDS = 50000 };
    for (size_t tries = 0; slot->view == view; tries++) {
        if (tries > SPIN_COUNT) { /* it is reading from disk, or is not running */
            (void)nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
        }
    }
}

void siftkv_publish_view(struct store *store, struct view *next)
{
    INVARIANT(6, next->is_finished);
    struct view *const before = atomic_exchange(&store->handle.current, next);
    if (before && before != next) {
        if (store->has_process_barrier && !siftkv_process_barrier()) {
            /* A sandbox closed after the open. Lookups bring their own barrier from now on, and the
             * pause is ample for the stores of those under way to become visible. */
            store->has_process_barrier = false;
            for (unsigned left = 1; left > 0;) {
                left = sleep(left);
            }
        }
        const size_t slot_count = siftkv_thread_number_limit();
        for (size_t i = 0; i < slot_count; i++) {
            wait_for_read_section(&store->slots[i], before);
        }
    }
    siftkv_view_release(before);
}
