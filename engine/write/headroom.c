#include "engine/write/headroom.h"

#include "engine/compaction/compact.h"
#include "engine/state/room.h"

/* A byte that is written takes room in the log, and a little more in a table before the log goes.
 */
enum { DISK_BYTES_PER_BYTE = 3 };

struct room {
    uint64_t spare_bytes;
    uint64_t merge_bytes; /* for a table of each of two runs, even if a grant is overrun */
};

static struct room measure(struct store *store, uint64_t loaded_bytes)
{
    struct view *const view = siftkv_hold_view(store);
    struct totals stored = siftkv_view_total(view, 0, view->run_count);
    stored.bytes += siftkv_unflushed_bytes(view) + loaded_bytes;
    const uint64_t claimed_bytes = store->control->claimed_bytes;
    const uint64_t spare_bytes = siftkv_spare_bytes(store, view);
    siftkv_view_release(view);
    return (struct room){.spare_bytes = spare_bytes - MIN(spare_bytes, claimed_bytes),
                         .merge_bytes = siftkv_merge_room_bytes(store, stored)};
}

/* Puts stop a little earlier than deletes, which leaves room for many tombstones. */
static bool fits(struct room room, size_t bytes, bool has_puts)
{
    const uint64_t headroom = room.merge_bytes + (has_puts ? room.merge_bytes / 4 : 0);
    return room.spare_bytes >= headroom + DISK_BYTES_PER_BYTE * bytes;
}

static siftkv_status refuse(const struct store *store, bool has_puts)
{
    return FAIL(SIFTKV_NO_SPACE, "%s: the disk is full%s; nothing was changed",
                store->home.path.data,
                has_puts ? ", but for the room that is kept for deleting keys"
                         : ", and only deleting a range can still make room");
}

static void grant(struct store *store, struct room room, struct write_needs needs)
{
    store->control->allows_puts = fits(room, needs.bytes, true);
    store->control->granted_bytes =
        needs.bytes + siftkv_reserve_bytes(store) / (DISK_BYTES_PER_BYTE + 1);
}

bool siftkv_find_room(struct store *store, struct write_needs needs)
{
    if (needs.loaded_bytes == 0 && room_is_granted(store, needs)) {
        return true;
    }
    const struct room room = measure(store, needs.loaded_bytes);
    if (!fits(room, needs.bytes, needs.has_puts)) {
        return false;
    }
    grant(store, room, needs);
    return true;
}

siftkv_status siftkv_use_headroom(struct store *store, struct write_needs needs)
{
    const struct room room = measure(store, 0);
    if (needs.has_puts || room.spare_bytes <= DISK_BYTES_PER_BYTE * needs.bytes) {
        return refuse(store, needs.has_puts);
    }
    grant(store, room, needs);
    return SIFTKV_OK;
}

siftkv_status siftkv_check_room_to_replace(struct store *store, struct totals loaded)
{
    struct view *const view = siftkv_hold_view(store);
    const uint64_t table_bytes = siftkv_view_total(view, 0, view->run_count).bytes;
    const bool grows = loaded.bytes > table_bytes + siftkv_unflushed_bytes(view);
    const struct room afterwards = {.spare_bytes = siftkv_spare_bytes(store, view) + table_bytes,
                                    .merge_bytes = siftkv_merge_room_bytes(store, loaded)};
    siftkv_view_release(view);
    store->control->granted_bytes = 0; /* the next write looks at the disk again */
    return grows && !fits(afterwards, 0, true) ? refuse(store, true) : SIFTKV_OK;
}
