/* Data that may be far larger than memory: sorted 20-byte digests with 4-byte values, as in a list
 * of breached passwords. One store is on disk at a time. Whatever its size, a row that reads from
 * the device first drops the store from the page cache. */
#include "bench/harness/process.h"
#include "bench/harness/scratch.h"
#include "bench/stores/lmdb.h"
#include "bench/suites/lookups.h"
#include "bench/suites/suites.h"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    DIGEST_BYTES = 20,
    FIRST_MISSES = 100,
    /* The counts from here on are the most that is asked, however many keys there are. */
    FILTERED_MISSES = 10 * 1000 * 1000,
    UNFILTERED_MISSES = 100 * 1000,
    COUNTED_MISSES = 20 * 1000 * 1000,
    WARM_MISSES = 50 * 1000,
    CHECKED_HITS = 1000,
    KEYS_A_COMMIT = 1000 * 1000,
    STATED_BUDGET = 70 /* in hundredths of a byte a key, as are the others */
};
static const unsigned budgets[] = {10, 20, 30, 40, 50, 60, 70, 80, 100, 120, 150};

typedef enum { BLOOM, FUSE, LMDB } store_kind;

typedef struct {
    resource base;
    store_kind kind;
    const char *name;
    char *path; /* NULL until it is loaded */
} large_store;

/* ---- The keys ---- */

typedef struct {
    uint8_t bytes[3 * sizeof(uint64_t)];
} digest;

static digest random_digest(uint64_t number, uint64_t seed)
{
    const XXH128_hash_t hash = XXH3_128bits_withSeed(&number, sizeof number, seed);
    const uint64_t words[] = {hash.low64, hash.high64, hash.low64 + hash.high64};
    digest made;
    memcpy(made.bytes, words, sizeof words);
    return made;
}

/* All possible digests are cut into as many equal stretches as there are keys, and each key lies at
 * random in its own. So they come in order without being sorted or kept. */
static digest stored_digest(uint64_t number)
{
    digest made = random_digest(number, 0);
    const uint64_t stretch = UINT64_MAX / work.keys->count;
    uint64_t head = 0;
    memcpy(&head, made.bytes, sizeof head);
    __extension__ const uint64_t within = (uint64_t)((unsigned __int128)head * stretch >> 64);
    head = htobe64(number * stretch + within);
    memcpy(made.bytes, &head, sizeof head);
    return made;
}

static siftkv_slice key_of(const digest *of)
{
    return (siftkv_slice){of->bytes, DIGEST_BYTES};
}

static siftkv_slice value_of(const digest *of)
{
    return (siftkv_slice){of->bytes + DIGEST_BYTES, sizeof of->bytes - DIGEST_BYTES};
}

/* ---- The stores ---- */

static siftkv *open_siftkv(const large_store *store, bool read_only, unsigned budget)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = read_only;
    options.filtering = store->kind == FUSE ? SIFTKV_FILTER_FUSE : SIFTKV_FILTER_DEFAULT;
    options.filter_budget_bytes = budget > 0 ? larger(work.keys->count * budget / 100, 1) : 0;
    siftkv *db;
    must(siftkv_open(store->path, &options, &db));
    return db;
}

/* LMDB's manual advises MDB_NORDAHEAD for data larger than memory. */
static MDB_env *open_lmdb(const large_store *store, unsigned flags)
{
    MDB_env *environment;
    lmdb_check(mdb_env_create(&environment));
    lmdb_check(mdb_env_set_mapsize(environment, 64 * work.keys->count + (16 << 20)));
    lmdb_check(mdb_env_open(environment, store->path, flags | MDB_NORDAHEAD, 0600));
    return environment;
}

static void load_siftkv(const large_store *store)
{
    siftkv *const db = open_siftkv(store, false, 0);
    siftkv_loader *loader;
    must(siftkv_loader_open(db, SIFTKV_LOAD_REPLACE, &loader));
    for (uint64_t number = 0; number < work.keys->count; number++) {
        const digest next = stored_digest(number);
        must(siftkv_loader_add(loader, key_of(&next), value_of(&next)));
    }
    must(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    must(siftkv_wait_idle(db));
    must(siftkv_close(db));
}

static void load_lmdb(const large_store *store)
{
    mkdir(store->path, 0700); /* mdb_env_open reports a directory that is still missing */
    MDB_env *const environment = open_lmdb(store, MDB_NOSYNC);
    for (uint64_t number = 0; number < work.keys->count;) {
        lmdb_reader writer;
        lmdb_check(mdb_txn_begin(environment, NULL, 0, &writer.transaction));
        lmdb_check(mdb_dbi_open(writer.transaction, NULL, 0, &writer.database));
        lmdb_check(mdb_cursor_open(writer.transaction, writer.database, &writer.cursor));
        for (const uint64_t end = smaller(number + KEYS_A_COMMIT, work.keys->count); number < end;
             number++) {
            const digest next = stored_digest(number);
            MDB_val key = lmdb_value(key_of(&next)), value = lmdb_value(value_of(&next));
            lmdb_check(mdb_cursor_put(writer.cursor, &key, &value, MDB_APPEND));
        }
        lmdb_check(mdb_txn_commit(writer.transaction));
    }
    lmdb_check(mdb_env_sync(environment, 1));
    mdb_env_close(environment);
}

static large_store *loaded_store(const trial *self)
{
    large_store *const store = self->subject;
    if (store->path == NULL) {
        store->path = scratch_new_path();
        (store->kind == LMDB ? load_lmdb : load_siftkv)(store);
    }
    return store;
}

static void remove_store(resource *self)
{
    large_store *const store = (large_store *)self;
    if (store->path != NULL) {
        scratch_remove(store->path);
    }
    free(store->path);
    store->path = NULL;
}

static void drop_from_page_cache(const large_store *store)
{
    char *const pattern = text_of("%s/*", store->path);
    glob_t files;
    if (glob(pattern, 0, NULL, &files) != 0) {
        die("cannot list %s", store->path);
    }
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const int file = open(files.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (file < 0 || posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) != 0 || close(file) != 0) {
            die("cannot drop %s from the page cache", files.gl_pathv[i]);
        }
    }
    globfree(&files);
    free(pattern);
}

