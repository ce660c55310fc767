/* What the filters do, counted and not timed: wasted reads, and the memory that they take. */
#include "bench/harness/process.h"
#include "bench/suites/workload.h"

enum {
    PREDICTION_KEYS = 20 * 1000,
    CHECKED_PRESENT_KEYS = 100 * 1000,
    PEER_CENSUS_KEYS = 1000 * 1000
};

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
    const uint64_t key_count =
        self->store->recipe.user_path != NULL ? work.facts.key_count : self->store->count;
    stopwatch_note(watch, "memory", share(driver->lookup_bytes(store), key_count));
    if (driver != &driver_siftkv) {
        count_read_calls(self->store, span_part(absent, 0, PEER_CENSUS_KEYS), watch);
        return;
    }
    siftkv *const db = store;
    session access = session_open(self->store, db);
    const siftkv_stats before = stats_of(db);
    stopwatch_start(watch, absent.count);
    for (size_t first = 0; first < absent.count; first += LOOKUP_BATCH_KEYS) {
        expect_batch(&access, span_part(absent, first, LOOKUP_BATCH_KEYS), NULL, false);
    }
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
