/* A suite plans some rows of measurements, and afterwards reports on them. */
#ifndef SIFTKV_BENCH_SUITES_H
#define SIFTKV_BENCH_SUITES_H

#include "bench/harness/results.h"
#include "bench/options.h"
#include "bench/stores/fixture.h"

enum { MAX_DRIVERS = 4 };

/* What the user asked for. It is fixed before the first suite is planned. */
typedef struct {
    bench_options options;
    key_set *keys;
    key_list lines;                           /* all those of --keys-from */
    const store_driver *drivers[MAX_DRIVERS]; /* siftkv, then the peers */
    size_t driver_count;
} workload;

extern workload work;

typedef struct {
    const char *name, *summary;
    void (*plan)(void);
    void (*report)(void);
} suite;

/* In the order in which they run. */
extern const suite *const suites[];
extern const size_t suite_count;

extern const suite shape_suite, write_suite, filters_suite, filter_suite, miss_suite, batch_suite,
    hit_suite, scan_suite, threads_suite, mix_suite, guard_suite, cold_suite, open_suite,
    busy_suite, url_suite, small_suite, scale_suite, bits_suite, churn_suite, bloom_1970_suite;

/* The reference work: 100-byte values, written in random order, with no manual compaction. */
fixture *reference_store(const store_driver *driver, key_set *keys);

/* The same data in siftkv as one run, or else the store of --store. */
fixture *compacted_store(void);

/* Enters `entrant` once for each store, under that store's name and on its reference work. */
void enter_each_store(trial entrant, key_set *keys);

/* The lowest figure of any peer, or NaN if none ran. */
double best_peer(const char *row, const char *metric);

/* How many times as long as siftkv the fastest peer took. */
double lead_over_peers(const char *row);

/* The same for the faster of RocksDB and LevelDB. */
double lead_over_lsm_peers(const char *row);

/* How many times as long `slow` took as `fast`. */
double speed_up(const char *row, const char *fast, const char *slow);

#endif
