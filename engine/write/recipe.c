/* How large a new run's tables are, and how many filter bits they get. */
#include <math.h>

#include "engine/write/run_builder.h"

enum {
    BLOCK_SIZE = 4096,
    /* Small tables make a first lookup cheap, for it loads one filter from each run. Past this many
     * they grow with the store instead, so that a huge one needs few descriptors. */
    TARGET_TABLE_COUNT = 128,
    SMALLEST_ENTRY_LIMIT = 1 << 18
};

/* What one small run may add to the store's average. The largest run is never given less than the
 * average, because it is often the only one. */
static const double filter_allowance = 0.04;

table_limits siftkv_table_limits(const store *in, totals whole_store)
{
    const uint64_t entry_count =
        MAX(whole_store.entry_count / TARGET_TABLE_COUNT, (uint64_t)SMALLEST_ENTRY_LIMIT);
    return (table_limits){
        MAX(in->options.write_buffer_bytes / 2, whole_store.bytes / TARGET_TABLE_COUNT),
        MIN(entry_count, (uint64_t)MAX_TABLE_ENTRY_COUNT)};
}

/* A miss pays for the false positives of every run alike, but a bit a key costs least where the
 * keys are few. Wasted reads are fewest when each run's rate is in proportion to its size (Dayan,
 * Athanassoulis and Idreos, "Monkey", 2017), and a rate falls by e for each 1 / ln^2 2 bits. */
static double share_filter_bits(double average, uint64_t entry_count, uint64_t store_entry_count)
{
    const double share = (double)(entry_count + 1) / (double)(store_entry_count + 1);
    const double wanted = share < 0.5 ? log((1 - share) / share) / (M_LN2 * M_LN2) : 0;
    return fmin(average + fmin(wanted, filter_allowance * average / share),
                MAX_FILTER_BITS_PER_KEY);
}

recipe siftkv_recipe(const store *in, const view *among, size_t first, size_t end, totals coming)
{
    const settings *const set = &among->remembered;
    totals whole_store = coming;
    for (size_t i = 0; i < among->run_count; i++) {
        if (i < first || i >= end) {
            siftkv_run_total(&among->runs[i], &whole_store);
        }
    }
    const double bits_per_key =
        share_filter_bits(set->filter_bits_per_key, coming.entry_count, whole_store.entry_count);
    return (recipe){
        .stamp = {.store_id = set->store_id,
                  .hash_seed = set->hash_seed,
                  .sequence = coming.sequence},
        .style = {.block_size = BLOCK_SIZE,
                  .filter_bits_per_key = set->has_filters ? bits_per_key : 0,
                  .lz4 = set->has_lz4,
                  .ends_blocks_early = !set->has_lz4},
        .limits = siftkv_table_limits(in, whole_store),
        .drops_deletions = first == 0,
    };
}
