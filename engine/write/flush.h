/* A flush writes the oldest log's memtable as a new run, and commits an edit that lists the run in
 * the log's place. A failure ends writing. */
#ifndef SIFTKV_ENGINE_WRITE_FLUSH_H
#define SIFTKV_ENGINE_WRITE_FLUSH_H

#include "engine/state/commit.h"

/* Flushes the log that a newer one has taken over from, if there is one. */
siftkv_status siftkv_flush_step(struct store *store, bool *has_flushed);

/* What else the commit of a flush is to do. Any of it may be zero. */
struct flush_extras {
    struct log_file *next_log; /* takes over from the flushed one */
    bool discards_memtable;    /* instead of writing it */
    edit_fn edit;              /* applied after the new run has been added */
    const void *edit_context;
};

/* These two need the writer's flush lock. The first is siftkv_flush_step without taking it. */
siftkv_status siftkv_flush_waiting_log(struct store *store, bool *has_flushed);
siftkv_status siftkv_flush_oldest_log(struct store *store, struct log_file *log,
                                      struct flush_extras extras);

#endif
