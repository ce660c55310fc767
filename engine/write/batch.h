/* Entries as callers give them, before the store has resolved their expiry. */
#ifndef SIFTKV_ENGINE_WRITE_BATCH_H
#define SIFTKV_ENGINE_WRITE_BATCH_H

#include "engine/state/store.h"

struct siftkv_batch {
    /* Both as a log record holds entries. An expectation of absence is a tombstone. */
    siftkv_buffer entries, expectations;
    size_t charge, expectations_charge;
    size_t expectation_count, longest_key_size;
    bool has_puts, names_expiry;
};

/* Checks an entry from the caller against the limits, and adds its charge to that of its batch. */
siftkv_status siftkv_admit_entry(const struct entry *offered, size_t *charge);

/* Checks an expiry that a caller has named. */
siftkv_status siftkv_check_expiry(uint64_t expires_at_ms);

/* The entry of a call that names an expiry. */
siftkv_status siftkv_entry_until(siftkv_slice key, siftkv_slice value, uint64_t expires_at_ms,
                                 struct entry *entry);

/* Gives a put that names no expiry the handle's lifetime, takes SIFTKV_NEVER for none, and makes a
 * tombstone of what has expired already. */
static inline void resolve_expiry(struct entry *entry, uint64_t ttl_ms, struct call_time *time)
{
    if (entry->expiry_ms == NO_EXPIRY) {
        if (ttl_ms == 0 || entry->is_tombstone) {
            return;
        }
        entry->expiry_ms = call_time_ms(time) + MIN(ttl_ms, SIFTKV_NEVER - call_time_ms(time));
    }
    if (entry->expiry_ms == SIFTKV_NEVER) {
        entry->expiry_ms = NO_EXPIRY;
    } else if (entry->expiry_ms <= call_time_ms(time)) {
        *entry = (struct entry){.key = entry->key, .is_tombstone = true};
    }
}

#endif
