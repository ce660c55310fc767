/* The timed loops of lookups that most suites share. Each checks every answer, and dies on a wrong
 * one. No key of a pool is used twice within a measurement, its warm-up included. */
#ifndef SIFTKV_BENCH_LOOKUPS_H
#define SIFTKV_BENCH_LOOKUPS_H

#include "bench/suites/entrants.h"

typedef struct {
    const siftkv_slice *keys;
    size_t count;
} key_span;

typedef void (*lookup_fn)(void *context, key_span span);

/* The part of `span` from `first` on, up to `count` keys. */
static inline key_span span_part(key_span span, size_t first, size_t count)
{
    return (key_span){span.keys + first, smaller(count, span.count - first)};
}

static inline key_span span_of(const key_list *list)
{
    return (key_span){list->keys, list->count};
}

/* Runs `look_up` on keys from the end of `pool`, then returns other keys: as many as should fill
 * one turn at that pace. In each round all entrants start from about the same key. */
key_span warm_up(const trial *self, key_span pool, lookup_fn look_up, void *context);

/* One thread's access to a fixture. */
typedef struct {
    fixture *loaded;
    const store_driver *driver;
    void *store, *reader;
    size_t value_size;
    bool without_filters;
    const void *extra; /* for a lookup_fn that needs more */
} session;

session session_open(fixture *loaded, void *store);
/* On the trial's store, with its mode and its filters on or off. */
session session_for(const trial *self, const void *extra);
void session_close(session *self);

_Noreturn void die_of_wrong_answer(const char *who, bool key_is_stored);

static inline void expect_absent(const session *self, siftkv_slice key)
{
    siftkv_slice value;
    if (self->driver->get(self->reader, key, &value)) {
        die_of_wrong_answer(self->driver->name, false);
    }
}

static inline void expect_present(const session *self, siftkv_slice key)
{
    siftkv_slice value;
    if (!self->driver->get(self->reader, key, &value) ||
        !value_is_right(key, value, self->value_size)) {
        die_of_wrong_answer(self->driver->name, true);
    }
}

/* Reads `count` entries from a stored key on, or as many as there are. */
void expect_entries(const session *self, siftkv_slice key, uint64_t count);

/* Its context is a session. */
void miss_singly(void *context, key_span span);

/* One call of the driver's get_many. `stored` has the answers, or is NULL if all are the same. */
void expect_batch(const session *self, key_span batch, const bool *stored, bool all_stored);

/* Times `look_up`, whose context is the session, and notes the reads that a lookup made. */
void time_span(stopwatch *watch, session *access, key_span span, lookup_fn look_up);

/* The same for one turn's worth of `pool`, after a warm-up, in a session on the trial's store. */
void time_lookups(const trial *self, stopwatch *watch, key_span pool, lookup_fn look_up,
                  const void *extra);

siftkv_stats stats_of(siftkv *db);

#endif
