/* Setting damaged files aside, reading what is sound in them, and merging that into a run. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/build/run_builder.h"
#include "engine/os/random.h"
#include "engine/repair/repair.h"
#include "sst/base/memory.h"
#include "sst/merge.h"
#include "sst/table.h"
#include "sst/table_iterator.h"

static siftkv_status keep_copy(struct repair *repair, const struct file *kept, const char *name)
{
    struct directory *const home = &repair->store->home;
    if (!repair->damaged.fs) {
        TRY(siftkv_directory_open_for_copies(home, home, DAMAGED_NAME, &repair->damaged));
    }
    /* An earlier repair may have kept another file of this name. */
    uint64_t unique = 0;
    TRY(random_number(&unique));
    char new_name[64];
    (void)snprintf(new_name, sizeof new_name, "%s.%08" PRIx32, name, (uint32_t)unique);
    TRY(siftkv_file_link(kept, name, &repair->damaged, new_name));
    TRY(siftkv_directory_sync(&repair->damaged));
    REPORT(&repair->observer, SIFTKV_FINDING_SET_ASIDE, "%s: kept as %s/%s", kept->bytes.name,
           repair->damaged.path.data, new_name);
    return SIFTKV_OK;
}

siftkv_status siftkv_set_aside(struct repair *repair, const char *name)
{
    struct file kept;
    siftkv_status status = siftkv_file_open(&repair->store->home, name, OPEN_READ, &kept);
    if (status == SIFTKV_OK) {
        status = keep_copy(repair, &kept, name);
    } else if (status == SIFTKV_CORRUPT) {
        status = SIFTKV_OK;
    }
    siftkv_file_close(&kept);
    return status;
}

siftkv_status siftkv_examine_table(struct repair *repair, struct table_file *table,
                                   bool *is_damaged)
{
    siftkv_status status =
        table->disk.directory
            ? SIFTKV_OK
            : siftkv_table_file_open(table, &repair->store->home, SIFTKV_ACCESS_PREAD);
    if (status == SIFTKV_OK) {
        status = siftkv_table_check(&table->contents);
    }
    *is_damaged = status == SIFTKV_CORRUPT;
    repair->last_sequence = MAX(repair->last_sequence, table->contents.info.sequence);
    TRY(*is_damaged ? SIFTKV_OK : status);
    if (*is_damaged && table->disk.directory) {
        TRY(siftkv_set_aside(repair, strrchr(table->disk.bytes.name, '/') + 1));
    }
    return siftkv_meter_advance(&repair->observer.progress, table->size);
}

siftkv_status siftkv_start_merge(struct repair *repair)
{
    iterator_close(repair->merge);
    repair->merge = NULL;
    siftkv_run_free(&repair->built);
    return siftkv_merge_open(&repair->merge);
}

/* ---- Reading a table ----
 *
 * A table keeps the keys that a compaction or a range delete has cut away from it. Only a manifest
 * or a receipt knows that those no longer count, and repair must not bring them back. */

/* An iterator that steps over what is cut away, because a damaged table cannot seek. */
struct uncut {
    struct iterator base;
    struct iterator *entries;
    const struct run *run;
    uint64_t number;
};

static siftkv_status skip_cut_keys(struct uncut *uncut, siftkv_status status)
{
    for (; status == SIFTKV_OK; status = uncut->entries->step(uncut->entries)) {
        uncut->base.current = uncut->entries->current;
        const struct part *const part = siftkv_run_part_at(uncut->run, uncut->base.current->key);
        if (part && part->file->contents.info.number == uncut->number) {
            break;
        }
    }
    return status;
}

static siftkv_status uncut_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    struct uncut *const uncut = (struct uncut *)self;
    return skip_cut_keys(uncut, uncut->entries->seek(uncut->entries, key, way));
}

static siftkv_status uncut_step(struct iterator *self)
{
    struct uncut *const uncut = (struct uncut *)self;
    return skip_cut_keys(uncut, uncut->entries->step(uncut->entries));
}

static void uncut_close(struct iterator *self)
{
    iterator_close(((struct uncut *)self)->entries);
    siftkv_release(self);
}

static const struct run *find_run_that_cuts(const struct view *record, uint64_t number)
{
    for (struct walk at = {.view = record}; record && next_part(&at);) {
        if (at.table->contents.info.number == number && !part_is_whole(at.part)) {
            return &record->runs[at.run_index];
        }
    }
    return NULL;
}

/* Adds the entries of table `number` to the merge, less those that the newest record shows to be
 * cut away. Takes over `entries`, even if it fails. */
