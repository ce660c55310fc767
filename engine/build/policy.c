#include "engine/build/policy.h"

#include <math.h>

#include "engine/tuning.h"

struct table_limits siftkv_table_limits(const struct store *store, struct totals whole_store)
{
    const uint64_t least_bytes = store->smallest_table_limit;
    const uint64_t bytes =
        MAX(store->options.write_buffer_bytes / 2, whole_store.bytes / TARGET_TABLE_COUNT);
    const uint64_t entry_count =
        MAX(whole_store.entry_count / TARGET_TABLE_COUNT, (uint64_t)TABLE_ENTRY_COUNT);
    const uint64_t table_count = MAX(whole_store.bytes, (uint64_t)SMALL_STORE_BYTES) /
                                 (SMALL_STORE_BYTES / SMALL_STORE_TABLE_COUNT);
    return (struct table_limits){.bytes = MAX(bytes, least_bytes),
                                 .entry_count = MIN(entry_count, (uint64_t)MAX_TABLE_ENTRY_COUNT),
                                 .least_bytes = least_bytes,
                                 .table_count = least_bytes > 0
                                                    ? MIN(table_count, (uint64_t)STALL_TABLE_COUNT)
                                                    : STALL_TABLE_COUNT};
}

/* A miss pays for the false positives of every run alike, but a bit a key costs least where the
 * keys are few. Wasted reads are fewest when each run's rate is in proportion to its size (Dayan,
 * Athanassoulis and Idreos, "Monkey", 2017), and a rate falls by e for each 1 / ln^2 2 bits.
 * The largest run is never given less than the average, because it is often the only one. */
static double share_filter_bits(double average, uint64_t entry_count, uint64_t store_entry_count)
{
    const double share = (double)(entry_count + 1) / (double)(store_entry_count + 1);
    const double wanted = share < 0.5 ? log((1 - share) / share) / (M_LN2 * M_LN2) : 0;
    return fmin(average + fmin(wanted, FILTER_ALLOWANCE_PERCENT / 100.0 * average / share),
                MAX_FILTER_BITS_PER_KEY);
}

struct run_policy siftkv_run_policy(const struct store *store, const struct view *view,
                                    size_t first, size_t end, struct totals coming)
{
    const struct settings *const settings = &view->remembered;
    struct totals whole_store = coming;
    for (size_t i = 0; i < view->run_count; i++) {
        if (i < first || i >= end) {
            siftkv_run_total(&view->runs[i], &whole_store);
        }
    }
    const double bits_per_key = share_filter_bits(settings->filter_bits_per_key, coming.entry_count,
                                                  whole_store.entry_count);
    return (struct run_policy){
        .stamp = {.store_id = settings->store_id,
                  .hash_seed = settings->hash_seed,
                  .sequence = coming.sequence},
        .style = {.block_size = BLOCK_SIZE,
                  .filter_bits_per_key = settings->has_filters ? bits_per_key : 0,
                  .prefers_fuse = settings->has_fuse && end == view->run_count,
                  .prefix_size = settings->prefix_size,
                  .lz4 = settings->has_lz4,
                  .ends_blocks_early = !settings->has_lz4},
        .limits = siftkv_table_limits(store, whole_store),
        .drops_tombstones = end == view->run_count,
    };
}
