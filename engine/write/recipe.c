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

/* What small runs may add to the store's average. The largest run is never given less than the
 * average, because it is often the only one. */
static const double filter_allowance = 0.04;

table_limits siftkv_table_limits(const store *in, totals whole_store)
{
    return (table_limits){
        MAX(in->options.write_buffer_bytes / 2, whole_store.bytes / TARGET_TABLE_COUNT),
        MAX((uint64_t)SMALLEST_ENTRY_LIMIT, whole_store.entry_count / TARGET_TABLE_COUNT)};
}

/* A miss pays for the false positives of every run alike, but a bit a key costs least where the
 * keys are few. Wasted reads are fewest when each run's rate is in proportion to its size (Dayan,
 * Athanassoulis and Idreos, "Monkey", 2017), and a rate falls by e for each 1 / ln^2 2 bits. */
static double share_filter_bits(const view *among, size_t first, size_t end, uint64_t entry_count)
{
    const double average = among->remembered.filter_bits_per_key;
    const double count = (double)MAX(entry_count, 1);
    double largest_count = count;
    double spare_bits = filter_allowance * average * count;
    for (size_t i = 0; i < among->run_count; i++) {
        if (i < first || i >= end) {
            const totals other = siftkv_view_total(among, i, i + 1);
            const double due_bits = average * (double)other.entry_count;
            largest_count = fmax(largest_count, (double)other.entry_count);
            spare_bits +=
                filter_allowance * due_bits - fmax(8 * (double)other.filter_bytes - due_bits, 0);
        }
    }
    const double wanted = log(largest_count / count) / (M_LN2 * M_LN2);
    return fmin(average + fmin(wanted, fmax(spare_bits, 0) / count), MAX_FILTER_BITS_PER_KEY);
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
    return (recipe){
        .stamp = {.store_id = set->store_id,
                  .hash_seed = set->hash_seed,
                  .sequence = coming.sequence},
        .style = {.block_size = BLOCK_SIZE,
                  .filter_bits_per_key =
                      set->has_filters ? share_filter_bits(among, first, end, coming.entry_count)
                                       : 0,
                  .lz4 = set->has_lz4,
                  .ends_blocks_early = !set->has_lz4},
        .limits = siftkv_table_limits(in, whole_store),
        .drops_deletions = first == 0,
    };
}
