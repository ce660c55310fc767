#include "engine/catalog/manifest.h"
#include "engine/lifecycle/options.h"
#include "engine/upkeep/wreck.h"
#include "engine/write/flush.h"

static siftkv_status read_if_sound(wreck *of, const char *name, view **read)
{
    const siftkv_status status = siftkv_manifest_read(&of->in->home, name, NULL, read);
    if (*read) {
        of->in->next_file_number = MAX(of->in->next_file_number, (*read)->next_file_number);
    }
    return status == SIFTKV_CORRUPT ? SIFTKV_OK : status;
}

/* A manifest that misses some files and does not know others was probably put back from earlier. */
static siftkv_status judge_manifest(wreck *of, bool *is_current)
{
    const view *const listed = of->manifest;
    const siftkv_status status =
        siftkv_survey_check_is_current(&of->present, &of->in->home, listed);
    TRY(status == SIFTKV_CORRUPT ? SIFTKV_OK : status);
    size_t known_count = 0;
    for (size_t i = 0; i < of->present.count; i++) {
        known_count += view_lists(listed, of->present.files[i].kind, of->present.files[i].number);
    }
    const size_t listed_count =
        listed->log_count + siftkv_view_total(listed, 0, listed->run_count).file_count;
    *is_current =
        status == SIFTKV_OK && (known_count == listed_count || known_count == of->present.count);
    return SIFTKV_OK;
}

static siftkv_status read_records(wreck *of)
{
    TRY(siftkv_survey_take(&of->in->home, &of->present));
    of->in->next_file_number = siftkv_survey_next_number(&of->present);
    TRY(read_if_sound(of, MANIFEST_NAME, &of->manifest));
    return read_if_sound(of, RECEIPT_NAME, &of->receipt);
}

static siftkv_status draft_repair(wreck *of)
{
    if (!of->receipt) {
        TRY(siftkv_set_aside(of, RECEIPT_NAME));
    }
    bool is_current = false;
    if (of->manifest) {
        TRY(judge_manifest(of, &is_current));
    }
    TRY(is_current ? siftkv_mend_from_manifest(of) : siftkv_rebuild_from_files(of));
    TRY(siftkv_merge_remnants(of));
    if (of->gap_count > 0) {
        REPORT(&of->watching, SIFTKV_FINDING_MAY_HAVE_RETURNED,
               "%s: where a write is lost, the key's earlier value may be back, even if deleted",
               of->in->home.path.data);
    }
    return SIFTKV_OK;
}

static siftkv_status add_empty_log(wreck *of)
{
    log_file *log = NULL;
    const siftkv_status status =
        siftkv_create_log(of->in, &of->draft->remembered, of->last_sequence + 1, 0, &log);
    if (status == SIFTKV_OK) {
        siftkv_view_add_log(of->draft, log, LOG_HEADER_SIZE);
    }
    siftkv_log_release(log);
    return status;
}

static siftkv_status commit_repair(wreck *of, bool *may_be_committed)
{
    directory *const home = &of->in->home;
    TRY(add_empty_log(of));
    TRY(siftkv_view_finish(of->draft));
    of->draft->next_file_number = of->in->next_file_number;
    TRY(siftkv_manifest_write(home, MANIFEST_NAME, of->draft, may_be_committed));
    TRY(siftkv_manifest_write(home, RECEIPT_NAME, of->draft, may_be_committed));
    TRY(siftkv_survey_take(home, &of->present));
    siftkv_survey_unlink_unlisted(&of->present, home, of->draft);
    return SIFTKV_OK;
}

/* What a failed repair wrote would only confuse the next one. */
static void unlink_files_from(const store *in, uint64_t first_number)
{
    for (uint64_t number = first_number; number < in->next_file_number; number++) {
        siftkv_directory_unlink(&in->home, siftkv_name_of(TABLE_FILE, number).text);
        siftkv_directory_unlink(&in->home, siftkv_name_of(LOG_FILE, number).text);
    }
}

static siftkv_status repair(wreck *of)
{
    directory *const home = &of->in->home;
    TRY(siftkv_survey_take(home, &of->present));
    TRY(siftkv_survey_check_is_store(&of->present, home));
    TRY(siftkv_store_lock(of->in));
    siftkv_status status = siftkv_verify_directory(home, &of->watching);
    if (status != SIFTKV_CORRUPT) {
        return status;
    }
    TRY(read_records(of));
    const uint64_t first_number = of->in->next_file_number;
    bool may_be_committed = false;
    status = draft_repair(of);
    if (status == SIFTKV_OK) {
        status = commit_repair(of, &may_be_committed);
    }
    if (!may_be_committed) {
        unlink_files_from(of->in, first_number);
    }
    return status;
}

siftkv_status siftkv_repair_in(file_system *fs, const char *path, siftkv_finding_fn report,
                               siftkv_progress_fn progress, void *context)
{
    REQUIRE(path);
    siftkv_options options;
    TRY(siftkv_options_resolve(NULL, &options));
    options.must_exist = true;
    wreck it = {.watching = {report, {progress, context, 0, 0}}};
    siftkv_status status = siftkv_store_new(fs, path, &options, &it.in);
    if (status == SIFTKV_OK) {
        status = repair(&it);
    }
    siftkv_free_remnants(&it);
    siftkv_view_release(it.draft);
    siftkv_view_release(it.manifest);
    siftkv_view_release(it.receipt);
    siftkv_survey_free(&it.present);
    siftkv_directory_close(&it.damaged);
    siftkv_store_free(it.in);
    return status;
}

siftkv_status siftkv_repair(const char *path, siftkv_finding_fn report, siftkv_progress_fn progress,
                            void *context)
{
    return siftkv_repair_in(siftkv_posix_file_system(), path, report, progress, context);
}
