/* A run: tables whose key ranges do not overlap, in key order, so that it holds a key at most once.
 *
 * Compaction works through a range of keys at a time and never changes a file. So a run lists parts
 * of tables: what lies outside a part's bounds has moved to an older run, and is ignored here. */
#ifndef SIFTKV_ENGINE_CATALOG_RUN_H
#define SIFTKV_ENGINE_CATALOG_RUN_H

#include "engine/catalog/table_file.h"

typedef struct {
    table_file *file;
    siftkv_slice from, to; /* [from, to), never empty */
    uint8_t *own_bounds;   /* NULL for the whole table, whose keys then serve as the bounds */
    bool repeats_file;     /* an earlier part of the run is of the same table */
} part;

/* All zero is empty. It holds a reference to each table. */
typedef struct {
    part *parts;
    size_t count;
    siftkv_buffer storage;
    bool is_draining; /* it is being merged into the nearest older run that is not */
} run;

static inline bool part_is_whole(const part *of)
{
    return !of->own_bounds;
}

/* Appends what the table has in the range, if anything. That must follow the run's last part. */
siftkv_status siftkv_run_add(run *to, table_file *added, key_range range);

/* The same for what another run has in the range. */
siftkv_status siftkv_run_add_all(run *to, const run *from, key_range range);
void siftkv_run_free(run *freed);

/* The index of the first part that ends above the key; `count` if there is none. */
size_t siftkv_run_search(const run *in, siftkv_slice key);

/* The part whose bounds hold the key, or NULL. */
const part *siftkv_run_part_at(const run *in, siftkv_slice key);

typedef struct {
    uint64_t file_count, bytes, entry_count, filter_bytes;
    uint64_t sequence; /* the highest */
} totals;

/* Adds the run's tables to `sum`, each whole and once. */
void siftkv_run_total(const run *of, totals *sum);

/* The totals of the tables that have parts within [from, to). */
totals siftkv_run_overlap(const run *of, siftkv_slice from, siftkv_slice to);

/* Adds an iterator over the range to a merge. The run and the bounds must outlive it. */
siftkv_status siftkv_run_iterate(const run *over, key_range range, iterator *merge);

#endif
