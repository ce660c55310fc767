/* A table and the open file behind it, shared by every view that lists it. The descriptor keeps it
 * readable after compaction has unlinked it. */
#ifndef SIFTKV_ENGINE_CATALOG_TABLE_FILE_H
#define SIFTKV_ENGINE_CATALOG_TABLE_FILE_H

#include <siftkv/siftkv.h>

#include "engine/catalog/names.h"
#include "engine/os/file.h"
#include "engine/os/threads.h"
#include "sst/table.h"

/* What catalog/budget.c works with while it divides the budget. */
struct budget_claim {
    const struct view *view;         /* the last that listed the table; only ever compared */
    double traffic;                  /* the part of all misses that come to the table */
    struct table_share share, offer; /* what it has been given, and the best next step */
    size_t added_bytes;              /* these two are of that step */
    double saving_per_byte;
};

struct table_file {
    struct table contents;
    struct file disk;
    uint64_t size;             /* as it was written */
    bool is_scratch;           /* never synced, so no manifest may list it */
    atomic_bool is_own;        /* this handle flushed or loaded it */
    atomic_bool was_committed; /* so only the commit that drops it may unlink it */
    struct budget_claim claim;

    /* What compaction/weigh.c has found out, under the compaction lock. */
    bool is_weighed;
    _Atomic uint64_t hidden_bytes; /* how much merging it into the older runs would free */

    reference_count references;
    uint8_t keys[]; /* the smallest, then the largest, then a zero byte */
};

/* Makes one that is not yet open. Release accepts NULL. */
siftkv_status siftkv_table_file_new(const struct table_info *info, uint64_t size,
                                    struct table_file **made);
void siftkv_table_file_release(struct table_file *table);

/* Reads nothing. A file of the wrong size is SIFTKV_CORRUPT, but stays open for salvage. */
siftkv_status siftkv_table_file_open(struct table_file *table, struct directory *directory,
                                     siftkv_access access);

static inline struct file_name table_file_name(const struct table_file *table)
{
    return siftkv_name_of(TABLE_FILE, table->contents.info.number);
}

static inline siftkv_filtering table_filtering(const struct table_info *info)
{
    if (table_has_fuse(info)) {
        return SIFTKV_FILTER_FUSE;
    }
    return table_has_bloom(info) ? SIFTKV_FILTER_BLOOM : SIFTKV_FILTER_NONE;
}

/* The lowest key above all of the table's. */
static inline siftkv_slice table_file_end(const struct table_file *table)
{
    return (siftkv_slice){table->contents.info.largest.data, table->contents.info.largest.size + 1};
}

#endif
