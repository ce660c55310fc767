#include "engine/build/run_builder.h"

#include <math.h>

#include "engine/state/commit.h"
#include "engine/state/room.h"
#include "engine/state/sharing.h"
#include "engine/tuning.h"

/* ---- The policy ---- */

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
                  .piece_block_count = PIECE_BLOCK_COUNT,
                  .lz4 = settings->has_lz4,
                  .ends_blocks_early = !settings->has_lz4},
        .limits = siftkv_table_limits(store, whole_store),
        .drops_tombstones = end == view->run_count,
    };
}

/* ---- Writing ---- */

enum { ENTRIES_PER_REPORT = 1 << 14 };

struct builder {
    struct sink sink; /* first, so that its function can find the rest */
    uint64_t written_bytes;
    struct store *store;
    const struct run_policy *policy;
    struct iterator *entries;
    const struct entry *entry; /* the next to write, or NULL at the end */
    struct entry tombstone;    /* in place of one that has expired */
    uint64_t unreported_count;
    struct file disk;
    struct table_writer writer;
    struct table_file *finished;
};

static siftkv_status append_within_room(struct sink *sink, const void *data, size_t size)
{
    struct builder *const builder = (struct builder *)sink;
    const struct run_policy *const policy = builder->policy;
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

/* Takes the result of a seek or step, and goes on to an entry that is to be kept. */
static inline siftkv_status arrive(struct builder *builder, siftkv_status status)
{
    for (; status == SIFTKV_OK; status = builder->entries->step(builder->entries)) {
        if (++builder->unreported_count == ENTRIES_PER_REPORT) {
            builder->unreported_count = 0;
            TRY(siftkv_meter_advance(builder->policy->progress, ENTRIES_PER_REPORT));
        }
        builder->entry = builder->entries->current;
        if (entry_end_ms(builder->entry) > builder->policy->now_ms) {
            return SIFTKV_OK;
        }
        /* An expired entry must go on hiding the older versions, or they would return. */
        if (!builder->policy->drops_tombstones) {
            builder->tombstone = (struct entry){.key = builder->entry->key, .is_tombstone = true};
            builder->entry = &builder->tombstone;
            return SIFTKV_OK;
        }
    }
    builder->entry = NULL;
    return end_is_ok(status);
}

/* A table must not end smaller than it seemed, or compaction would join such tables for ever. */
static bool table_has_room(const struct builder *builder)
{
    const uint64_t size = builder->policy->style.lz4 ? table_writer_settled_size(&builder->writer)
                                                     : table_writer_size(&builder->writer);
    const struct table_limits *const limits = &builder->policy->limits;
    return size < limits->bytes &&
           (builder->writer.info.entry_count < limits->entry_count || size < limits->least_bytes) &&
           !siftkv_table_writer_is_full(&builder->writer);
}

static siftkv_status write_table(struct builder *builder, struct run *built)
{
    const struct file_name name = siftkv_name_of(TABLE_FILE, builder->writer.info.number);
    TRY(siftkv_file_open(&builder->store->home, name.text, OPEN_CREATE, &builder->disk));
    if (builder->policy->is_scratch) {
        builder->disk.writeback_start = UINT64_MAX; /* with luck it never reaches the disk */
    }
    do {
        TRY(siftkv_table_writer_add(&builder->writer, builder->entry));
        TRY(arrive(builder, builder->entries->step(builder->entries)));
    } while (builder->entry && table_has_room(builder));
    TRY(siftkv_table_writer_finish(&builder->writer));
    if (!builder->policy->is_scratch) {
        TRY(siftkv_file_sync(&builder->disk));
    }

    TRY(siftkv_table_file_new(&builder->writer.info, builder->disk.bytes.size, &builder->finished));
    builder->finished->is_scratch = builder->policy->is_scratch;
    TRY(siftkv_table_file_open(builder->finished, &builder->store->home,
                               builder->policy->is_scratch ? SIFTKV_ACCESS_PREAD
                                                           : builder->store->options.access));
    return siftkv_run_add(built, builder->finished, (struct key_range){0});
}

static siftkv_status add_table(struct builder *builder, struct run *built)
{
    uint64_t number = 0;
    TRY(siftkv_claim_file_number(builder->store, &number));
    builder->writer = (struct table_writer){
        .sink = &builder->sink, .style = builder->policy->style, .info = builder->policy->stamp};
    builder->writer.info.number = number;
    builder->finished = NULL;
    const siftkv_status status = write_table(builder, built);
    siftkv_table_file_release(builder->finished);
    siftkv_table_writer_free(&builder->writer);
    siftkv_file_close(&builder->disk);
    if (status != SIFTKV_OK || builder->policy->is_scratch) {
        siftkv_discard_file(builder->store, TABLE_FILE, number);
    }
    return status;
}

siftkv_status siftkv_build_run(struct store *store, const struct run_policy *policy,
                               struct iterator *entries, struct run *built)
{
    struct builder builder = {
        .sink = {append_within_room}, .store = store, .policy = policy, .entries = entries};
    TRY(arrive(&builder, entries->seek(entries, NULL, FORWARD)));
    while (builder.entry) {
        TRY(add_table(&builder, built));
        if (builder.entry && policy->rest && builder.written_bytes >= policy->enough_bytes) {
            return siftkv_buffer_assign(policy->rest, builder.entry->key);
        }
    }
    return siftkv_meter_advance(policy->progress, builder.unreported_count);
}
