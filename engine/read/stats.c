/* Counters and sizes, of the store and of each file. */
#include "engine/read/moment.h"

static void add_counters(const store *of, siftkv_stats *stats)
{
    const size_t slot_count = siftkv_thread_number_limit();
    for (const reader_slot *slot = of->slots; slot < of->slots + slot_count; slot++) {
        const uint64_t rejections = slot->filter_rejections;
        stats->lookups += slot->lookups;
        stats->false_positives += slot->false_positives;
        stats->filter_rejections += rejections;
        stats->filter_probes += rejections + slot->filter_passes;
        stats->block_reads += slot->block_reads;
    }
    stats->bytes_written = of->home.bytes_written;
}

static siftkv_status add_index_bytes(void *context, table_file *counted, size_t run_index)
{
    (void)run_index;
    ((siftkv_stats *)context)->index_bytes += siftkv_table_index_bytes(&counted->contents.info);
    return SIFTKV_OK;
}

static void add_sizes(const moment *at, siftkv_stats *stats)
{
    const view *const files = at->files;
    const totals tables = siftkv_view_total(files, 0, files->run_count);
    stats->entry_count = tables.entry_count;
    stats->file_count = tables.file_count;
    stats->run_count = files->run_count;
    stats->disk_bytes = tables.bytes;
    stats->filter_bytes = tables.filter_bytes;
    (void)siftkv_view_each_table(files, add_index_bytes, stats);
    for (size_t i = 0; i < files->log_count; i++) {
        const memtable *const entries = &files->logs[i]->entries;
        const log_mark mark = moment_mark(at, i);
        stats->entry_count += siftkv_memtable_count(entries, mark_limit(mark));
        stats->disk_bytes += mark_size(mark);
        stats->memtable_bytes += siftkv_memtable_bytes(entries, mark_limit(mark));
    }
}

siftkv_status siftkv_read_stats(siftkv *db, siftkv_stats *stats)
{
    REQUIRE(stats);
    const size_t size = stats->struct_size;
    const size_t first_version_size = offsetof(siftkv_stats, memtable_bytes) + sizeof(uint64_t);
    if (size < first_version_size || size > MAX_STRUCT_SIZE) {
        return FAIL(SIFTKV_INVALID, "struct_size is %zu; start from SIFTKV_STATS_INIT", size);
    }
    moment now;
    TRY(siftkv_moment_hold(db, &now));
    siftkv_stats known = {.struct_size = size};
    add_counters(db->shared, &known);
    add_sizes(&now, &known);
    siftkv_view_release(now.files);
    memset(stats, 0, size);
    memcpy(stats, &known, MIN(size, sizeof known));
    return SIFTKV_OK;
}

typedef struct {
    siftkv_file_fn visit;
    void *context;
    size_t run_count;
} listing;

static siftkv_status describe_table(void *context, table_file *described, size_t run_index)
{
    const listing *const to = context;
    const table_info *const info = &described->contents.info;
    const file_name name = table_file_name(described);
    const double bits_per_key = (double)(8 * table_filter_bytes(info)) / (double)info->entry_count;
    const uint32_t probe_count = info->filter.probe_count;
    const siftkv_file_info description = {
        .name = name.text,
        .run = to->run_count - 1 - run_index,
        .smallest_key = info->smallest,
        .largest_key = info->largest,
        .entry_count = info->entry_count,
        .deletion_count = info->deletion_count,
        .disk_bytes = described->size,
        .filter_bytes = table_filter_bytes(info),
        .index_bytes = siftkv_table_index_bytes(info),
        .probe_count = probe_count,
        .filter_bits_per_key = bits_per_key,
        .expected_rate = probe_count > 0 ? siftkv_blocked_rate(bits_per_key, probe_count) : 1,
    };
    to->visit(to->context, &description);
    return SIFTKV_OK;
}

siftkv_status siftkv_list_files(siftkv *db, siftkv_file_fn visit, void *context)
{
    REQUIRE(visit);
    moment now;
    TRY(siftkv_moment_hold(db, &now));
    listing to = {visit, context, now.files->run_count};
    const siftkv_status status = siftkv_view_each_table(now.files, describe_table, &to);
    siftkv_view_release(now.files);
    return status;
}
