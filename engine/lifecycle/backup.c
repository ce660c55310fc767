/* A backup is built under another name beside its destination, and appears by rename. But an empty
 * directory that is already there may be private or a mount point, so that is filled where it is,
 * and the manifest comes last. */
#include <errno.h>
#include <stdio.h>

#include "engine/catalog/listing.h"
#include "engine/catalog/manifest.h"
#include "engine/os/random.h"
#include "engine/state/readers.h"
#include "engine/state/store.h"

struct backup {
    const char *path;
    siftkv_buffer partial_path; /* empty if the destination is filled where it is */
    struct directory partial;
    bool may_be_in_place; /* then it is whole, and a failure must not take it apart */
    struct moment seen;
    struct view *copy;
    struct meter progress;
};

static void note_any_name(void *context, const char *name)
{
    *(bool *)context &= strcmp(name, LOST_AND_FOUND_NAME) == 0;
}

/* Leaves `partial` closed if there is nothing at the path. */
static siftkv_status open_empty_directory(const struct directory *home, struct backup *backup)
{
    struct file_system *const fs = home->fs;
    const int found = open_retrying(fs, WORKING_DIRECTORY, backup->path, OPEN_DIRECTORY);
    if (found == -ENOENT) {
        return SIFTKV_OK;
    }
    if (found == -ENOTDIR) {
        return FAIL(SIFTKV_INVALID, "%s: a file exists there, or in place of a directory above",
                    backup->path);
    }
    bool is_empty = true;
    int result = found;
    if (found >= 0) {
        result = fs->list(fs, found, note_any_name, &is_empty);
        fs->close(fs, found);
    }
    TRY(check_os(result, "look into the directory", backup->path, NULL));
    if (!is_empty) {
        return FAIL(SIFTKV_INVALID, "%s: it already exists, and is not an empty directory",
                    backup->path);
    }
    return siftkv_directory_open_for_copies(home, NULL, backup->path, &backup->partial);
}

/* The parent is reached by paths, since opening it would take the right to list it. */
static siftkv_status make_partial_directory(const struct directory *home, struct backup *backup)
{
    size_t parent_size = strlen(backup->path);
    while (parent_size > 0 && backup->path[parent_size - 1] == '/') {
        parent_size--;
    }
    while (parent_size > 0 && backup->path[parent_size - 1] != '/') {
        parent_size--;
    }
    uint64_t unique = 0;
    TRY(random_number(&unique));
    char name[48];
    (void)snprintf(name, sizeof name, "siftkv-partial-backup-%016" PRIx64, unique);
    siftkv_buffer *const path = &backup->partial_path;
    TRY(buffer_reserve(path, parent_size + sizeof name));
    copy_bytes(copy_bytes(path->data, backup->path, parent_size), name, sizeof name);
    path->size = strlen(path->data);

    const siftkv_status status =
        siftkv_directory_open_for_copies(home, NULL, path->data, &backup->partial);
    if (status == SIFTKV_NO_STORE) {
        return FAIL(SIFTKV_INVALID, "%s: cannot create it: its parent does not exist",
                    backup->path);
    }
    return status;
}

static siftkv_status fill_partial_directory(struct backup *backup, bool *may_have_manifest)
{
    const struct view *const view = backup->seen.view;
    TRY(siftkv_view_draft(view, &backup->copy));
    /* Tables never change, so the two stores can share them. */
    for (struct walk at = {.view = view}; next_table(&at);) {
        const struct file_name name = table_file_name(at.table);
        TRY(siftkv_file_link(&at.table->disk, name.text, &backup->partial, name.text));
        TRY(siftkv_meter_advance(&backup->progress, at.table->size));
    }
    for (size_t i = 0; i < view->log_count; i++) {
        const struct log_file *const log = view->logs[i];
        backup->copy->synced_sizes[i] = mark_size(moment_mark(&backup->seen, i));
        TRY(siftkv_file_copy(&log->disk, backup->copy->synced_sizes[i], &backup->partial,
                             siftkv_name_of(LOG_FILE, log->info.number).text));
    }
    TRY(siftkv_meter_advance(&backup->progress, 0));
    TRY(siftkv_manifest_write(&backup->partial, RECEIPT_NAME, backup->copy, &(bool){false}));
    return siftkv_manifest_write(&backup->partial, MANIFEST_NAME, backup->copy, may_have_manifest);
}

static siftkv_status make_backup(siftkv *db, struct backup *backup)
{
    TRY(siftkv_hold_moment(db, &backup->seen));
    const struct view *const view = backup->seen.view;
    backup->progress = siftkv_meter_for(db, siftkv_view_total(view, 0, view->run_count).bytes);
    TRY(open_empty_directory(&db->store->home, backup));
    if (backup->partial.fs) {
        TRY(siftkv_directory_sync_parent(&backup->partial));
        return fill_partial_directory(backup, &backup->may_be_in_place);
    }
    TRY(make_partial_directory(&db->store->home, backup));
    TRY(fill_partial_directory(backup, &(bool){false}));
    struct file_system *const fs = backup->partial.fs;
    TRY(check_os(fs->rename(fs, WORKING_DIRECTORY, backup->partial_path.data, backup->path),
                 "put it in place", backup->path, NULL));
    backup->may_be_in_place = true;
    return siftkv_directory_sync_parent(&backup->partial);
}

static void remove_partial_directory(struct file_system *fs, struct backup *backup)
{
    const struct view *const view = backup->seen.view;
    if (backup->partial.fs) {
        siftkv_directory_unlink(&backup->partial, MANIFEST_NAME);
        siftkv_directory_unlink(&backup->partial, RECEIPT_NAME);
        siftkv_directory_unlink(&backup->partial, NEW_MANIFEST_NAME);
        for (struct walk at = {.view = view}; next_table(&at);) {
            siftkv_directory_unlink(&backup->partial, table_file_name(at.table).text);
        }
        for (size_t i = 0; i < view->log_count; i++) {
            siftkv_directory_unlink(&backup->partial,
                                    siftkv_name_of(LOG_FILE, view->logs[i]->info.number).text);
        }
    }
    if (backup->partial_path.size > 0) {
        (void)fs->remove_directory(fs, WORKING_DIRECTORY, backup->partial_path.data);
    }
}

siftkv_status siftkv_backup(siftkv *db, const char *path)
{
    REQUIRE(path);
    struct backup backup = {.path = path};
    const siftkv_status status = make_backup(db, &backup);
    if (status != SIFTKV_OK && backup.seen.view && !backup.may_be_in_place) {
        remove_partial_directory(db->store->home.fs, &backup);
    }
    siftkv_view_release(backup.copy);
    siftkv_view_release(backup.seen.view);
    siftkv_directory_close(&backup.partial);
    siftkv_buffer_free(&backup.partial_path);
    return status;
}
