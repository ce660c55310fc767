/* The part of a store that takes writes. */
#ifndef SIFTKV_ENGINE_WRITE_WRITER_H
#define SIFTKV_ENGINE_WRITE_WRITER_H

#include "engine/state/checks.h"

struct writer {
    /* Orders the writers. Its holder alone appends to the newest log or replaces it. */
    pthread_mutex_t mutex;
    struct log_file *log; /* the newest, borrowed from the current view */
    siftkv_buffer record; /* the one being written */

    struct fair_mutex flush_lock; /* its holder alone retires logs and adds runs */
    atomic_bool has_added_runs, has_loader;
};

/* The sequence number of the last write. Needs the mutex. */
static inline uint64_t last_sequence(const struct writer *writer)
{
    return writer->log->next_sequence - 1;
}

#endif
