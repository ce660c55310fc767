/* Stores with nothing at hand: misses from the device, and a lookup in a store that is not open. */
#include "bench/harness/process.h"
#include "bench/harness/scratch.h"
#include "bench/suites/lookups.h"

#include <math.h>

static void run_cold(const trial *self, stopwatch *watch)
{
    if (self->store->handles[OPEN_DIRECT] == NULL) {
        fixture_close(self->store); /* which moves the memtable to a file */
    }
    void *const store = fixture_handle(self->store, OPEN_DIRECT);
    const key_span pool = span_of(key_set_absent(work.keys));
    time_lookups(self, watch, store, pool, self->parameter > 1 ? miss_in_batches : miss_singly,
                 NULL);
}

static void enter_cold(const char *row, unsigned batch_keys)
{
    trial entrant = {.row = row, .entrant = "siftkv", .run = run_cold, .parameter = batch_keys};
    entrant.store = work.options.store_path != NULL ? compacted_store()
                                                    : reference_store(&driver_siftkv, work.keys);
    plan_enter(entrant);
    entrant.entrant = "siftkv-filters-off";
    entrant.filters_off = true;
    plan_enter(entrant);
    for (size_t i = 1; i < work.driver_count; i++) {
        if (work.drivers[i]->reads_directly) {
            entrant.entrant = work.drivers[i]->name;
            entrant.filters_off = false;
            entrant.store = reference_store(work.drivers[i], work.keys);
            plan_enter(entrant);
        }
    }
}

static void plan_cold(void)
{
    const bench_options *const options = &work.options;
    const char *const place =
        options->store_path != NULL ? options->store_path : options->scratch_parent;
    if (disk_is_memory(place)) {
        die("%s is in memory, and the suite cold needs a disk; see --dir", place);
    }
    enter_cold("cold", 1);
    enter_cold("cold-batch", LOOKUP_BATCH_KEYS);
    plan_rounds(options->rounds);
}

static void report_cold(void)
{
    print_table("Misses with direct I/O, and only filters and indexes in memory",
                (const column[]){{"ns a miss", "cold", "ns", 0},
                                 {"device reads a miss", "cold", "read_calls", 4},
                                 {"device bytes a miss", "cold", "device_bytes", 0},
                                 {"ns in batches of 64", "cold-batch", "ns", 0},
                                 {0}});
    print_target("speed-up from filters", speed_up("cold", "siftkv", "siftkv-filters-off"),
                 AT_LEAST, 50);
    print_target("device reads, as a share of RocksDB's",
                 result("cold", "siftkv", "read_calls") / result("cold", "rocksdb", "read_calls"),
                 BELOW, 1);
}

const suite cold_suite = {"cold", "misses from the device", plan_cold, report_cold};

/* The key is stored, so that the lookup goes all the way to a data block. */
static void open_get_close(void *context, key_span span)
{
    const trial *const self = context;
    for (size_t i = 0; i < span.count; i++) {
        void *const store = fixture_open(self->store, (open_mode)self->parameter);
        session access = session_open(self->store, store);
        expect_present(&access, span.keys[i]);
        session_close(&access);
        access.driver->close(store);
    }
}

static void run_opens(const trial *self, stopwatch *watch)
{
    fixture_close(self->store);
    trial context = *self;
    const key_span pool = span_of(key_set_present(work.keys));
    open_get_close(&context, span_part(pool, pool.count - 1, 1)); /* LevelDB replays its log once */
    const key_span span =
        warm_up(self, span_part(pool, 0, pool.count - 1), open_get_close, &context);
    const io_counts start = process_io();
    stopwatch_start(watch, span.count);
    open_get_close(&context, span);
    stopwatch_stop(watch);
    if (!self->store->recipe.driver->reads_by_mapping) {
        stopwatch_note(watch, "read_kib",
                       process_io_since(start).read_bytes / 1024 / (double)span.count);
    }
}

static void plan_open(void)
{
    enter_each_store(
        (trial){.row = "open-writer", .run = run_opens, .parameter = OPEN_BRIEF_WRITER}, work.keys);
    enter_each_store(
        (trial){.row = "open-reader", .run = run_opens, .parameter = OPEN_BRIEF_READER}, work.keys);
    plan_rounds(work.options.rounds);
}

static void report_open(void)
{
    print_table("Open, one hit and close (LevelDB has no read-only open)",
                (const column[]){{"ns, writable", "open-writer", "ns", 0},
                                 {"KiB read", "open-writer", "read_kib", 0},
                                 {"ns, read-only", "open-reader", "ns", 0},
                                 {"KiB read", "open-reader", "read_kib", 0},
                                 {0}});
    print_target("writable, times as fast as the faster of RocksDB and LevelDB",
                 lead_over_lsm_peers("open-writer"), ABOVE, 1);
    print_target("read-only, the same", lead_over_lsm_peers("open-reader"), ABOVE, 1);
    print_target("MiB read",
                 fmax(result("open-writer", "siftkv", "read_kib"),
                      result("open-reader", "siftkv", "read_kib")) /
                     1024,
                 AT_MOST, 4);
}

const suite open_suite = {"open", "open, one get and close", plan_open, report_open};
