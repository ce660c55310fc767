#include "engine/write/headroom.h"

#include "engine/compaction/compact.h"
#include "engine/state/room.h"

/* A write takes room in the log, and more in a table before the log goes. */
static uint64_t disk_bytes_for(struct write_needs needs)
{
    return needs.bytes + siftkv_flush_bytes(needs.bytes, needs.longest_key_size);
}

struct room {
    uint64_t spare_bytes;
    struct totals stored; /* as it will be once the memtables are flushed */
};

static struct room room_in(const struct store *store, const struct view *view)
{
    struct room room = {.spare_bytes = siftkv_spare_bytes(store, view),
                        .stored = siftkv_view_total(view, 0, view->run_count)};
    room.stored.bytes += siftkv_unflushed_bytes(view);
    room.stored.longest_key_size =
        MAX(room.stored.longest_key_size, view->logs[0]->entries.longest_key_size);
    return room;
}

static struct room measure(struct store *store, uint64_t loaded_bytes)
{
    struct view *const view = siftkv_hold_view(store);
    struct room room = room_in(store, view);
    siftkv_view_release(view);
    const uint64_t claimed_bytes = store->control->claimed_bytes;
    room.spare_bytes -= MIN(room.spare_bytes, claimed_bytes);
    room.stored.bytes += loaded_bytes;
    return room;
}

/* Puts stop a little earlier than deletes, which leaves room for many tombstones. */
static bool fits(const struct store *store, struct room room, uint64_t disk_bytes, bool has_puts)
{
    const uint64_t merge_bytes = siftkv_merge_room_bytes(store, room.stored);
    return room.spare_bytes >= disk_bytes + merge_bytes + (has_puts ? merge_bytes / 4 : 0);
}

/* The headroom grows with the store, so this bisects for the size at which the two meet. */
uint64_t siftkv_room_bytes(const struct store *store, const struct view *view)
{
    const struct room now = room_in(store, view);
    uint64_t added = 0;
    for (uint64_t step = now.spare_bytes / 2; step > 0; step /= 2) {
        struct room grown = now;
        grown.stored.bytes += added + step;
        added += fits(store, grown, added + step, true) ? step : 0;
    }
    return added;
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
    store->control->allows_puts = fits(store, room, disk_bytes_for(needs), true);
    /* A granted byte takes under three on the disk, which the reserve covers. */
    store->control->granted_bytes =
        needs.bytes + (has_long_key(needs) ? 0 : siftkv_reserve_bytes(store) / 4);
    store->control->allows_long_key = has_long_key(needs);
}

bool siftkv_find_room(struct store *store, struct write_needs needs)
{
    if (needs.loaded_bytes == 0 && room_is_granted(store, needs)) {
        return true;
    }
    const struct room room = measure(store, needs.loaded_bytes);
    if (!fits(store, room, disk_bytes_for(needs), needs.has_puts)) {
        return false;
    }
    grant(store, room, needs);
    return true;
}

siftkv_status siftkv_use_headroom(struct store *store, struct write_needs needs)
{
    const struct room room = measure(store, 0);
    if (needs.has_puts || room.spare_bytes <= disk_bytes_for(needs)) {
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
                                    .stored = loaded};
    siftkv_view_release(view);
    store->control->granted_bytes = 0; /* the next write looks at the disk again */
    return grows && !fits(store, afterwards, 0, true) ? refuse(store, true) : SIFTKV_OK;
}
