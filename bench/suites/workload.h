/* The one workload: a store, queries, and what is done with each. Most suites are presets of it
 * (presets.c), and the user's options fill in whatever a preset leaves at zero. */
#ifndef SIFTKV_BENCH_WORKLOAD_H
#define SIFTKV_BENCH_WORKLOAD_H

#include "bench/suites/lookups.h"

typedef enum {
    QUERIES_EVEN,   /* distinct keys, evenly drawn, of which `hit_ratio` are stored */
    QUERIES_SKEWED, /* stored keys, by Zipf's law */
    QUERIES_ASKED   /* as --queries or --hit-ratio says */
} query_source;

typedef enum {
    TURNS_USUAL, /* neighbouring rows of this kind take their turns together */
    TURNS_LONG,
    TURNS_OF_LOADS,
    TURNS_ONE /* for a count, which does not vary */
} turn_kind;

typedef struct workload {
    const char *row, *entrants;
    trial_fn run; /* NULL to make the queries; otherwise only the store's fields count */
    turn_kind turns;

    /* The store */
    bool compacted;
    bool writes;           /* the row changes it, so it cannot be the user's own */
    bool copies;           /* nor can it for another reason */
    bool urls;             /* in place of the user's keys */
    unsigned key_divisor;  /* of the number of keys */
    unsigned key_multiple; /* or this many times as many random keys, with empty values */
    unsigned bits_per_key;
    unsigned keys_a_second; /* the pace of its load */
    open_mode mode;

    /* The queries */
    query_source queries;
    double hit_ratio;

    /* What is done with each: a single get, unless one of these says otherwise */
    bool in_batches;
    unsigned scan_entries;  /* a scan of this many entries from the key, ... */
    bool scans_vary;        /* ... or of 1 to this many */
    unsigned write_percent; /* of them are writes: inserts among scans, and otherwise updates */
    bool after_writes;      /* a tenth more keys come first, and then no warm-up and no wait */
} workload;

/* Plans a row for each, up to the {0} that ends them. */
void plan_workloads(const workload *rows);

/* Other things to do with a workload's store. */
void run_load(const trial *self, stopwatch *watch);
void run_full_scan(const trial *self, stopwatch *watch);
void run_opens(const trial *self, stopwatch *watch);         /* open, one hit and close */
void run_hot_keys(const trial *self, stopwatch *watch);      /* the cache, across a compaction */
void run_census(const trial *self, stopwatch *watch);        /* census.c */
void run_two_threads(const trial *self, stopwatch *watch);   /* threads.c */
void run_beside_writer(const trial *self, stopwatch *watch); /* threads.c */

#endif
