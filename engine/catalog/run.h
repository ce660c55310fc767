/* A run: tables whose key ranges do not overlap, in key order, so that it holds a key at most once.
 *
 * Compaction works through a range of keys at a time and never changes a file. So a run lists parts
 * of tables: what lies outside a part's bounds has moved to an older run, or was deleted as a
 * range, and is ignored here. */
#ifndef SIFTKV_ENGINE_CATALOG_RUN_H
#define SIFTKV_ENGINE_CATALOG_RUN_H

#include "engine/catalog/table_file.h"

struct part {
    struct table_file *file;
    siftkv_slice from, to; /* [from, to), never empty */
    uint8_t *own_bounds;   /* NULL for the whole table, whose keys then serve as the bounds */
    bool repeats_file;     /* an earlier part of the run is of the same table */
};

/* All zero is empty. It holds a reference to each table. */
struct run {
    struct part *parts;
    size_t count;
    siftkv_buffer storage;
    bool is_draining; /* it is being merged into the nearest older run that is not */
};

static inline bool part_is_whole(const struct part *part)
{
    return !part->own_bounds;
}

/* Appends what the table has in the range, if anything. That must follow the run's last part. */
siftkv_status siftkv_run_add(struct run *run, struct table_file *added, struct key_range range);

/* The same for what another run has in the range. */
siftkv_status siftkv_run_add_all(struct run *run, const struct run *added, struct key_range range);
void siftkv_run_free(struct run *run);

/* The index of the first part that ends above the key; `count` if there is none. */
size_t siftkv_run_search(const struct run *run, siftkv_slice key);

/* The part whose bounds hold the key, or NULL. */
const struct part *siftkv_run_part_at(const struct run *run, siftkv_slice key);

/* The run's table of that number, or NULL. It looks only where `info` says that its keys are. */
struct table_file *siftkv_run_find_table(const struct run *run, const struct table_info *info);

struct totals {
    uint64_t file_count, bytes, entry_count, filter_bytes;
    uint64_t tombstone_count, expiring_count;
    uint64_t largest_bytes;    /* of one table */
    uint64_t longest_key_size; /* of those that a table starts or ends with */
    uint64_t sequence;         /* the highest */
};

/* Adds the run's tables to `sum`, each whole and once. */
void siftkv_run_total(const struct run *run, struct totals *sum);

/* The totals of the tables that have parts within [from, to). */
struct totals siftkv_run_overlap(const struct run *run, siftkv_slice from, siftkv_slice to);

/* Takes the range out of the run, and puts what `middle` has in that range in its place. No table
 * is read. */
siftkv_status siftkv_run_splice(struct run *run, struct key_range range, const struct run *middle);

/* Adds an iterator over the range to a merge. The run and the bounds must outlive it. The
 * first of these goes past the cache. */
siftkv_status siftkv_run_iterate(const struct run *run, struct key_range range,
                                 struct iterator *merge);
siftkv_status siftkv_run_iterate_cached(const struct run *run, struct key_range range,
                                        struct cache_access cache, struct iterator *merge);

#endif
