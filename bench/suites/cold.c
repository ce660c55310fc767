/* Stores with nothing at hand: misses from the device, and a lookup in a store that is not open. */
#include "bench/harness/process.h"
#include "bench/harness/scratch.h"
#include "bench/suites/lookups.h"

static void enter_cold(const char *row, unsigned parameter)
{
    const trial model = {
        .row = row, .run = run_misses, .parameter = parameter, .mode = OPEN_DIRECT};
    recipe base = compacted(work.keys);
    base.user_path = work.options.store_path;
    enter(model, base, "siftkv siftkv-filters-off");
    enter(model, compacted(work.keys), "siftkv-fuse rocksdb rocksdb-ribbon");
}

static void plan_cold(void)
{
    const bench_options *const options = &work.options;
    const char *const place =
        options->store_path != NULL ? options->store_path : options->scratch_parent;
    if (disk_is_memory(place)) {
        die("%s is in memory, and the suite cold needs a disk; see --dir", place);
    }
    enter_cold("cold", 0);
    enter_cold("cold-batch", IN_BATCHES);
    plan_rounds(options->rounds);
}

static void report_cold(void)
{
    print_table("Misses with direct I/O in compacted stores, only filters and indexes in memory",
                (const column[]){{"ns a miss", "cold", "ns", 0},
                                 {FASTEST_PEER, "cold", "ns", SPEED_UP},
                                 {"device reads a miss", "cold", "read_calls", 4},
                                 {"ns in batches of 64", "cold-batch", "ns", 0},
                                 {0}});
}

const suite cold_suite = {"cold", "misses from the device", plan_cold, report_cold};

/* The key is stored, so that the lookup goes all the way to a data block. */
static void open_get_close(void *context, key_span span)
{
    const trial *const self = context;
    for (size_t i = 0; i < span.count; i++) {
        void *const store = fixture_open(self->store, (open_mode)self->mode);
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
    enter((trial){.row = "open-writer", .run = run_opens, .mode = OPEN_BRIEF_WRITER},
          as_written(work.keys), "siftkv" PEERS);
    enter((trial){.row = "open-reader", .run = run_opens, .mode = OPEN_BRIEF_READER},
          as_written(work.keys), "siftkv" PEERS);
    plan_rounds(work.options.rounds);
}

static void report_open(void)
{
    print_table("Open, one hit and close (LevelDB has no read-only open)",
                (const column[]){{"ns, writable", "open-writer", "ns", 0},
                                 {"ns, read-only", "open-reader", "ns", 0},
                                 {"KiB read, read-only", "open-reader", "read_kib", 0},
                                 {0}});
}

const suite open_suite = {"open", "open, one get and close", plan_open, report_open};
