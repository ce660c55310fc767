#include "engine/catalog/load_view.h"

#include "engine/catalog/manifest.h"
#include "engine/catalog/survey.h"

siftkv_status siftkv_read_store_manifest(directory *in, const view *known, view **read)
{
    siftkv_status status = siftkv_manifest_read(in, MANIFEST_NAME, known, read);
    if (status != SIFTKV_CORRUPT) {
        return status;
    }
    survey found = {0};
    status = siftkv_survey_take(in, &found);
    if (status == SIFTKV_OK) {
        status = siftkv_survey_check_is_store(&found, in);
    }
    siftkv_survey_free(&found);
    TRY(status);
    /* It may have been created just now. If not, this says what is wrong with it. */
    return siftkv_manifest_read(in, MANIFEST_NAME, known, read);
}

siftkv_status siftkv_manifest_is_unchanged(directory *in, const view *since, bool *unchanged)
{
    view *now = NULL;
    TRY(siftkv_manifest_read(in, MANIFEST_NAME, NULL, &now));
    *unchanged = now->fingerprint == since->fingerprint;
    siftkv_view_release(now);
    return SIFTKV_OK;
}

siftkv_status siftkv_check_manifest_is_current(directory *in, const view *listed)
{
    survey found = {0};
    siftkv_status status = siftkv_survey_take(in, &found);
    if (status == SIFTKV_OK) {
        status = siftkv_survey_check_is_current(&found, in, listed);
    }
    siftkv_survey_free(&found);
    return status;
}

siftkv_status siftkv_replay_logs(const view *of)
{
    for (size_t i = of->log_count; i-- > 0;) {
        log_file *const log = of->logs[i];
        TRY(siftkv_log_replay(log, of->synced_sizes[i]));
        if (i > 0 && log->next_sequence != of->logs[i - 1]->info.first_sequence) {
            return FAIL_DAMAGED(&log->disk.bytes, log->sound_size,
                                "the next log does not start where this one ends");
        }
    }
    return SIFTKV_OK;
}

typedef struct {
    directory *in;
    siftkv_access access;
    open_mode log_mode;
} opening;

static siftkv_status open_table(void *context, table_file *listed, size_t run_index)
{
    (void)run_index;
    const opening *const how = context;
    return listed->disk.in ? SIFTKV_OK : siftkv_table_file_open(listed, how->in, how->access);
}

/* Every descriptor is taken before anything slow, so the writer has little time to interfere. */
static siftkv_status open_files(opening *how, view *draft, bool is_first_time)
{
    for (size_t i = 0; i < draft->log_count; i++) {
        if (!draft->logs[i]->disk.in) {
            TRY(siftkv_log_open(draft->logs[i], how->in, how->log_mode));
        }
    }
    if (is_first_time) {
        TRY(siftkv_check_manifest_is_current(how->in, draft));
    }
    TRY(siftkv_view_each_table(draft, open_table, how));
    return siftkv_view_finish(draft);
}

static siftkv_status try_loading(opening *how, view *known, view **loaded)
{
    TRY(siftkv_read_store_manifest(how->in, known, loaded));
    if (known && known->fingerprint == (*loaded)->fingerprint) {
        siftkv_view_release(*loaded);
        add_reference(&known->references);
        *loaded = known;
    } else {
        TRY(open_files(how, *loaded, !known));
    }
    TRY(siftkv_replay_logs(*loaded));
    for (size_t i = (*loaded)->log_count; i-- > 0;) {
        log_publish((*loaded)->logs[i]);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_load_view(directory *in, siftkv_access access, open_mode log_mode, view *known,
                               view **loaded)
{
    opening how = {in, access, log_mode};
    for (;;) {
        const siftkv_status status = try_loading(&how, known, loaded);
        if (status == SIFTKV_OK || !*loaded) {
            return status;
        }
        bool is_final = true;
        const siftkv_status recheck = status == SIFTKV_CORRUPT
                                          ? siftkv_manifest_is_unchanged(in, *loaded, &is_final)
                                          : SIFTKV_OK;
        siftkv_view_release(*loaded);
        *loaded = NULL;
        TRY(recheck);
        if (is_final) {
            return status;
        }
    }
}
