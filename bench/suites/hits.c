/* Reads that find something, where filters cannot help: hits, scans, and hits mixed with misses. */
#include "bench/suites/lookups.h"

#include <stdlib.h>

enum { MAX_SCAN_ROUNDS = 3 };

static void run_hits(const trial *self, stopwatch *watch)
{
    void *const store = fixture_handle(self->store, (open_mode)self->parameter);
    time_lookups(self, watch, store, span_of(key_set_present(work.keys)), hit_singly, NULL);
}

static void plan_hit(void)
{
    trial entrant = {.row = "hit", .run = run_hits, .parameter = OPEN_WRITER};
    enter_each_store(entrant, work.keys);
    entrant.entrant = "siftkv-mmap";
    entrant.parameter = OPEN_MAPPED;
    entrant.store = reference_store(&driver_siftkv, work.keys);
    plan_enter(entrant);
    plan_rounds(work.options.rounds);
}

static void report_hit(void)
{
    print_table("Hits", (const column[]){{"ns a hit", "hit", "ns", 0},
                                         {"block reads a hit", "hit", "block_reads", 3},
                                         {0}});
    print_target("times as fast as RocksDB", speed_up("hit", "siftkv", "rocksdb"), AT_LEAST, 2);
    print_target("with mmap, times as fast as LMDB", speed_up("hit", "siftkv-mmap", "lmdb"), ABOVE,
                 1);
}

const suite hit_suite = {"hit", "lookups of stored keys", plan_hit, report_hit};

static void run_scan(const trial *self, stopwatch *watch)
{
    void *const store = fixture_store(self->store);
    stopwatch_start(watch, self->store->count);
    fixture_scan(self->store, store);
    stopwatch_stop(watch);
}

static void plan_scan(void)
{
    enter_each_store((trial){.row = "scan", .run = run_scan}, work.keys);
    plan_rounds((unsigned)smaller(work.options.rounds, MAX_SCAN_ROUNDS));
}

static void report_scan(void)
{
    print_table("A full scan", (const column[]){{"ns a key", "scan", "ns", 1}, {0}});
    print_target("times as fast as the faster of RocksDB and LevelDB", lead_over_lsm_peers("scan"),
                 AT_LEAST, 2);
}

const suite scan_suite = {"scan", "a full scan", plan_scan, report_scan};

static const struct {
    unsigned miss_percent;
    const char *row, *heading;
} mixes[] = {{0, "mix-0", "0%"},      {25, "mix-25", "25%"}, {50, "mix-50", "50%"},
             {75, "mix-75", "75%"},   {90, "mix-90", "90%"}, {99, "mix-99", "99%"},
             {100, "mix-100", "100%"}};

typedef struct {
    siftkv_slice *keys;
    bool *stored;
    size_t count;
} mixture;

static mixture mix_keys(unsigned miss_percent)
{
    const key_list *const absent = key_set_absent(work.keys);
    const key_list *const present = key_set_present(work.keys);
    mixture mix = {.count = smaller(absent->count, present->count)};
    mix.keys = allocate(mix.count, sizeof *mix.keys);
    mix.stored = allocate(mix.count, sizeof *mix.stored);
    for (size_t i = 0, hit_count = 0; i < mix.count; i++) {
        mix.stored[i] = scramble(i) % 100 >= miss_percent;
        mix.keys[i] = mix.stored[i] ? present->keys[hit_count] : absent->keys[i - hit_count];
        hit_count += mix.stored[i];
    }
    return mix;
}

static void look_up_mixture(void *context, key_span span)
{
    const session *const access = context;
    const mixture *const mix = access->extra;
    const bool *const stored = mix->stored + (span.keys - mix->keys);
    for (size_t i = 0; i < span.count; i++) {
        if (stored[i]) {
            expect_present(access, span.keys[i]);
        } else {
            expect_absent(access, span.keys[i]);
        }
    }
}

static void run_mixture(const trial *self, stopwatch *watch)
{
    void *const store = fixture_store(self->store);
    const mixture mix = mix_keys(self->parameter);
    time_lookups(self, watch, store, (key_span){mix.keys, mix.count}, look_up_mixture, &mix);
    free(mix.keys);
    free(mix.stored);
}

static void plan_mix(void)
{
    for (size_t i = 0; i < COUNT_OF(mixes); i++) {
        trial entrant = {.row = mixes[i].row, .run = run_mixture};
        entrant.parameter = mixes[i].miss_percent;
        enter_each_store(entrant, work.keys);
        entrant.entrant = "siftkv-filters-off";
        entrant.filters_off = true;
        entrant.store = reference_store(&driver_siftkv, work.keys);
        plan_enter(entrant);
    }
    plan_rounds(work.options.rounds);
}

static void report_mix(void)
{
    column columns[COUNT_OF(mixes) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(mixes); i++) {
        columns[i] = (column){mixes[i].heading, mixes[i].row, "ns", 0};
    }
    print_table("ns a lookup, by the share of lookups that miss", columns);
    for (size_t i = 0; i < COUNT_OF(mixes); i++) {
        char *const what = text_of("speed-up from filters at %s", mixes[i].heading);
        print_ratio(what, speed_up(mixes[i].row, "siftkv", "siftkv-filters-off"));
        free(what);
    }
}

const suite mix_suite = {"mix", "a sweep over the share of lookups that miss", plan_mix,
                         report_mix};
