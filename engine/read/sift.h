/* The start of a get, for the accelerators: the filters alone, inlined, on vector instructions. */
#ifndef SIFTKV_ENGINE_READ_SIFT_H
#define SIFTKV_ENGINE_READ_SIFT_H

#include "engine/read/get.h"
#include "filter/blocked_vector.h"

/* Marks a function that may use `sift`. Call one only if blocked_has_vector(). */
#define SIFTING BLOCKED_VECTOR_TARGET __attribute__((flatten, noinline))

static inline bool log_may_hold(const struct log_file *log, uint64_t hash, size_t prefix_size)
{
    return (prefix_size > 0 && log->entries.prefix_size != prefix_size) ||
           memtable_may_hold(&log->entries, hash);
}

/* Whether `sift` has stopped at a table whose filter says "maybe". */
static inline bool table_has_passed(const struct lookup *lookup)
{
    return lookup->log_index == MAX_LOG_COUNT && lookup->filter_has_passed;
}

/* True if every filter says "not here". If not, it leaves the lookup at the first place that may
 * hold the key, for get.c to go on from. It adds to `*rejection_count` either way.
 * `prefix_size` is 0 for a key. Otherwise the hash is that of a prefix, and only a filter that
 * holds prefixes of that size can rule it out.
 *
 * The CPU guesses that each filter will reject, and starts on the next one's cache line while it
 * still waits for this one's. So a miss waits for memory about once, however many runs there are.
 */
BLOCKED_VECTOR_TARGET __attribute__((always_inline)) static inline bool
sift(struct moment moment, struct lookup *lookup, size_t prefix_size, uint64_t *rejection_count)
{
    const struct view *const view = moment.view;
    lookup->filter_has_passed = true;
    if (mark_limit(moment.mark) > 0 &&
        UNLIKELY(log_may_hold(view->logs[0], lookup->hash, prefix_size))) {
        return false;
    }
    if (view->logs[1] && UNLIKELY(log_may_hold(view->logs[1], lookup->hash, prefix_size))) {
        lookup->log_index = 1;
        return false;
    }
    lookup->log_index = MAX_LOG_COUNT;
    for (; *lookup->tables; lookup->tables++, ++*rejection_count) {
        const struct table *const table = *lookup->tables;
        const struct loaded_filter *filter = table_loaded(table, LOADED_BLOOM);
        bool passes = false;
        if (!UNLIKELY(!filter)) {
            const blocked_spot spot = blocked_locate(&table->info.bloom, lookup->hash);
            passes = blocked_test_vector(filter->bytes + spot.offset, spot.pattern,
                                         table->info.bloom.probe_count);
        } else if ((filter = table_loaded(table, LOADED_FUSE))) {
            passes = fuse_test(&table->info.fuse, filter->bytes,
                               fuse_locate(&table->info.fuse, lookup->hash));
        } else { /* it is shrunk or not loaded, or there is none */
            lookup->filter_has_passed = false;
            return false;
        }
        if (UNLIKELY(passes || (prefix_size > 0 && table->info.prefix_size != prefix_size))) {
            return false;
        }
    }
    return true;
}

#endif
