/* How a log ends: its memtable is written as a new run, and one commit lists that run in the log's
 * place. */
#ifndef SIFTKV_ENGINE_WRITE_FLUSH_H
#define SIFTKV_ENGINE_WRITE_FLUSH_H

#include "engine/state/commit.h"

/* Creates a log that no manifest lists yet, for the writes from `first_sequence` on. Pass it, or
 * the NULL that a failure may leave, to siftkv_finish_with_log. */
siftkv_status siftkv_create_log(struct store *store, const struct settings *settings,
                                uint64_t first_sequence, size_t capacity, bool takes_expiry,
                                struct log_file **created);

/* Lets the log take the writes if `status` says that it was committed, or else discards it. */
siftkv_status siftkv_finish_with_log(struct store *store, struct log_file *log,
                                     siftkv_status status);

/* Makes a listed log, which is durable to its end, the one that takes writes. */
void siftkv_write_to_log(struct store *store, struct log_file *log);

/* Flushes the log that a newer one has taken over from, if there is one. Writes go on meanwhile. */
siftkv_status siftkv_flush_older_log(struct store *store, bool *has_flushed);

/* A write that changes the runs and is no record of a log: a bulk load or a range delete. */
struct run_edit {
    edit_fn apply;
    const void *context;
    bool replaces_all;        /* so the newest memtable need not be written first */
    const struct run *loaded; /* the run that it adds, or NULL */
};

/* A *checkpoint* flushes every log and starts an empty one. It does not rest on the logs being
 * durable, so it also serves recovery. `edit` may be NULL; otherwise it joins the last commit, as
 * the write with the next sequence number. Needs the write lock. */
siftkv_status siftkv_checkpoint(struct store *store, const struct run_edit *edit);

/* Whether the newest memtable of an idle store should be flushed before it is full: its tombstones
 * are enough to slow cursors or to free much of the store, or its entries have begun to expire.
 * Needs the write lock. */
bool siftkv_memtable_merits_flush(struct store *store);

#endif
