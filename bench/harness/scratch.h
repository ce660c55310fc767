/* The directory that holds a run's stores, and is gone however the run ends. */
#ifndef SIFTKV_BENCH_SCRATCH_H
#define SIFTKV_BENCH_SCRATCH_H

#include <stdbool.h>

/* Makes the directory inside `parent`, and returns in a child process. The original process waits
 * for that child or for Ctrl-C, removes the directory, and ends as the child did. Call it before
 * any thread starts. */
void scratch_enter(const char *parent);

/* A path in the directory that was never given out before. The caller frees it. */
char *scratch_new_path(void);

/* Removes a file or a tree, if it is there. */
void scratch_remove(const char *path);

/* Copies a directory of plain files to a new path, which the caller frees. */
char *scratch_copy(const char *path);

/* Writes out dirty pages, so that one store's writes do not slow the next measurement. */
void scratch_sync(void);

/* Marks the files under `path` as in use, and reads the parts that are not in the page cache. */
void disk_touch(const char *path);

/* The disk space that the files under `path` take. */
double disk_used_bytes(const char *path);

double disk_free_bytes(const char *path);
bool disk_is_memory(const char *path);

#endif
