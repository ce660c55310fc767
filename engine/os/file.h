/* An open file: a source to read from, and a sink to append to. Transfers are whole or fail. */
#ifndef SIFTKV_ENGINE_OS_FILE_H
#define SIFTKV_ENGINE_OS_FILE_H

#include "engine/os/directory.h"
#include "sst/source.h"

/* All zero is closed. It must not move while it is open, and its directory must outlive it. */
typedef struct {
    source bytes; /* its size grows with each append */
    sink end;
    directory *in;
    int descriptor;
    bool is_direct;
    uint64_t writeback_start;
    siftkv_buffer path;
} file;

/* A file that should exist and does not is SIFTKV_CORRUPT. Close it after a failure too. */
siftkv_status siftkv_file_open(directory *in, const char *name, open_mode mode, file *opened);
void siftkv_file_close(file *closed);

/* Updates the size of a file that another process appends to. */
siftkv_status siftkv_file_measure(file *measured);
siftkv_status siftkv_file_map(file *mapped);
siftkv_status siftkv_file_append(file *to, const void *data, size_t size);

/* After a failure the system may have dropped the data and forgotten it, so never try again. */
siftkv_status siftkv_file_sync(const file *synced);

/* Makes a new, synced file of the first `size` bytes. */
siftkv_status siftkv_file_copy(const file *from, uint64_t size, directory *to, const char *name);

/* Gives the file, which is called `name` or was, a second name: a hard link, or else a copy. */
siftkv_status siftkv_file_link(const file *from, const char *name, directory *to,
                               const char *new_name);

typedef struct {
    const file *from;
    uint64_t offset, size;
    window *into;
} fetch;

enum { MAX_FETCH_COUNT = 64 };

/* Reads ranges of direct files together, each into an empty window. A window that it could not
 * fill stays empty, so the usual read follows and reports any error. */
void siftkv_file_fetch(const fetch *fetches, size_t count);

#endif
