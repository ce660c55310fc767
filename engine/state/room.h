/* How much of the disk is free to use. What has been written must always be flushed some day, if
 * only by the next open, so the room for that is never spare. */
#ifndef SIFTKV_ENGINE_STATE_ROOM_H
#define SIFTKV_ENGINE_STATE_ROOM_H

#include "engine/state/readers.h"

/* Kept for manifests, and for what writers append between two looks at the disk. */
uint64_t siftkv_reserve_bytes(const struct store *store);

/* What the view's memtables will take as tables, at most. */
uint64_t siftkv_unflushed_bytes(const struct view *view);

/* The free bytes, less those two. Where the system will not say, there is no limit. */
uint64_t siftkv_spare_bytes(const struct store *store, const struct view *view);

#endif
