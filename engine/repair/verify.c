/* Verify reads every file that the manifest lists and reports what is wrong. It changes nothing. */
#include "engine/catalog/manifest.h"
#include "engine/repair/repair.h"
#include "engine/seams.h"
#include "engine/state/store.h"
#include "sst/table.h"

struct inspection {
    struct directory *directory;
    struct observer *observer;
    struct view *listed;
    siftkv_buffer findings; /* messages, each ending in NUL, that are not yet reported */
    size_t damage_count;
    char first_damage[ERROR_MESSAGE_SIZE];
};

/* Damage is noted and the inspection goes on. Any other failure ends it. */
static siftkv_status note(struct inspection *inspection, siftkv_status status)
{
    const char *const message = siftkv_last_error();
    return status == SIFTKV_CORRUPT
               ? buffer_append(&inspection->findings, message, strlen(message) + 1)
               : status;
}

static void report_findings(struct inspection *inspection)
{
    for (size_t at = 0; at < inspection->findings.size;
         at += strlen(inspection->findings.data + at) + 1) {
        const char *const message = inspection->findings.data + at;
        if (inspection->damage_count++ == 0) {
            memcpy(inspection->first_damage, message, strlen(message) + 1);
        }
        REPORT(inspection->observer, SIFTKV_FINDING_DAMAGE, "%s", message);
    }
    inspection->findings.size = 0;
}

/* Files that seem missing may only have been retired by a writer, so that is not reported until the
 * manifest is seen to have stayed the same. */
static siftkv_status open_files(struct inspection *inspection)
{
    for (bool is_final = false; !is_final;) {
        inspection->findings.size = 0;
        siftkv_view_release(inspection->listed);
        TRY(note(inspection,
                 siftkv_read_store_manifest(inspection->directory, NULL, &inspection->listed)));
        if (!inspection->listed) {
            break;
        }
        for (size_t i = 0; i < inspection->listed->log_count; i++) {
            TRY(note(inspection, siftkv_open_log_in(inspection->directory,
                                                    inspection->listed->logs[i], OPEN_READ)));
        }
        TRY(note(inspection,
                 siftkv_check_manifest_is_current(inspection->directory, inspection->listed)));
        for (struct walk at = {.view = inspection->listed}; next_table(&at);) {
            TRY(note(inspection,
                     siftkv_table_file_open(at.table, inspection->directory, SIFTKV_ACCESS_PREAD)));
        }
        is_final = inspection->findings.size == 0;
        if (!is_final) {
            TRY(siftkv_manifest_is_unchanged(inspection->directory, inspection->listed, &is_final));
        }
    }
    return SIFTKV_OK;
}

static siftkv_status check_table(struct inspection *inspection, struct table_file *listed)
{
    const struct view *const view = inspection->listed;
    if (listed->disk.directory && listed->disk.bytes.size == listed->size) {
        siftkv_status status = siftkv_table_check(&listed->contents);
        if (status == SIFTKV_OK && listed->contents.info.sequence >=
                                       view->logs[view->log_count - 1]->info.first_sequence) {
            status = FAIL_DAMAGED(&listed->disk.bytes, 0, "the table is newer than the logs");
        }
        TRY(note(inspection, status));
        report_findings(inspection);
    }
    return siftkv_meter_advance(&inspection->observer->progress, listed->size);
}

static siftkv_status check_logs(const struct view *listed)
{
    for (size_t i = 0; i < listed->log_count; i++) {
        if (!listed->logs[i]->disk.directory) {
            return SIFTKV_OK; /* it has been reported as missing */
        }
    }
    return siftkv_replay_logs(listed);
}

static siftkv_status check_receipt(struct directory *directory)
{
    struct listing listing = {0};
    struct view *receipt = NULL;
    siftkv_status status = siftkv_listing_read(directory, &listing);
    if (status == SIFTKV_OK && listing.has_receipt) {
        status = siftkv_manifest_read(directory, RECEIPT_NAME, NULL, &receipt);
    }
    siftkv_view_release(receipt);
    siftkv_listing_free(&listing);
    return status;
}

static siftkv_status inspect(struct inspection *inspection)
{
    TRY(open_files(inspection));
    report_findings(inspection);
    TRY(note(inspection, check_receipt(inspection->directory)));
    if (inspection->listed) {
        TRY(note(inspection, check_logs(inspection->listed)));
        inspection->observer->progress.total +=
            siftkv_view_total(inspection->listed, 0, inspection->listed->run_count).bytes;
        for (struct walk at = {.view = inspection->listed}; next_table(&at);) {
            TRY(check_table(inspection, at.table));
        }
    }
    report_findings(inspection);
    if (inspection->damage_count > 1) {
        return FAIL(SIFTKV_CORRUPT, "%s; and %zu more", inspection->first_damage,
                    inspection->damage_count - 1);
    }
    return inspection->damage_count > 0 ? FAIL(SIFTKV_CORRUPT, "%s", inspection->first_damage)
                                        : SIFTKV_OK;
}

siftkv_status siftkv_verify_directory(struct directory *directory, struct observer *observer)
{
    struct inspection inspection = {.directory = directory, .observer = observer};
    const siftkv_status status = inspect(&inspection);
    siftkv_view_release(inspection.listed);
    siftkv_buffer_free(&inspection.findings);
    return status;
}

siftkv_status siftkv_verify_in(struct file_system *fs, const char *path, siftkv_finding_fn report,
                               siftkv_progress_fn progress, void *context)
{
    REQUIRE(path);
    struct directory home = {0};
    siftkv_status status = siftkv_directory_open(fs, NULL, path, false, &home);
    if (status == SIFTKV_OK) {
        status =
            siftkv_verify_directory(&home, &(struct observer){report, {progress, context, 0, 0}});
    }
    siftkv_directory_close(&home);
    return status;
}

siftkv_status siftkv_verify(const char *path, siftkv_finding_fn report, siftkv_progress_fn progress,
                            void *context)
{
    return siftkv_verify_in(siftkv_posix_file_system(), path, report, progress, context);
}
