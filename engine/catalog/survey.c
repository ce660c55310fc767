#include "engine/catalog/survey.h"

#include <stdlib.h>

static void note_name(void *context, const char *name)
{
    survey *const of = context;
    numbered_file found = {0};
    if (siftkv_parse_name(name, &found.kind, &found.number)) {
        if (of->status == SIFTKV_OK) {
            of->status = buffer_append(&of->storage, &found, sizeof found);
        }
    } else if (strcmp(name, MANIFEST_NAME) == 0) {
        of->has_manifest = true;
    } else if (strcmp(name, RECEIPT_NAME) == 0) {
        of->has_receipt = true;
    } else if (strcmp(name, LOCK_NAME) != 0 && strcmp(name, NEW_MANIFEST_NAME) != 0 &&
               strcmp(name, "lost+found") != 0) {
        of->has_foreign_files = true;
    }
}

static int compare_numbers(const void *a, const void *b)
{
    const uint64_t left = ((const numbered_file *)a)->number;
    const uint64_t right = ((const numbered_file *)b)->number;
    return (left > right) - (left < right);
}

siftkv_status siftkv_survey_take(const directory *of, survey *taken)
{
    siftkv_survey_free(taken);
    TRY(siftkv_directory_list(of, note_name, taken));
    TRY(taken->status);
    taken->files = (const void *)taken->storage.data;
    taken->count = taken->storage.size / sizeof *taken->files;
    if (taken->count > 0) {
        qsort(taken->storage.data, taken->count, sizeof *taken->files, compare_numbers);
    }
    return SIFTKV_OK;
}

void siftkv_survey_free(survey *freed)
{
    siftkv_buffer_free(&freed->storage);
    *freed = (survey){0};
}

uint64_t siftkv_survey_next_number(const survey *of)
{
    return of->count > 0 ? of->files[of->count - 1].number + 1 : 1;
}

/* A log that has vanished since the survey had none that matter. */
static siftkv_status log_has_records(directory *in, uint64_t number, bool *has_records)
{
    file log;
    const siftkv_status status =
        siftkv_file_open(in, siftkv_name_of(LOG_FILE, number).text, OPEN_READ, &log);
    *has_records = log.bytes.size > LOG_HEADER_SIZE;
    siftkv_file_close(&log);
    return status == SIFTKV_CORRUPT ? SIFTKV_OK : status;
}

siftkv_status siftkv_survey_check_is_store(const survey *of, directory *in)
{
    bool holds_data = of->has_manifest || of->has_receipt;
    for (size_t i = 0; i < of->count && !holds_data; i++) {
        holds_data = of->files[i].kind == TABLE_FILE;
        if (!holds_data) {
            TRY(log_has_records(in, of->files[i].number, &holds_data));
        }
    }
    return holds_data ? SIFTKV_OK
                      : FAIL(SIFTKV_NO_STORE, "%s: not a store: the directory %s", in->path.data,
                             of->has_foreign_files ? "holds other files" : "is empty");
}

siftkv_status siftkv_survey_check_is_current(const survey *of, directory *in, const view *listed)
{
    for (size_t i = 0; i < of->count; i++) {
        const numbered_file *const found = &of->files[i];
        bool has_records = false;
        if (found->kind == LOG_FILE && found->number > listed->logs[0]->info.number) {
            TRY(log_has_records(in, found->number, &has_records));
        }
        if (has_records) {
            return FAIL(SIFTKV_CORRUPT, "%s/" MANIFEST_NAME ": it is older than %s", in->path.data,
                        siftkv_name_of(LOG_FILE, found->number).text);
        }
    }
    return SIFTKV_OK;
}

void siftkv_survey_unlink_unlisted(const survey *of, const directory *in, const view *listed)
{
    for (size_t i = 0; i < of->count; i++) {
        const numbered_file *const found = &of->files[i];
        if (!listed || !view_lists(listed, found->kind, found->number)) {
            siftkv_directory_unlink(in, siftkv_name_of(found->kind, found->number).text);
        }
    }
}
