#include "bench/suites/suites.h"

#include "bench/suites/workload.h"

/* Memory is measured first, in a clean process. The suites that share the reference stores follow
 * one another, and those that change or close these stores are the last of them. The compacted
 * stores come afterwards, so that the two sets need not fit in memory together. */
/* clang-format off */
const suite *const suites[] = {
    &limits_suite, &shared_suite, &write_suite, &shape_suite,
    /* --runs repeats these: */
    &lookups_suite, &miss_suite, &batch_suite, &hit_suite, &seek_suite, &prefix_suite,
    &scan_suite, &threads_suite, &mix_suite,
#ifdef BENCH_GUARD
    &guard_suite,
#endif
    &ycsb_suite, &scan_insert_suite, &busy_suite, &open_suite,
    &compacted_suite, &filters_suite, &cold_suite, /* and these */
    &range_suite, &hot_suite, &window_suite, &filter_suite, &url_suite, &small_suite, &scale_suite,
    &bits_suite, &paced_suite, &large_suite, &bloom_1970_suite,
};
/* clang-format on */
const size_t suite_count = COUNT_OF(suites);
_Static_assert(COUNT_OF(suites) <= 64, "a choice of suites is one bit for each");

/* Plans `run_count` runs of the suites from `first` to `last`, and returns the place after it. */
static size_t plan_runs(size_t first, const suite *last, unsigned run_count)
{
    size_t end = first;
    while (suites[end++] != last) {
    }
    for (unsigned run = 0; run < run_count; run++) {
        plan_set_run(run, run_count);
        for (size_t i = first; i < end; i++) {
            if ((work.options.chosen_suites >> i & 1) == 0) {
                continue;
            }
            if (suites[i]->plan != NULL) {
                suites[i]->plan();
            } else {
                plan_workloads(suites[i]->workloads);
            }
            if (run + 1 == run_count) {
                plan_report(suites[i]);
            }
        }
    }
    return end;
}

void plan_suites(void)
{
    size_t next = plan_runs(0, &shape_suite, 1);
    next = plan_runs(next, &prefix_suite, work.options.runs);
    next = plan_runs(next, &open_suite, 1);
    next = plan_runs(next, &cold_suite, work.options.runs);
    plan_runs(next, suites[suite_count - 1], 1);
}
