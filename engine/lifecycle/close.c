/* Closing leaves a store that opens at once: a short, synced log, and few runs. */
#include "engine/compaction/compact.h"
#include "engine/state/process.h"
#include "engine/state/receipt.h"
#include "engine/state/scheduler.h"
#include "engine/state/sharing.h"
#include "engine/write/write.h"
#include "sst/base/memory.h"

/* With the log's size in the manifest, damage anywhere in it is told from a torn tail. */
static siftkv_status apply_seal(struct view *draft, const void *context)
{
    const struct store *const store = context;
    draft->synced_sizes[0] =
        MAX(draft->synced_sizes[0], size_at(store->control->synced_end, draft->logs[0]));
    return SIFTKV_OK;
}

static siftkv_status seal_log(struct store *store)
{
    TRY(siftkv_sync_writes(store));
    struct view *const view = siftkv_hold_view(store);
    const bool is_sealed =
        size_at(store->control->synced_end, view->logs[0]) <= view->synced_sizes[0];
    siftkv_view_release(view);
    return is_sealed && !store->has_new_settings ? SIFTKV_OK
                                                 : siftkv_commit(store, apply_seal, store);
}

/* Only the last writer to leave does this. Any that stay would just have another run to merge. */
static siftkv_status flush_long_log(struct store *store)
{
    TRY(siftkv_flush_older_log(store, &(bool){false}));
    TRY(lock_for_writing(store));
    const bool is_long =
        store->log->sound_size > LARGEST_KEPT_LOG || siftkv_memtable_merits_flush(store);
    const siftkv_status status = is_long ? siftkv_checkpoint(store, NULL) : SIFTKV_OK;
    siftkv_unlock(store, WRITE_LOCK);
    return status;
}

static siftkv_status take_share_of_compaction(struct store *store)
{
    struct view *const view = siftkv_hold_view(store);
    const bool has_expiry = siftkv_view_total(view, 0, view->run_count).expiring_count > 0;
    siftkv_view_release(view);
    return store->added_bytes > 0 || has_expiry ? siftkv_compact_share(store) : SIFTKV_OK;
}

static siftkv_status finish_writing(struct store *store, bool compacts)
{
    const bool is_last = siftkv_store_is_alone(store);
    /* So a member that has only read never waits for another process. */
    if (!is_last && store->counters.writes == 0 && !store->has_new_settings) {
        return siftkv_store_failure(store);
    }
    siftkv_status status = siftkv_store_failure(store);
    if (status == SIFTKV_OK) {
        status = is_last ? flush_long_log(store) : siftkv_catch_up(&store->handle);
    }
    if (status != SIFTKV_OK) {
        (void)siftkv_sync_writes(store);
        return siftkv_store_failure(store) < 0 ? store->failure : status;
    }
    TRY(seal_log(store));
    TRY(compacts ? take_share_of_compaction(store) : SIFTKV_OK);
    return is_last ? siftkv_mend_receipt(store) : SIFTKV_OK;
}

static siftkv_status close_handle(siftkv *db, bool compacts)
{
    if (!db) {
        return SIFTKV_OK;
    }
    struct store *const store = db->store;
    const size_t open_children = db->open_children;
    if (open_children > 0) {
        return FAIL(SIFTKV_BUSY, "%s: cursors, snapshots or loaders are still open: %zu",
                    store->home.path.data, open_children);
    }
    if (db->parent) {
        siftkv_view_release(db->current);
        db->parent->open_children--;
        siftkv_release(db);
        return SIFTKV_OK;
    }
    siftkv_status status = SIFTKV_OK;
    if (!store->options.read_only && !store->is_inherited_writer) {
        store->is_open = false;
        siftkv_scheduler_stop(store->scheduler);
        status = finish_writing(store, compacts);
    }
    siftkv_store_detach(store);
    return status;
}

siftkv_status siftkv_close(siftkv *db)
{
    return close_handle(db, true);
}

siftkv_status siftkv_close_quickly(siftkv *db)
{
    return close_handle(db, false);
}
