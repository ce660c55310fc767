/* What the files of this folder share. repair.c has the overview. */
#ifndef SIFTKV_ENGINE_REPAIR_REPAIR_H
#define SIFTKV_ENGINE_REPAIR_REPAIR_H

#include "engine/catalog/listing.h"
#include "engine/state/store.h"

struct observer {
    siftkv_finding_fn report; /* may be NULL */
    struct meter progress;    /* its context is also that of `report` */
};

/* Reports this thread's last error message as a finding. */
static inline void report_last_error(const struct observer *observer, siftkv_finding_kind kind)
{
    if (observer->report) {
        char message[ERROR_MESSAGE_SIZE]; /* the callback may call siftkv */
        memcpy(message, siftkv_last_error(), sizeof message);
        observer->report(observer->progress.context, &(siftkv_finding){kind, message});
    }
}

#define REPORT(to, kind, ...) (siftkv_set_error(__VA_ARGS__), report_last_error(to, kind))

/* What a log or a table says of itself, in its header or its footer. */
struct description {
    struct numbered_file name;
    struct file disk;
    struct window bytes;
    bool is_readable; /* if not, the rest is unknown */
    uint64_t store_id, hash_seed;
    struct table_info table; /* one of these two */
    struct log_info log;
};

/* A table or a log whose entries go into a new run. One of the two is set. */
struct remnant {
    struct table_file *table;
    struct log_file *log;
    bool is_damaged;
};

/* It owns all of these, so that a failure anywhere needs no clean-up of its own. */
struct repair {
    struct store *store;
    struct observer observer;
    struct listing listing;
    struct view *manifest, *receipt; /* NULL if unreadable, or of another store */
    struct view *draft;
    struct remnant *remnants; /* with room for every file that is there or listed as a log */
    size_t remnant_count;
    struct description file; /* the last one that was described */
    struct iterator *merge;  /* of what is being written anew, ... */
    struct run built;        /* ... and what was written from it */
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

/* ---- verify.c ---- */

siftkv_status siftkv_verify_directory(struct directory *directory, struct observer *observer);

/* ---- evidence.c ---- */

/* Opens a file of the repair's listing, which has the oldest first, as `repair->file`. */
siftkv_status siftkv_describe(struct repair *repair, size_t index);

/* Finds the store's id and hash seed, and forgets a manifest or a receipt of another store. */
siftkv_status siftkv_identify_store(struct repair *repair, struct settings *found);

/* Fills in the rest from the newest record or else from the tables, and reports that. */
siftkv_status siftkv_recover_settings(struct repair *repair, struct settings *found);

/* These need the repair to have a manifest. */
siftkv_status siftkv_judge_manifest(struct repair *repair, bool *is_current);
bool siftkv_is_successor(const struct repair *repair, const struct table_info *unlisted);

/* ---- rebuild.c ---- */

/* Makes the repair's draft, which has no runs, and adds every usable file as a remnant. */
siftkv_status siftkv_rebuild_from_files(struct repair *repair, const struct settings *identity);

/* ---- salvage.c ---- */

/* Keeps a file, if it is there, under the "damaged" directory. */
siftkv_status siftkv_set_aside(struct repair *repair, const char *name);

/* Opens and checks a table, and sets it aside if it is damaged. */
siftkv_status siftkv_examine_table(struct repair *repair, struct table_file *table,
                                   bool *is_damaged);

/* Adds to the merge what is sound in a damaged table, reporting the rest as it is passed over. */
siftkv_status siftkv_salvage_table(struct repair *repair, const struct table_file *damaged);

/* Opens and reads a log, and sets it aside if it is damaged. */
siftkv_status siftkv_examine_log(struct repair *repair, struct log_file *log, uint64_t synced_size);

/* Replaces `repair->merge` and `repair->built` with empty ones. */
siftkv_status siftkv_start_merge(struct repair *repair);

/* Merges the remnants into the draft's newest run. */
siftkv_status siftkv_merge_remnants(struct repair *repair);

#endif
