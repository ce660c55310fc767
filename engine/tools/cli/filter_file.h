/* Saved filters as files. */
#ifndef SIFTKV_CLI_FILTER_FILE_H
#define SIFTKV_CLI_FILTER_FILE_H

#include "io/messages.h"

#include <limits.h>
#include <siftkv/filter.h>
#include <stdio.h>

/* A filter used in place from its mapped file, where "-" is standard input. Unmap it even if
 * mapping failed. */
typedef struct {
    const siftkv_filter *filter;
    void *bytes;
    size_t size, mapped_size;
} mapped_filter;

outcome map_filter(mapped_filter *mapped, const char *path, siftkv_filter_kind kind);
void unmap_filter(mapped_filter *mapped);

/* Where a new filter goes. A file is replaced by rename, so a failure leaves the old one, and a
 * query that has it mapped is not disturbed. Devices, pipes and "-" are written directly. */
typedef struct {
    const char *name;
    FILE *stream; /* NULL for standard output */
    char path[PATH_MAX];
    char *draft_path; /* NULL when writing directly, and once renamed */
    bool replaces_data;
} filter_output;

/* Opening comes before the work, so that a bad path fails at once. Close it even then. A file
 * that is neither empty nor a filter is refused, unless `forced`. */
outcome filter_output_open(filter_output *output, const char *path, bool forced);
outcome filter_output_commit(filter_output *output, const siftkv_filter *filter);
void filter_output_close(filter_output *output);

#endif
