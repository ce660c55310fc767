/* A table and the open file behind it, shared by every view that lists it. The descriptor keeps it
 * readable after compaction has unlinked it. */
#ifndef SIFTKV_ENGINE_CATALOG_TABLE_FILE_H
#define SIFTKV_ENGINE_CATALOG_TABLE_FILE_H

#include <siftkv/siftkv.h>

#include "engine/os/file.h"
#include "engine/os/names.h"
#include "engine/os/threads.h"
#include "sst/table.h"

typedef struct {
    table contents;
    file disk;
    uint64_t size; /* as it was written */
    reference_count references;
    uint8_t keys[]; /* the smallest, then the largest, then a zero byte */
} table_file;

/* Makes one that is not yet open. Release accepts NULL. */
siftkv_status siftkv_table_file_new(const table_info *info, uint64_t size, table_file **made);
void siftkv_table_file_release(table_file *released);

/* Reads nothing. A file of the wrong size is SIFTKV_CORRUPT, but stays open for salvage. */
siftkv_status siftkv_table_file_open(table_file *opened, directory *in, siftkv_access access);

static inline file_name table_file_name(const table_file *of)
{
    return siftkv_name_of(TABLE_FILE, of->contents.info.number);
}

/* The lowest key above all of the table's. */
static inline siftkv_slice table_file_end(const table_file *of)
{
    return (siftkv_slice){of->contents.info.largest.data, of->contents.info.largest.size + 1};
}

#endif
