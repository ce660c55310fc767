#include "bench/suites/lookups.h"

#include "bench/harness/process.h"

#include <math.h>

enum {
    WARM_UP_SHARE = 4, /* of the keys, and of the time of a turn */
    CACHE_FILLING_KEYS = 400 * 1000
};

key_span warm_up(const trial *self, key_span pool, lookup_fn look_up, void *context)
{
    const double turn_ns = work.options.seconds * 1e9 * (self->long_turn ? LONG_TURN : 1);
    const size_t usable = pool.count - pool.count / WARM_UP_SHARE;
    const uint64_t start = process_now_ns();
    double elapsed_ns = 0;
    size_t used = 0;
    while (usable + used < pool.count && elapsed_ns < turn_ns / WARM_UP_SHARE) {
        const key_span step = span_part(pool, usable + used, 1 + used / 2);
        look_up(context, step);
        used += step.count;
        elapsed_ns = (double)(process_now_ns() - start);
    }
    const double affordable = ceil(turn_ns * (double)(used + 1) / (elapsed_ns + 1));
    const size_t count = (size_t)fmin((double)usable, affordable);
    const size_t first = smaller(usable * self->round / self->round_count, usable - count);
    return span_part(pool, first, count);
}

session session_open(fixture *loaded, void *store)
{
    const store_driver *const driver = loaded->recipe.driver;
    return (session){.loaded = loaded,
                     .driver = driver,
                     .store = store,
                     .reader = driver->open_reader(store),
                     .value_size = loaded->recipe.value_size};
}

void session_close(session *self)
{
    self->driver->close_reader(self->reader);
    if (self->without_filters) {
        must(siftkv_use_filters(self->store, true));
    }
}

void die_of_wrong_answer(const char *who, bool key_is_stored)
{
    die("wrong answer: %s %s%s", who,
        key_is_stored ? "lost a stored key or its value" : "found a key that was never stored",
        work.options.store_path != NULL ? ", unless keys of --store changed or expired meanwhile"
                                        : "");
}

void miss_singly(void *context, key_span span)
{
    const session self = *(const session *)context;
    for (size_t i = 0; i < span.count; i++) {
        expect_absent(&self, span.keys[i]);
    }
}

void expect_batch(const session *self, key_span batch, const bool *stored, bool all_stored)
{
    siftkv_slice values[LOOKUP_BATCH_KEYS];
    const size_t count = self->driver->get_many(self->reader, batch.keys, batch.count, values);
    size_t checked_count = 0;
    for (size_t i = 0; i < batch.count && (stored != NULL || all_stored); i++) {
        if ((stored == NULL || stored[i]) &&
            (checked_count == count ||
             !value_is_right(batch.keys[i], values[checked_count++], self->value_size))) {
            die_of_wrong_answer(self->driver->name, true);
        }
    }
    if (checked_count < count) {
        die_of_wrong_answer(self->driver->name, false);
    }
}

void expect_entries(const session *self, siftkv_slice key, uint64_t count)
{
    scan_tally tally = {.value_size = self->value_size};
    self->driver->scan(self->reader, key, count, &tally);
    const bool whole = tally.count == count || tally.last_word >= self->loaded->last_word;
    if (!whole || tally.first_tag != key_tag(key) || tally.wrong_count > 0) {
        die_of_wrong_answer(self->driver->name, true);
    }
}

siftkv_stats stats_of(siftkv *db)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    must(siftkv_read_stats(db, &stats));
    return stats;
}

/* A turn's warm-up is too short to bring a cache to the contents that long use would give it. */
static void fill_cache(session *access, key_span pool, lookup_fn look_up)
{
    const key_span last =
        span_part(pool, pool.count - smaller(pool.count, CACHE_FILLING_KEYS), CACHE_FILLING_KEYS);
    look_up(access, last);
    if (last.count < CACHE_FILLING_KEYS) {
        look_up(access, last);
    }
}

static void note_reads(stopwatch *watch, siftkv *db, const siftkv_stats *before, size_t count)
{
    const siftkv_stats after = stats_of(db);
    const uint64_t reads = after.block_reads - before->block_reads;
    stopwatch_note(watch, "block_reads", share(reads, count));
    stopwatch_note(watch, "runs", (double)after.run_count);
    if (after.cache_bytes > 0) {
        stopwatch_note(watch, "cached_percent",
                       100 * share(after.cache_hits - before->cache_hits, reads));
    }
}

void time_span(stopwatch *watch, session *access, key_span span, lookup_fn look_up)
{
    siftkv *const db = access->driver == &driver_siftkv ? access->store : NULL;
    const siftkv_stats before = db != NULL ? stats_of(db) : (siftkv_stats){0};
    const io_counts start = process_io();
    stopwatch_start(watch, span.count);
    look_up(access, span);
    stopwatch_stop(watch);
    const io_counts io = process_io_since(start);
    stopwatch_note(watch, "read_calls", io.read_calls / (double)span.count);
    stopwatch_note(watch, "device_bytes", io.device_read_bytes / (double)span.count);
    if (db != NULL) {
        note_reads(watch, db, &before, span.count);
    }
}

session session_for(const trial *self, const void *extra)
{
    session access = session_open(self->store, fixture_handle(self->store, (open_mode)self->mode));
    access.extra = extra;
    access.without_filters = self->filters_off;
    if (access.without_filters) {
        must(siftkv_use_filters(access.store, false));
    }
    return access;
}

void time_lookups(const trial *self, stopwatch *watch, key_span pool, lookup_fn look_up,
                  const void *extra)
{
    session access = session_for(self, extra);
    if (self->mode == OPEN_CACHED && self->round == 0) {
        fill_cache(&access, pool, look_up);
    }
    time_span(watch, &access, warm_up(self, pool, look_up, &access), look_up);
    session_close(&access);
}
