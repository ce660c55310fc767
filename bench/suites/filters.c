/* What the files' filters buy: on against off, and from few bits a key to many. */
#include "bench/suites/lookups.h"

#include <stdlib.h>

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
    plan_rounds(1);
}

static void report_filters(void)
{
    print_table(work.options.store_path != NULL
                    ? "Misses in the store as it is, with filters on and off"
                    : "Misses in a compacted store, with filters on and off",
                (const column[]){{"ns a miss", "filters", "ns", 1},
                                 {"block reads a miss", "filters", "block_reads", 4},
                                 {"false positives %", "filters-rate", "false_positive_percent", 3},
                                 {"predicted %", "filters-rate", "predicted_percent", 3},
                                 {"filter bytes a key", "filters-rate", "filter_bytes", 2},
                                 {0}});
    print_target("speed-up from filters", speed_up("filters", "on", "off"), AT_LEAST, 10);
    if (work.options.store_path == NULL) { /* a user's store has its own bits and runs */
        print_target("false positives %", result("filters-rate", "on", "false_positive_percent"),
                     AT_MOST, 1);
    }
    if (result("filters-rate", "on", "filter_bytes") == 0 ||
        result("filters-rate", "on", "files") == 0) {
        say("This store has no filters yet; `siftkv compact --bits-per-key 10` makes them.");
    }
}

const suite filters_suite = {"filters", "misses with filters on and off (the default)",
                             plan_filters, report_filters};

static void enter_each_size(const char *row, trial_fn run)
{
    static const unsigned sizes[] = {4, 6, 8, 10, 12, 14, 16, 20, 24};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *const name = text_of("%u", sizes[i]);
        const recipe wanted = {
            .driver = &driver_siftkv, .keys = work.keys, .bulk = true, .bits_per_key = sizes[i]};
        plan_enter((trial){.row = row, .entrant = name, .run = run, .store = fixture_for(wanted)});
        free(name);
    }
}

static void plan_bits(void)
{
    enter_each_size("bits-rate", run_census);
    plan_rounds(1);
    enter_each_size("bits", run_misses);
    plan_rounds(work.options.rounds);
}

static void report_bits(void)
{
    print_table("Misses by filter bits a key, in a compacted store with empty values",
                (const column[]){{"ns a miss", "bits", "ns", 1},
                                 {"false positives %", "bits-rate", "false_positive_percent", 4},
                                 {"predicted %", "bits-rate", "predicted_percent", 4},
                                 {"filter bytes a key", "bits-rate", "filter_bytes", 2},
                                 {0}});
}

const suite bits_suite = {"bits", "a sweep over filter bits a key", plan_bits, report_bits};
