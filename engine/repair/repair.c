/* Repair makes a damaged store whole from what is still readable. It changes no file: it writes new
 * ones and a draft, and takes effect when that draft becomes the manifest. So it can be interrupted
 * and run again.
 *
 * 1. Take the writer's lock, and verify (verify.c). A sound store is left as it is.
 * 2. Read the manifest, and the receipt, which is an earlier copy of it. Find out which store this
 *    is, and whether the manifest is current (evidence.c).
 * 3. If it is, *mend*: keep its runs, and put in the place of each damaged table a new one made of
 *    its sound blocks. Only the logs become *remnants*, which are files still to be merged.
 *    If it is not, *rebuild* (rebuild.c): let every log and table say how new it is, leave out the
 *    files and the ranges of keys that either record shows to be dead, and make remnants of all the
 *    rest.
 * 4. Merge the remnants, newest version first, into one new run (salvage.c).
 * 5. Commit the draft with an empty log, write a receipt, and unlink what is no longer listed.
 *
 * Whatever is damaged or left out first gets a second name under "damaged/". */
#include "engine/repair/repair.h"
#include "engine/build/run_builder.h"
#include "engine/catalog/manifest.h"
#include "engine/seams.h"
#include "engine/state/options.h"
#include "engine/state/process.h"
#include "engine/write/flush.h"
#include "sst/base/memory.h"

/* ---- Mending ---- */

static bool strays(const struct run *salvaged, const struct table_file *table)
{
    return compare_keys(salvaged->parts[0].from, table->contents.info.smallest) < 0 ||
           compare_keys(salvaged->parts[salvaged->count - 1].to, table_file_end(table)) > 0;
}

/* Writes what is sound in a table anew, with a fresh index and filter. */
static siftkv_status rewrite_table(struct repair *repair, size_t run_index,
                                   const struct table_file *damaged)
{
    struct run *const built = &repair->built;
    struct totals coming = siftkv_view_total(repair->manifest, run_index, run_index + 1);
    coming.sequence = damaged->contents.info.sequence;
    struct run_policy policy =
        siftkv_run_policy(repair->store, repair->manifest, run_index, run_index + 1, coming);
    policy.drops_tombstones = false;
    const size_t gap_count = repair->gap_count;
    TRY(siftkv_start_merge(repair));
    TRY(siftkv_salvage_table(repair, damaged));
    TRY(siftkv_build_run(repair->store, &policy, repair->merge, built));
    if (built->count > 0 && strays(built, damaged)) {
        repair->gap_count++;
        REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST,
               "%s: keys outside its recorded range are left out", damaged->disk.bytes.name);
    }
    if (built->count > 0) {
        REPORT(&repair->observer, SIFTKV_FINDING_REBUILT, "%s: written anew from %s of its blocks",
               damaged->disk.bytes.name, repair->gap_count == gap_count ? "all" : "the rest");
    }
    return SIFTKV_OK;
}

/* Puts the salvaged entries wherever the run has a part of the damaged table. */
static siftkv_status replace_parts(struct repair *repair, size_t run_index,
                                   const struct table_file *damaged)
{
    const struct run *const old = &repair->manifest->runs[run_index];
    for (const struct part *part = old->parts; part < old->parts + old->count; part++) {
        if (part->file == damaged) {
            TRY(siftkv_run_splice(&repair->draft->runs[run_index],
                                  (struct key_range){&part->from, &part->to}, &repair->built));
        }
    }
    return SIFTKV_OK;
}

/* They are most likely what a crash left, but where data is gone they might hold some of it. */
static siftkv_status set_aside_unlisted_files(struct repair *repair)
{
    for (size_t i = 0; i < repair->listing.count; i++) {
        const struct numbered_file file = repair->listing.files[i];
        if (!view_lists(repair->manifest, file.kind, file.number)) {
            TRY(siftkv_set_aside(repair, siftkv_name_of(file.kind, file.number).text));
        }
    }
    return SIFTKV_OK;
}

/* Makes the repair's draft, and adds the logs as remnants. */
static siftkv_status mend_from_manifest(struct repair *repair)
{
    const struct view *const listed = repair->manifest;
    TRY(siftkv_view_draft(listed, &repair->draft));
    repair->observer.progress.total += siftkv_view_total(listed, 0, listed->run_count).bytes;
    for (struct walk at = {.view = listed}; next_table(&at);) {
        bool is_damaged = false;
        TRY(siftkv_examine_table(repair, at.table, &is_damaged));
        if (is_damaged) {
            TRY(rewrite_table(repair, at.run_index, at.table));
            TRY(replace_parts(repair, at.run_index, at.table));
        }
    }
    while (repair->draft->log_count > 0) {
        const size_t oldest = repair->draft->log_count - 1;
        add_reference(&listed->logs[oldest]->references);
        repair->remnants[repair->remnant_count++].log = listed->logs[oldest];
        TRY(siftkv_examine_log(repair, listed->logs[oldest], listed->synced_sizes[oldest]));
        siftkv_view_drop_oldest_log(repair->draft);
    }
    return repair->gap_count > 0 ? set_aside_unlisted_files(repair) : SIFTKV_OK;
}

/* ---- The steps of a repair ---- */

static siftkv_status read_if_sound(struct repair *repair, const char *name, struct view **read)
{
    const siftkv_status status = siftkv_manifest_read(&repair->store->home, name, NULL, read);
    if (*read) {
        repair->store->control->next_file_number =
            MAX(repair->store->control->next_file_number, (*read)->next_file_number);
    }
    return status == SIFTKV_CORRUPT ? SIFTKV_OK : status;
}

