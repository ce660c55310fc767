/* One lookup, and how far it has come. get.c is the whole procedure. fast_miss.c and many.c run
 * its first steps in their own way, and hand the lookup over where they stop. */
#ifndef SIFTKV_ENGINE_READ_GET_H
#define SIFTKV_ENGINE_READ_GET_H

#include "engine/state/readers.h"
#include "filter/hash.h"

struct lookup {
    siftkv_slice key;
    uint64_t hash;               /* one for every filter and memtable */
    struct table *const *tables; /* those left that could hold the key: newest first, then NULL */
    siftkv_buffer *value;        /* where the value goes, or NULL */
    uint64_t expiry_ms;          /* once it is found */
    uint8_t log_index;           /* of the next memtable to ask */
    bool filter_has_passed;      /* the filter of the next place has already said "maybe" */
    bool is_answered, is_found;
};

/* Told what each place said, just before the lookup moves on from it. */
typedef void (*trace_fn)(void *context, const struct lookup *lookup, siftkv_step_outcome outcome);

/* What the lookups of one call share. */
struct reading {
    struct moment moment;
    struct reader_slot *counters;
    struct call_time time;
    uint64_t latest_passed_ms; /* of the expiries that it found to have passed, or 0 */
    bool uses_filters;
    load_time loads; /* filters */
    struct cache_access cache;
    trace_fn trace; /* may be NULL */
    void *trace_context;
    const struct loaded_filter *last_filter; /* for the trace: the table's that get.c asked last */
};

static inline struct reading reading_of(const siftkv *db, struct moment moment,
                                        struct reader_slot *counters)
{
    return (struct reading){
        .moment = moment,
        .counters = counters,
        .time = db->time,
        .cache = cache_access_of(db),
        .uses_filters = atomic_load_explicit(&db->store->uses_filters, memory_order_relaxed)};
}

/* Hashes the key, and finds with one search the table of each run that could hold it. */
__attribute__((always_inline)) static inline struct lookup
start_lookup(const struct view *view, siftkv_slice key, siftkv_buffer *value)
{
    return (struct lookup){.key = key,
                           .hash = hash_key(key.data, key.size, view->remembered.hash_seed),
                           .tables = view_candidates(view, key),
                           .value = value};
}

/* Takes a lookup from wherever it stands to its answer: SIFTKV_OK or SIFTKV_NOT_FOUND. */
siftkv_status siftkv_finish_lookup(struct reading *reading, struct lookup *lookup);

/* Asked when a call's lookups are answered. If true, `reading` has a new moment, and they must be
 * made once more. */
bool siftkv_must_look_again(const siftkv *db, struct reading *reading);

/* Both of the above, for a call with one key. */
siftkv_status siftkv_finish_get(const siftkv *db, struct reading *reading, struct lookup *lookup);

/* The steps of siftkv_finish_lookup, for a caller that reads many blocks together. After the
 * second, a lookup that is not yet answered needs a block of `*lookup->tables`. */
siftkv_status siftkv_search_memtables(struct reading *reading, struct lookup *lookup);
siftkv_status siftkv_skip_rejecting_tables(struct reading *reading, struct lookup *lookup);
siftkv_status siftkv_search_table(struct reading *reading, struct lookup *lookup,
                                  struct table_search search);

/* siftkv_get and siftkv_get_expiry with no accelerator. Either result may be NULL. */
siftkv_status siftkv_plain_get(const siftkv *db, siftkv_slice key, siftkv_buffer *value,
                               uint64_t *expiry_ms);

/* Arrays with an element for each key. The last two may be NULL, and are set where a key is found.
 */
struct answers {
    bool *found;
    siftkv_buffer *values;
    uint64_t *expiries_ms;
};

/* siftkv_get_many at the reading's moment, which the caller holds. */
siftkv_status siftkv_read_many(const siftkv *db, struct reading *reading, const siftkv_slice *keys,
                               size_t count, struct answers answers);

/* True if the filters show that no key has the prefix just now. False settles nothing: it is also
 * the answer to all that is unusual, bad arguments included. Not for use in a read section. */
bool siftkv_sift_prefix(const siftkv *db, siftkv_slice prefix);

#endif
