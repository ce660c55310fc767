/* The part of a store that takes writes. */
#ifndef SIFTKV_ENGINE_WRITE_WRITER_H
#define SIFTKV_ENGINE_WRITE_WRITER_H

#include "engine/state/checks.h"

/* What a write asks of the log that takes it. */
struct write_needs {
    size_t charge; /* the keys and values, and 32 bytes for each entry */
    bool has_puts, has_expiry;
};

static inline void add_needs(struct write_needs *needs, const struct entry *entry)
{
    needs->charge += entry_charge(entry);
    needs->has_puts |= !entry->is_tombstone;
    needs->has_expiry |= entry->expiry_ms != NO_EXPIRY;
}

struct writer {
    /* Orders the writers. Its holder alone appends to the newest log or replaces it. */
    pthread_mutex_t mutex;
    struct log_file *log; /* the newest, borrowed from the current view */
    siftkv_buffer record; /* the one being written */
    uint64_t allowance;   /* the charge that may be written before the next look at the disk */
    bool allows_puts;

    struct fair_mutex flush_lock; /* its holder alone retires logs and adds runs */
    atomic_bool has_added_runs, has_loader;
};

/* The sequence number of the last write. Needs the mutex. */
static inline uint64_t last_sequence(const struct writer *writer)
{
    return writer->log->next_sequence - 1;
}

#endif
