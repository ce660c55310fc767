/* An open file: a source to read from, and a sink to append to. Transfers are whole or fail. */
#ifndef SIFTKV_ENGINE_OS_FILE_H
#define SIFTKV_ENGINE_OS_FILE_H

#include "engine/os/directory.h"
#include "sst/source.h"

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

/* Opens a file that is only there to be locked, and creates it if need be. */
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
