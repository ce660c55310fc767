/* What a conditional write must know of its keys, at the instant of the write.
 *
 * Looking them up may read the disk, so that is done before taking the writer's mutex. Under the
 * mutex it only remains to catch up with what has been written since, which is nearly always in a
 * memtable. Expiry is judged last, by one reading of the clock under the mutex. */
#ifndef SIFTKV_ENGINE_WRITE_CONDITIONS_H
#define SIFTKV_ENGINE_WRITE_CONDITIONS_H

#include "engine/write/batch.h"

/* Start it as {0}, and free it after a failure too. */
struct conditions {
    size_t count;
    const siftkv_slice *keys;
    struct entry *expected; /* for each key, or NULL if only its presence matters */

    uint64_t *ends_ms; /* the time from which each key is absent; 0 if it is so anyway */
    bool *matches;     /* its newest version is a value, and the expected one if there is any */

    /* How far the store had come when those were found. */
    uint64_t log_number;
    log_mark mark;
    void *memory;
};

/* These two go before the mutex. The keys, or the batch, must outlive the conditions. */
siftkv_status siftkv_look_up_keys(struct store *store, const siftkv_slice *keys, size_t count,
                                  struct conditions *conditions);
siftkv_status siftkv_look_up_expectations(struct store *store, const siftkv_batch *batch,
                                          struct conditions *conditions);

/* These two go under it. The second catches up, and gives SIFTKV_CONFLICT unless all hold. */
siftkv_status siftkv_catch_up(struct store *store, struct conditions *conditions);
siftkv_status siftkv_check_expectations(struct store *store, struct conditions *conditions,
                                        struct call_time *time);

static inline bool key_is_present(const struct conditions *conditions, size_t index,
                                  struct call_time *time)
{
    const uint64_t end_ms = conditions->ends_ms[index];
    return end_ms == SIFTKV_NEVER || (end_ms > 0 && end_ms > call_time_ms(time));
}

void siftkv_conditions_free(struct conditions *conditions);

#endif
