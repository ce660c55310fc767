#include "engine/build/run_builder.h"

#include <math.h>

#include "engine/state/commit.h"
#include "engine/state/room.h"
#include "engine/state/sharing.h"
#include "engine/tuning.h"

/* ---- The policy ---- */

/* A filter is sized once its hashes are counted, so the writer keeps them all until then. */
static uint64_t memory_per_entry(const struct settings *settings)
{
    enum { FUSE_SCRATCH_BYTES = 19 };
    const uint64_t per_hash = sizeof(uint64_t) + (uint64_t)ceil(settings->filter_bits_per_key / 8) +
                              (settings->has_fuse ? FUSE_SCRATCH_BYTES : 0);
    return settings->has_filters ? per_hash * (settings->prefix_size > 0 ? 2 : 1) : 1;
}

uint64_t siftkv_full_table_bytes(const struct store *store, uint64_t store_bytes)
{
    return MAX(MAX(store->options.write_buffer_bytes / 2, store->smallest_table_limit),
               store_bytes / TARGET_TABLE_COUNT);
}

struct table_limits siftkv_table_limits(const struct store *store, const struct view *view,
                                        struct totals whole_store)
{
    struct table_limits limits = {.memory_per_entry = memory_per_entry(&view->remembered),
                                  .table_count = STALL_TABLE_COUNT};
    limits.bytes = siftkv_full_table_bytes(store, whole_store.bytes);
    limits.entry_count = MIN(MAX(TABLE_WRITER_BYTES / limits.memory_per_entry,
                                 whole_store.entry_count / TARGET_TABLE_COUNT),
                             (uint64_t)MAX_TABLE_ENTRY_COUNT);
    if (store->smallest_table_limit > 0) {
        const uint64_t for_bytes = MAX(whole_store.bytes, (uint64_t)SMALL_STORE_BYTES) /
                                   (SMALL_STORE_BYTES / SMALL_STORE_TABLE_COUNT);
        /* Tiny entries fill tables that are small in bytes. Allow those, and half as many again. */
        const uint64_t for_entries =
            whole_store.entry_count * 3 / 2 / limits.entry_count + SMALL_STORE_TABLE_COUNT / 3;
        limits.table_count = MIN(MAX(for_bytes, for_entries), limits.table_count);
    }
    return limits;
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
        .style = {.block_size = store->block_size > 0 ? store->block_size : BLOCK_SIZE,
                  .filter_bits_per_key = settings->has_filters ? bits_per_key : 0,
                  .prefers_fuse = settings->has_fuse && end == view->run_count,
                  .prefix_size = settings->prefix_size,
                  .piece_block_count =
                      store->piece_block_count > 0 ? store->piece_block_count : PIECE_BLOCK_COUNT,
                  .lz4 = settings->has_lz4,
                  .ends_blocks_early = !settings->has_lz4},
        .limits = siftkv_table_limits(store, view, whole_store),
        .drops_tombstones = end == view->run_count,
    };
}

/* ---- Writing ---- */

enum { ENTRIES_PER_REPORT = 1 << 14 };

static siftkv_status append_within_room(struct sink *sink, const void *data, size_t size)
{
    struct run_builder *const builder = (struct run_builder *)sink;
    const struct run_policy *const policy = &builder->policy;
    builder->written_bytes += size;
    if (policy->planned_bytes > 0 && builder->written_bytes > policy->planned_bytes) {
        struct view *const view = siftkv_hold_view(builder->store);
        const uint64_t spare_bytes = siftkv_spare_bytes(builder->store, view);
        siftkv_view_release(view);
        if (spare_bytes < size + policy->kept_bytes) {
            return FAIL(
                SIFTKV_NO_SPACE,
                "%s: the disk has no room for tables that are larger than those they replace",
                builder->store->home.path.data);
        }
    }
    return builder->disk.end.append(&builder->disk.end, data, size);
}

static siftkv_status open_table(struct run_builder *builder)
{
    uint64_t number = 0;
    TRY(siftkv_claim_file_number(builder->store, &number));
    builder->sink.append = append_within_room;
    builder->writer = (struct table_writer){
        .sink = &builder->sink, .style = builder->policy.style, .info = builder->policy.stamp};
    builder->writer.info.number = number;
    builder->has_open_table = true;
    TRY(siftkv_file_open(&builder->store->home, siftkv_name_of(TABLE_FILE, number).text,
                         OPEN_CREATE, &builder->disk));
    if (builder->policy.is_scratch) {
        builder->disk.writeback_start = UINT64_MAX; /* with luck it never reaches the disk */
    }
    return SIFTKV_OK;
}

