/* Turns sorted entries into a run of new, synced tables: for flushes, compactions and loads. A
 * *policy* says how large its tables are, and how many filter bits they get. */
#ifndef SIFTKV_ENGINE_BUILD_RUN_BUILDER_H
#define SIFTKV_ENGINE_BUILD_RUN_BUILDER_H

#include "engine/state/store.h"
#include "sst/table_writer.h"

/* A table ends when it reaches `bytes` or `entry_count`. */
struct table_limits {
    uint64_t bytes, entry_count;
    uint64_t memory_per_entry; /* what building its filter takes */
    uint64_t table_count;      /* in the whole store, before writers are held back */
};

struct run_policy {
    struct table_info stamp; /* the store's id, the seed, the sequence number and the load id */
    struct table_style style;
    struct table_limits limits;
    uint64_t now_ms;        /* what has expired by then becomes a tombstone; 0 keeps everything */
    bool drops_tombstones;  /* right only if nothing older is left for them to hide */
    bool is_scratch;        /* not synced, and unlinked at once */
    struct meter *progress; /* counts entries; may be NULL */

    /* Once it has written `planned_bytes`, unless that is 0, it gives SIFTKV_NO_SPACE rather than
     * leave less than `kept_bytes` of the disk spare. */
    uint64_t planned_bytes, kept_bytes;
    /* Unless `rest` is NULL, it stops after the table with which it has written `enough_bytes`, and
     * `rest` gets the first key that it has left out. */
    uint64_t enough_bytes;
    siftkv_buffer *rest;
};

/* The limits in a store of that size. The first gives only `bytes`. */
uint64_t siftkv_full_table_bytes(const struct store *store, uint64_t store_bytes);
struct table_limits siftkv_table_limits(const struct store *store, const struct view *view,
                                        struct totals whole_store);

/* The policy for a run of about `coming` that takes the place of the runs [first, end) of a view.
 * Its sequence number is that of `coming`. */
struct run_policy siftkv_run_policy(const struct store *store, const struct view *view,
                                    size_t first, size_t end, struct totals coming);

/* Appends the tables to `built`. Pass that to siftkv_finish_with_run after a failure too. Only a
 * failed sync ends writing. */
siftkv_status siftkv_build_run(struct store *store, const struct run_policy *policy,
                               struct iterator *entries, struct run *built);

/* The same for entries that come one by one. Set `store`, `built` and `policy`, and leave the rest
 * zero. The policy may be changed whenever no table is open. */
struct run_builder {
    struct sink sink; /* first, so that its function can find the rest */
    struct store *store;
    struct run *built;
    struct run_policy policy;
    uint64_t written_bytes;
    bool has_open_table;
    struct file disk;
    struct table_writer writer;
};

/* Keys must ascend. After a failure the builder can only be abandoned. */
siftkv_status siftkv_builder_add(struct run_builder *builder, const struct entry *added);

/* Each closes the open table, if there is one. The first adds it to the run. The second does not,
 * and also deletes its file if `discards`. */
siftkv_status siftkv_builder_finish_table(struct run_builder *builder);
void siftkv_builder_abandon(struct run_builder *builder, bool discards);

#endif
