/* What a moment holds in a range of keys. */
#ifndef SIFTKV_ENGINE_READ_RANGE_H
#define SIFTKV_ENGINE_READ_RANGE_H

#include "engine/state/readers.h"

/* Checks a range from the caller, whose ends must be in order. */
siftkv_status siftkv_check_range(struct key_range range);

/* The longest prefix that every key in the range has. For ["ab", "ac") that is "ab", though the
 * ends share only "a": where `to` is just the end of a prefix, the keys below it all keep that
 * prefix. */
siftkv_slice siftkv_common_prefix(struct key_range range);

/* The memtables and the runs of a view that a read has to look into: a bit for each index. */
struct places {
    uint64_t logs, runs;
};
_Static_assert(MAX_RUN_COUNT <= 64, "each run has a bit");

/* Leaves out the places that have no key in the range, as far as their bounds and their prefix
 * filters show. It reads no block and sorts no memtable. */
siftkv_status siftkv_find_places(const siftkv *db, struct moment moment, struct key_range range,
                                 struct places *places);

/* The same for the keys that start with a prefix. */
siftkv_status siftkv_find_places_of_prefix(const siftkv *db, struct moment moment,
                                           siftkv_slice prefix, struct places *places);

/* Opens the merge of those places, tombstones and all. The moment and the bounds must outlive it.
 * Close it after a failure too. */
siftkv_status siftkv_merge_places(const siftkv *db, struct moment moment, struct key_range range,
                                  struct places places, struct iterator **merge);

/* Takes the result of a seek or a step, and steps on to an entry that is alive at that time. */
static inline siftkv_status skip_dead_entries(struct iterator *merge, uint64_t now_ms,
                                              siftkv_status status)
{
    while (status == SIFTKV_OK && entry_end_ms(merge->current) <= now_ms) {
        status = merge->step(merge);
    }
    return status;
}

#endif
