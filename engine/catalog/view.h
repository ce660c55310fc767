/* A view is one manifest with its files open: all that the store consists of. Once finished it
 * never changes, except that its newest log grows. A change is made on a copy, called a draft. */
#ifndef SIFTKV_ENGINE_CATALOG_VIEW_H
#define SIFTKV_ENGINE_CATALOG_VIEW_H

#include "engine/catalog/run.h"
#include "engine/memtable/log.h"

enum { MAX_RUN_COUNT = 64, MAX_LOG_COUNT = 2, MAX_FILTER_BITS_PER_KEY = 64 };

/* What the store remembers of its options. */
struct settings {
    uint64_t store_id, hash_seed;
    bool has_filters, has_fuse, has_lz4;
    double filter_bits_per_key;
    size_t prefix_size; /* 0 for none */
};

static inline bool settings_equal(const struct settings *a, const struct settings *b)
{
    return a->store_id == b->store_id && a->hash_seed == b->hash_seed &&
           a->has_filters == b->has_filters && a->has_fuse == b->has_fuse &&
           a->has_lz4 == b->has_lz4 && a->filter_bits_per_key == b->filter_bits_per_key &&
           a->prefix_size == b->prefix_size;
}

struct view {
    /* The bounds of all parts cut the keys into segments. Within one, every key has the same
     * candidate tables, so a single search serves all the runs:
     *
     *     newer run            [--- C ---)
     *     older run    [--- A ---)    [--- B ---)
     *     candidates   |   A   |CA| C |CB |  B  |     */
    struct fences segments;
    struct table **candidates; /* for each segment a row, newest first, ending in NULL */
    size_t row_size;
    struct log_file
        *logs[MAX_LOG_COUNT]; /* the one that takes writes, then one that awaits its flush */
    size_t log_count;
    struct settings remembered;

    uint64_t synced_sizes[MAX_LOG_COUNT]; /* as far as the manifest knows */
    uint64_t next_file_number;
    uint64_t fingerprint; /* of the manifest that it was read from */
    siftkv_slice *bounds; /* those of the segments, ascending */
    void *fence_memory;
    size_t run_count;
    struct run runs[MAX_RUN_COUNT]; /* newest first, as the logs are */
    bool is_finished;
    struct view *next_retired; /* for state/readers.c */
    reference_count references;
};

/* An unfinished view: a copy of `base`, or empty if that is NULL. Release it after a failure too;
 * release accepts NULL. */
siftkv_status siftkv_view_draft(const struct view *base, struct view **draft);
void siftkv_view_release(struct view *view);

/* Adds a copy of the run as the newest, unless it is empty. */
siftkv_status siftkv_view_add_run(struct view *draft, const struct run *added);

/* Adds a log as the newest, with a reference of its own. There must be room. */
void siftkv_view_add_log(struct view *draft, struct log_file *added, uint64_t synced_size);
void siftkv_view_drop_oldest_log(struct view *draft);

/* Drops the runs that have nothing in them and nothing coming, and maps the segments. */
siftkv_status siftkv_view_finish(struct view *draft);

/* The tables that could hold the key, newest first, and then NULL. */
static inline struct table *const *view_candidates(const struct view *view, siftkv_slice key)
{
    return view->candidates + fences_rank(&view->segments, key) * view->row_size;
}

/* Opens the log's file under its usual name, as siftkv_log_open does. */
siftkv_status siftkv_open_log_in(struct directory *directory, struct log_file *log, open_mode mode);

/* NULL if the view does not list that number. */
struct table_file *siftkv_view_find_table(const struct view *view, uint64_t number);
struct log_file *siftkv_view_find_log(const struct view *view, uint64_t number);

static inline bool view_lists(const struct view *view, file_kind kind, uint64_t number)
{
    return kind == LOG_FILE ? siftkv_view_find_log(view, number) != NULL
                            : siftkv_view_find_table(view, number) != NULL;
}

/* The lowest format that holds the view: that of its newest file, or what its settings need. */
format_version siftkv_view_format(const struct view *view);

/* Of the runs in [first, end). */
struct totals siftkv_view_total(const struct view *view, size_t first, size_t end);

/* Goes through a view, newest run first and each run in key order:
 *
 *     for (struct walk at = {.view = view}; next_table(&at);) */
struct walk {
    const struct view *view;
    size_t run_index, passed_count; /* of that run's parts */
    const struct part *part;
    struct table_file *table;
};

static inline bool next_part(struct walk *at)
{
    for (; at->run_index < at->view->run_count; at->run_index++, at->passed_count = 0) {
        const struct run *const run = &at->view->runs[at->run_index];
        if (at->passed_count < run->count) {
            at->part = &run->parts[at->passed_count++];
            at->table = at->part->file;
            return true;
        }
    }
    return false;
}

/* Stops only at the first part of each table. */
static inline bool next_table(struct walk *at)
{
    while (next_part(at)) {
        if (!at->part->repeats_file) {
            return true;
        }
    }
    return false;
}

#endif
