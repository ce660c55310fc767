#include "bench/suites/lookups.h"

#include "bench/harness/process.h"

#include <math.h>

enum {
    WARM_UP_SHARE = 4, /* of the keys, and of the time of a turn */
    PREDICTION_KEYS = 20 * 1000,
    CHECKED_PRESENT_KEYS = 100 * 1000,
    CACHE_FILLING_KEYS = 400 * 1000,
    PEER_CENSUS_KEYS = 1000 * 1000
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
}

void die_of_wrong_answer(const char *who, bool key_is_stored)
{
    die("wrong answer: %s %s", who,
        key_is_stored ? "lost a stored key or its value" : "found a key that was never stored");
}

void miss_singly(void *context, key_span span)
{
    const session self = *(const session *)context;
    for (size_t i = 0; i < span.count; i++) {
        expect_absent(&self, span.keys[i]);
    }
}

static void hit_singly(void *context, key_span span)
{
    const session self = *(const session *)context;
    for (size_t i = 0; i < span.count; i++) {
        expect_present(&self, span.keys[i]);
    }
}

static void look_up_in_batches(const session *self, key_span span, bool stored)
{
    for (size_t first = 0; first < span.count; first += LOOKUP_BATCH_KEYS) {
        const key_span part = span_part(span, first, LOOKUP_BATCH_KEYS);
        siftkv_slice values[LOOKUP_BATCH_KEYS];
        const size_t count = self->driver->get_many(self->reader, part.keys, part.count, values);
        bool right = count == (stored ? part.count : 0);
        for (size_t i = 0; right && i < count; i++) {
            right = value_is_right(part.keys[i], values[i], self->value_size);
        }
        if (!right) {
            die_of_wrong_answer(self->driver->name, stored);
        }
    }
}

void miss_in_batches(void *context, key_span span)
{
    look_up_in_batches(context, span, false);
}

