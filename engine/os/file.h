/* Open directories and files. Here the seam's error numbers become statuses and messages. A file is
 * a source to read from and a sink to append to, and its transfers are whole or fail. */
#ifndef SIFTKV_ENGINE_OS_FILE_H
#define SIFTKV_ENGINE_OS_FILE_H

#include <errno.h>
#include <stdatomic.h>

#include "engine/os/file_system.h"
#include "sst/source.h"

/* ---- Directories ---- */

/* All zero is closed. */
struct directory {
    struct file_system *fs;
    int descriptor;
    siftkv_buffer path; /* for messages */
    _Atomic uint64_t bytes_written;
    atomic_bool has_failed_sync; /* of itself, or of a file in it */

    /* For the files that are made in it: see "Owners and modes". */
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

siftkv_status siftkv_directory_sync(struct directory *directory);
/* Makes the directory's own name durable. */
siftkv_status siftkv_directory_sync_parent(const struct directory *child);
siftkv_status siftkv_directory_list(const struct directory *listed, name_fn callback,
                                    void *context);
siftkv_status siftkv_directory_rename(const struct directory *directory, const char *from,
                                      const char *to);

/* Never fails: a file that stays behind is harmless, and is removed later as a leftover. */
void siftkv_directory_unlink(const struct directory *directory, const char *name);

/* ---- Owners and modes: permissions.c ----
 *
 * Who owns what is created for a store, and who may read it. The process is the wrong one to ask:
 * root may be compacting a service's store, with a umask that suits neither. So new files follow
 * the store's own, and new directories follow its directory. */

/* New files follow the one that the directory's `model` names. This settles what they get while
 * that is missing: what `stand_in` has, and failing that the directory's owner. */
siftkv_status siftkv_default_permissions(struct directory *directory, const char *stand_in);

/* Opens a directory that is to take copies of the files in `original`, and sees to it that those
 * are no more readable there. If it is missing, it is made with the original's owner and mode,
 * less the umask. `within` is as for siftkv_directory_open. */
siftkv_status siftkv_directory_open_for_copies(const struct directory *original,
                                               const struct directory *within, const char *path,
                                               struct directory *copies);

/* As the seam's OPEN_CREATE, but with the permissions that the directory's files are to have. */
int siftkv_create_descriptor(const struct directory *directory, const char *name);

/* ---- Files ---- */

/* All zero is closed. It must not move while it is open, and its directory must outlive it. */
struct file {
    struct source bytes; /* its size grows with each append */
    struct sink end;
    struct directory *directory;
    int descriptor;
    bool is_direct;
    uint64_t writeback_start;
    siftkv_buffer path;
};

/* A file that should exist and does not is SIFTKV_CORRUPT. Close it after a failure too. */
siftkv_status siftkv_file_open(struct directory *directory, const char *name, open_mode mode,
                               struct file *file);
void siftkv_file_close(struct file *file);

/* Opens the lock file, and creates it if need be. */
siftkv_status siftkv_file_open_lock(struct directory *directory, const char *name,
                                    struct file *file);

/* Updates the size of a file that another process appends to. */
siftkv_status siftkv_file_measure(struct file *file);
siftkv_status siftkv_file_map(struct file *file);
siftkv_status siftkv_file_append(struct file *file, const void *data, size_t size);

/* After a failure the system may have dropped the data and forgotten it, so never try again. */
siftkv_status siftkv_file_sync(const struct file *file);

/* Makes a new, synced file of the first `size` bytes. */
siftkv_status siftkv_file_copy(const struct file *file, uint64_t size, struct directory *directory,
                               const char *name);

/* Gives the file, which is called `name` or was, a second name: a hard link, or else a copy. */
siftkv_status siftkv_file_link(const struct file *file, const char *name,
                               struct directory *directory, const char *new_name);

struct fetch {
    const struct file *file;
    uint64_t offset, size;
    struct window *window;
};

enum { MAX_FETCH_COUNT = 64 };

/* Reads ranges of direct files together, each into an empty window. A window that it could not
 * fill stays empty, so the usual read follows and reports any error. */
void siftkv_file_fetch(const struct fetch *fetches, size_t count);

#endif
