/* All the suites, and the order of a run. */
#ifndef SIFTKV_BENCH_SUITES_H
#define SIFTKV_BENCH_SUITES_H

#include "bench/suites/entrants.h"

/* In the order in which they run. */
extern const suite *const suites[];
extern const size_t suite_count;

/* The presets of the workload. */
extern const suite lookups_suite, cold_suite, filters_suite, miss_suite, batch_suite,
    compacted_suite, shape_suite, bits_suite, url_suite, small_suite, scale_suite, threads_suite,
    busy_suite, hit_suite, mix_suite, hot_suite, seek_suite, scan_suite, scan_insert_suite,
    ycsb_suite, write_suite, paced_suite, open_suite;

/* Those with procedures of their own. */
extern const suite large_suite, limits_suite, shared_suite, prefix_suite, range_suite, guard_suite,
    window_suite, filter_suite, bloom_1970_suite;

/* Plans the chosen suites, each followed by its report. */
void plan_suites(void);

#endif
