/* Opening a store: to read it, to create it, or to recover it and write on. */
#include "engine/catalog/load_view.h"
#include "engine/catalog/survey.h"
#include "engine/compaction/background.h"
#include "engine/compaction/compact.h"
#include "engine/lifecycle/options.h"
#include "engine/read/moment.h"
#include "engine/write/commit.h"
#include "engine/write/flush.h"

const char *siftkv_version(void)
{
    return SIFTKV_VERSION;
}

static siftkv_status load(store *it, open_mode log_mode)
{
    view *loaded = NULL;
    TRY(siftkv_load_view(&it->home, it->options.access, log_mode, NULL, &loaded));
    siftkv_publish_view(it, loaded);
    return SIFTKV_OK;
}

typedef struct {
    settings remembered;
    log_file *first_log;
} creation;

static siftkv_status apply_creation(view *draft, const void *context)
{
    const creation *const edit = context;
    draft->remembered = edit->remembered;
    siftkv_view_add_log(draft, edit->first_log, LOG_HEADER_SIZE);
    return SIFTKV_OK;
}

static siftkv_status create(store *it, const survey *leftovers)
{
    creation edit = {0};
    TRY(siftkv_settings_new(&it->options, &edit.remembered));
    /* First, so that a store which has a manifest is known to have a durable name. */
    TRY(siftkv_directory_sync_parent(&it->home));
    siftkv_survey_unlink_unlisted(leftovers, &it->home, NULL);
    siftkv_status status = siftkv_create_log(it, &edit.remembered, 1, 0, &edit.first_log);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(it, apply_creation, &edit);
    }
    return siftkv_finish_with_log(it, edit.first_log, status);
}

/* Only a log that the manifest knows to be synced to its last byte is written on. Any other may end
 * in a torn record, or hold pages that a failed sync dropped, so its entries go to a table. */
static bool was_closed_cleanly(const view *found)
{
    return found->log_count == 1 && found->logs[0]->disk.bytes.size == found->synced_sizes[0];
}

static bool needs_settling(const store *it, const view *found)
{
    step_plan unused;
    return siftkv_deletions_merit_flush(found) ||
           siftkv_plan_step(found,
                            siftkv_table_limits(it, siftkv_view_total(found, 0, found->run_count)),
                            SETTLING, &unused);
}

static siftkv_status recover(store *it, const survey *present)
{
    TRY(load(it, OPEN_UPDATE));
    view *const found = it->handle.current;
    it->next_file_number = MAX(it->next_file_number, found->next_file_number);
    it->active_log = found->logs[0];
    it->active_log->synced_size = found->synced_sizes[0];
    it->synced_sequence = it->active_log->next_sequence - 1;
    it->written_sequence = it->synced_sequence;
    it->has_new_settings = siftkv_settings_update(&found->remembered, &it->options);

    /* The last writer may have died between renaming the manifest and syncing that. */
    TRY(siftkv_directory_sync(&it->home));
    siftkv_survey_unlink_unlisted(present, &it->home, found);
    if (!was_closed_cleanly(found)) {
        TRY(siftkv_compact_down_to(it, STALL_RUN_COUNT));
        TRY(siftkv_replace_logs(it, NULL, false));
    }
    return SIFTKV_OK;
}

/* Surveys the directory. SIFTKV_NOT_FOUND means that a store is to be created in it. */
static siftkv_status look_for_store(store *it, survey *present)
{
    TRY(siftkv_survey_take(&it->home, present));
    const siftkv_status status = siftkv_survey_check_is_store(present, &it->home);
    const bool may_create = !it->options.must_exist && !present->has_foreign_files;
    return status == SIFTKV_NO_STORE && may_create ? SIFTKV_NOT_FOUND : status;
}

static siftkv_status open_for_writing(store *it, survey *present)
{
    /* Look before locking too, so as to leave no lock file in somebody else's directory. */
    siftkv_status status = look_for_store(it, present);
    TRY(status == SIFTKV_NOT_FOUND ? SIFTKV_OK : status);
    TRY(siftkv_store_lock(it));
    status = look_for_store(it, present);
    it->next_file_number = siftkv_survey_next_number(present);
    if (status == SIFTKV_NOT_FOUND) {
        return create(it, present);
    }
    TRY(status);
    return recover(it, present);
}

static siftkv_status open_store(environment where, const char *path, const siftkv_options *options,
                                store **opened)
{
    TRY(siftkv_store_new(where.fs, path, options, opened));
    store *const it = *opened;
    if (options->read_only) {
        return load(it, OPEN_READ);
    }
    survey present = {0};
    const siftkv_status status = open_for_writing(it, &present);
    siftkv_survey_free(&present);
    TRY(status);
    it->may_start_threads = where.background_threads;
    it->wants_settling = false;
    if (needs_settling(it, it->handle.current)) {
        siftkv_request_settling(it);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_open_in(environment where, const char *path, const siftkv_options *options,
                             siftkv **db)
{
    REQUIRE(db);
    *db = NULL;
    REQUIRE(path);
    siftkv_options resolved;
    TRY(siftkv_options_resolve(options, &resolved));
    store *opened = NULL;
    const siftkv_status status = open_store(where, path, &resolved, &opened);
    if (status == SIFTKV_OK) {
        *db = &opened->handle;
    } else {
        siftkv_store_free(opened);
    }
    return status;
}

siftkv_status siftkv_open(const char *path, const siftkv_options *options, siftkv **db)
{
    return siftkv_open_in((environment){siftkv_posix_file_system(), true}, path, options, db);
}
