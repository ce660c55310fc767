#include "engine/repair/mend.h"

#include "engine/build/run_builder.h"
#include "sst/merge.h"

static bool strays(const struct run *salvaged, const struct table_file *table)
{
    return compare_keys(salvaged->parts[0].from, table->contents.info.smallest) < 0 ||
           compare_keys(salvaged->parts[salvaged->count - 1].to, table_file_end(table)) > 0;
}

/* Writes what is sound in a table anew, with a fresh index and filter. */
static siftkv_status rewrite_table(struct repair *repair, size_t run_index,
                                   const struct table_file *damaged, struct iterator **merge,
                                   struct run *built)
{
    struct totals coming = siftkv_view_total(repair->manifest, run_index, run_index + 1);
    coming.sequence = damaged->contents.info.sequence;
    struct run_policy policy =
        siftkv_run_policy(repair->store, repair->manifest, run_index, run_index + 1, coming);
    policy.drops_tombstones = false;
    const size_t gap_count = repair->gap_count;
    TRY(siftkv_merge_open(merge));
    TRY(siftkv_salvage_table(repair, damaged, *merge));
    TRY(siftkv_build_run(repair->store, &policy, *merge, built));
    if (built->count > 0 && strays(built, damaged)) {
        repair->gap_count++;
        REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST,
               "%s: keys outside its recorded range are left out", damaged->disk.bytes.name);
    }
    if (built->count > 0) {
        REPORT(&repair->observer, SIFTKV_FINDING_REBUILT, "%s: written anew from %s of its blocks",
               damaged->disk.bytes.name, repair->gap_count == gap_count ? "all" : "the rest");
    }
    return SIFTKV_OK;
}

/* Puts the salvaged entries wherever the run had a part of the damaged table. */
static siftkv_status replace_parts(const struct run *old, const struct table_file *damaged,
                                   const struct run *salvaged, struct run *mended)
{
    for (size_t i = 0; i < old->count; i++) {
        const struct part *const next = &old->parts[i];
        const struct key_range bounds = {&next->from, &next->to};
        TRY(next->file == damaged ? siftkv_run_add_all(mended, salvaged, bounds)
                                  : siftkv_run_add(mended, next->file, bounds));
    }
    return SIFTKV_OK;
}

static siftkv_status mend_table(void *context, struct table_file *listed, size_t run_index)
{
    struct repair *const repair = context;
    bool is_damaged = false;
    TRY(siftkv_examine_table(repair, listed, &is_damaged));
    if (!is_damaged) {
        return SIFTKV_OK;
    }
    struct iterator *merge = NULL;
    struct run salvaged = {0};
    struct run old = repair->draft->runs[run_index];
    repair->draft->runs[run_index] = (struct run){.is_draining = old.is_draining};
    siftkv_status status = rewrite_table(repair, run_index, listed, &merge, &salvaged);
    iterator_close(merge);
    if (status == SIFTKV_OK) {
        status = replace_parts(&old, listed, &salvaged, &repair->draft->runs[run_index]);
    }
    siftkv_run_free(&old);
    siftkv_run_free(&salvaged);
    return status;
}

/* They are most likely what a crash left, but where data is gone they might hold some of it. */
static siftkv_status set_aside_unlisted_files(struct repair *repair)
{
    for (size_t i = 0; i < repair->listing.count; i++) {
        const struct numbered_file file = repair->listing.files[i];
        if (!view_lists(repair->manifest, file.kind, file.number)) {
            TRY(siftkv_set_aside(repair, siftkv_name_of(file.kind, file.number).text));
        }
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_mend_from_manifest(struct repair *repair)
{
    const struct view *const listed = repair->manifest;
    TRY(siftkv_view_draft(listed, &repair->draft));
    repair->observer.progress.total += siftkv_view_total(listed, 0, listed->run_count).bytes;
    TRY(siftkv_view_each_table(listed, mend_table, repair));
    while (repair->draft->log_count > 0) {
        const size_t oldest = repair->draft->log_count - 1;
        TRY(siftkv_add_log_remnant(repair, listed->logs[oldest], listed->synced_sizes[oldest]));
        siftkv_view_drop_oldest_log(repair->draft);
    }
    return repair->gap_count > 0 ? set_aside_unlisted_files(repair) : SIFTKV_OK;
}
