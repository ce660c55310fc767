/* How much of the disk is free to use. What has been written must always be flushed some day, if
 * only by the next open, so the room for that is never spare. */
#ifndef SIFTKV_ENGINE_STATE_ROOM_H
#define SIFTKV_ENGINE_STATE_ROOM_H

#include "engine/state/readers.h"

/* Kept for manifests, and for what writers append between two looks at the disk. */
uint64_t siftkv_reserve_bytes(const struct store *store);

/* What a flush takes on the disk, at most, for entries of that many bytes in a memtable. */
uint64_t siftkv_flush_bytes(uint64_t bytes, uint64_t longest_key_size);

/* The same for the view's memtables. */
uint64_t siftkv_unflushed_bytes(const struct view *view);

/* What a part takes in a manifest, at most, and what all those of a run or a view do. */
uint64_t siftkv_listed_part_bytes(const struct part *part);
uint64_t siftkv_listed_run_bytes(const struct run *run);
uint64_t siftkv_manifest_bytes(const struct view *view);

/* The free bytes, less the reserve, the flushes, and a new manifest and receipt. Where the system
 * will not say, there is no limit. */
uint64_t siftkv_spare_bytes(const struct store *store, const struct view *view);

/* SIFTKV_NO_SPACE unless the manifest can grow by so much, if need be into the reserve. A commit
 * that ran out of room would end writing, so whoever may add long keys to it asks first. */
siftkv_status siftkv_check_room_to_list(const struct store *store, const struct view *view,
                                        uint64_t bytes);

#endif
