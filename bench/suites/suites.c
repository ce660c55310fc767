#include "bench/suites/suites.h"

#include <math.h>

/* Memory is measured first, in a clean process. The suites that share the reference stores follow
 * one another, and those that close or change these stores are the last of them. */
const suite *const suites[] = {
    &shape_suite, &write_suite, &filters_suite, &filter_suite,     &miss_suite,
    &batch_suite, &hit_suite,   &scan_suite,    &threads_suite,    &mix_suite,
#ifdef BENCH_GUARD
    &guard_suite,
#endif
    &cold_suite,  &open_suite,  &busy_suite,    &url_suite,        &small_suite,
    &scale_suite, &bits_suite,  &churn_suite,   &bloom_1970_suite,
};
const size_t suite_count = COUNT_OF(suites);
_Static_assert(COUNT_OF(suites) <= 64, "a choice of suites is one bit for each");

fixture *reference_store(const store_driver *driver, key_set *keys)
{
    return fixture_for((recipe){.driver = driver, .keys = keys, .value_size = VALUE_BYTES});
}

fixture *compacted_store(void)
{
    return fixture_for((recipe){.driver = &driver_siftkv,
                                .keys = work.keys,
                                .value_size = VALUE_BYTES,
                                .bulk = true,
                                .user_path = work.options.store_path});
}

void enter_each_store(trial entrant, key_set *keys)
{
    for (size_t i = 0; i < work.driver_count; i++) {
        entrant.entrant = work.drivers[i]->name;
        entrant.store = reference_store(work.drivers[i], keys);
        plan_enter(entrant);
    }
}

double best_peer(const char *row, const char *metric)
{
    double best = NAN;
    for (size_t i = 1; i < work.driver_count; i++) {
        best = fmin(best, result(row, work.drivers[i]->name, metric));
    }
    return best;
}

double lead_over_peers(const char *row)
{
    return best_peer(row, "ns") / result(row, "siftkv", "ns");
}

double lead_over_lsm_peers(const char *row)
{
    return fmin(speed_up(row, "siftkv", "rocksdb"), speed_up(row, "siftkv", "leveldb"));
}

double speed_up(const char *row, const char *fast, const char *slow)
{
    return result(row, slow, "ns") / result(row, fast, "ns");
}
