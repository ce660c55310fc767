/* A view is one manifest with its files open: all that the store consists of. Once finished it
 * never changes, except that its newest log grows. A change is made on a copy. */
#ifndef SIFTKV_ENGINE_CATALOG_VIEW_H
#define SIFTKV_ENGINE_CATALOG_VIEW_H

#include "engine/catalog/run.h"
#include "engine/memtable/log.h"

enum { MAX_RUN_COUNT = 64, MAX_LOG_COUNT = 2, MAX_FILTER_BITS_PER_KEY = 64 };

/* What the store remembers of its options. */
typedef struct {
    uint64_t store_id, hash_seed;
    bool has_filters, has_lz4;
    double filter_bits_per_key;
} settings;

typedef struct {
    /* The bounds of all parts cut the keys into segments. Within one, every key has the same
     * candidate tables, so a single search serves all the runs. */
    fences segments;
    table **candidates; /* for each segment a row, newest first, ending in NULL */
    size_t row_size;
    log_file *logs[MAX_LOG_COUNT]; /* the one that takes writes, then one that awaits its flush */
    size_t log_count;
    settings remembered;

    uint64_t synced_sizes[MAX_LOG_COUNT]; /* as far as the manifest knows */
    uint64_t next_file_number;
    uint64_t fingerprint; /* of the manifest that it was read from */
    siftkv_slice *bounds; /* those of the segments, ascending */
    void *fence_memory;
    size_t run_count;
    run runs[MAX_RUN_COUNT]; /* oldest first, so that a flush moves none of them */
    reference_count references;
} view;

/* An unfinished view: a copy of `base`, or empty if that is NULL. Release it after a failure too;
 * release accepts NULL. */
siftkv_status siftkv_view_draft(const view *base, view **draft);
void siftkv_view_release(view *released);

/* Adds a copy of the run as the newest, unless it is empty. */
siftkv_status siftkv_view_add_run(view *draft, const run *added);

/* Adds a log as the newest, with a reference of its own. There must be room. */
void siftkv_view_add_log(view *draft, log_file *added, uint64_t synced_size);
void siftkv_view_drop_oldest_log(view *draft);

/* Drops the runs that have nothing in them and nothing coming, and maps the segments. */
siftkv_status siftkv_view_finish(view *draft);

static inline table *const *view_candidates(const view *in, siftkv_slice key)
{
    return in->candidates + fences_rank(&in->segments, key) * in->row_size;
}

/* NULL if the view does not list that number. */
table_file *siftkv_view_find_table(const view *in, uint64_t number);
log_file *siftkv_view_find_log(const view *in, uint64_t number);

static inline bool view_lists(const view *in, file_kind kind, uint64_t number)
{
    return kind == LOG_FILE ? siftkv_view_find_log(in, number) != NULL
                            : siftkv_view_find_table(in, number) != NULL;
}

/* Of the runs in [first, end). */
totals siftkv_view_total(const view *of, size_t first, size_t end);

/* Visits each table once, newest run first, until a visit gives anything but SIFTKV_OK. */
typedef siftkv_status (*table_fn)(void *context, table_file *visited, size_t run_index);
siftkv_status siftkv_view_each_table(const view *of, table_fn visit, void *context);

#endif
