#include "engine/catalog/listing.h"

#include <stdlib.h>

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
