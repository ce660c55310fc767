/* Loading: its speed against the peers, the store that it leaves, and how it scales. */
#include "bench/harness/process.h"
#include "bench/suites/lookups.h"

#define SPARE_MEMORY_BYTES (32 * MIB)

static void run_load(const trial *self, stopwatch *watch)
{
    fixture_load(self->store, watch);
    fixture_store(self->store); /* checks what was loaded */
}

static void plan_write(void)
{
    enter_each_store((trial){.row = "write", .run = run_load}, work.keys);
    const recipe bulk = {
        .driver = &driver_siftkv, .keys = work.keys, .value_size = VALUE_BYTES, .bulk = true};
    plan_enter((trial){
        .row = "write", .entrant = "siftkv-bulk", .run = run_load, .store = fixture_for(bulk)});
    plan_rounds(work.options.load_rounds);
}

static void report_write(void)
{
    print_table("Random writes of 100-byte values in batches of 1,000, until background work ends",
                (const column[]){{"ns a key", "write", "ns", 0},
                                 {"bytes written a key", "write", "written_bytes", 0},
                                 {"disk bytes a key", "write", "disk_bytes", 0},
                                 {"peak MiB", "write", "peak_mib", 0},
                                 {0}});
    print_target("times as fast as the fastest peer", lead_over_peers("write"), AT_LEAST, 1.5);
    print_target("bytes written, as a share of RocksDB's",
                 result("write", "siftkv", "written_bytes") /
                     result("write", "rocksdb", "written_bytes"),
                 AT_MOST, 1);
    print_target("bulk load, times as fast as the fastest peer's writes",
                 best_peer("write", "ns") / result("write", "siftkv-bulk", "ns"), AT_LEAST, 4);
}

const suite write_suite = {"write", "random writes and the bulk load", plan_write, report_write};

/* Sizes are growth over the start, when the keys to look up are in memory already. */
static void run_memory(const trial *self, stopwatch *watch)
{
    const key_span absent = span_of(key_set_absent(work.keys));
    const key_span present = span_of(key_set_present(work.keys));
    self->store->resource.release(&self->store->resource);
    const double start = process_reset_peak();
    stopwatch_start(watch, work.keys->count);
    siftkv *const db = fixture_store(self->store);
    session access = session_open(self->store, db);
    miss_in_batches(&access, absent);
    hit_singly(&access, span_part(present, 0, present.count / 10));
    stopwatch_stop(watch);
    session_close(&access);

    const siftkv_stats stats = stats_of(db);
    const double for_files = (double)(stats.filter_bytes + stats.index_bytes) + SPARE_MEMORY_BYTES;
    stopwatch_note(watch, "peak_mib", (process_peak_bytes() - start) / MIB);
    stopwatch_note(watch, "peak_limit_mib", (2.0 * WRITE_BUFFER_BYTES + for_files) / MIB);
    stopwatch_note(watch, "resting_mib", (process_resident_bytes() - start) / MIB);
    stopwatch_note(watch, "resting_limit_mib", ((double)stats.memtable_bytes + for_files) / MIB);
}

static void plan_shape(void)
{
    trial entrant = {.row = "memory", .entrant = "siftkv", .run = run_memory};
    entrant.store = reference_store(&driver_siftkv, work.keys);
    plan_enter(entrant);
    entrant.row = "shape";
    entrant.run = run_census;
    plan_enter(entrant);
    plan_rounds(work.options.load_rounds);
}

static void report_memory(void)
{
    print_table("Resident MiB, and the formula: write buffers + filters + indexes + 32",
                (const column[]){{"peak", "memory", "peak_mib", 1},
                                 {"formula, two full buffers", "memory", "peak_limit_mib", 1},
                                 {"at rest", "memory", "resting_mib", 1},
                                 {"formula, from stats", "memory", "resting_limit_mib", 1},
                                 {0}});
    print_target("peak, as a share of the formula",
                 result("memory", "siftkv", "peak_mib") /
                     result("memory", "siftkv", "peak_limit_mib"),
                 AT_MOST, 1);
    print_target("at rest, as a share of the formula",
                 result("memory", "siftkv", "resting_mib") /
                     result("memory", "siftkv", "resting_limit_mib"),
                 AT_MOST, 1);
}

static void report_shape(void)
{
    print_table("The store after random writes, with no manual compaction",
                (const column[]){{"runs", "shape", "runs", 0},
                                 {"files", "shape", "files", 0},
                                 {"block reads a miss", "shape", "block_reads", 4},
                                 {"filter bits a key", "shape", "filter_bits", 2},
                                 {"index bytes a key", "shape", "index_bytes", 2},
                                 {0}});
    print_target("block reads a miss", result("shape", "siftkv", "block_reads"), AT_MOST, 0.02);
    print_target("filter bits a key", result("shape", "siftkv", "filter_bits"), AT_MOST, 10.5);
    print_target("filter and index bytes a key",
                 result("shape", "siftkv", "filter_bytes") +
                     result("shape", "siftkv", "index_bytes"),
                 AT_MOST, 2.5);
    report_memory();
}

const suite shape_suite = {"shape", "wasted reads, filter size and memory after random writes",
                           plan_shape, report_shape};

static void enter_both_sizes(const char *row, trial_fn run)
{
    recipe wanted = {.driver = &driver_siftkv, .bulk = true};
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
    print_target("the larger load, times as long", 10 * speed_up("scale-load", "1x", "10x"),
                 AT_MOST, 13);
    print_target("its peak MiB", result("scale-load", "10x", "peak_mib"), BELOW, 256);
    print_target("a miss in it, times as long", speed_up("scale-miss", "1x", "10x"), AT_MOST, 1.5);
}

const suite scale_suite = {"scale", "bulk load and misses with ten times the keys", plan_scale,
                           report_scale};
