/* Lookups in batches. */
#ifndef SIFTKV_ENGINE_READ_MANY_H
#define SIFTKV_ENGINE_READ_MANY_H

#include "engine/read/get.h"

/* Arrays with an element for each key. The last two may be NULL, and are set where a key is found.
 */
struct answers {
    bool *found;
    siftkv_buffer *values;
    uint64_t *expiries_ms;
};

/* siftkv_get_many at the reading's moment, which the caller holds. */
siftkv_status siftkv_read_many(const siftkv *db, struct reading *reading, const siftkv_slice *keys,
                               size_t count, struct answers answers);

#endif