/* ---- Reading ---- */

typedef struct {
    const store_driver *driver;
    void *handle, *reader;
    uint64_t asked_count;
} visit;

static visit start_visit(const trial *self, unsigned budget)
{
    const large_store *const store = self->subject;
    visit started = {.asked_count = (uint64_t)self->round << 32};
    if (store->kind == LMDB) {
        started.driver = &driver_lmdb;
        started.handle = open_lmdb(store, MDB_RDONLY);
    } else {
        started.driver = &driver_siftkv;
        started.handle = open_siftkv(store, true, budget);
        must(siftkv_use_filters(started.handle, !self->filters_off));
    }
    started.reader = started.driver->open_reader(started.handle);
    return started;
}

/* Each key is a new one. */
static void miss(visit *self, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        const digest absent = random_digest(self->asked_count++, 1);
        siftkv_slice value;
        if (self->driver->get(self->reader, key_of(&absent), &value)) {
            die_of_wrong_answer(self->driver->name, false);
        }
    }
}

/* A store that said "not here" to everything would win every row. */
static void end_visit(const visit *self)
{
    for (uint64_t i = 0; i < CHECKED_HITS; i++) {
        const digest stored = stored_digest(i * work.keys->count / CHECKED_HITS);
        siftkv_slice value;
        if (!self->driver->get(self->reader, key_of(&stored), &value) ||
            value.size != value_of(&stored).size ||
            memcmp(value.data, value_of(&stored).data, value.size) != 0) {
            die_of_wrong_answer(self->driver->name, true);
        }
    }
    self->driver->close_reader(self->reader);
    self->driver->close(self->handle);
}

/* ---- The rows ---- */

static void run_load(const trial *self, stopwatch *watch)
{
    remove_store(self->subject);
    scratch_sync();
    const double keys = (double)work.keys->count, resident = process_reset_peak();
    const io_counts start = process_io();
    const clock_t start_ticks = clock();
    stopwatch_start(watch, work.keys->count);
    const large_store *const store = loaded_store(self);
    stopwatch_stop(watch);
    stopwatch_note(watch, "cpu_ns", (double)(clock() - start_ticks) * 1e9 / CLOCKS_PER_SEC / keys);
    const double disk_bytes = disk_used_bytes(store->path);
    stopwatch_note(watch, "disk_bytes", disk_bytes / keys);
    stopwatch_note(watch, "written", process_io_since(start).written_bytes / disk_bytes);
    stopwatch_note(watch, "peak_mib", (process_peak_bytes() - resident) / MIB);
}

static void run_first_misses(const trial *self, stopwatch *watch)
{
    drop_from_page_cache(loaded_store(self));
    const io_counts start = process_io();
    const uint64_t start_ns = process_now_ns();
    stopwatch_start(watch, 1);
    visit reading = start_visit(self, 0);
    miss(&reading, FIRST_MISSES);
    stopwatch_stop(watch);
    stopwatch_note(watch, "ms", (double)(process_now_ns() - start_ns) / 1e6);
    stopwatch_note(watch, "device_mib", process_io_since(start).device_read_bytes / MIB);
    end_visit(&reading);
}

static void run_many_misses(const trial *self, stopwatch *watch)
{
    const large_store *const store = loaded_store(self);
    const bool is_filtered = store->kind != LMDB && !self->filters_off;
    const uint64_t count =
        smaller(is_filtered ? FILTERED_MISSES : UNFILTERED_MISSES, work.keys->count);
    drop_from_page_cache(store);
    stopwatch_start(watch, count);
    visit reading = start_visit(self, 0);
    miss(&reading, count);
    stopwatch_stop(watch);
    stopwatch_note(watch, "misses", (double)count);
    end_visit(&reading);
}

static siftkv_stats stats_now(const visit *of)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    must(siftkv_read_stats(of->handle, &stats));
    return stats;
}

