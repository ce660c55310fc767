/* When a table's filter and index come into memory, and when they leave.
 *
 * A large filter costs as much to load as dozens of lookups do without it, and nobody knows how
 * many will come. So a table *rents*, as one rents skis: it goes without, counts the reads that the
 * filter would have saved, and buys once they have cost about what buying does. A program that asks
 * a hundred keys loads nothing large, and one that stays has lost at most that rent. An index is
 * rented in the same way, piece by piece. */
#include "sst/table.h"

enum {
    LARGEST_UNRENTED = 32 << 10, /* loading this much costs about one read */
    /* A load is one long read, which moves this many bytes in the time of a few short ones. */
    BYTES_PER_RENTED_READ = 256 << 10,
    /* However few tables a hundred lookups fall on, they should buy no more than two filters. An
     * index is a sixth of the size, so they may buy six of those. */
    LOWEST_FILTER_PRICE = 40,
    LOWEST_INDEX_PRICE = 16,
    HIGHEST_PRICE = 1024
};

/* ---- Renting ---- */

/* The count stops, so that threads stop writing to a table that may never buy. */
void siftkv_pay_rent(_Atomic uint32_t *rent)
{
    if (atomic_load_explicit(rent, memory_order_relaxed) < HIGHEST_PRICE) {
        atomic_fetch_add_explicit(rent, 1, memory_order_relaxed);
    }
}

static bool is_earned(const struct table *table, uint32_t rent, uint64_t size,
                      uint64_t lowest_price)
{
    const uint64_t price = MAX(size / BYTES_PER_RENTED_READ, lowest_price);
    return size <= LARGEST_UNRENTED || rent >= MIN(price, (uint64_t)HIGHEST_PRICE) ||
           (table->budget && table->budget->is_small_store);
}

/* ---- Counting against the budget ---- */

static bool try_to_reserve(struct table_budget *budget, size_t size)
{
    size_t used = budget->optional_bytes;
    while (budget->limit_bytes == 0 || used + size <= budget->optional_limit) {
        if (atomic_compare_exchange_weak(&budget->optional_bytes, &used, used + size)) {
            return true;
        }
    }
    return false;
}

/* Room for something optional is taken before its memory is, so threads that load at the same time
 * stay within the limit together. */
static bool reserve(struct table_budget *budget, size_t size)
{
    if (!budget || try_to_reserve(budget, size)) {
        return true;
    }
    budget->try_to_free_evicted(budget);
    return try_to_reserve(budget, size);
}

static void give_back(struct table_budget *budget, size_t size)
{
    if (budget) {
        budget->optional_bytes -= size;
    }
}

static bool is_optional(const struct table *table, loaded_kind kind)
{
    return kind == LOADED_INDEX ? table_top_index_size(&table->info) > 0 : kind != LOADED_TOP_INDEX;
}

static void free_counted(struct table_budget *budget, struct loaded *loaded, bool was_reserved)
{
    const size_t size = loaded->counted_bytes;
    loaded_free(loaded);
    if (budget) {
        budget->loaded_bytes -= size;
        give_back(budget, was_reserved ? size : 0);
    }
}

/* Threads that race to load each do the work and the first one's copy is kept, so none waits. */
static const void *keep(struct table *table, loaded_kind kind, struct loaded *ours)
{
    if (table->budget) {
        table->budget->loaded_bytes += ours->counted_bytes;
    }
    struct loaded *theirs = NULL;
    if (atomic_compare_exchange_strong(&table->loaded[kind], &theirs, ours)) {
        return ours;
    }
    free_counted(table->budget, ours, is_optional(table, kind));
    return theirs;
}

/* ---- Loading ---- */

/* Clang 14 cannot compile a field taken straight from atomic_load's result. */
static struct table_share share_of(const struct table *table)
{
    return atomic_load(&table->share);
}

siftkv_status siftkv_table_filter(struct table *table, load_time when,
                                  const struct loaded_filter **filter)
{
    const struct table_info *const info = &table->info;
    *filter = table_loaded_filter(table);
    if (*filter) {
        return SIFTKV_OK;
    }
    const uint32_t shrinkage = share_of(table).shrinkage;
    const size_t size = siftkv_table_filter_size(info, shrinkage);
    if (size == 0 ||
        (when == LOAD_IF_EARNED &&
         !is_earned(table, table->filter_rent, table_filter_bytes(info), LOWEST_FILTER_PRICE)) ||
        !reserve(table->budget, size)) {
        return SIFTKV_OK;
    }
    struct loaded *ours = NULL;
    const siftkv_status status = siftkv_table_filter_load(info, table->source, shrinkage, &ours);
    if (status != SIFTKV_OK) {
        give_back(table->budget, size);
        return status;
    }
    const loaded_kind whole = table_has_fuse(info) ? LOADED_FUSE : LOADED_BLOOM;
    *filter = keep(table, shrinkage == WHOLE_FILTER ? whole : LOADED_SHRUNK_FILTER, ours);
    return SIFTKV_OK;
}

