/* The state of one repair, and what its two ways of working share. Neither changes a file: they
 * write new ones and a draft, and the repair takes effect when that becomes the manifest. */
#ifndef SIFTKV_ENGINE_UPKEEP_WRECK_H
#define SIFTKV_ENGINE_UPKEEP_WRECK_H

#include "engine/catalog/survey.h"
#include "engine/upkeep/verify.h"

/* A table or a log whose entries go into a new run. One of the two is set. */
typedef struct {
    table_file *table;
    log_file *log;
    bool is_damaged;
} remnant;

typedef struct {
    store *in;
    observer watching;
    survey present;
    view *manifest, *receipt; /* NULL if unreadable */
    view *draft;
    siftkv_buffer remnants;
    directory damaged;
    uint64_t last_sequence; /* the highest seen */
    size_t gap_count;
} wreck;

/* Keeps a file, if it is there, under the "damaged" directory. */
siftkv_status siftkv_set_aside(wreck *of, const char *name);

/* Opens and checks a table, and sets it aside if it is damaged. */
siftkv_status siftkv_examine_table(wreck *of, table_file *examined, bool *is_damaged);

/* Adds to a merge what is sound in a damaged table, reporting the rest as it is passed over. */
siftkv_status siftkv_salvage_table(wreck *of, const table_file *damaged, iterator *merge);

/* These take a reference of their own. A log is read here, and set aside if it is damaged. */
siftkv_status siftkv_add_table_remnant(wreck *of, table_file *added, bool is_damaged);
siftkv_status siftkv_add_log_remnant(wreck *of, log_file *added, uint64_t synced_size);

/* Merges the remnants into the draft's newest run. */
siftkv_status siftkv_merge_remnants(wreck *of);
void siftkv_free_remnants(wreck *of);

/* With a manifest to go by, the damaged tables are replaced and the rest stays as it is. */
siftkv_status siftkv_mend_from_manifest(wreck *of);

/* Without one, every file tells its own age, and all of them become remnants. */
siftkv_status siftkv_rebuild_from_files(wreck *of);

#endif
