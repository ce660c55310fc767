#include "engine/write/headroom.h"

#include "engine/compaction/compact.h"
#include "engine/state/room.h"
#include "engine/write/rotation.h"

/* A byte that is written takes room in the log, and a little more in a table before the log goes.
 */
enum { DISK_BYTES_PER_CHARGE = 3 };

struct room {
    uint64_t spare_bytes;
    uint64_t merge_bytes; /* for a table of each of two runs, even if an allowance is overrun */
};

static uint64_t merge_bytes_for(const struct store *store, struct totals stored)
{
    const uint64_t table_bytes =
        MAX(siftkv_table_limits(store, stored).bytes, stored.largest_bytes);
    return MIN(2 * table_bytes, stored.bytes) + siftkv_reserve_bytes(store);
}

static siftkv_status measure(struct store *store, uint64_t unlisted_bytes, struct room *room)
{
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    struct totals stored = siftkv_view_total(moment.view, 0, moment.view->run_count);
    stored.bytes += siftkv_unflushed_bytes(&moment) + unlisted_bytes;
    const uint64_t claimed_bytes = store->compactor->claimed_bytes;
    const uint64_t spare_bytes = siftkv_spare_bytes(store, &moment);
    *room = (struct room){.spare_bytes = spare_bytes - MIN(spare_bytes, claimed_bytes),
                          .merge_bytes = merge_bytes_for(store, stored)};
    siftkv_view_release(moment.view);
    return SIFTKV_OK;
}

/* Puts stop a little earlier than deletes, which leaves room for many tombstones. */
static bool fits(struct room room, size_t charge, bool has_puts)
{
    const uint64_t headroom = room.merge_bytes + (has_puts ? room.merge_bytes / 4 : 0);
    return room.spare_bytes >= headroom + DISK_BYTES_PER_CHARGE * charge;
}

static siftkv_status refuse(const struct store *store, bool has_puts)
{
    return FAIL(SIFTKV_NO_SPACE, "%s: the disk is full%s; nothing was changed",
                store->home.path.data,
                has_puts ? ", but for the room that is kept for deleting keys"
                         : ", and only deleting a range can still make room");
}

/* Flushing frees a log, and lets its tombstones count. A step frees garbage; waiting for one that
 * is under way frees what that had claimed. */
static siftkv_status try_to_free_room(struct store *store, bool *has_tried)
{
    const struct log_file *const log = store->writer->log;
    if (log->sound_size > LARGEST_KEPT_LOG || log->entries.tombstone_count > 0) {
        TRY(siftkv_rotate_log(store, (struct write_needs){0}));
    }
    TRY(siftkv_flush_step(store, has_tried));
    return *has_tried ? SIFTKV_OK : siftkv_compaction_step(store, CRAMPED, UINT64_MAX, has_tried);
}

siftkv_status siftkv_find_room(struct store *store, struct write_needs needs,
                               uint64_t unlisted_bytes)
{
    struct room room;
    TRY(measure(store, unlisted_bytes, &room));
    for (bool may_free_more = true; may_free_more && !fits(room, needs.charge, needs.has_puts);) {
        TRY(try_to_free_room(store, &may_free_more));
        TRY(measure(store, unlisted_bytes, &room));
    }
    /* When nothing else helps, deletes go on into the room for merging. */
    const bool allows_puts = fits(room, needs.charge, true);
    if (needs.has_puts ? !allows_puts : room.spare_bytes <= DISK_BYTES_PER_CHARGE * needs.charge) {
        return refuse(store, needs.has_puts);
    }
    store->writer->allows_puts = allows_puts;
    store->writer->allowance =
        needs.charge + siftkv_reserve_bytes(store) / (DISK_BYTES_PER_CHARGE + 1);
    return SIFTKV_OK;
}

siftkv_status siftkv_check_room_to_replace(struct store *store, struct totals loaded)
{
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    const uint64_t table_bytes = siftkv_view_total(moment.view, 0, moment.view->run_count).bytes;
    const bool grows = loaded.bytes > table_bytes + siftkv_unflushed_bytes(&moment);
    const struct room afterwards = {.spare_bytes = siftkv_spare_bytes(store, &moment) + table_bytes,
                                    .merge_bytes = merge_bytes_for(store, loaded)};
    siftkv_view_release(moment.view);
    store->writer->allowance = 0; /* the next write looks at the disk again */
    return grows && !fits(afterwards, 0, true) ? refuse(store, true) : SIFTKV_OK;
}
