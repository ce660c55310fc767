#include "engine/upkeep/wreck.h"

#include <stdio.h>
#include <stdlib.h>

#include "engine/os/random.h"
#include "engine/write/run_builder.h"
#include "sst/merge.h"
#include "sst/table_check.h"

static siftkv_status keep_copy(wreck *of, const file *kept, const char *name)
{
    directory *const home = &of->in->home;
    if (!of->damaged.fs) {
        TRY(siftkv_directory_open(home->fs, home, DAMAGED_NAME, true, &of->damaged));
    }
    /* An earlier repair may have kept another file of this name. */
    uint64_t unique = 0;
    TRY(random_number(&unique));
    char new_name[64];
    (void)snprintf(new_name, sizeof new_name, "%s.%08" PRIx32, name, (uint32_t)unique);
    TRY(siftkv_file_link(kept, name, &of->damaged, new_name));
    TRY(siftkv_directory_sync(&of->damaged));
    REPORT(&of->watching, SIFTKV_FINDING_SET_ASIDE, "%s: kept as %s/%s", kept->bytes.name,
           of->damaged.path.data, new_name);
    return SIFTKV_OK;
}

siftkv_status siftkv_set_aside(wreck *of, const char *name)
{
    file kept;
    siftkv_status status = siftkv_file_open(&of->in->home, name, OPEN_READ, &kept);
    if (status == SIFTKV_OK) {
        status = keep_copy(of, &kept, name);
    } else if (status == SIFTKV_CORRUPT) {
        status = SIFTKV_OK;
    }
    siftkv_file_close(&kept);
    return status;
}

siftkv_status siftkv_examine_table(wreck *of, table_file *examined, bool *is_damaged)
{
    siftkv_status status =
        examined->disk.in ? SIFTKV_OK
                          : siftkv_table_file_open(examined, &of->in->home, SIFTKV_ACCESS_PREAD);
    if (status == SIFTKV_OK) {
        status = siftkv_table_check(&examined->contents);
        siftkv_table_unload(&examined->contents);
    }
    *is_damaged = status == SIFTKV_CORRUPT;
    of->last_sequence = MAX(of->last_sequence, examined->contents.info.sequence);
    TRY(*is_damaged ? SIFTKV_OK : status);
    if (*is_damaged && examined->disk.in) {
        TRY(siftkv_set_aside(of, strrchr(examined->disk.bytes.name, '/') + 1));
    }
    return meter_advance(&of->watching.progress, examined->size);
}

static void report_gap(void *context, const source *in, uint64_t start, uint64_t end)
{
    wreck *const of = context;
    of->gap_count++;
    REPORT(&of->watching, SIFTKV_FINDING_MAY_BE_LOST,
           "%s: offset %" PRIu64 ": the entries in %" PRIu64 " bytes cannot be read", in->name,
           start, end - start);
}

siftkv_status siftkv_salvage_table(wreck *of, const table_file *damaged, iterator *merge)
{
    if (!damaged->disk.in) {
        of->gap_count++;
        REPORT(&of->watching, SIFTKV_FINDING_MAY_BE_LOST, "%s: its %" PRIu64 " entries are gone",
               damaged->disk.bytes.name, damaged->contents.info.entry_count);
        return SIFTKV_OK;
    }
    iterator *entries = NULL;
    TRY(siftkv_table_salvage(&damaged->contents, report_gap, of, &entries));
    return siftkv_merge_add(merge, entries);
}

siftkv_status siftkv_add_table_remnant(wreck *of, table_file *added, bool is_damaged)
{
    TRY(buffer_append(&of->remnants, &(remnant){added, NULL, is_damaged}, sizeof(remnant)));
    add_reference(&added->references);
    return SIFTKV_OK;
}

