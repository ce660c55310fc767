/* The owners and modes of new files and directories. file.h has the rule. */
#include "engine/os/file.h"

#include <sys/stat.h>

/* Leaves `permissions` alone if there is no such file. */
static int read_model(const struct directory *directory, const char *name,
                      struct permissions *permissions)
{
    struct file_status model;
    const int result =
        name ? directory->fs->examine(directory->fs, directory->descriptor, name, &model) : -ENOENT;
    if (result == 0 && S_ISREG(model.permissions.mode)) {
        *permissions = model.permissions;
        permissions->mode = (permissions->mode & 0666) | S_IRUSR | S_IWUSR;
    }
    return result == -ENOENT ? 0 : result;
}

static siftkv_status examine_directory(const struct directory *directory,
                                       struct file_status *status)
{
    return check_os(directory->fs->examine(directory->fs, directory->descriptor, NULL, status),
                    "examine the directory", directory->path.data, NULL);
}

siftkv_status siftkv_default_permissions(struct directory *directory, const char *stand_in)
{
    struct file_status own;
    TRY(examine_directory(directory, &own));
    directory->for_files = (struct permissions){own.permissions.user, own.permissions.group, 0};
    return check_os(read_model(directory, stand_in, &directory->for_files), "examine",
                    directory->path.data, stand_in);
}

/* Only root may give a file away, and others may choose only among their own groups. Some file
 * systems have no owners at all. So none of this is an error, but what was granted to one group
 * must not pass to another: that gets only what everybody has. Returns the mode to use. */
static uint32_t hand_over(struct file_system *fs, int file, struct permissions wanted)
{
    const bool has_group = fs->change_owner(fs, file, wanted.user, wanted.group) == 0 ||
                           fs->change_owner(fs, file, SAME_USER, wanted.group) == 0;
    return has_group ? wanted.mode : wanted.mode & (~(uint32_t)S_IRWXG | wanted.mode << 3);
}

/* The model is read each time, so a chmod or chown of an open store holds. The file starts out
 * private, because whoever opened it now could read all that is written to it later. */
int siftkv_create_descriptor(const struct directory *directory, const char *name)
{
    struct file_system *const fs = directory->fs;
    struct permissions wanted = directory->for_files;
    const int result = read_model(directory, directory->model, &wanted);
    const open_mode mode = wanted.mode ? OPEN_PRIVATE : OPEN_CREATE;
    const int file = result < 0 ? result : open_retrying(fs, directory->descriptor, name, mode);
    if (file >= 0 && (directory->model || wanted.mode)) {
        const uint32_t granted = hand_over(fs, file, wanted);
        if (wanted.mode) {
            (void)fs->change_mode(fs, file, granted);
        }
    }
    return file;
}

/* Root must not give away whatever a link, put in the new directory's place, leads to. */
static siftkv_status hand_over_directory(const struct directory *made, int base, const char *path,
                                         struct permissions wanted)
{
    struct file_system *const fs = made->fs;
    struct file_status opened;
    struct file_status named;
    TRY(examine_directory(made, &opened));
    TRY(check_os(fs->examine(fs, base, path, &named), "examine", made->path.data, NULL));
    if (!is_same_file(&opened, &named)) {
        return FAIL(SIFTKV_IO_ERROR, "%s: it was replaced while it was made", made->path.data);
    }
    wanted.mode = opened.permissions.mode & ~(uint32_t)S_IFMT;
    const uint32_t granted = hand_over(fs, made->descriptor, wanted);
    if (granted != wanted.mode) {
        (void)fs->change_mode(fs, made->descriptor, granted);
    }
    return SIFTKV_OK;
}

static bool admits_more(struct permissions directory, struct permissions original)
{
    if (original.mode & S_IXOTH) {
        return false;
    }
    const bool shares_group = directory.group == original.group && (original.mode & S_IXGRP);
    return (directory.mode & S_IXOTH) || ((directory.mode & S_IXGRP) && !shares_group);
}

siftkv_status siftkv_directory_open_for_copies(const struct directory *original,
                                               const struct directory *within, const char *path,
                                               struct directory *copies)
{
    struct file_system *const fs = original->fs;
    const int base = within ? within->descriptor : WORKING_DIRECTORY;
    struct file_status model;
    TRY(examine_directory(original, &model));
    const int made = fs->make_directory(fs, base, path, (model.permissions.mode & 0777) | S_IRWXU);
    /* If the parent is missing, opening says so. */
    TRY(check_os(made == -EEXIST || made == -ENOENT ? 0 : made, "create the directory",
                 within ? within->path.data : path, within ? path : NULL));
    TRY(siftkv_directory_open(fs, within, path, false, copies));
    if (made == 0) {
        TRY(hand_over_directory(copies, base, path, model.permissions));
    }

    copies->for_files = original->for_files;
    TRY(check_os(read_model(original, original->model, &copies->for_files), "examine",
                 original->path.data, original->model));
    /* A store is often guarded by its directory alone. Here the files have to do that themselves,
     * which rules out hard links, since those share their mode. */
    struct file_status own;
    TRY(examine_directory(copies, &own));
    copies->refuses_links = admits_more(own.permissions, model.permissions);
    if (copies->refuses_links || copies->for_files.mode == 0) {
        copies->for_files = (struct permissions){model.permissions.user, model.permissions.group,
                                                 S_IRUSR | S_IWUSR};
    }
    return SIFTKV_OK;
}