static void hit_in_batches(void *context, key_span span)
{
    look_up_in_batches(context, span, true);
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

void time_lookups(const trial *self, stopwatch *watch, key_span pool, lookup_fn look_up,
                  const void *extra)
{
    session access = session_open(self->store, fixture_handle(self->store, (open_mode)self->mode));
    access.extra = extra;
    siftkv *const db = access.driver == &driver_siftkv ? access.store : NULL;
    if (db != NULL) {
        must(siftkv_use_filters(db, !self->filters_off));
    }
    if (self->mode == OPEN_CACHED && self->round == 0) {
        fill_cache(&access, pool, look_up);
    }
    const key_span span = warm_up(self, pool, look_up, &access);
    const siftkv_stats before = db != NULL ? stats_of(db) : (siftkv_stats){0};
    const io_counts start = process_io();
    stopwatch_start(watch, span.count);
    look_up(&access, span);
    stopwatch_stop(watch);
    const io_counts io = process_io_since(start);
    stopwatch_note(watch, "read_calls", io.read_calls / (double)span.count);
    stopwatch_note(watch, "device_bytes", io.device_read_bytes / (double)span.count);
    if (db != NULL) {
        note_reads(watch, db, &before, span.count);
        must(siftkv_use_filters(db, true));
    }
    session_close(&access);
}

static bool is_batched(const trial *self)
{
    return self->parameter == IN_BATCHES && self->store->recipe.driver->get_many != NULL;
}

void run_misses(const trial *self, stopwatch *watch)
{
    const key_span pool = span_of(key_set_absent(self->store->recipe.keys));
    time_lookups(self, watch, pool, is_batched(self) ? miss_in_batches : miss_singly, NULL);
}

void run_hits(const trial *self, stopwatch *watch)
{
    const key_span pool = span_of(key_set_present(self->store->recipe.keys));
    time_lookups(self, watch, pool, is_batched(self) ? hit_in_batches : hit_singly, NULL);
}

typedef struct {
    key_span sample;
    double passes;
} prediction;

static void predict_file(void *context, const siftkv_file_info *file)
{
    prediction *const self = context;
    for (size_t i = 0; i < self->sample.count && file->probe_count > 0; i++) {
        const siftkv_slice key = self->sample.keys[i];
        if (compare_keys(key, file->smallest_key) >= 0 &&
            compare_keys(key, file->largest_key) <= 0) {
            self->passes += file->expected_rate;
        }
    }
}

/* False positives a miss, from each file's expected rate and the share of keys that reach it. */
static double predicted_rate(siftkv *db, key_span absent)
{
    prediction predicted = {.sample = span_part(absent, 0, PREDICTION_KEYS)};
    must(siftkv_list_files(db, predict_file, &predicted));
    return predicted.passes / (double)predicted.sample.count;
}

static void count_entries(void *context, const siftkv_file_info *file)
{
    *(uint64_t *)context += file->entry_count;
}

static void note_sizes(stopwatch *watch, siftkv *db)
{
    const siftkv_stats stats = stats_of(db);
    uint64_t entry_count = 0; /* those in memtables have no part in the files' filters */
    must(siftkv_list_files(db, count_entries, &entry_count));
    if (entry_count > 0) {
        stopwatch_note(watch, "filter_bytes", share(stats.filter_bytes, entry_count));
        stopwatch_note(watch, "filter_bits", 8 * share(stats.filter_bytes, entry_count));
        stopwatch_note(watch, "index_bytes", share(stats.index_bytes, entry_count));
    }
    stopwatch_note(watch, "runs", (double)stats.run_count);
    stopwatch_note(watch, "files", (double)stats.file_count);
}

/* A filter that turned every key away would get all the misses right. */
static void check_no_key_is_lost(siftkv *db, key_set *keys)
{
    const key_span present = span_part(span_of(key_set_present(keys)), 0, CHECKED_PRESENT_KEYS);
    for (size_t i = 0; i < present.count; i++) {
        bool found;
        must(siftkv_has(db, present.keys[i], &found));
        if (!found) {
            die_of_wrong_answer("siftkv", true);
        }
    }
}

/* Without a cache, each block that the store reads is one system call. */
static void count_read_calls(fixture *loaded, key_span absent, stopwatch *watch)
{
    session access = session_open(loaded, fixture_open(loaded, OPEN_READER));
    const io_counts start = process_io();
    stopwatch_start(watch, absent.count);
    miss_singly(&access, absent);
    stopwatch_stop(watch);
    stopwatch_note(watch, "block_reads", process_io_since(start).read_calls / (double)absent.count);
    session_close(&access);
    access.driver->close(access.store);
}

void run_census(const trial *self, stopwatch *watch)
{
    const key_span absent = span_of(key_set_absent(self->store->recipe.keys));
    const store_driver *const driver = self->store->recipe.driver;
    void *const store = fixture_store(self->store);
    stopwatch_note(watch, "memory",
                   share(driver->lookup_bytes(store), self->store->recipe.keys->count));
    if (driver != &driver_siftkv) {
        count_read_calls(self->store, span_part(absent, 0, PEER_CENSUS_KEYS), watch);
        return;
    }
    siftkv *const db = store;
    session access = session_open(self->store, db);
    const siftkv_stats before = stats_of(db);
    stopwatch_start(watch, absent.count);
    miss_in_batches(&access, absent);
    stopwatch_stop(watch);
    const siftkv_stats after = stats_of(db);
    session_close(&access);
    stopwatch_note(watch, "block_reads",
                   share(after.block_reads - before.block_reads, absent.count));
    stopwatch_note(watch, "false_positive_percent",
                   100 * share(after.false_positives - before.false_positives, absent.count));
    stopwatch_note(watch, "predicted_percent", 100 * predicted_rate(db, absent));
    note_sizes(watch, db);
    check_no_key_is_lost(db, self->store->recipe.keys);
}
