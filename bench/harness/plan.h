/* The order of a run. Suites add trials to the plan before anything is loaded, and each trial asks
 * for its keys and stores when it runs. So --benchmark_filter loads only what it needs, and rows
 * share what is loaded. */
#ifndef SIFTKV_BENCH_PLAN_H
#define SIFTKV_BENCH_PLAN_H

#include "bench/harness/results.h"
#include "bench/harness/stopwatch.h"

#include <stdbool.h>

/* Something costly that is made at first use, and released after the last trial that may use it.
 * It is the first member of its owner. */
typedef struct resource resource;
struct resource {
    void (*release)(resource *self); /* accepts one that is not made, and it may be made again */
    double disk_bytes;               /* an estimate, for the check of free space */
    size_t first_trial, last_trial;
    bool planned;
};

/* A turn with writes takes this many times as long, to take in flushes and compactions. */
enum { LONG_TURN = 8 };

typedef struct trial trial;
typedef void (*trial_fn)(const trial *self, stopwatch *watch);

struct trial {
    const char *row, *entrant;
    const char *label; /* what is measured, to be printed under the table; may be NULL */
    trial_fn run;
    /* The plan only passes these on to `run`. */
    const struct workload *workload;
    const struct store_driver *driver;
    struct fixture *store;
    void *subject;
    unsigned parameter;
    bool filters_off, writes;
    unsigned mode;               /* the open_mode of the store's handle */
    bool long_turn;              /* see LONG_TURN */
    unsigned round, round_count; /* set by the plan, and counted over all runs */
};

/* The options that only some suites can honour. */
typedef enum {
    TAKES_LINES = 1 << 0, /* --keys-from */
    TAKES_STORE = 1 << 1,
    TAKES_QUERIES = 1 << 2,
    TAKES_HIT_RATIO = 1 << 3,
    TAKES_BITS = 1 << 4,
    TAKES_VALUE_SIZE = 1 << 5,
    TAKES_KEYS = TAKES_LINES | TAKES_STORE,
    TAKES_DATA = TAKES_KEYS | TAKES_BITS | TAKES_VALUE_SIZE
} data_option;

/* A suite plans some rows of measurements, and afterwards reports on them. A preset does both by
 * data alone: it has `workloads` in place of `plan`, and a table in place of `report`. */
typedef struct {
    const char *name, *summary;
    unsigned takes; /* any other data_option is refused */
    void (*plan)(void);
    const struct workload *workloads; /* they end with {0} */
    void (*report)(void);
    const char *title;
    const column *columns;
} suite;

/* Adds an entrant to the row that is being planned. The plan copies the names. */
void plan_enter(trial entrant);

/* Keeps `needed` for the row that is being planned. */
void plan_keep(resource *needed);

/* Ends the row. Its entrants will take turns, so that a slow moment of the machine hits all. */
void plan_rounds(unsigned round_count);

/* Ends a row that counts, and so needs only one turn in all the runs. */
void plan_once(void);

/* The row that is being planned makes stores of its own, which take this much at most. */
void plan_disk(double bytes);

/* The rows that follow make up run `run` of `run_count`, each of which plans the same rows. */
void plan_set_run(unsigned run, unsigned run_count);

/* Has the suite report once all that is planned so far has run. */
void plan_report(const suite *reporter);

/* The most disk space that the plan takes at one time. */
double plan_disk_bytes(void);

/* Runs the plan and releases everything. The result and `format` are as for stopwatch_run. */
size_t plan_run(const char *format);

#endif
