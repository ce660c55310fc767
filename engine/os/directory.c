#include "engine/os/directory.h"

#include <errno.h>

siftkv_status siftkv_describe_os_error(int64_t error, const char *action, const char *path,
                                       const char *name)
{
    errno = (int)-error;
    const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    const siftkv_status status =
        is_full ? SIFTKV_NO_SPACE : (errno == ENOMEM ? SIFTKV_NO_MEMORY : SIFTKV_IO_ERROR);
    return FAIL(status, "%s%s%s: cannot %s: %s", path, name ? "/" : "", name ? name : "", action,
                strerror(errno));
}

static siftkv_status name_directory(const struct directory *within, const char *path,
                                    siftkv_buffer *full)
{
    if (within) {
        TRY(buffer_append(full, within->path.data, within->path.size));
        TRY(buffer_append(full, "/", 1));
    }
    TRY(buffer_append(full, path, strlen(path)));
    full->data[full->size] = '\0';
    return SIFTKV_OK;
}

siftkv_status siftkv_directory_open(struct file_system *fs, const struct directory *within,
                                    const char *path, bool create, struct directory *directory)
{
    TRY(name_directory(within, path, &directory->path));
    const char *const full = directory->path.data;
    const int base = within ? within->descriptor : WORKING_DIRECTORY;
    int result = open_retrying(fs, base, path, OPEN_DIRECTORY);
    if (result == -ENOENT && create) {
        result = fs->make_directory(fs, base, path, 0777);
        if (result == -ENOENT) {
            return FAIL(SIFTKV_NO_STORE, "%s: cannot create it: its parent does not exist", full);
        }
        TRY(check_os(result == -EEXIST ? 0 : result, "create the directory", full, NULL));
        result = open_retrying(fs, base, path, OPEN_DIRECTORY);
    }
    if (result == -ENOENT || result == -ENOTDIR) {
        return FAIL(SIFTKV_NO_STORE, "%s: not a store: %s", full,
                    result == -ENOENT ? "there is no such directory" : "it is not a directory");
    }
    TRY(check_os(result, "open the directory", full, NULL));
    directory->fs = fs;
    directory->descriptor = result;
    return SIFTKV_OK;
}

void siftkv_directory_close(struct directory *directory)
{
    if (directory->fs && directory->descriptor >= 0) {
        directory->fs->close(directory->fs, directory->descriptor);
    }
    directory->fs = NULL;
    siftkv_buffer_free(&directory->path);
}

int siftkv_directory_reopen(struct directory *directory)
{
    const int fresh = open_retrying(directory->fs, directory->descriptor, ".", OPEN_DIRECTORY);
    directory->fs->close(directory->fs, directory->descriptor);
    directory->descriptor = MAX(fresh, -1);
    return MIN(fresh, 0);
}

siftkv_status siftkv_directory_sync(const struct directory *directory)
{
    return check_os(directory->fs->sync(directory->fs, directory->descriptor), "sync the directory",
                    directory->path.data, NULL);
}

siftkv_status siftkv_directory_sync_parent(const struct directory *child)
{
    struct file_system *const fs = child->fs;
    int result = open_retrying(fs, child->descriptor, "..", OPEN_DIRECTORY);
    if (result >= 0) {
        const int parent = result;
        result = fs->sync(fs, parent);
        fs->close(fs, parent);
    } else if (result == -EACCES) {
        /* Only those who may list a directory can open it to sync it. */
        result = fs->sync_all(fs, child->descriptor);
    }
    return check_os(result, "sync the directory", child->path.data, "..");
}

siftkv_status siftkv_directory_list(const struct directory *listed, name_fn callback, void *context)
{
    return check_os(listed->fs->list(listed->fs, listed->descriptor, callback, context),
                    "list the directory", listed->path.data, NULL);
}

siftkv_status siftkv_directory_rename(const struct directory *directory, const char *from,
                                      const char *to)
{
    return check_os(directory->fs->rename(directory->fs, directory->descriptor, from, to),
                    "put it in place", directory->path.data, to);
}

void siftkv_directory_unlink(const struct directory *directory, const char *name)
{
    (void)directory->fs->unlink(directory->fs, directory->descriptor, name);
}
