/* Lookups in batches. */
#ifndef SIFTKV_ENGINE_READ_MANY_H
#define SIFTKV_ENGINE_READ_MANY_H

#include "engine/state/readers.h"

/* siftkv_get_many at a moment that the caller holds. `values` may be NULL. */
siftkv_status siftkv_get_many_at(const siftkv *db, struct moment moment, const siftkv_slice *keys,
                                 size_t count, bool *found, siftkv_buffer *values);

#endif
