/* Dropping a filter wastes a read on every miss in its table, while halving it wastes one in eight.
 * So when the budget is short, all filters shrink before any is dropped.
 *
 * Every table starts with nothing. Then, again and again, the one that can save the most reads for
 * each further byte gets a larger filter, or its index. A miss asks one table of each run, so a
 * table of a small run is asked more often for its size, and is the first to have its whole filter.
 */
#include "engine/catalog/budget.h"

#include <math.h>

#include "engine/tuning.h"

/* Left free while the budget is short, so that a new table can load what it requires before the
 * lookups under way have let go of what was evicted for it. */
enum { BUDGET_PER_SPARE_BYTE = 64 };

static const struct table_share everything = {.shrinkage = WHOLE_FILTER};
static const struct table_share nothing = {.shrinkage = NO_FILTER, .reads_pieces = true};

static size_t required_bytes(const struct table_info *info)
{
    return table_top_index_size(info) > 0 ? table_top_index_size(info) : siftkv_index_bytes(info);
}

static size_t share_bytes(const struct table_info *info, struct table_share share)
{
    const bool has_index = table_top_index_size(info) > 0 && !share.reads_pieces;
    return siftkv_table_filter_size(info, share.shrinkage) +
           (has_index ? siftkv_index_bytes(info) : 0);
}

/* For a Bloom filter this is the textbook's formula, which is quick and near enough to choose by.
 */
static double pass_rate(const struct table_info *info, uint32_t shrinkage)
{
    const double bits = 8 * (double)siftkv_table_filter_size(info, shrinkage);
    if (bits == 0) {
        return 1;
    }
    if (table_has_fuse(info)) {
        const fuse_shape shape = filter_fuse_shape(info, shrinkage);
        return siftkv_fuse_rate(&shape);
    }
    const double probes = info->bloom.probe_count;
    return pow(1 - exp(-probes * (double)(info->entry_count + info->prefix_count) / bits), probes);
}

/* A key that passes the filter costs a block, and a piece of the index unless that is in memory. */
static double reads_per_miss(const struct table_info *info, struct table_share share)
{
    const bool reads_pieces = share.reads_pieces && table_top_index_size(info) > 0;
    return pass_rate(info, share.shrinkage) * (reads_pieces ? 2 : 1);
}

/* Finds the best next share of those that add at most `left_bytes`. It may give the index up again,
 * since a good filter leaves that little to save. */
static void find_offer(struct table_file *table, size_t left_bytes)
{
    const struct table_info *const info = &table->contents.info;
    struct budget_claim *const claim = &table->claim;
    const size_t bytes = share_bytes(info, claim->share);
    const double reads = reads_per_miss(info, claim->share);
    claim->saving_per_byte = 0;
    claim->added_bytes = 0;
    for (uint8_t shrinkage = 0; shrinkage <= claim->share.shrinkage; shrinkage++) {
        for (int pieces = 0; pieces <= 1; pieces++) {
            const struct table_share next = {shrinkage, pieces};
            const size_t added_bytes = MAX(share_bytes(info, next), bytes) - bytes;
            if (added_bytes == 0 || added_bytes > left_bytes) {
                continue;
            }
            const double saving =
                claim->traffic * (reads - reads_per_miss(info, next)) / (double)added_bytes;
            if (saving > claim->saving_per_byte) {
                claim->offer = next;
                claim->added_bytes = added_bytes;
                claim->saving_per_byte = saving;
            }
        }
    }
}

/* Sets the share in each table's claim. */
static void divide(const struct view *view, size_t left_bytes)
{
    struct totals runs[MAX_RUN_COUNT];
    for (size_t i = 0; i < view->run_count; i++) {
        runs[i] = siftkv_view_total(view, i, i + 1);
    }
    for (struct walk at = {.view = view}; next_table(&at);) {
        at.table->claim.share = nothing;
        at.table->claim.traffic =
            (double)at.table->contents.info.entry_count / (double)runs[at.run_index].entry_count;
        find_offer(at.table, left_bytes);
    }
    for (;;) {
        struct table_file *best = NULL;
        for (struct walk at = {.view = view}; next_table(&at);) {
            if (at.table->claim.added_bytes > left_bytes) {
                find_offer(at.table, left_bytes);
            }
            if (at.table->claim.saving_per_byte > (best ? best->claim.saving_per_byte : 0)) {
                best = at.table;
            }
        }
        if (!best) {
            return;
        }
        best->claim.share = best->claim.offer;
        left_bytes -= best->claim.added_bytes;
        find_offer(best, left_bytes);
    }
}

void siftkv_divide_budget(struct table_budget *budget, const struct view *before,
                          const struct view *next)
{
    size_t required = 0;
    size_t optional = 0;
    for (struct walk at = {.view = next}; next_table(&at);) {
        struct table *const table = &at.table->contents;
        if (!table->budget) {
            table->budget = budget;
        }
        if (table->required_bytes == 0) {
            table->required_bytes = required_bytes(&table->info);
            budget->required_bytes += table->required_bytes;
        }
        at.table->claim = (struct budget_claim){.view = next, .share = everything};
        required += table->required_bytes;
        optional += share_bytes(&table->info, everything);
    }
    budget->is_small_store = required + optional <= SMALL_STORE_LOADED_BYTES;
    const size_t limit = budget->limit_bytes;
    if (limit == 0) {
        return;
    }
    required = budget->required_bytes; /* a snapshot may keep tables that this view has dropped */
    const bool is_short = required + optional > limit;
    const size_t allowed =
        limit - MIN(limit, required + (is_short ? limit / BUDGET_PER_SPARE_BYTE : 0));
    budget->optional_limit = allowed;
    if (is_short) {
        divide(next, allowed);
    }
    for (struct walk at = {.view = next}; next_table(&at);) {
        siftkv_table_set_share(&at.table->contents, at.table->claim.share);
    }
    /* A snapshot or cursor may keep a dropped table for long, and no later division would see it.
     */
    for (struct walk at = {.view = before}; before && next_table(&at);) {
        if (at.table->claim.view != next) {
            siftkv_table_set_share(&at.table->contents, nothing);
        }
    }
}
