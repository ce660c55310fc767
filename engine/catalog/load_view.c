#include "engine/catalog/load_view.h"

#include "engine/catalog/listing.h"
#include "engine/catalog/manifest.h"

siftkv_status siftkv_read_store_manifest(struct directory *directory, const struct view *known,
                                         struct view **read)
{
    siftkv_status status = siftkv_manifest_read(directory, MANIFEST_NAME, known, read);
    if (status != SIFTKV_CORRUPT) {
        return status;
    }
    struct listing found = {0};
    status = siftkv_listing_read(directory, &found);
    if (status == SIFTKV_OK) {
        status = siftkv_listing_check_is_store(&found, directory);
    }
    siftkv_listing_free(&found);
    TRY(status);
    /* It may have been created just now. If not, this says what is wrong with it. */
    return siftkv_manifest_read(directory, MANIFEST_NAME, known, read);
}

siftkv_status siftkv_manifest_is_unchanged(struct directory *directory, const struct view *since,
                                           bool *unchanged)
{
    struct view *view = NULL;
    TRY(siftkv_manifest_read(directory, MANIFEST_NAME, NULL, &view));
    *unchanged = view->fingerprint == since->fingerprint;
    siftkv_view_release(view);
    return SIFTKV_OK;
}

siftkv_status siftkv_check_manifest_is_current(struct directory *directory,
                                               const struct view *listed)
{
    struct listing found = {0};
    siftkv_status status = siftkv_listing_read(directory, &found);
    if (status == SIFTKV_OK) {
        status = siftkv_listing_check_is_current(&found, directory, listed);
    }
    siftkv_listing_free(&found);
    return status;
}

siftkv_status siftkv_replay_logs(const struct view *view)
{
    for (size_t i = view->log_count; i-- > 0;) {
        struct log_file *const log = view->logs[i];
        TRY(siftkv_log_replay(log, view->synced_sizes[i]));
        if (i > 0 && log->next_sequence != view->logs[i - 1]->info.first_sequence) {
            return FAIL_DAMAGED(&log->disk.bytes, log->sound_size,
                                "the next log does not start where this one ends");
        }
    }
    return SIFTKV_OK;
}

struct opening {
    struct directory *directory;
    siftkv_access access;
    open_mode log_mode;
};

static siftkv_status open_table(void *context, struct table_file *listed, size_t run_index)
{
    (void)run_index;
    const struct opening *const opening = context;
    return listed->disk.directory
               ? SIFTKV_OK
               : siftkv_table_file_open(listed, opening->directory, opening->access);
}

/* Every descriptor is taken before anything slow, so the writer has little time to interfere. */
static siftkv_status open_files(struct opening *opening, struct view *draft, bool is_first_time)
{
    for (size_t i = 0; i < draft->log_count; i++) {
        if (!draft->logs[i]->disk.directory) {
            TRY(siftkv_open_log_in(opening->directory, draft->logs[i], opening->log_mode));
        }
    }
    if (is_first_time) {
        TRY(siftkv_check_manifest_is_current(opening->directory, draft));
    }
    TRY(siftkv_view_each_table(draft, open_table, opening));
    return siftkv_view_finish(draft);
}

static siftkv_status try_loading(struct opening *opening, struct view *known, struct view **loaded)
{
    TRY(siftkv_read_store_manifest(opening->directory, known, loaded));
    if (known && known->fingerprint == (*loaded)->fingerprint) {
        siftkv_view_release(*loaded);
        add_reference(&known->references);
        *loaded = known;
    } else {
        TRY(open_files(opening, *loaded, !known));
    }
    TRY(siftkv_replay_logs(*loaded));
    for (size_t i = (*loaded)->log_count; i-- > 0;) {
        log_publish((*loaded)->logs[i]);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_load_view(struct directory *directory, siftkv_access access,
                               open_mode log_mode, struct view *known, struct view **loaded)
{
    struct opening opening = {directory, access, log_mode};
    for (;;) {
        const siftkv_status status = try_loading(&opening, known, loaded);
        if (status == SIFTKV_OK || !*loaded) {
            return status;
        }
        bool is_final = true;
        const siftkv_status recheck =
            status == SIFTKV_CORRUPT ? siftkv_manifest_is_unchanged(directory, *loaded, &is_final)
                                     : SIFTKV_OK;
        siftkv_view_release(*loaded);
        *loaded = NULL;
        TRY(recheck);
        if (is_final) {
            return status;
        }
    }
}
