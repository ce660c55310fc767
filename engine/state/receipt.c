#include "engine/state/receipt.h"

#include "engine/catalog/manifest.h"
#include "engine/state/room.h"

static bool has_part(const struct view *view, const struct part *wanted)
{
    for (size_t i = 0; view && i < view->run_count; i++) {
        const struct part *const found = siftkv_run_part_at(&view->runs[i], wanted->from);
        if (found && found->file->contents.info.number == wanted->file->contents.info.number) {
            return keys_equal(found->from, wanted->from) && keys_equal(found->to, wanted->to);
        }
    }
    return false;
}

static bool proves_all(const struct view *receipt, const struct view *listed)
{
    for (size_t i = 0; i < listed->run_count; i++) {
        for (size_t j = 0; j < listed->runs[i].count; j++) {
            const struct part *const part = &listed->runs[i].parts[j];
            const bool needs_proof = part->file->contents.info.load_id != 0 || !part_is_whole(part);
            if (needs_proof && !has_part(receipt, part)) {
                return false;
            }
        }
    }
    return true;
}

static bool has_part_since_cut(const struct view *receipt, const struct view *listed)
{
    for (size_t i = 0; i < receipt->run_count; i++) {
        for (size_t j = 0; j < receipt->runs[i].count; j++) {
            const struct part *const part = &receipt->runs[i].parts[j];
            if (view_lists(listed, TABLE_FILE, part->file->contents.info.number) &&
                !has_part(listed, part)) {
                return true;
            }
        }
    }
    return false;
}

/* `receipt` may be NULL. A later format than the store's would put off siftkv 1.0 for nothing. */
static bool is_stale(const struct view *receipt, const struct view *listed)
{
    if (!proves_all(receipt, listed)) {
        return true;
    }
    return receipt && (has_part_since_cut(receipt, listed) ||
                       !settings_equal(&receipt->remembered, &listed->remembered) ||
                       siftkv_view_format(receipt) > siftkv_view_format(listed));
}

/* From the disk, because the view may hold settings that were never committed. */
static siftkv_status copy_manifest(struct store *store)
{
    struct directory *const home = &store->home;
    struct view *manifest = NULL;
    TRY(siftkv_manifest_read(home, MANIFEST_NAME, NULL, &manifest));
    const siftkv_status status =
        siftkv_manifest_write(home, RECEIPT_NAME, manifest, &(bool){false});
    if (status == SIFTKV_OK) {
        store->control->receipt_bytes = siftkv_manifest_bytes(manifest);
    }
    siftkv_view_release(manifest);
    return status;
}

siftkv_status siftkv_write_receipt(struct store *store)
{
    TRY(siftkv_lock(store, COMMIT_LOCK));
    const siftkv_status status = siftkv_note_failure(store, copy_manifest(store));
    siftkv_unlock(store, COMMIT_LOCK);
    return status;
}

siftkv_status siftkv_mend_receipt(struct store *store)
{
    struct view *receipt = NULL;
    siftkv_status status = siftkv_manifest_read(&store->home, RECEIPT_NAME, NULL, &receipt);
    TRY(status == SIFTKV_CORRUPT ? SIFTKV_OK : status);
    struct view *const view = siftkv_hold_view(store);
    store->control->receipt_bytes = receipt ? siftkv_manifest_bytes(receipt) : 0;
    const bool needs_writing = is_stale(receipt, view);
    siftkv_view_release(view);
    siftkv_view_release(receipt);
    /* Recovery holds up all writers, and another process may be compacting for minutes. */
    if (!needs_writing || !siftkv_try_lock(store, COMPACTION_LOCK)) {
        return SIFTKV_OK;
    }
    siftkv_unlock(store, COMPACTION_LOCK);
    TRY(siftkv_lock(store, COMPACTION_LOCK));
    status = siftkv_lock(store, FLUSH_LOCK);
    if (status == SIFTKV_OK) {
        status = siftkv_write_receipt(store);
        siftkv_unlock(store, FLUSH_LOCK);
    }
    siftkv_unlock(store, COMPACTION_LOCK);
    return status;
}
