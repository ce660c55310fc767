/* The order of a run. Suites add trials to the plan before anything is loaded, and each trial asks
 * for its keys and stores when it runs. So --benchmark_filter loads only what it needs, and rows
 * share what is loaded. */
#ifndef SIFTKV_BENCH_PLAN_H
#define SIFTKV_BENCH_PLAN_H

#include "bench/harness/stopwatch.h"

/* Something costly that is made at first use, and released after the last trial that may use it.
 * It is the first member of its owner. */
typedef struct resource resource;
struct resource {
    void (*release)(resource *self); /* accepts one that is not made, and it may be made again */
    double disk_bytes;               /* an estimate, for the check of free space */
    size_t first_trial, last_trial;
    bool planned;
};

typedef struct trial trial;
typedef void (*trial_fn)(const trial *self, stopwatch *watch);

struct trial {
    const char *row, *entrant;
    trial_fn run;
    struct fixture *store; /* or NULL */
    void *subject;         /* for `run` alone, like the next two */
    unsigned parameter;
    bool filters_off;
    unsigned round, round_count; /* set by the plan */
};

/* Adds an entrant to the row that is being planned. The plan copies the names. */
void plan_enter(trial entrant);

/* Keeps `needed` for the row that is being planned. */
void plan_keep(resource *needed);

/* Ends the row. Its entrants will take turns, so that a slow moment of the machine hits all. */
void plan_rounds(unsigned round_count);

/* The most disk space that the plan takes at one time. */
double plan_disk_bytes(void);

/* Runs the plan and releases everything. The result and `display` are as for stopwatch_run. */
size_t plan_run(bool display);

#endif
