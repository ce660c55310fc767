#include "engine/state/room.h"

#include "engine/tuning.h"

uint64_t siftkv_reserve_bytes(const struct store *store)
{
    return SMALLEST_RESERVE +
           MIN(store->options.write_buffer_bytes, (size_t)DEFAULT_WRITE_BUFFER_BYTES) /
               WRITE_BUFFER_PER_RESERVE;
}

uint64_t siftkv_unflushed_bytes(const struct view *view)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < view->log_count; i++) {
        bytes += mark_limit(log_published(view->logs[i]));
    }
    return bytes + bytes / 4; /* for indexes and filters */
}

uint64_t siftkv_spare_bytes(const struct store *store, const struct view *view)
{
    enum { MANIFEST_BYTES_PER_BOUND = 256 }; /* a new manifest and a new receipt */
    const int64_t room = store->home.fs->room(store->home.fs, store->home.descriptor);
    const uint64_t free_bytes = room < 0 ? INT64_MAX : (uint64_t)room;
    const uint64_t kept = siftkv_reserve_bytes(store) + siftkv_unflushed_bytes(view) +
                          (uint64_t)view->segments.count * MANIFEST_BYTES_PER_BOUND;
    return free_bytes - MIN(kept, free_bytes);
}
