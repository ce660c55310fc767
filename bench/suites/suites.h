/* All the suites, and the order of a run. */
#ifndef SIFTKV_BENCH_SUITES_H
#define SIFTKV_BENCH_SUITES_H

#include "bench/harness/results.h"
#include "bench/suites/entrants.h"

/* In the order in which they run. */
extern const suite *const suites[];
extern const size_t suite_count;

extern const suite limits_suite, write_suite, shape_suite, filters_suite, miss_suite, batch_suite,
    compacted_suite, hit_suite, seek_suite, prefix_suite, cold_suite, range_suite, filter_suite,
    scan_suite, threads_suite, mix_suite, guard_suite, ycsb_suite, busy_suite, open_suite,
    window_suite, url_suite, small_suite, scale_suite, bits_suite, bloom_1970_suite;

/* Plans the chosen suites, each followed by its report. */
void plan_suites(void);

#endif
