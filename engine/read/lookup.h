#ifndef SIFTKV_ENGINE_READ_LOOKUP_H
#define SIFTKV_ENGINE_READ_LOOKUP_H

#include "engine/read/moment.h"

/* siftkv_get_many at a moment that the caller holds. `values` may be NULL. */
siftkv_status siftkv_lookup_at(const siftkv *db, const moment *at, const siftkv_slice *keys,
                               size_t count, bool *found, siftkv_buffer *values);

#endif
