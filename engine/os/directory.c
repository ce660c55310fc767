#include "engine/os/directory.h"

#include <errno.h>

siftkv_status siftkv_describe_os_error(int64_t error, const char *action, const char *path,
                                       const char *name)
{
    errno = (int)-error;
    const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    const siftkv_status status =
        is_full ? SIFTKV_NO_SPACE : (errno == ENOMEM ? SIFTKV_NO_MEMORY : SIFTKV_IO_ERROR);
    char text[128];
    return FAIL(status, "%s%s%s: cannot %s: %s", path, name ? "/" : "", name ? name : "", action,
                strerror_r(errno, text, sizeof text));
}

static siftkv_status name_directory(const directory *within, const char *path, siftkv_buffer *full)
{
    if (within) {
        TRY(buffer_append(full, within->path.data, within->path.size));
        TRY(buffer_append(full, "/", 1));
    }
    TRY(buffer_append(full, path, strlen(path)));
    full->data[full->size] = '\0';
    return SIFTKV_OK;
}

siftkv_status siftkv_directory_open(file_system *fs, const directory *within, const char *path,
                                    bool create, directory *opened)
{
    TRY(name_directory(within, path, &opened->path));
    const char *const full = opened->path.data;
    const int base = within ? within->descriptor : WORKING_DIRECTORY;
    int result = open_retrying(fs, base, path, OPEN_DIRECTORY);
    if (result == -ENOENT && create) {
        result = fs->make_directory(fs, base, path);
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
    opened->fs = fs;
    opened->descriptor = result;
    return SIFTKV_OK;
}

void siftkv_directory_close(directory *closed)
{
    if (closed->fs) {
        closed->fs->close(closed->fs, closed->descriptor);
        closed->fs = NULL;
    }
    siftkv_buffer_free(&closed->path);
}

siftkv_status siftkv_directory_sync(const directory *synced)
{
    return check_os(synced->fs->sync(synced->fs, synced->descriptor), "sync the directory",
                    synced->path.data, NULL);
}

siftkv_status siftkv_directory_sync_parent(const directory *child)
{
    directory parent = {0};
    siftkv_status status = siftkv_directory_open(child->fs, child, "..", false, &parent);
    if (status == SIFTKV_OK) {
        status = siftkv_directory_sync(&parent);
    }
    siftkv_directory_close(&parent);
    return status;
}

siftkv_status siftkv_directory_list(const directory *listed, name_fn visit, void *context)
{
    return check_os(listed->fs->list(listed->fs, listed->descriptor, visit, context),
                    "list the directory", listed->path.data, NULL);
}

siftkv_status siftkv_directory_rename(const directory *in, const char *from, const char *to)
{
    return check_os(in->fs->rename(in->fs, in->descriptor, from, to), "put it in place",
                    in->path.data, to);
}

void siftkv_directory_unlink(const directory *in, const char *name)
{
    (void)in->fs->unlink(in->fs, in->descriptor, name);
}