siftkv_status siftkv_table_may_hold(struct table *table, uint64_t hash, bool *may_hold)
{
    const struct loaded_filter *filter = NULL;
    begin_visit(table->budget);
    const siftkv_status status = siftkv_table_filter(table, LOAD_IF_EARNED, &filter);
    *may_hold = !filter || siftkv_table_filter_test(&table->info, filter, hash);
    end_visit(table->budget);
    if (!filter) {
        siftkv_pay_rent(&table->filter_rent);
    }
    return status;
}

/* The size of an index in memory is known only roughly before it is loaded. */
static siftkv_status load_optional_index(struct table *table, const struct table_index **index)
{
    const size_t expected_size = siftkv_index_bytes(&table->info);
    if (!reserve(table->budget, expected_size)) {
        return SIFTKV_OK;
    }
    struct loaded *ours = NULL;
    const siftkv_status status = siftkv_index_load(&table->info, table->source, &ours);
    const size_t size = ours ? ours->counted_bytes : 0;
    if (size > expected_size && !reserve(table->budget, size - expected_size)) {
        loaded_free(ours);
        give_back(table->budget, expected_size);
        /* Every lookup would load it in vain, so the table goes without until its next share. */
        table->share = (struct table_share){share_of(table).shrinkage, true};
        return SIFTKV_OK;
    }
    give_back(table->budget, expected_size - MIN(size, expected_size));
    *index = ours ? keep(table, LOADED_INDEX, ours) : NULL;
    return status;
}

siftkv_status siftkv_table_index(struct table *table, load_time when,
                                 const struct table_index **index)
{
    *index = table_loaded_index(table);
    if (*index) {
        return SIFTKV_OK;
    }
    if (is_optional(table, LOADED_INDEX)) {
        const bool is_due =
            when == LOAD_NOW ||
            is_earned(table, table->index_rent, table->info.index_size, LOWEST_INDEX_PRICE);
        return is_due && !share_of(table).reads_pieces ? load_optional_index(table, index)
                                                       : SIFTKV_OK;
    }
    struct loaded *ours = NULL;
    TRY(siftkv_index_load(&table->info, table->source, &ours));
    *index = keep(table, LOADED_INDEX, ours);
    return SIFTKV_OK;
}

siftkv_status siftkv_table_top_index(struct table *table, const struct top_index **top)
{
    *top = table_loaded(table, LOADED_TOP_INDEX);
    if (!*top) {
        struct loaded *ours = NULL;
        TRY(siftkv_top_index_load(&table->info, table->source, &ours));
        *top = keep(table, LOADED_TOP_INDEX, ours);
    }
    return SIFTKV_OK;
}

/* ---- Evicting ---- */

static bool suits_share(const struct table *table, loaded_kind kind, struct table_share share)
{
    const void *const loaded = table_loaded(table, kind);
    if (!loaded || !is_optional(table, kind)) {
        return true;
    }
    return kind == LOADED_INDEX
               ? !share.reads_pieces
               : ((const struct loaded_filter *)loaded)->shrinkage == share.shrinkage;
}

/* The rent stays paid, so the next lookup loads the filter at its new size. */
void siftkv_table_set_share(struct table *table, struct table_share share)
{
    table->share = share;
    for (loaded_kind kind = 0; kind < LOADED_KIND_COUNT; kind++) {
        if (!suits_share(table, kind, share)) {
            struct loaded *const evicted = atomic_exchange(&table->loaded[kind], NULL);
            evicted->next_evicted = table->budget->evicted;
            table->budget->evicted = evicted;
        }
    }
}

void siftkv_free_evicted(struct table_budget *budget)
{
    while (budget->evicted && budget->visitor_count == 0) {
        struct loaded *const evicted = budget->evicted;
        budget->evicted = evicted->next_evicted;
        free_counted(budget, evicted, true);
    }
}

void siftkv_table_unload(struct table *table)
{
    for (loaded_kind kind = 0; kind < LOADED_KIND_COUNT; kind++) {
        struct loaded *const loaded = atomic_exchange(&table->loaded[kind], NULL);
        if (loaded) {
            free_counted(table->budget, loaded, is_optional(table, kind));
        }
    }
    if (table->required_bytes > 0) {
        table->budget->required_bytes -= table->required_bytes;
        table->required_bytes = 0;
    }
    struct block_cache *const cache = atomic_exchange(&table->cache, NULL);
    if (cache) {
        siftkv_cache_forget(cache, table->source, table->info.block_count);
    }
}