static siftkv_status merge_add_uncut(struct repair *repair, struct iterator *entries,
                                     uint64_t number)
{
    const struct run *const run = find_run_that_cuts(newest_record(repair), number);
    if (!run) {
        return siftkv_merge_add(repair->merge, entries);
    }
    struct uncut *const uncut = siftkv_allocate(1, sizeof *uncut);
    if (!uncut) {
        iterator_close(entries);
        return FAIL_NO_MEMORY();
    }
    *uncut = (struct uncut){
        {.seek = uncut_seek, .step = uncut_step, .close = uncut_close}, entries, run, number};
    return siftkv_merge_add(repair->merge, &uncut->base);
}

static void report_gap(void *context, const struct source *source, uint64_t start, uint64_t end)
{
    struct repair *const repair = context;
    repair->gap_count++;
    REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST,
           "%s: offset %" PRIu64 ": the entries in %" PRIu64 " bytes cannot be read", source->name,
           start, end - start);
}

siftkv_status siftkv_salvage_table(struct repair *repair, const struct table_file *damaged)
{
    if (!damaged->disk.directory) {
        repair->gap_count++;
        REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST,
               "%s: its %" PRIu64 " entries are gone", damaged->disk.bytes.name,
               damaged->contents.info.entry_count);
        return SIFTKV_OK;
    }
    struct iterator *entries = NULL;
    TRY(siftkv_table_salvage(&damaged->contents, report_gap, repair, &entries));
    return merge_add_uncut(repair, entries, damaged->contents.info.number);
}

/* ---- Merging the remnants ---- */

static siftkv_status salvage_log(struct repair *repair, struct log_file *damaged)
{
    const uint64_t damage_offset = damaged->sound_size;
    if (damaged->disk.directory) {
        TRY(siftkv_set_aside(repair, siftkv_name_of(LOG_FILE, damaged->info.number).text));
        TRY(siftkv_log_salvage(damaged));
    }
    repair->gap_count++;
    REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST,
           "%s: offset %" PRIu64 ": some of the writes from here on cannot be read",
           damaged->disk.bytes.name, damage_offset);
    return SIFTKV_OK;
}

siftkv_status siftkv_examine_log(struct repair *repair, struct log_file *log, uint64_t synced_size)
{
    siftkv_status status = siftkv_open_log_in(&repair->store->home, log, OPEN_READ);
    if (status == SIFTKV_OK) {
        status = siftkv_log_replay(log, synced_size);
    }
    TRY(status == SIFTKV_CORRUPT ? salvage_log(repair, log) : status);
    repair->last_sequence = MAX(repair->last_sequence, log->next_sequence - 1);
    return SIFTKV_OK;
}

static uint64_t sequence_of(const struct remnant *remnant)
{
    return remnant->table ? remnant->table->contents.info.sequence
                          : remnant->log->next_sequence - 1;
}

static int compare_newest_first(const void *a, const void *b)
{
    return (sequence_of(a) < sequence_of(b)) - (sequence_of(a) > sequence_of(b));
}

static siftkv_status add_remnant(struct repair *repair, const struct remnant *added,
                                 struct totals *sum)
{
    if (added->log) {
        struct memtable *const entries = &added->log->entries;
        sum->entry_count += siftkv_memtable_count(entries, entries->used);
        return siftkv_memtable_iterate(entries, &repair->store->sorting_locks, entries->used,
                                       (struct key_range){0}, repair->merge);
    }
    sum->bytes += added->table->size;
    sum->entry_count += added->table->contents.info.entry_count;
    if (added->is_damaged) {
        return siftkv_salvage_table(repair, added->table);
    }
    struct iterator *entries = NULL;
    TRY(siftkv_table_iterate(&added->table->contents, &entries));
    return merge_add_uncut(repair, entries, added->table->contents.info.number);
}

siftkv_status siftkv_merge_remnants(struct repair *repair)
{
    qsort(repair->remnants, repair->remnant_count, sizeof *repair->remnants, compare_newest_first);
    struct totals coming = {.sequence = repair->last_sequence};
    TRY(siftkv_start_merge(repair));
    for (size_t i = 0; i < repair->remnant_count; i++) {
        TRY(add_remnant(repair, &repair->remnants[i], &coming));
    }
    struct run_policy policy = siftkv_run_policy(repair->store, repair->draft, 0, 0, coming);
    /* If this repair is cut short, the next must not find values without their tombstones. */
    policy.drops_tombstones = false;
    policy.progress = &repair->observer.progress;
    policy.progress->total += coming.entry_count;
    TRY(siftkv_build_run(repair->store, &policy, repair->merge, &repair->built));
    return siftkv_view_add_run(repair->draft, &repair->built);
}
