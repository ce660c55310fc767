#include "bench/suites/lookups.h"

#include "bench/harness/process.h"

#include <math.h>

enum {
    WARM_UP_SHARE = 4, /* of the keys, and of the time of a turn */
    PREDICTION_KEYS = 20 * 1000,
    CHECKED_PRESENT_KEYS = 100 * 1000
};

key_span warm_up(const trial *self, key_span pool, lookup_fn look_up, void *context)
{
    const double turn_ns = work.options.seconds * 1e9;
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

session session_open(const fixture *loaded, void *store)
{
    const store_driver *const driver = loaded->recipe.driver;
    return (session){.driver = driver,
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

void miss_in_batches(void *context, key_span span)
{
    const session *const self = context;
    if (self->driver->get_many == NULL) {
        miss_singly(context, span);
        return;
    }
    for (size_t i = 0; i < span.count; i += LOOKUP_BATCH_KEYS) {
        const key_span part = span_part(span, i, LOOKUP_BATCH_KEYS);
        if (self->driver->get_many(self->reader, part.keys, part.count) != 0) {
            die_of_wrong_answer(self->driver->name, false);
        }
    }
}

void hit_singly(void *context, key_span span)
{
    const session self = *(const session *)context;
    for (size_t i = 0; i < span.count; i++) {
        expect_present(&self, span.keys[i]);
    }
}

siftkv_stats stats_of(siftkv *db)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    must(siftkv_read_stats(db, &stats));
    return stats;
}

void time_lookups(const trial *self, stopwatch *watch, void *store, key_span pool,
                  lookup_fn look_up, const void *extra)
{
    session access = session_open(self->store, store);
    access.extra = extra;
    siftkv *const db = access.driver == &driver_siftkv ? store : NULL;
    if (db != NULL) {
        must(siftkv_use_filters(db, !self->filters_off));
    }
    const key_span span = warm_up(self, pool, look_up, &access);
    const uint64_t earlier_reads = db != NULL ? stats_of(db).block_reads : 0;
    const io_counts start = process_io();
    stopwatch_start(watch, span.count);
    look_up(&access, span);
    stopwatch_stop(watch);
    const io_counts io = process_io_since(start);
    stopwatch_note(watch, "read_calls", io.read_calls / (double)span.count);
    stopwatch_note(watch, "device_bytes", io.device_read_bytes / (double)span.count);
    if (db != NULL) {
        const siftkv_stats stats = stats_of(db);
        stopwatch_note(watch, "block_reads", share(stats.block_reads - earlier_reads, span.count));
        stopwatch_note(watch, "runs", (double)stats.run_count);
        must(siftkv_use_filters(db, true));
    }
    session_close(&access);
}

void run_misses(const trial *self, stopwatch *watch)
{
    const key_span pool = span_of(key_set_absent(self->store->recipe.keys));
    time_lookups(self, watch, fixture_store(self->store), pool, miss_singly, NULL);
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

void run_census(const trial *self, stopwatch *watch)
{
    const key_span absent = span_of(key_set_absent(self->store->recipe.keys));
    siftkv *const db = fixture_store(self->store);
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
