#include "engine/upkeep/verify.h"

#include "engine/catalog/load_view.h"
#include "engine/catalog/manifest.h"
#include "engine/catalog/survey.h"
#include "sst/table_check.h"

typedef struct {
    directory *in;
    observer *watching;
    view *listed;
    siftkv_buffer findings; /* messages, each ending in NUL, that are not yet reported */
    size_t damage_count;
    char first_damage[ERROR_MESSAGE_SIZE];
} inspection;

/* Damage is noted and the inspection goes on. Any other failure ends it. */
static siftkv_status note(inspection *it, siftkv_status status)
{
    const char *const message = siftkv_last_error();
    return status == SIFTKV_CORRUPT ? buffer_append(&it->findings, message, strlen(message) + 1)
                                    : status;
}

static void report_findings(inspection *it)
{
    for (size_t at = 0; at < it->findings.size; at += strlen(it->findings.data + at) + 1) {
        const char *const message = it->findings.data + at;
        if (it->damage_count++ == 0) {
            memcpy(it->first_damage, message, strlen(message) + 1);
        }
        REPORT(it->watching, SIFTKV_FINDING_DAMAGE, "%s", message);
    }
    it->findings.size = 0;
}

static siftkv_status open_table(void *context, table_file *listed, size_t run_index)
{
    (void)run_index;
    inspection *const it = context;
    return note(it, siftkv_table_file_open(listed, it->in, SIFTKV_ACCESS_PREAD));
}

/* Files that seem missing may only have been retired by a writer, so that is not reported until the
 * manifest is seen to have stayed the same. */
static siftkv_status open_files(inspection *it)
{
    for (bool is_settled = false; !is_settled;) {
        it->findings.size = 0;
        siftkv_view_release(it->listed);
        TRY(note(it, siftkv_read_store_manifest(it->in, NULL, &it->listed)));
        if (!it->listed) {
            break;
        }
        for (size_t i = 0; i < it->listed->log_count; i++) {
            TRY(note(it, siftkv_log_open(it->listed->logs[i], it->in, OPEN_READ)));
        }
        TRY(note(it, siftkv_check_manifest_is_current(it->in, it->listed)));
        TRY(siftkv_view_each_table(it->listed, open_table, it));
        is_settled = it->findings.size == 0;
        if (!is_settled) {
            TRY(siftkv_manifest_is_unchanged(it->in, it->listed, &is_settled));
        }
    }
    return SIFTKV_OK;
}

static siftkv_status check_table(void *context, table_file *listed, size_t run_index)
{
    (void)run_index;
    inspection *const it = context;
    const view *const files = it->listed;
    if (listed->disk.in && listed->disk.bytes.size == listed->size) {
        siftkv_status status = siftkv_table_check(&listed->contents);
        siftkv_table_unload(&listed->contents);
        if (status == SIFTKV_OK && listed->contents.info.sequence >=
                                       files->logs[files->log_count - 1]->info.first_sequence) {
            status = FAIL_DAMAGED(&listed->disk.bytes, 0, "the table is newer than the logs");
        }
        TRY(note(it, status));
        report_findings(it);
    }
    return meter_advance(&it->watching->progress, listed->size);
}

static siftkv_status check_logs(const view *listed)
{
    for (size_t i = 0; i < listed->log_count; i++) {
        if (!listed->logs[i]->disk.in) {
            return SIFTKV_OK; /* it has been reported as missing */
        }
    }
    return siftkv_replay_logs(listed);
}

static siftkv_status check_receipt(directory *in)
{
    survey present = {0};
    view *receipt = NULL;
    siftkv_status status = siftkv_survey_take(in, &present);
    if (status == SIFTKV_OK && present.has_receipt) {
        status = siftkv_manifest_read(in, RECEIPT_NAME, NULL, &receipt);
    }
    siftkv_view_release(receipt);
    siftkv_survey_free(&present);
    return status;
}

static siftkv_status inspect(inspection *it)
{
    TRY(open_files(it));
    report_findings(it);
    TRY(note(it, check_receipt(it->in)));
    if (it->listed) {
        TRY(note(it, check_logs(it->listed)));
        it->watching->progress.total +=
            siftkv_view_total(it->listed, 0, it->listed->run_count).bytes;
        TRY(siftkv_view_each_table(it->listed, check_table, it));
    }
    report_findings(it);
    if (it->damage_count > 1) {
        return FAIL(SIFTKV_CORRUPT, "%s; and %zu more", it->first_damage, it->damage_count - 1);
    }
    return it->damage_count > 0 ? FAIL(SIFTKV_CORRUPT, "%s", it->first_damage) : SIFTKV_OK;
}

siftkv_status siftkv_verify_directory(directory *in, observer *watching)
{
    inspection it = {.in = in, .watching = watching};
    const siftkv_status status = inspect(&it);
    siftkv_view_release(it.listed);
    siftkv_buffer_free(&it.findings);
    return status;
}

siftkv_status siftkv_verify_in(file_system *fs, const char *path, siftkv_finding_fn report,
                               siftkv_progress_fn progress, void *context)
{
    REQUIRE(path);
    directory home = {0};
    siftkv_status status = siftkv_directory_open(fs, NULL, path, false, &home);
    if (status == SIFTKV_OK) {
        status = siftkv_verify_directory(&home, &(observer){report, {progress, context, 0, 0}});
    }
    siftkv_directory_close(&home);
    return status;
}

siftkv_status siftkv_verify(const char *path, siftkv_finding_fn report, siftkv_progress_fn progress,
                            void *context)
{
    return siftkv_verify_in(siftkv_posix_file_system(), path, report, progress, context);
}
