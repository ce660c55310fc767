/* The timed loops of lookups that most suites share. Each checks every answer, and dies on a wrong
 * one. No key of a pool is used twice within a measurement, its warm-up included. */
#ifndef SIFTKV_BENCH_LOOKUPS_H
#define SIFTKV_BENCH_LOOKUPS_H

#include "bench/suites/suites.h"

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
    const void *extra; /* for a lookup_fn that needs more */
} session;

session session_open(fixture *loaded, void *store);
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

/* The context of these is a session. */
void miss_singly(void *context, key_span span);
void miss_in_batches(void *context, key_span span);

/* Times `look_up` in a session on the trial's store, and notes the reads that a lookup made. */
void time_lookups(const trial *self, stopwatch *watch, key_span pool, lookup_fn look_up,
                  const void *extra);

/* Trials. The first two look keys up singly unless their parameter is IN_BATCHES. A census is one
 * pass over the absent keys that notes what the filters did, and their memory. */
enum { IN_BATCHES = 1 };
void run_misses(const trial *self, stopwatch *watch);
void run_hits(const trial *self, stopwatch *watch);
void run_census(const trial *self, stopwatch *watch);

siftkv_stats stats_of(siftkv *db);

#endif
