#include "engine/read/moment.h"

#include <time.h>
#include <unistd.h>

siftkv_status siftkv_moment_hold(const siftkv *db, moment *held)
{
    reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    *held = begin_visit(db, slot);
    add_reference(&held->files->references);
    end_visit(slot);
    return SIFTKV_OK;
}

static void wait_for_visit(const reader_slot *slot)
{
    enum { SPIN_COUNT = 1000, PAUSE_NANOSECONDS = 50000 };
    const uint64_t visits = slot->visits;
    for (size_t tries = 0; visits % 2 == 1 && slot->visits == visits; tries++) {
        if (tries > SPIN_COUNT) { /* it is reading from disk, or is not running */
            (void)nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
        }
    }
}

void siftkv_publish_view(store *to, view *next)
{
    view *const before = atomic_exchange(&to->handle.current, next);
    if (before && before != next) {
        if (to->has_process_barrier && !siftkv_process_barrier()) {
            /* A sandbox closed after the open. Lookups bring their own barrier from now on, and the
             * pause is ample for the stores of those under way to become visible. */
            to->has_process_barrier = false;
            for (unsigned left = 1; left > 0;) {
                left = sleep(left);
            }
        }
        const size_t slot_count = siftkv_thread_number_limit();
        for (size_t i = 0; i < slot_count; i++) {
            wait_for_visit(&to->slots[i]);
        }
    }
    siftkv_view_release(before);
}
