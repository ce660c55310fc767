/* What a user can ask about the store itself: its counters, its files, and the steps of a lookup.
 */
#include "engine/compaction/compact.h"
#include "engine/read/get.h"
#include "engine/write/headroom.h"

/* ---- Stats ---- */

static void add_counters(const struct store *store, siftkv_stats *stats)
{
    const size_t slot_count = siftkv_thread_number_limit();
    for (const struct reader_slot *slot = store->slots; slot < store->slots + slot_count; slot++) {
        const uint64_t rejections = slot->filter_rejections;
        stats->lookups += slot->lookups;
        stats->false_positives += slot->false_positives;
        stats->filter_rejections += rejections;
        stats->filter_probes += rejections + slot->filter_passes;
        stats->block_reads += slot->block_reads;
        stats->cache_hits += slot->cache_hits;
    }
    stats->cache_bytes = siftkv_cache_bytes(store->cache);
    stats->loaded_bytes = store->budget.loaded_bytes;
    stats->bytes_written = store->home.bytes_written;
    stats->writes = store->counters.writes;
    stats->syncs = store->counters.syncs;
    stats->flushes = store->counters.flushes;
    stats->compaction_steps = store->counters.compaction_steps;
    stats->stalls = store->counters.stalls;
    stats->stall_ns = store->counters.stall_ns;
}

static uint64_t index_bytes(const struct table_info *info)
{
    return siftkv_index_bytes(info) + table_top_index_size(info);
}

