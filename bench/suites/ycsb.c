/* The workloads A, B, C and E of the Yahoo! Cloud Serving Benchmark, on the reference records. Each
 * write is a transaction of its own, and the next read sees it. */
#include "bench/suites/lookups.h"

enum { LONGEST_SCAN = 100 };

/* C comes first and A last, so that each finds the stores as little changed as can be. */
static const struct {
    const char *row, *entrants;
    unsigned write_percent;
    bool scans; /* and inserts, in place of gets and updates */
} workloads[] = {
    {"ycsb-c", SIFTKV_BY_ACCESS PEERS, 0, false},
    {"ycsb-e", "siftkv siftkv-resident" PEERS, 5, true},
    {"ycsb-b", "siftkv siftkv-resident" PEERS, 5, false},
    {"ycsb-a", "siftkv siftkv-resident" PEERS, 50, false},
};

static void write_one(const session *access, siftkv_slice key, uint8_t version, bool inserts)
{
    if (inserts) {
        fixture_write_more(access->loaded, 1);
    } else {
        char space[VALUE_BYTES];
        const siftkv_slice value = make_value(key, version, VALUE_BYTES, space);
        access->driver->write(access->store, &key, &value, 1);
    }
    if (access->driver->refresh != NULL) {
        access->driver->refresh(access->reader);
    }
}

static void serve(void *context, key_span span)
{
    const session *const access = context;
    const unsigned chosen = ((const trial *)access->extra)->parameter;
    const size_t first = (size_t)(span.keys - key_set_skewed(work.keys)->keys);
    for (size_t i = 0; i < span.count; i++) {
        const uint64_t dice = scramble(~(first + i));
        if (dice % 100 < workloads[chosen].write_percent) {
            write_one(access, span.keys[i], (uint8_t)(dice >> 32), workloads[chosen].scans);
        } else if (workloads[chosen].scans) {
            expect_entries(access, span.keys[i], 1 + (dice >> 32) % LONGEST_SCAN);
        } else {
            expect_present(access, span.keys[i]);
        }
    }
}

static void run_workload(const trial *self, stopwatch *watch)
{
    time_lookups(self, watch, span_of(key_set_skewed(work.keys)), serve, self);
    if (workloads[self->parameter].write_percent > 0) {
        fixture_settle(self->store);
    }
}

static void plan_ycsb(void)
{
    for (unsigned i = 0; i < COUNT_OF(workloads); i++) {
        const trial model = {
            .row = workloads[i].row, .run = run_workload, .parameter = i, .long_turn = true};
        enter(model, as_written(work.keys), workloads[i].entrants);
        plan_rounds(long_rounds());
    }
}

static void report_ycsb(void)
{
    print_table("YCSB C, hits on Zipf keys",
                (const column[]){{"ns a hit", "ycsb-c", "ns", 0},
                                 {"lmdb", "ycsb-c", "ns", SPEED_UP},
                                 {"% of blocks from its cache", "ycsb-c", "cached_percent", 0},
                                 {0}});
    print_table("YCSB with writes, ns an operation",
                (const column[]){{"A, 50% updates", "ycsb-a", "ns", 0},
                                 {"lmdb", "ycsb-a", "ns", SPEED_UP},
                                 {"B, 5% updates", "ycsb-b", "ns", 0},
                                 {"lmdb", "ycsb-b", "ns", SPEED_UP},
                                 {"E, scans and 5% inserts", "ycsb-e", "ns", 0},
                                 {"lmdb", "ycsb-e", "ns", SPEED_UP},
                                 {0}});
}

const suite ycsb_suite = {"ycsb", "YCSB's workloads A, B, C and E", plan_ycsb, report_ycsb};
