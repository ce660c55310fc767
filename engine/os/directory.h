/* An open directory. Here and in file.h the seam's error numbers become statuses and messages. */
#ifndef SIFTKV_ENGINE_OS_DIRECTORY_H
#define SIFTKV_ENGINE_OS_DIRECTORY_H

#include <errno.h>
#include <stdatomic.h>

#include "engine/os/file_system.h"
#include "sst/base/bytes.h"

/* All zero is closed. */
struct directory {
    struct file_system *fs;
    int descriptor;
    siftkv_buffer path; /* for messages */
    _Atomic uint64_t bytes_written;

    /* For the files that are made in it: see permissions.h. */
    const char *model;
    struct permissions for_files; /* a mode of 0 leaves that to the umask */
    bool refuses_links;
};

static inline int open_retrying(struct file_system *fs, int within, const char *name,
                                open_mode mode)
{
    int result = -EINTR;
    while (result == -EINTR) {
        result = fs->open(fs, within, name, mode);
    }
    return result;
}

/* The status for a negated errno; never SIFTKV_OK. */
siftkv_status siftkv_describe_os_error(int64_t error, const char *action, const char *path,
                                       const char *name);

/* SIFTKV_OK unless `result` is a negated errno. `name` may be NULL. */
static inline siftkv_status check_os(int64_t result, const char *action, const char *path,
                                     const char *name)
{
    if (result >= 0) {
        return SIFTKV_OK;
    }
    const siftkv_status status = siftkv_describe_os_error(result, action, path, name);
    return status < 0 ? status : SIFTKV_IO_ERROR;
}

/* `within` may be NULL for the working directory. Without `create`, a missing one is
 * SIFTKV_NO_STORE. A new one is not durable until its parent is synced. */
siftkv_status siftkv_directory_open(struct file_system *fs, const struct directory *within,
                                    const char *path, bool create, struct directory *directory);
void siftkv_directory_close(struct directory *directory);

/* Trades the descriptor for one that shares no lock with it. The old one is closed even if that
 * fails, and then every call on the directory does. Gives 0 or a negated errno. */
int siftkv_directory_reopen(struct directory *directory);

siftkv_status siftkv_directory_sync(const struct directory *directory);
/* Makes the directory's own name durable. */
siftkv_status siftkv_directory_sync_parent(const struct directory *child);
siftkv_status siftkv_directory_list(const struct directory *listed, name_fn callback,
                                    void *context);
siftkv_status siftkv_directory_rename(const struct directory *directory, const char *from,
                                      const char *to);

/* Never fails: a file that stays behind is harmless, and the next writable open tries again. */
void siftkv_directory_unlink(const struct directory *directory, const char *name);

#endif