void siftkv_builder_abandon(struct run_builder *builder, bool discards)
{
    if (builder->has_open_table) {
        builder->has_open_table = false;
        siftkv_table_writer_free(&builder->writer);
        siftkv_file_close(&builder->disk);
        if (discards) {
            siftkv_discard_file(builder->store, TABLE_FILE, builder->writer.info.number);
        }
    }
}

static siftkv_status finish_and_reopen(struct run_builder *builder, struct table_file **table)
{
    struct store *const store = builder->store;
    const bool is_scratch = builder->policy.is_scratch;
    TRY(siftkv_table_writer_finish(&builder->writer));
    if (!is_scratch) {
        TRY(siftkv_file_sync(&builder->disk));
    }
    TRY(siftkv_table_file_new(&builder->writer.info, builder->disk.bytes.size, table));
    (*table)->is_scratch = is_scratch;
    (*table)->contents.budget = is_scratch ? NULL : &store->budget;
    TRY(siftkv_table_file_open(*table, &store->home,
                               is_scratch ? SIFTKV_ACCESS_PREAD : store->options.access));
    return siftkv_run_add(builder->built, *table, (struct key_range){0});
}

siftkv_status siftkv_builder_finish_table(struct run_builder *builder)
{
    struct table_file *table = NULL;
    const siftkv_status status =
        builder->has_open_table ? finish_and_reopen(builder, &table) : SIFTKV_OK;
    siftkv_table_file_release(table);
    siftkv_builder_abandon(builder, status != SIFTKV_OK || builder->policy.is_scratch);
    return status;
}

/* A table must not end smaller than it seemed, or compaction would join such tables for ever. */
static bool table_is_full(const struct run_builder *builder)
{
    const struct table_writer *const writer = &builder->writer;
    const uint64_t size =
        writer->style.lz4 ? table_writer_settled_size(writer) : table_writer_size(writer);
    return size >= builder->policy.limits.bytes ||
           writer->info.entry_count >= builder->policy.limits.entry_count ||
           table_writer_is_full(writer);
}

static inline siftkv_status add(struct run_builder *builder, const struct entry *added)
{
    struct entry tombstone;
    if (UNLIKELY(entry_end_ms(added) <= builder->policy.now_ms)) {
        if (builder->policy.drops_tombstones) {
            return SIFTKV_OK;
        }
        /* An expired entry must go on hiding the older versions, or they would return. */
        tombstone = (struct entry){.key = added->key, .is_tombstone = true};
        added = &tombstone;
    }
    if (UNLIKELY(!builder->has_open_table)) {
        TRY(open_table(builder));
    }
    TRY(siftkv_table_writer_add(&builder->writer, added));
    return UNLIKELY(table_is_full(builder)) ? siftkv_builder_finish_table(builder) : SIFTKV_OK;
}

siftkv_status siftkv_builder_add(struct run_builder *builder, const struct entry *added)
{
    return add(builder, added);
}

static siftkv_status add_all(struct run_builder *builder, struct iterator *entries)
{
    const struct run_policy *const policy = &builder->policy;
    uint64_t unreported_count = 0;
    siftkv_status status = entries->seek(entries, NULL, FORWARD);
    for (; status == SIFTKV_OK; status = entries->step(entries)) {
        if (++unreported_count == ENTRIES_PER_REPORT) {
            unreported_count = 0;
            TRY(siftkv_meter_advance(policy->progress, ENTRIES_PER_REPORT));
        }
        if (UNLIKELY(!builder->has_open_table) && policy->rest &&
            builder->written_bytes >= MAX(policy->enough_bytes, 1)) {
            return siftkv_buffer_assign(policy->rest, entries->current->key);
        }
        TRY(add(builder, entries->current));
    }
    TRY(end_is_ok(status));
    TRY(siftkv_builder_finish_table(builder));
    return siftkv_meter_advance(policy->progress, unreported_count);
}

siftkv_status siftkv_build_run(struct store *store, const struct run_policy *policy,
                               struct iterator *entries, struct run *built)
{
    struct run_builder builder = {.store = store, .built = built, .policy = *policy};
    const siftkv_status status = add_all(&builder, entries);
    siftkv_builder_abandon(&builder, true);
    return status;
}
