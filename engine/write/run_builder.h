/* Turns sorted entries into a run of new, synced tables: for flushes, compactions and loads. */
#ifndef SIFTKV_ENGINE_WRITE_RUN_BUILDER_H
#define SIFTKV_ENGINE_WRITE_RUN_BUILDER_H

#include "engine/progress.h"
#include "sst/table_writer.h"

/* A table ends when it reaches either. */
typedef struct {
    uint64_t bytes, entry_count;
} table_limits;

typedef struct {
    table_info stamp; /* the store's id, the seed, the sequence number and the load id */
    table_style style;
    table_limits limits;
    bool drops_deletions; /* right only if nothing older is left for them to hide */
    bool is_scratch;      /* not synced, and unlinked at once */
    meter *progress;      /* counts entries; may be NULL */
} recipe;

table_limits siftkv_table_limits(const store *in, totals whole_store);

/* The recipe for a run of about `coming` that takes the place of the runs [first, end) of a view.
 * Its sequence number is that of `coming`. */
recipe siftkv_recipe(const store *in, const view *among, size_t first, size_t end, totals coming);

/* Appends the tables to `built`. Pass that to siftkv_finish_with_run after a failure too. */
siftkv_status siftkv_build_run(store *in, const recipe *how, iterator *entries, run *built);

#endif
