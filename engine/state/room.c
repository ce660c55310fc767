#include "engine/state/room.h"

#include "engine/tuning.h"

uint64_t siftkv_reserve_bytes(const struct store *store)
{
    return SMALLEST_RESERVE +
           MIN(store->options.write_buffer_bytes, (size_t)DEFAULT_WRITE_BUFFER_BYTES) /
               WRITE_BUFFER_PER_RESERVE;
}

uint64_t siftkv_flush_bytes(uint64_t bytes, uint64_t longest_key_size)
{
    /* Filters and indexes take under a quarter, but an index may repeat a long key for each block.
     * A flush makes up to three tables, and the first and last key of each stand again in its
     * footer, the manifest, the receipt, and the room that is kept for writing those two anew. */
    const uint64_t index_bytes = bytes * MIN(longest_key_size, BLOCK_SIZE / 2) / (BLOCK_SIZE / 2);
    return bytes + bytes / 4 + index_bytes + 8 * MIN(3 * longest_key_size, bytes);
}

uint64_t siftkv_unflushed_bytes(const struct view *view)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < view->log_count; i++) {
        bytes += siftkv_flush_bytes(mark_limit(log_published(view->logs[i])),
                                    view->logs[i]->entries.longest_key_size);
    }
    return bytes;
}

uint64_t siftkv_listed_part_bytes(const struct part *part)
{
    enum { BYTES_BESIDE_KEYS = 256 };
    const struct table_info *const info = &part->file->contents.info;
    return BYTES_BESIDE_KEYS + info->smallest.size + info->largest.size +
           (part_is_whole(part) ? 0 : part->from.size + part->to.size);
}

uint64_t siftkv_listed_run_bytes(const struct run *run)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < run->count; i++) {
        bytes += siftkv_listed_part_bytes(&run->parts[i]);
    }
    return bytes;
}

uint64_t siftkv_manifest_bytes(const struct view *view)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < view->run_count; i++) {
        bytes += siftkv_listed_run_bytes(&view->runs[i]);
    }
    return bytes;
}

/* The receipt may have to grow to the manifest's size, and a new copy of either is written beside
 * the old. */
static uint64_t spare_bytes_with_reserve(const struct store *store, const struct view *view)
{
    const int64_t room = store->home.fs->room(store->home.fs, store->home.descriptor);
    const uint64_t free_bytes = room < 0 ? INT64_MAX : (uint64_t)room;
    const uint64_t manifest_bytes = siftkv_manifest_bytes(view);
    const uint64_t receipt_bytes = store->control->receipt_bytes;
    const uint64_t kept =
        siftkv_unflushed_bytes(view) + 2 * manifest_bytes - MIN(receipt_bytes, manifest_bytes);
    return free_bytes - MIN(kept, free_bytes);
}

uint64_t siftkv_spare_bytes(const struct store *store, const struct view *view)
{
    const uint64_t bytes = spare_bytes_with_reserve(store, view);
    return bytes - MIN(bytes, siftkv_reserve_bytes(store));
}

siftkv_status siftkv_check_room_to_list(const struct store *store, const struct view *view,
                                        uint64_t bytes)
{
    /* Three times: the two files grow, and so does the room that is kept for writing them anew. */
    return 3 * bytes <= spare_bytes_with_reserve(store, view)
               ? SIFTKV_OK
               : FAIL(SIFTKV_NO_SPACE,
                      "%s: the disk has no room for a larger manifest; nothing was changed",
                      store->home.path.data);
}
