/* The state of one repair, and what mending and rebuilding share: setting files aside, reading what
 * is sound in them, and merging that. repair.c has the overview. */
#ifndef SIFTKV_ENGINE_REPAIR_SALVAGE_H
#define SIFTKV_ENGINE_REPAIR_SALVAGE_H

#include "engine/catalog/listing.h"
#include "engine/repair/verify.h"

/* A table or a log whose entries go into a new run. One of the two is set. */
struct remnant {
    struct table_file *table;
    struct log_file *log;
    bool is_damaged;
};

struct repair {
    struct store *store;
    struct observer observer;
    struct listing listing;
    struct view *manifest, *receipt; /* NULL if unreadable, or of another store */
    struct view *draft;
    siftkv_buffer remnants;
    struct directory damaged;
    uint64_t last_sequence; /* the highest seen */
    size_t gap_count;
};

/* The receipt is the later one only if an old manifest was put back. NULL if there is neither. */
static inline const struct view *newest_record(const struct repair *repair)
{
    const struct view *const manifest = repair->manifest;
    const struct view *const receipt = repair->receipt;
    return !manifest || (receipt && receipt->next_file_number > manifest->next_file_number)
               ? receipt
               : manifest;
}

/* Keeps a file, if it is there, under the "damaged" directory. */
siftkv_status siftkv_set_aside(struct repair *repair, const char *name);

/* Opens and checks a table, and sets it aside if it is damaged. */
siftkv_status siftkv_examine_table(struct repair *repair, struct table_file *table,
                                   bool *is_damaged);

/* Adds to a merge what is sound in a damaged table, reporting the rest as it is passed over. */
siftkv_status siftkv_salvage_table(struct repair *repair, const struct table_file *damaged,
                                   struct iterator *merge);

/* These take a reference of their own. A log is read here, and set aside if it is damaged. */
siftkv_status siftkv_add_table_remnant(struct repair *repair, struct table_file *added,
                                       bool is_damaged);
siftkv_status siftkv_add_log_remnant(struct repair *repair, struct log_file *added,
                                     uint64_t synced_size);

/* Merges the remnants into the draft's newest run. */
siftkv_status siftkv_merge_remnants(struct repair *repair);
void siftkv_free_remnants(struct repair *repair);

#endif
