/* The exact search for a key that the filters could not rule out: the memtables, then each
 * candidate table whose filter passes, newest first. */
#ifndef SIFTKV_ENGINE_READ_SEARCH_H
#define SIFTKV_ENGINE_READ_SEARCH_H

#include "engine/read/moment.h"

typedef struct {
    siftkv_slice key;
    uint64_t hash;
    table *const *next;   /* the candidates that are left */
    siftkv_buffer *value; /* where to put it, or NULL */
    bool *found;
} search;

/* Finds a key's newest version in the moment's memtables, which may be a deletion. */
bool siftkv_search_memtables(const moment *in, siftkv_slice key, uint64_t hash, entry *found);

/* Whether the table's filter, loaded if need be, says "not here". */
siftkv_status siftkv_filter_rejects(table *asked, uint64_t hash, bool *rejects);

/* Carries up to MAX_FETCH_COUNT searches to their ends, and counts their work in the slot. */
siftkv_status siftkv_search_all(const store *in, const moment *at, reader_slot *slot,
                                search *searches, size_t count);

#endif