static siftkv_status read_records(struct repair *repair)
{
    TRY(siftkv_listing_read(&repair->store->home, &repair->listing));
    repair->store->control->next_file_number = siftkv_listing_next_number(&repair->listing);
    TRY(read_if_sound(repair, MANIFEST_NAME, &repair->manifest));
    return read_if_sound(repair, RECEIPT_NAME, &repair->receipt);
}

static siftkv_status draft_repair(struct repair *repair)
{
    repair->remnants =
        siftkv_allocate(repair->listing.count + MAX_LOG_COUNT, sizeof *repair->remnants);
    TRY(repair->remnants ? SIFTKV_OK : FAIL_NO_MEMORY());
    struct settings identity;
    TRY(siftkv_identify_store(repair, &identity));
    if (!repair->receipt) {
        TRY(siftkv_set_aside(repair, RECEIPT_NAME));
    }
    bool is_current = false;
    if (repair->manifest) {
        TRY(siftkv_judge_manifest(repair, &is_current));
    }
    TRY(is_current ? mend_from_manifest(repair) : siftkv_rebuild_from_files(repair, &identity));
    TRY(siftkv_merge_remnants(repair));
    if (repair->gap_count > 0) {
        REPORT(&repair->observer, SIFTKV_FINDING_MAY_HAVE_RETURNED,
               "%s: where a write is lost, the key's earlier value may be back, even if deleted",
               repair->store->home.path.data);
    }
    return SIFTKV_OK;
}

static siftkv_status add_empty_log(struct repair *repair)
{
    struct log_file *log = NULL;
    const siftkv_status status = siftkv_create_log(repair->store, &repair->draft->remembered,
                                                   repair->last_sequence + 1, 0, false, &log);
    if (status == SIFTKV_OK) {
        siftkv_view_add_log(repair->draft, log, LOG_HEADER_SIZE);
    }
    siftkv_log_release(log);
    return status;
}

static siftkv_status commit_repair(struct repair *repair, bool *may_be_committed)
{
    struct directory *const home = &repair->store->home;
    TRY(add_empty_log(repair));
    TRY(siftkv_view_finish(repair->draft));
    repair->draft->next_file_number = repair->store->control->next_file_number;
    TRY(siftkv_manifest_write(home, MANIFEST_NAME, repair->draft, may_be_committed));
    TRY(siftkv_manifest_write(home, RECEIPT_NAME, repair->draft, may_be_committed));
    TRY(siftkv_listing_read(home, &repair->listing));
    siftkv_listing_unlink_unlisted(&repair->listing, home, repair->draft);
    return SIFTKV_OK;
}

/* What a failed repair wrote would only confuse the next one. */
static void unlink_files_from(const struct store *store, uint64_t first_number)
{
    for (uint64_t number = first_number; number < store->control->next_file_number; number++) {
        siftkv_directory_unlink(&store->home, siftkv_name_of(TABLE_FILE, number).text);
        siftkv_directory_unlink(&store->home, siftkv_name_of(LOG_FILE, number).text);
    }
}

static siftkv_status run_repair(struct repair *repair)
{
    struct directory *const home = &repair->store->home;
    TRY(siftkv_listing_read(home, &repair->listing));
    TRY(siftkv_listing_check_is_store(&repair->listing, home));
    TRY(siftkv_store_lock(repair->store, &repair->listing));
    siftkv_status status = siftkv_verify_directory(home, &repair->observer);
    if (status != SIFTKV_CORRUPT) {
        return status;
    }
    TRY(read_records(repair));
    const uint64_t first_number = repair->store->control->next_file_number;
    bool may_be_committed = false;
    status = draft_repair(repair);
    if (status == SIFTKV_OK) {
        status = commit_repair(repair, &may_be_committed);
    }
    if (!may_be_committed) {
        unlink_files_from(repair->store, first_number);
    }
    return status;
}

siftkv_status siftkv_repair_in(struct file_system *fs, const char *path, siftkv_finding_fn report,
                               siftkv_progress_fn progress, void *context)
{
    REQUIRE(path);
    siftkv_options options;
    TRY(siftkv_options_resolve(NULL, &options));
    options.must_exist = true;
    struct repair repair = {.observer = {report, {progress, context, 0, 0}}};
    siftkv_status status = siftkv_store_attach(fs, path, &options, &repair.store);
    if (status == SIFTKV_OK) {
        status = run_repair(&repair);
    }
    iterator_close(repair.merge);
    siftkv_run_free(&repair.built);
    siftkv_file_close(&repair.file.disk);
    siftkv_buffer_free(&repair.file.bytes.bytes);
    for (size_t i = 0; i < repair.remnant_count; i++) {
        siftkv_table_file_release(repair.remnants[i].table);
        siftkv_log_release(repair.remnants[i].log);
    }
    siftkv_release(repair.remnants);
    siftkv_view_release(repair.draft);
    siftkv_view_release(repair.manifest);
    siftkv_view_release(repair.receipt);
    siftkv_listing_free(&repair.listing);
    siftkv_directory_close(&repair.damaged);
    siftkv_store_detach(repair.store);
    return status;
}

siftkv_status siftkv_repair(const char *path, siftkv_finding_fn report, siftkv_progress_fn progress,
                            void *context)
{
    return siftkv_repair_in(siftkv_posix_file_system(), path, report, progress, context);
}