/* Counts, which are the same whatever the page cache holds. */
static void run_reader(const trial *self, stopwatch *watch)
{
    loaded_store(self);
    const uint64_t count = smaller(COUNTED_MISSES, 2 * work.keys->count);
    const double resident = process_reset_peak();
    const io_counts start = process_io();
    stopwatch_start(watch, count);
    visit reading = start_visit(self, self->parameter);
    miss(&reading, count);
    stopwatch_stop(watch);
    stopwatch_note(watch, "read_calls", process_io_since(start).read_calls / (double)count);
    stopwatch_note(watch, "peak_mib", (process_peak_bytes() - resident) / MIB);
    stopwatch_note(watch, "loaded_mib", (double)stats_now(&reading).loaded_bytes / MIB);
    end_visit(&reading);
}

static void run_budget(const trial *self, stopwatch *watch)
{
    loaded_store(self);
    const uint64_t count = smaller(WARM_MISSES, work.keys->count);
    visit reading = start_visit(self, self->parameter);
    must(siftkv_preload(reading.handle));
    stopwatch_start(watch, count);
    miss(&reading, count);
    stopwatch_stop(watch);
    const siftkv_stats stats = stats_now(&reading);
    stopwatch_note(watch, "block_reads", share(stats.block_reads, count));
    stopwatch_note(watch, "memory", share(stats.loaded_bytes, work.keys->count));
    stopwatch_note(watch, "budget", self->parameter / 100.0);
    end_visit(&reading);
}

/* ---- The plan ---- */

static void plan_row(trial model, const char *row, trial_fn run, unsigned round_count)
{
    model.row = row;
    model.run = run;
    plan_enter(model);
    plan_keep(model.subject);
    plan_rounds(round_count);
}

static char *budget_row(unsigned budget)
{
    return text_of("large-budget-%.1f", budget / 100.0);
}

static void plan_store(large_store *store)
{
    enum { FIRST_MISSES_ROUNDS = 9, DISK_BYTES_A_KEY = 36 };
    store->base = (resource){.release = remove_store,
                             .disk_bytes = DISK_BYTES_A_KEY * (double)work.keys->count};
    static char label[80];
    snprintf(label, sizeof label, "%" PRIu64 " sorted 20-byte digests with 4-byte values",
             work.keys->count);
    trial model = {.entrant = store->name, .label = label, .subject = store};
    plan_row(model, "large-load", run_load, 1);
    plan_row(model, "large-first", run_first_misses, FIRST_MISSES_ROUNDS);
    plan_row(model, "large-cold", run_many_misses, 1);
    if (store->kind == BLOOM) {
        trial unfiltered = model;
        unfiltered.entrant = "siftkv-filters-off";
        unfiltered.filters_off = true;
        plan_row(unfiltered, "large-cold", run_many_misses, 1);
    }
    if (store->kind == LMDB) {
        return;
    }
    plan_row(model, "large-reader", run_reader, 1);
    model.parameter = STATED_BUDGET;
    plan_row(model, "large-bounded", run_reader, 1);
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        char *const row = budget_row(budgets[i]);
        model.parameter = budgets[i];
        plan_row(model, row, run_budget, 1);
        free(row);
    }
}

static void plan_large(void)
{
    static large_store stores[] = {{.kind = BLOOM, .name = "siftkv"},
                                   {.kind = FUSE, .name = "siftkv-fuse"},
                                   {.kind = LMDB, .name = "lmdb"}};
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        if (stores[i].kind != LMDB || work.options.peers) {
            plan_store(&stores[i]);
        }
    }
}

static void report_large(void)
{
    print_table("Loading sorted digests",
                (const column[]){{"ns a key", "large-load", "ns", 0},
                                 {"CPU ns a key", "large-load", "cpu_ns", 0},
                                 {"lmdb", "large-load", "cpu_ns", SPEED_UP},
                                 {"disk bytes a key", "large-load", "disk_bytes", 1},
                                 {"written over size", "large-load", "written", 2},
                                 {"peak MiB", "large-load", "peak_mib", 0},
                                 {0}});
    print_table("Misses among digests, starting from the device",
                (const column[]){{"open and 100 misses, ms", "large-first", "ms", 1},
                                 {"MiB read", "large-first", "device_mib", 1},
                                 {"then misses", "large-cold", "misses", 0},
                                 {"ns a miss", "large-cold", "ns", 0},
                                 {0}});
    print_table_sideways(
        "A reader of digests, with no budget and with 0.7 bytes a key",
        (const column[]){{"no budget: peak MiB", "large-reader", "peak_mib", 0},
                         {"no budget: read calls a miss", "large-reader", "read_calls", 3},
                         {"budget: loaded MiB", "large-bounded", "loaded_mib", 0},
                         {"budget: peak MiB", "large-bounded", "peak_mib", 0},
                         {"budget: read calls a miss", "large-bounded", "read_calls", 3},
                         {"budget: block reads a miss, warm", "large-budget-0.7", "block_reads", 3},
                         {0}});
}

const suite large_suite = {.name = "large",
                           .summary = "sorted digests, from the device and within a budget",
                           .plan = plan_large,
                           .report = report_large};
