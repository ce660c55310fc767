/* Closing leaves a store that opens at once: a short, synced log, and few runs. */
#include "engine/compaction/background.h"
#include "engine/compaction/compact.h"
#include "engine/write/commit.h"
#include "engine/write/flush.h"
#include "engine/write/sync.h"
#include "sst/base/memory.h"

enum {
    LARGEST_KEPT_LOG = 64 << 10, /* replaying that costs less than another run would */
    /* A store that is only ever opened briefly has no other time for compaction. */
    CLOSING_STEP_COUNT = 4,
    CLOSING_STEP_BYTES = 512 << 20,
    CLOSING_RUN_COUNT = 12
};

/* With the log's size in the manifest, damage anywhere in it is told from a torn tail. */
static siftkv_status apply_seal(view *draft, const void *context)
{
    (void)context;
    draft->synced_sizes[0] = draft->logs[0]->sound_size;
    return SIFTKV_OK;
}

static siftkv_status put_logs_in_order(store *it)
{
    TRY(end_is_ok(siftkv_flush_step(it)));
    const log_file *const log = it->active_log;
    const view *const files = it->handle.current;
    if (log->sound_size > LARGEST_KEPT_LOG || siftkv_deletions_merit_flush(files)) {
        return siftkv_replace_logs(it, NULL, false);
    }
    if (log->sound_size == files->synced_sizes[0] && !it->has_new_settings) {
        return SIFTKV_OK;
    }
    TRY(siftkv_sync_through(it, it->written_sequence));
    return siftkv_commit(it, apply_seal, NULL);
}

static siftkv_status finish_writing(store *it)
{
    siftkv_stop_background(it);
    const siftkv_status failure = put_logs_in_order(it);
    if (failure != SIFTKV_OK) {
        (void)siftkv_sync_through(it, it->written_sequence);
        return siftkv_store_failure(it) < 0 ? it->failure : failure;
    }
    if (!it->has_added_runs) {
        return SIFTKV_OK;
    }
    siftkv_status status = SIFTKV_OK;
    for (size_t steps = 0; steps < CLOSING_STEP_COUNT && status == SIFTKV_OK; steps++) {
        status = siftkv_compaction_step_within(it, SETTLING, CLOSING_STEP_BYTES);
    }
    TRY(end_is_ok(status));
    return siftkv_compact_down_to(it, CLOSING_RUN_COUNT);
}

siftkv_status siftkv_close(siftkv *db)
{
    if (!db) {
        return SIFTKV_OK;
    }
    store *const it = db->shared;
    const size_t open_children = db->open_children;
    if (open_children > 0) {
        return FAIL(SIFTKV_BUSY, "%s: cursors, snapshots or loaders are still open: %zu",
                    it->home.path.data, open_children);
    }
    if (db->parent) {
        siftkv_view_release(db->current);
        db->parent->open_children--;
        siftkv_release(db);
        return SIFTKV_OK;
    }
    const bool is_writer = !it->options.read_only && !store_is_inherited_writer(it);
    const siftkv_status status = is_writer ? finish_writing(it) : SIFTKV_OK;
    siftkv_store_free(it);
    return status;
}
