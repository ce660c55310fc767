#include "engine/catalog/listing.h"

#include <stdlib.h>

#include "engine/catalog/manifest.h"

static void note_name(void *context, const char *name)
{
    struct listing *const listing = context;
    struct numbered_file found = {0};
    if (siftkv_parse_name(name, &found.kind, &found.number)) {
        if (listing->status == SIFTKV_OK) {
            listing->status = buffer_append(&listing->storage, &found, sizeof found);
        }
    } else if (strcmp(name, MANIFEST_NAME) == 0) {
        listing->has_manifest = true;
    } else if (strcmp(name, RECEIPT_NAME) == 0) {
        listing->has_receipt = true;
    } else if (strcmp(name, LOCK_NAME) != 0 && strcmp(name, NEW_MANIFEST_NAME) != 0 &&
               strcmp(name, LOST_AND_FOUND_NAME) != 0) {
        listing->has_foreign_files = true;
    }
}

static int compare_numbers(const void *a, const void *b)
{
    const uint64_t left = ((const struct numbered_file *)a)->number;
    const uint64_t right = ((const struct numbered_file *)b)->number;
    return (left > right) - (left < right);
}

siftkv_status siftkv_listing_read(const struct directory *directory, struct listing *listing)
{
    siftkv_listing_free(listing);
    TRY(siftkv_directory_list(directory, note_name, listing));
    TRY(listing->status);
    listing->files = (const void *)listing->storage.data;
    listing->count = listing->storage.size / sizeof *listing->files;
    if (listing->count > 0) {
        qsort(listing->storage.data, listing->count, sizeof *listing->files, compare_numbers);
    }
    return SIFTKV_OK;
}

void siftkv_listing_free(struct listing *listing)
{
    siftkv_buffer_free(&listing->storage);
    *listing = (struct listing){0};
}

bool siftkv_listing_has(const struct listing *listing, file_kind kind, uint64_t number)
{
    for (size_t i = 0; i < listing->count; i++) {
        if (listing->files[i].kind == kind && listing->files[i].number == number) {
            return true;
        }
    }
    return false;
}

uint64_t siftkv_listing_next_number(const struct listing *listing)
{
    return listing->count > 0 ? listing->files[listing->count - 1].number + 1 : 1;
}

/* A log that has vanished since the listing had none that matter. */
static siftkv_status log_has_records(struct directory *directory, uint64_t number,
                                     bool *has_records)
{
    struct file log;
    const siftkv_status status =
        siftkv_file_open(directory, siftkv_name_of(LOG_FILE, number).text, OPEN_READ, &log);
    *has_records = log.bytes.size > LOG_HEADER_SIZE;
    siftkv_file_close(&log);
    return status == SIFTKV_CORRUPT ? SIFTKV_OK : status;
}

siftkv_status siftkv_listing_check_is_store(const struct listing *listing,
                                            struct directory *directory)
{
    bool holds_data = listing->has_manifest || listing->has_receipt;
    for (size_t i = 0; i < listing->count && !holds_data; i++) {
        holds_data = listing->files[i].kind == TABLE_FILE;
        if (!holds_data) {
            TRY(log_has_records(directory, listing->files[i].number, &holds_data));
        }
    }
    return holds_data
               ? SIFTKV_OK
               : FAIL(SIFTKV_NO_STORE, "%s: not a store: the directory %s", directory->path.data,
                      listing->has_foreign_files ? "holds other files" : "is empty");
}

siftkv_status siftkv_listing_check_is_current(const struct listing *listing,
                                              struct directory *directory,
                                              const struct view *listed)
{
    for (size_t i = 0; i < listing->count; i++) {
        const struct numbered_file *const found = &listing->files[i];
        bool has_records = false;
        if (found->kind == LOG_FILE && found->number > listed->logs[0]->info.number) {
            TRY(log_has_records(directory, found->number, &has_records));
        }
        if (has_records) {
            return FAIL(SIFTKV_CORRUPT, "%s/" MANIFEST_NAME ": it is older than %s",
                        directory->path.data, siftkv_name_of(LOG_FILE, found->number).text);
        }
    }
    return SIFTKV_OK;
}

bool siftkv_listing_unlink_unlisted(const struct listing *listing,
                                    const struct directory *directory, const struct view *listed)
{
    bool has_found = false;
    for (size_t i = 0; i < listing->count; i++) {
        const struct numbered_file *const found = &listing->files[i];
        if (!listed || !view_lists(listed, found->kind, found->number)) {
            siftkv_directory_unlink(directory, siftkv_name_of(found->kind, found->number).text);
            has_found = true;
        }
    }
    return has_found;
}

/* ---- Loading a view ---- */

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

siftkv_status siftkv_follow_logs(const struct view *view, log_position end)
{
    if (end == END_OF_FILE) {
        TRY(siftkv_replay_logs(view));
    }
    /* The manifest has the whole size of a log that another has taken over from. */
    for (size_t i = view->log_count; end != END_OF_FILE && i-- > 0;) {
        struct log_file *const log = view->logs[i];
        TRY(siftkv_log_replay_to(log, MAX(view->synced_sizes[i], size_at(end, log))));
    }
    for (size_t i = view->log_count; i-- > 0;) {
        /* A memtable without new records may hold entries whose append has failed. */
        if (view->logs[i]->sound_size != mark_size(log_published(view->logs[i]))) {
            log_publish(view->logs[i]);
        }
    }
    return SIFTKV_OK;
}

/* Every descriptor is taken before anything slow, so a writer has little time to interfere. */
static siftkv_status open_files(struct directory *directory, const siftkv_options *options,
                                struct view *draft, bool is_first_time)
{
    for (size_t i = 0; i < draft->log_count; i++) {
        if (!draft->logs[i]->disk.directory) {
            TRY(siftkv_open_log_in(directory, draft->logs[i],
                                   options->read_only ? OPEN_READ : OPEN_UPDATE));
        }
    }
    if (is_first_time) {
        TRY(siftkv_check_manifest_is_current(directory, draft));
    }
    for (struct walk at = {.view = draft}; next_table(&at);) {
        if (!at.table->disk.directory) {
            TRY(siftkv_table_file_open(at.table, directory, options->access));
        }
    }
    return siftkv_view_finish(draft);
}

static siftkv_status try_loading(struct directory *directory, const siftkv_options *options,
                                 log_position end, struct view *known, struct view **loaded)
{
    TRY(siftkv_read_store_manifest(directory, known, loaded));
    if (known && known->fingerprint == (*loaded)->fingerprint) {
        siftkv_view_release(*loaded);
        add_reference(&known->references);
        *loaded = known;
    } else {
        TRY(open_files(directory, options, *loaded, !known));
    }
    return siftkv_follow_logs(*loaded, end);
}

siftkv_status siftkv_load_view(struct directory *directory, const siftkv_options *options,
                               log_position end, struct view *known, struct view **loaded)
{
    for (;;) {
        const siftkv_status status = try_loading(directory, options, end, known, loaded);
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