static void add_sizes(const struct moment *moment, siftkv_stats *stats)
{
    const struct view *const view = moment->view;
    const struct totals tables = siftkv_view_total(view, 0, view->run_count);
    stats->entry_count = tables.entry_count;
    stats->file_count = tables.file_count;
    stats->run_count = view->run_count;
    stats->disk_bytes = tables.bytes;
    stats->filter_bytes = tables.filter_bytes;
    for (struct walk at = {.view = view}; next_table(&at);) {
        stats->index_bytes += index_bytes(&at.table->contents.info);
    }
    for (size_t i = 0; i < view->log_count; i++) {
        const struct memtable *const entries = &view->logs[i]->entries;
        const log_mark mark = moment_mark(moment, i);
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
    struct moment moment;
    TRY(siftkv_hold_moment(db, &moment));
    siftkv_stats known = {.struct_size = size};
    add_counters(db->store, &known);
    add_sizes(&moment, &known);
    known.compaction_due_bytes = siftkv_compaction_due_bytes(db->store, moment.view);
    known.room_bytes = siftkv_room_bytes(db->store, moment.view);
    siftkv_view_release(moment.view);
    memset(stats, 0, size);
    memcpy(stats, &known, MIN(size, sizeof known));
    return SIFTKV_OK;
}

/* ---- Files ---- */

static siftkv_file_info describe_table(const struct table_file *table, const char *name,
                                       size_t run_index)
{
    const struct table_info *const info = &table->contents.info;
    const double bits_per_key = (double)(8 * table_filter_bytes(info)) / (double)info->entry_count;

    return (siftkv_file_info){
        .name = name,
        .run = run_index,
        .smallest_key = info->smallest,
        .largest_key = info->largest,
        .entry_count = info->entry_count,
        .deletion_count = info->tombstone_count,
        .disk_bytes = table->size,
        .filter_bytes = table_filter_bytes(info),
        .index_bytes = index_bytes(info),
        .probe_count = table_has_fuse(info) ? FUSE_ARITY : info->bloom.probe_count,
        .filter_bits_per_key = bits_per_key,
        .expected_rate = siftkv_table_filter_rate(info),
        .filtering = table_filtering(info),
        .prefix_size = info->prefix_size,
        .expiring_count = info->expiry.count,
    };
}

siftkv_status siftkv_list_files(siftkv *db, siftkv_file_fn report, void *context)
{
    REQUIRE(report);
    struct moment moment;
    TRY(siftkv_hold_moment(db, &moment));
    for (struct walk at = {.view = moment.view}; next_table(&at);) {
        const struct file_name name = table_file_name(at.table);
        const siftkv_file_info description = describe_table(at.table, name.text, at.run_index);
        report(context, &description);
    }
    siftkv_view_release(moment.view);
    return SIFTKV_OK;
}

/* ---- Explain listens to a real lookup, and tells the caller what each place said ---- */

struct explanation {
    const struct view *view;
    siftkv_slice key;
    size_t told_run_count; /* from the newest */
    struct reading reading;
    bool is_settled;
    siftkv_step_fn report;
    void *context;
};

/* A lookup never sees the runs that have no table for its key. This reports those up to the next
 * that has one. */
static void pass_runs_out_of_range(struct explanation *explanation)
{
    const struct view *const view = explanation->view;
    for (; explanation->told_run_count < view->run_count; explanation->told_run_count++) {
        const size_t run = explanation->told_run_count;
        if (siftkv_run_part_at(&view->runs[run], explanation->key)) {
            return;
        }
        explanation->report(explanation->context,
                            &(siftkv_step){.outcome = SIFTKV_STEP_OUT_OF_RANGE,
                                           .run = run,
                                           .filtering = SIFTKV_FILTER_NONE});
    }
}

static void describe_filter(const struct lookup *lookup, const struct loaded_filter *filter,
                            siftkv_step *step)
{
    const struct table *const table = *lookup->tables;
    step->filtering = table_filtering(&table->info);
    const bool was_asked = lookup->filter_has_passed || step->outcome == SIFTKV_STEP_REJECTED;
    if (was_asked && table_has_bloom(&table->info)) {
        const blocked_spot spot = filter_bloom_spot(&table->info, filter, lookup->hash);
        step->filter_block = filter->bytes + spot.offset;
        step->probe_count = table->info.bloom.probe_count;
        for (uint32_t probe = 0; probe < step->probe_count; probe++) {
            step->probe_bits[probe] = (uint16_t)blocked_position(spot.pattern, probe);
        }
    }
}

static void tell(void *context, const struct lookup *lookup, siftkv_step_outcome outcome)
{
    struct explanation *const explanation = context;
    const struct view *const view = explanation->view;
    struct file_name name;
    siftkv_step step = {.outcome = outcome,
                        .in_memtable = lookup->log_index < view->log_count,
                        .filtering = SIFTKV_FILTER_NONE};
    if (step.in_memtable) {
        name = siftkv_name_of(LOG_FILE, view->logs[lookup->log_index]->info.number);
        step.run = lookup->log_index;
    } else {
        pass_runs_out_of_range(explanation);
        name = siftkv_name_of(TABLE_FILE, (*lookup->tables)->info.number);
        step.run = explanation->told_run_count++;
        describe_filter(lookup, explanation->reading.last_filter, &step);
    }
    step.file = name.text;
    explanation->is_settled = lookup->is_answered;
    explanation->report(explanation->context, &step);
}

siftkv_status siftkv_explain(siftkv *db, siftkv_slice key, siftkv_step_fn report, void *context)
{
    REQUIRE(report);
    TRY(check_slice(key));
    struct moment moment;
    TRY(siftkv_hold_moment(db, &moment));
    struct reader_slot uncounted = {.view = NULL};
    struct explanation explanation = {.view = moment.view,
                                      .key = key,
                                      .reading = reading_of(db, moment, &uncounted),
                                      .report = report,
                                      .context = context};
    explanation.reading.loads = LOAD_NOW;
    explanation.reading.trace = tell;
    explanation.reading.trace_context = &explanation;

    /* Not a read section, because the callback may make lookups of its own. */
    struct lookup lookup = start_lookup(moment.view, key, NULL);
    begin_visit(&db->store->budget);
    const siftkv_status status = siftkv_finish_lookup(&explanation.reading, &lookup);
    end_visit(&db->store->budget);
    if (status >= 0 && !explanation.is_settled) {
        pass_runs_out_of_range(&explanation);
    }
    siftkv_view_release(moment.view);
    return status;
}
