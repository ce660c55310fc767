/* Ranges of keys: prefixes that no key has, and deleting a range. */
#include "bench/harness/process.h"
#include "bench/harness/scratch.h"
#include "bench/suites/lookups.h"
#include "bench/suites/suites.h"

#include <stdlib.h>

enum {
    CHECKED_PREFIXES = 1000,
    EMPTY_SCANS = 5,
    /* Even at a tenth of a second a turn, this is longer than a quiet store waits before it
       settles. */
    IDLE_TURNS = 40
};

static bool has_any(siftkv *db, siftkv_slice from, const siftkv_slice *to)
{
    siftkv_cursor *cursor;
    must(siftkv_cursor_open(db, &from, to, &cursor));
    const bool found = must(siftkv_cursor_next(cursor, NULL, NULL)) == SIFTKV_OK;
    siftkv_cursor_close(cursor);
    return found;
}

enum { BY_CURSOR = 1, IN_BATCHES = 1 }; /* parameters of trials */

static bool has_prefix_of(const session *access, siftkv_slice key)
{
    _Static_assert(PREFIX_BYTES == sizeof(uint64_t), "the end of a prefix is the next number");
    const siftkv_slice prefix = {key.data, PREFIX_BYTES};
    if (((const trial *)access->extra)->parameter != BY_CURSOR) {
        return access->driver->has_prefix(access->reader, prefix);
    }
    const uint64_t end = htobe64(key_word(key, 0) + 1);
    return has_any(access->store, prefix, &(siftkv_slice){&end, PREFIX_BYTES});
}

/* No two generated keys share their first eight bytes. */
static void miss_prefixes(void *context, key_span span)
{
    const session *const access = context;
    for (size_t i = 0; i < span.count; i++) {
        if (has_prefix_of(access, span.keys[i])) {
            die_of_wrong_answer(access->driver->name, false);
        }
    }
}

static void run_prefixes(const trial *self, stopwatch *watch)
{
    key_set *const keys = self->store->recipe.keys;
    time_lookups(self, watch, span_of(key_set_absent(keys)), miss_prefixes, self);
    session access = session_open(self->store, fixture_store(self->store));
    access.extra = self;
    const key_span present = span_part(span_of(key_set_present(keys)), 0, CHECKED_PREFIXES);
    for (size_t i = 0; i < present.count; i++) {
        if (!has_prefix_of(&access, present.keys[i])) {
            die_of_wrong_answer(access.driver->name, true);
        }
    }
    session_close(&access);
}

static void plan_prefix(void)
{
    const recipe base = as_written(work.keys);
    trial model = {.row = "prefix", .run = run_prefixes};
    enter(model, base, "siftkv siftkv-prefix");
    model.parameter = BY_CURSOR;
    enter(model, base, "siftkv-prefix-cursor");
    model.parameter = 0;
    enter(model, base, "lmdb rocksdb-prefix leveldb sqlite");
    plan_rounds(work.options.rounds);
}

const suite prefix_suite = {
    .name = "prefix",
    .summary = "prefixes that no key has",
    .takes = TAKES_BITS | TAKES_VALUE_SIZE,
    .plan = plan_prefix,
    .title = "An 8-byte prefix that no key has",
    .columns =
        (const column[]){{"ns", "prefix", "ns", 0}, {"lmdb", "prefix", "ns", SPEED_UP}, {0}}};

/* The median ns for a cursor to find that [from, to) is empty. */
static double time_empty_scan(siftkv *db, siftkv_slice from, siftkv_slice to)
{
    double times[EMPTY_SCANS];
    for (size_t i = 0; i < EMPTY_SCANS; i++) {
        const uint64_t start = process_now_ns();
        if (has_any(db, from, &to)) {
            die_of_wrong_answer("siftkv", false);
        }
        times[i] = (double)(process_now_ns() - start);
    }
    sort_doubles(times, EMPTY_SCANS);
    return quantile(times, EMPTY_SCANS, 0.5);
}

static void delete_keys(siftkv *db, key_span doomed, bool in_batches)
{
    if (!in_batches) { /* the key after the last one is the range's end */
        must(siftkv_delete_range(db, doomed.keys, doomed.keys + doomed.count));
        return;
    }
    for (size_t i = 0; i < doomed.count; i += WRITE_BATCH_KEYS) {
        const key_span part = span_part(doomed, i, WRITE_BATCH_KEYS);
        driver_siftkv.write(db, part.keys, NULL, part.count);
    }
}

/* The copy is made of hard links, so the time leaves out the kernel's work of freeing files. */
static void run_range_delete(const trial *self, stopwatch *watch)
{
    const key_span all = span_of(key_set_sorted(self->store->recipe.keys));
    const key_span doomed = span_part(all, all.count / 4, all.count / 2);
    fixture copy = *self->store;
    copy.path = scratch_new_path();
    must(siftkv_backup(fixture_store(self->store), copy.path));
    siftkv *const db = fixture_open(&copy, OPEN_WRITER);
    must(siftkv_preload(db));
    stopwatch_note(watch, "before_mib", disk_used_bytes(copy.path) / MIB);
    /* For comparison, the empty range between the lowest key and the next. */
    char gap[RANDOM_KEY_BYTES + 1] = {0};
    memcpy(gap, all.keys[0].data, RANDOM_KEY_BYTES);
    stopwatch_note(watch, "gap_ns",
                   time_empty_scan(db, (siftkv_slice){gap, sizeof gap}, all.keys[1]));

    const uint64_t start = process_now_ns();
    stopwatch_start(watch, doomed.count);
    delete_keys(db, doomed, self->parameter == IN_BATCHES);
    stopwatch_stop(watch);
    stopwatch_note(watch, "ms", (double)(process_now_ns() - start) / 1e6);
    stopwatch_note(watch, "emptied_ns",
                   time_empty_scan(db, doomed.keys[0], doomed.keys[doomed.count]));

    process_sleep(IDLE_TURNS * work.options.seconds);
    process_wait_until_quiet();
    stopwatch_note(watch, "after_mib", disk_used_bytes(copy.path) / MIB);
    copy.count = self->store->count - doomed.count;
    copy.tag_sum = self->store->tag_sum;
    for (size_t i = 0; i < doomed.count; i++) {
        copy.tag_sum -= key_tag(doomed.keys[i]);
    }
    fixture_scan(&copy, db);
    must(siftkv_close(db));
    scratch_remove(copy.path);
    free(copy.path);
}

static void plan_range(void)
{
    trial model = {.row = "range", .run = run_range_delete};
    enter(model, compacted(work.keys), "by-range");
    model.parameter = IN_BATCHES;
    enter(model, compacted(work.keys), "in-batches");
    plan_rounds(work.options.load_rounds);
}

static void report_range(void)
{
    print_table_sideways(
        "Deleting the middle half of the keys",
        (const column[]){{"ms", "range", "ms", 1},
                         {"in-batches", "range", "ms", SPEED_UP},
                         {"ns to scan the emptied range, at once", "range", "emptied_ns", 0},
                         {"ns to scan the gap between two keys", "range", "gap_ns", 0},
                         {"MiB on disk before", "range", "before_mib", 0},
                         {"MiB once it has been left alone", "range", "after_mib", 0},
                         {0}});
}

const suite range_suite = {.name = "range",
                           .summary = "deleting half of the keys by range and in batches",
                           .takes = TAKES_BITS | TAKES_VALUE_SIZE,
                           .plan = plan_range,
                           .report = report_range};
