/* What a public call checks first: its arguments, its handle, and whether a failure has ended
 * writing (invariant 5). */
#ifndef SIFTKV_ENGINE_STATE_CHECKS_H
#define SIFTKV_ENGINE_STATE_CHECKS_H

#include "engine/state/store.h"

/* Whether the handle may be read, and written to. `db` may be NULL. */
siftkv_status siftkv_check_readable(const siftkv *db);
siftkv_status siftkv_check_writable(siftkv *db);

/* The failure that has ended writing, if any. */
siftkv_status siftkv_store_failure(struct store *store);

/* Ends writing if `status`, which has just been set with its message, is a failure; returns it. */
siftkv_status siftkv_store_stop_on_failure(struct store *store, siftkv_status status);

/* No version of a sized struct will be larger, so a larger `struct_size` was never set. */
enum { MAX_STRUCT_SIZE = 4096 };

#define REQUIRE(pointer)                                                                           \
    TRY((pointer) ? SIFTKV_OK : FAIL(SIFTKV_INVALID, "%s: `%s` is NULL", __func__, #pointer))

static inline siftkv_status check_slice(siftkv_slice slice)
{
    return slice.data || slice.size == 0
               ? SIFTKV_OK
               : FAIL(SIFTKV_INVALID, "a slice of %zu bytes has NULL data", slice.size);
}

#endif
