/* A backup is built under another name beside its destination, and appears by rename. But an empty
 * directory that is already there may be private or a mount point, so that is filled where it is,
 * and the manifest comes last. */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>

#include "engine/catalog/manifest.h"
#include "engine/os/random.h"
#include "engine/state/progress.h"
#include "engine/state/readers.h"

struct backup {
    const char *path;
    siftkv_buffer parent_path, own_name; /* for dirname and basename to cut */
    const char *final_name;
    char partial_name[48];
    struct directory parent, partial;
    bool is_in_place;
    struct moment seen;
    struct view *copy;
    struct meter progress;
};

static void note_any_name(void *context, const char *name)
{
    (void)name;
    *(bool *)context = false;
}

/* Leaves `partial` closed if there is nothing at the path. */
static siftkv_status open_empty_directory(struct file_system *fs, struct backup *backup)
{
    const int found = open_retrying(fs, WORKING_DIRECTORY, backup->path, OPEN_DIRECTORY);
    if (found == -ENOENT) {
        return SIFTKV_OK;
    }
    bool is_empty = found != -ENOTDIR;
    int result = is_empty ? found : 0;
    if (found >= 0) {
        result = fs->list(fs, found, note_any_name, &is_empty);
        fs->close(fs, found);
    }
    TRY(check_os(result, "look into the directory", backup->path, NULL));
    if (!is_empty) {
        return FAIL(SIFTKV_INVALID, "%s: it already exists, and is not an empty directory",
                    backup->path);
    }
    return siftkv_directory_open(fs, NULL, backup->path, false, &backup->partial);
}

static siftkv_status make_partial_directory(struct file_system *fs, struct backup *backup)
{
    TRY(siftkv_buffer_assign(&backup->parent_path, siftkv_text(backup->path)));
    TRY(siftkv_buffer_assign(&backup->own_name, siftkv_text(backup->path)));
    backup->final_name = basename(backup->own_name.data);
    const siftkv_status status =
        siftkv_directory_open(fs, NULL, dirname(backup->parent_path.data), false, &backup->parent);
    if (status == SIFTKV_NO_STORE) {
        return FAIL(SIFTKV_INVALID, "%s: cannot create it: its parent does not exist",
                    backup->path);
    }
    TRY(status);
    uint64_t unique = 0;
    TRY(random_number(&unique));
    (void)snprintf(backup->partial_name, sizeof backup->partial_name,
                   "siftkv-partial-backup-%016" PRIx64, unique);
    return siftkv_directory_open(fs, &backup->parent, backup->partial_name, true, &backup->partial);
}

/* Tables never change, so the two stores can share them. */
static siftkv_status link_table(void *context, struct table_file *table, size_t run_index)
{
    (void)run_index;
    struct backup *const backup = context;
    const struct file_name name = table_file_name(table);
    TRY(siftkv_file_link(&table->disk, name.text, &backup->partial, name.text));
    return siftkv_meter_advance(&backup->progress, table->size);
}

static siftkv_status fill_partial_directory(struct backup *backup)
{
    const struct view *const view = backup->seen.view;
    TRY(siftkv_view_draft(view, &backup->copy));
    TRY(siftkv_view_each_table(view, link_table, backup));
    for (size_t i = 0; i < view->log_count; i++) {
        const struct log_file *const log = view->logs[i];
        backup->copy->synced_sizes[i] = mark_size(moment_mark(&backup->seen, i));
        TRY(siftkv_file_copy(&log->disk, backup->copy->synced_sizes[i], &backup->partial,
                             siftkv_name_of(LOG_FILE, log->info.number).text));
    }
    TRY(siftkv_meter_advance(&backup->progress, 0));
    TRY(siftkv_manifest_write(&backup->partial, RECEIPT_NAME, backup->copy, &(bool){false}));
    return siftkv_manifest_write(&backup->partial, MANIFEST_NAME, backup->copy, &(bool){false});
}

static siftkv_status make_backup(siftkv *db, struct backup *backup)
{
    TRY(siftkv_hold_moment(db, &backup->seen));
    const struct view *const view = backup->seen.view;
    backup->progress = siftkv_meter_for(db, siftkv_view_total(view, 0, view->run_count).bytes);
    TRY(open_empty_directory(db->store->home.fs, backup));
    if (backup->partial.fs) {
        TRY(siftkv_directory_sync_parent(&backup->partial));
        return fill_partial_directory(backup);
    }
    TRY(make_partial_directory(db->store->home.fs, backup));
    TRY(fill_partial_directory(backup));
    TRY(siftkv_directory_rename(&backup->parent, backup->partial_name, backup->final_name));
    backup->is_in_place = true;
    return siftkv_directory_sync(&backup->parent);
}

static siftkv_status unlink_table(void *context, struct table_file *table, size_t run_index)
{
    (void)run_index;
    siftkv_directory_unlink(context, table_file_name(table).text);
    return SIFTKV_OK;
}

static void remove_partial_directory(struct backup *backup)
{
    const struct view *const view = backup->seen.view;
    if (backup->partial.fs) {
        siftkv_directory_unlink(&backup->partial, MANIFEST_NAME);
        siftkv_directory_unlink(&backup->partial, RECEIPT_NAME);
        siftkv_directory_unlink(&backup->partial, NEW_MANIFEST_NAME);
        (void)siftkv_view_each_table(view, unlink_table, &backup->partial);
        for (size_t i = 0; i < view->log_count; i++) {
            siftkv_directory_unlink(&backup->partial,
                                    siftkv_name_of(LOG_FILE, view->logs[i]->info.number).text);
        }
    }
    if (backup->parent.fs) {
        (void)backup->parent.fs->remove_directory(backup->parent.fs, backup->parent.descriptor,
                                                  backup->partial_name);
    }
}

siftkv_status siftkv_backup(siftkv *db, const char *path)
{
    REQUIRE(path);
    struct backup backup = {.path = path};
    const siftkv_status status = make_backup(db, &backup);
    if (status != SIFTKV_OK && !backup.is_in_place) {
        remove_partial_directory(&backup);
    }
    siftkv_view_release(backup.copy);
    siftkv_view_release(backup.seen.view);
    siftkv_directory_close(&backup.partial);
    siftkv_directory_close(&backup.parent);
    siftkv_buffer_free(&backup.parent_path);
    siftkv_buffer_free(&backup.own_name);
    return status;
}
