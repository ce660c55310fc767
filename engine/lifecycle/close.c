/* Closing leaves a store that opens at once: a short, synced log, and few runs. */
#include "engine/compaction/compact.h"
#include "engine/state/process.h"
#include "engine/state/receipt.h"
#include "engine/state/scheduler.h"
#include "engine/write/write.h"
#include "sst/base/memory.h"

/* With the log's size in the manifest, damage anywhere in it is told from a torn tail. */
static siftkv_status apply_seal(struct view *draft, const void *context)
{
    (void)context;
    draft->synced_sizes[0] = draft->logs[0]->sound_size;
    return SIFTKV_OK;
}

static siftkv_status put_logs_in_order(struct store *store)
{
    TRY(siftkv_flush_older_log(store, &(bool){false}));
    const struct log_file *const log = store->log;
    const struct view *const view = store->handle.current;
    if (log->sound_size > LARGEST_KEPT_LOG || siftkv_memtable_merits_flush(store)) {
        return siftkv_checkpoint(store, NULL);
    }
    if (log->sound_size == view->synced_sizes[0] && !store->has_new_settings) {
        return SIFTKV_OK;
    }
    TRY(siftkv_sync_through(store, store->control->written_sequence));
    return siftkv_commit(store, apply_seal, NULL);
}

static siftkv_status finish_writing(struct store *store)
{
    siftkv_scheduler_stop(store->scheduler);
    const siftkv_status failure = put_logs_in_order(store);
    if (failure != SIFTKV_OK) {
        (void)siftkv_sync_through(store, store->control->written_sequence);
        return siftkv_store_failure(store) < 0 ? store->failure : failure;
    }
    const struct view *const view = store->handle.current;
    const bool may_expire = siftkv_view_total(view, 0, view->run_count).expiring_count > 0;
    return store->added_bytes > 0 || may_expire ? siftkv_compact_share(store) : SIFTKV_OK;
}

siftkv_status siftkv_close(siftkv *db)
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
    const bool is_writer = !store->options.read_only && !store_is_inherited_writer(store);
    siftkv_status status = is_writer ? finish_writing(store) : SIFTKV_OK;
    if (is_writer && status == SIFTKV_OK) {
        status = siftkv_mend_receipt(store);
    }
    siftkv_store_detach(store);
    return status;
}