static siftkv_status salvage_log(wreck *of, log_file *damaged)
{
    const uint64_t damage_offset = damaged->sound_size;
    if (damaged->disk.in) {
        TRY(siftkv_set_aside(of, siftkv_name_of(LOG_FILE, damaged->info.number).text));
        TRY(siftkv_log_salvage(damaged));
    }
    of->gap_count++;
    REPORT(&of->watching, SIFTKV_FINDING_MAY_BE_LOST,
           "%s: offset %" PRIu64 ": some of the writes from here on cannot be read",
           damaged->disk.bytes.name, damage_offset);
    return SIFTKV_OK;
}

siftkv_status siftkv_add_log_remnant(wreck *of, log_file *added, uint64_t synced_size)
{
    siftkv_status status = siftkv_log_open(added, &of->in->home, OPEN_READ);
    if (status == SIFTKV_OK) {
        status = siftkv_log_replay(added, synced_size);
    }
    TRY(status == SIFTKV_CORRUPT ? salvage_log(of, added) : status);
    of->last_sequence = MAX(of->last_sequence, added->next_sequence - 1);
    TRY(buffer_append(&of->remnants, &(remnant){.log = added}, sizeof(remnant)));
    add_reference(&added->references);
    return SIFTKV_OK;
}

static remnant *remnants_of(const wreck *of, size_t *count)
{
    *count = of->remnants.size / sizeof(remnant);
    return (void *)of->remnants.data;
}

static uint64_t sequence_of(const remnant *of)
{
    return of->table ? of->table->contents.info.sequence : of->log->next_sequence - 1;
}

static int compare_newest_first(const void *a, const void *b)
{
    return (sequence_of(a) < sequence_of(b)) - (sequence_of(a) > sequence_of(b));
}

static siftkv_status add_remnant(wreck *of, const remnant *added, totals *sum, iterator *merge)
{
    if (added->log) {
        memtable *const entries = &added->log->entries;
        sum->entry_count += siftkv_memtable_count(entries, entries->used);
        return siftkv_memtable_iterate(entries, &of->in->sorting_mutex, entries->used,
                                       (key_range){0}, merge);
    }
    sum->bytes += added->table->size;
    sum->entry_count += added->table->contents.info.entry_count;
    if (added->is_damaged) {
        return siftkv_salvage_table(of, added->table, merge);
    }
    iterator *entries = NULL;
    TRY(siftkv_table_iterate(&added->table->contents, &entries));
    return siftkv_merge_add(merge, entries);
}

static siftkv_status merge_into(wreck *of, iterator **merge, run *built)
{
    size_t count = 0;
    remnant *const remnants = remnants_of(of, &count);
    if (count > 0) {
        qsort(remnants, count, sizeof *remnants, compare_newest_first);
    }
    totals coming = {.sequence = of->last_sequence};
    TRY(siftkv_merge_open(merge));
    for (size_t i = 0; i < count; i++) {
        TRY(add_remnant(of, &remnants[i], &coming, *merge));
    }
    const size_t run_count = of->draft->run_count;
    recipe how = siftkv_recipe(of->in, of->draft, run_count, run_count, coming);
    /* If this repair is cut short, the next must not find values without their deletions. */
    how.drops_deletions = false;
    how.progress = &of->watching.progress;
    how.progress->total += coming.entry_count;
    TRY(siftkv_build_run(of->in, &how, *merge, built));
    return siftkv_view_add_run(of->draft, built);
}

siftkv_status siftkv_merge_remnants(wreck *of)
{
    iterator *merge = NULL;
    run built = {0};
    const siftkv_status status = merge_into(of, &merge, &built);
    iterator_close(merge);
    siftkv_run_free(&built);
    return status;
}

void siftkv_free_remnants(wreck *of)
{
    size_t count = 0;
    const remnant *const remnants = remnants_of(of, &count);
    for (size_t i = 0; i < count; i++) {
        siftkv_table_file_release(remnants[i].table);
        siftkv_log_release(remnants[i].log);
    }
    siftkv_buffer_free(&of->remnants);
}
