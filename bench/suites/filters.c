/* What the files' filters buy: on against off, and from few bits a key to many. */
#include "bench/suites/lookups.h"

static void plan_filters(void)
{
    trial entrant = {.row = "filters", .entrant = "on", .run = run_misses};
    entrant.store = compacted_store();
    plan_enter(entrant);
    entrant.entrant = "off";
    entrant.filters_off = true;
    plan_enter(entrant);
    plan_rounds(work.options.rounds);

    plan_enter((trial){
        .row = "filters-rate", .entrant = "on", .run = run_census, .store = compacted_store()});
    plan_once();
}

static void report_filters(void)
{
    print_table(work.options.store_path != NULL
                    ? "Misses in the store as it is, with filters on and off"
                    : "Misses in a compacted store, with filters on and off",
                (const column[]){{"ns a miss", "filters", "ns", 1},
                                 {"off", "filters", "ns", SPEED_UP},
                                 {"block reads a miss", "filters", "block_reads", 4},
                                 {"false positives %", "filters-rate", "false_positive_percent", 3},
                                 {"predicted %", "filters-rate", "predicted_percent", 3},
                                 {"filter bytes a key", "filters-rate", "filter_bytes", 2},
                                 {0}});
    if (result("filters-rate", "on", "filter_bytes") == 0 ||
        result("filters-rate", "on", "files") == 0) {
        say("This store has no filters yet; `siftkv compact --bits-per-key 10` makes them.");
    }
}

const suite filters_suite = {"filters", "misses with filters on and off (the default)",
                             plan_filters, report_filters};

static const struct {
    unsigned bits_per_key;
    const char *row;
} sizes[] = {{6, "bits-6"}, {8, "bits-8"}, {10, "bits-10"}, {14, "bits-14"}, {18, "bits-18"}};

/* These are counts, which a smaller store gives as well. */
static void plan_bits(void)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        recipe base = compacted(fewer_keys(10));
        base.settings.bits_per_key = sizes[i].bits_per_key;
        enter((trial){.row = sizes[i].row, .run = run_census}, base,
              "siftkv siftkv-fuse rocksdb rocksdb-ribbon");
        plan_once();
    }
}

static void report_by_size(const char *title, const char *metric, int decimals)
{
    column columns[COUNT_OF(sizes) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        columns[i] = (column){sizes[i].row + strlen("bits-"), sizes[i].row, metric, decimals};
    }
    print_table(title, columns);
}

static void report_bits(void)
{
    report_by_size("Block reads a miss, by the bits a key asked for", "block_reads", 5);
    report_by_size("Filter and index bytes a key, by the bits a key asked for", "memory", 2);
}

const suite bits_suite = {"bits", "wasted reads against memory, for each kind of filter", plan_bits,
                          report_bits};
