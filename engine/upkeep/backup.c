/* A backup is built under another name beside its destination, and appears by rename. But an empty
 * directory that is already there may be private or a mount point, so that is filled where it is,
 * and the manifest comes last. */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>

#include "engine/catalog/manifest.h"
#include "engine/os/random.h"
#include "engine/progress.h"
#include "engine/read/moment.h"

typedef struct {
    const char *path;
    siftkv_buffer parent_path, own_name; /* for dirname and basename to cut */
    const char *final_name;
    char partial_name[48];
    directory parent, partial;
    bool is_in_place;
    moment seen;
    view *copy;
    meter progress;
} backup;

static void note_any_name(void *context, const char *name)
{
    (void)name;
    *(bool *)context = false;
}

/* SIFTKV_NOT_FOUND if there is nothing at the path. */
static siftkv_status open_empty_directory(file_system *fs, backup *it)
{
    const int found = open_retrying(fs, WORKING_DIRECTORY, it->path, OPEN_DIRECTORY);
    if (found == -ENOENT) {
        return SIFTKV_NOT_FOUND;
    }
    bool is_empty = found != -ENOTDIR;
    int result = is_empty ? found : 0;
    if (found >= 0) {
        result = fs->list(fs, found, note_any_name, &is_empty);
        fs->close(fs, found);
    }
    TRY(check_os(result, "look into the directory", it->path, NULL));
    if (!is_empty) {
        return FAIL(SIFTKV_INVALID, "%s: it already exists, and is not an empty directory",
                    it->path);
    }
    return siftkv_directory_open(fs, NULL, it->path, false, &it->partial);
}

static siftkv_status make_partial_directory(file_system *fs, backup *it)
{
    TRY(siftkv_buffer_assign(&it->parent_path, siftkv_text(it->path)));
    TRY(siftkv_buffer_assign(&it->own_name, siftkv_text(it->path)));
    it->final_name = basename(it->own_name.data);
    const siftkv_status status =
        siftkv_directory_open(fs, NULL, dirname(it->parent_path.data), false, &it->parent);
    if (status == SIFTKV_NO_STORE) {
        return FAIL(SIFTKV_INVALID, "%s: cannot create it: its parent does not exist", it->path);
    }
    TRY(status);
    uint64_t unique = 0;
    TRY(random_number(&unique));
    (void)snprintf(it->partial_name, sizeof it->partial_name, "siftkv-partial-backup-%016" PRIx64,
                   unique);
    return siftkv_directory_open(fs, &it->parent, it->partial_name, true, &it->partial);
}

/* Tables never change, so the two stores can share them. */
static siftkv_status link_table(void *context, table_file *linked, size_t run_index)
{
    (void)run_index;
    backup *const it = context;
    const file_name name = table_file_name(linked);
    TRY(siftkv_file_link(&linked->disk, name.text, &it->partial, name.text));
    return meter_advance(&it->progress, linked->size);
}

static siftkv_status fill_partial_directory(backup *it)
{
    const view *const files = it->seen.files;
    TRY(siftkv_view_draft(files, &it->copy));
    TRY(siftkv_view_each_table(files, link_table, it));
    for (size_t i = 0; i < files->log_count; i++) {
        const log_file *const log = files->logs[i];
        it->copy->synced_sizes[i] = mark_size(moment_mark(&it->seen, i));
        TRY(siftkv_file_copy(&log->disk, it->copy->synced_sizes[i], &it->partial,
                             siftkv_name_of(LOG_FILE, log->info.number).text));
    }
    TRY(meter_advance(&it->progress, 0));
    TRY(siftkv_manifest_write(&it->partial, RECEIPT_NAME, it->copy, &(bool){false}));
    return siftkv_manifest_write(&it->partial, MANIFEST_NAME, it->copy, &(bool){false});
}

static siftkv_status make_backup(siftkv *db, backup *it)
{
    TRY(siftkv_moment_hold(db, &it->seen));
    const view *const files = it->seen.files;
    it->progress = meter_for(db, siftkv_view_total(files, 0, files->run_count).bytes);
    const siftkv_status status = open_empty_directory(db->shared->home.fs, it);
    if (status != SIFTKV_NOT_FOUND) {
        TRY(status);
        TRY(siftkv_directory_sync_parent(&it->partial));
        return fill_partial_directory(it);
    }
    TRY(make_partial_directory(db->shared->home.fs, it));
    TRY(fill_partial_directory(it));
    TRY(siftkv_directory_rename(&it->parent, it->partial_name, it->final_name));
    it->is_in_place = true;
    return siftkv_directory_sync(&it->parent);
}

static siftkv_status unlink_table(void *context, table_file *linked, size_t run_index)
{
    (void)run_index;
    siftkv_directory_unlink(context, table_file_name(linked).text);
    return SIFTKV_OK;
}

static void remove_partial_directory(backup *it)
{
    const view *const files = it->seen.files;
    if (it->partial.fs) {
        siftkv_directory_unlink(&it->partial, MANIFEST_NAME);
        siftkv_directory_unlink(&it->partial, RECEIPT_NAME);
        siftkv_directory_unlink(&it->partial, NEW_MANIFEST_NAME);
        (void)siftkv_view_each_table(files, unlink_table, &it->partial);
        for (size_t i = 0; i < files->log_count; i++) {
            siftkv_directory_unlink(&it->partial,
                                    siftkv_name_of(LOG_FILE, files->logs[i]->info.number).text);
        }
    }
    if (it->parent.fs) {
        (void)it->parent.fs->remove_directory(it->parent.fs, it->parent.descriptor,
                                              it->partial_name);
    }
}

siftkv_status siftkv_backup(siftkv *db, const char *path)
{
    REQUIRE(path);
    backup it = {.path = path};
    const siftkv_status status = make_backup(db, &it);
    if (status != SIFTKV_OK && !it.is_in_place) {
        remove_partial_directory(&it);
    }
    siftkv_view_release(it.copy);
    siftkv_view_release(it.seen.files);
    siftkv_directory_close(&it.partial);
    siftkv_directory_close(&it.parent);
    siftkv_buffer_free(&it.parent_path);
    siftkv_buffer_free(&it.own_name);
    return status;
}
