/* Loading: its speed against the peers, the store that it leaves, and how it scales. */
#include "bench/suites/lookups.h"

static void run_load(const trial *self, stopwatch *watch)
{
    fixture_load(self->store, watch);
    fixture_store(self->store); /* checks what was loaded */
}

/* Loads take a minute each, so of the peers --runs repeats only the one that is usually fastest. */
static void plan_write(void)
{
    const trial model = {.row = "write", .run = run_load};
    enter(model, as_written(work.keys), "siftkv siftkv-fuse rocksdb");
    plan_rounds(work.options.runs - 1);
    enter(model, as_written(work.keys), "siftkv siftkv-fuse siftkv-bulk rocksdb leveldb lmdb");
    enter(model, as_written(fewer_keys(10)), "sqlite-tenth");
    plan_rounds(work.options.load_rounds);
}

static void report_write(void)
{
    print_table("Random writes of 100-byte values in batches of 1,000, until background work ends",
                (const column[]){{"ns a key", "write", "ns", 0},
                                 {FASTEST_PEER, "write", "ns", SPEED_UP},
                                 {"bytes written a key", "write", "written_bytes", 0},
                                 {"disk bytes a key", "write", "disk_bytes", 0},
                                 {"peak MiB", "write", "peak_mib", 0},
                                 {0}});
}

const suite write_suite = {"write", "random writes and the bulk load", plan_write, report_write};

static void plan_shape(void)
{
    enter((trial){.row = "shape", .run = run_census}, as_written(work.keys),
          "siftkv siftkv-fuse rocksdb");
    plan_once();
}

static void report_shape(void)
{
    print_table("The stores after random writes, with no manual compaction",
                (const column[]){{"block reads a miss", "shape", "block_reads", 4},
                                 {"filter and index bytes a key", "shape", "memory", 2},
                                 {"runs", "shape", "runs", 0},
                                 {"filter bits a key", "shape", "filter_bits", 2},
                                 {"index bytes a key", "shape", "index_bytes", 2},
                                 {0}});
}

const suite shape_suite = {"shape", "wasted reads and filter memory after random writes",
                           plan_shape, report_shape};

static void enter_both_sizes(const char *row, trial_fn run)
{
    recipe wanted = {.driver = &driver_siftkv, .compacted = true};
    wanted.keys = key_set_generated(KEYS_RANDOM, work.keys->count);
    plan_enter((trial){.row = row, .entrant = "1x", .run = run, .store = fixture_for(wanted)});
    wanted.keys = key_set_generated(KEYS_RANDOM, 10 * work.keys->count);
    plan_enter((trial){.row = row, .entrant = "10x", .run = run, .store = fixture_for(wanted)});
}

static void plan_scale(void)
{
    enter_both_sizes("scale-load", run_load);
    plan_rounds(work.options.load_rounds);
    enter_both_sizes("scale-miss", run_misses);
    plan_rounds(work.options.rounds);
}

static void report_scale(void)
{
    print_table("Bulk loads of random keys with empty values, and misses in the result",
                (const column[]){{"keys", "scale-load", "keys", 0},
                                 {"load, ns a key", "scale-load", "ns", 0},
                                 {"peak MiB", "scale-load", "peak_mib", 0},
                                 {"ns a miss", "scale-miss", "ns", 1},
                                 {0}});
}

const suite scale_suite = {"scale", "bulk load and misses with ten times the keys", plan_scale,
                           report_scale};
