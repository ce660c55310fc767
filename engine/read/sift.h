/* The start of a get, for the accelerators: the filters alone, inlined, on vector instructions. */
#ifndef SIFTKV_ENGINE_READ_SIFT_H
#define SIFTKV_ENGINE_READ_SIFT_H

#include "engine/read/get.h"
#include "filter/blocked_vector.h"

/* Marks a function that may use `sift`. Call one only if blocked_has_vector(). */
#define SIFTING BLOCKED_VECTOR_TARGET __attribute__((flatten, noinline))

/* True if every filter says "not here". If not, it leaves the lookup at the first place that may
 * hold the key, for get.c to go on from. It adds to `*rejection_count` either way.
 *
 * The CPU guesses that each filter will reject, and starts on the next one's cache line while it
 * still waits for this one's. So a miss waits for memory about once, however many runs there are.
 */
BLOCKED_VECTOR_TARGET __attribute__((always_inline)) static inline bool
sift(struct moment moment, struct lookup *lookup, uint64_t *rejection_count)
{
    const struct view *const view = moment.view;
    lookup->filter_has_passed = true;
    if (mark_limit(moment.mark) > 0 &&
        UNLIKELY(memtable_may_hold(&view->logs[0]->entries, lookup->hash))) {
        return false;
    }
    if (view->logs[1] && UNLIKELY(memtable_may_hold(&view->logs[1]->entries, lookup->hash))) {
        lookup->log_index = 1;
        return false;
    }
    lookup->log_index = MAX_LOG_COUNT;
    for (; *lookup->tables; lookup->tables++, ++*rejection_count) {
        const struct table *const table = *lookup->tables;
        const uint8_t *bytes = atomic_load_explicit(&table->filter.bloom, memory_order_acquire);
        bool passes = false;
        if (!UNLIKELY(!bytes)) {
            const blocked_spot spot = blocked_locate(&table->info.bloom, lookup->hash);
            passes = blocked_test_vector(bytes + spot.offset, spot.pattern,
                                         table->info.bloom.probe_count);
        } else if ((bytes = atomic_load_explicit(&table->filter.fuse, memory_order_acquire))) {
            passes =
                fuse_test(&table->info.fuse, bytes, fuse_locate(&table->info.fuse, lookup->hash));
        } else { /* not loaded yet, or there is none */
            lookup->filter_has_passed = false;
            return false;
        }
        if (UNLIKELY(passes)) {
            /* Where most keys are found, the CPU guesses this way instead, and the wait for the
             * index overlaps with the wait for the filter. */
            table_prefetch_index(table, lookup->key);
            return false;
        }
    }
    return true;
}

#endif
