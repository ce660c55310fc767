/* Repair by the manifest. */
#include "engine/upkeep/wreck.h"
#include "engine/write/run_builder.h"
#include "sst/merge.h"

static bool strays(const run *salvaged, const table_file *from)
{
    return compare_keys(salvaged->parts[0].from, from->contents.info.smallest) < 0 ||
           compare_keys(salvaged->parts[salvaged->count - 1].to, table_file_end(from)) > 0;
}

/* Writes what is sound in a table anew, with a fresh index and filter. */
static siftkv_status rewrite_table(wreck *of, size_t run_index, const table_file *damaged,
                                   iterator **merge, run *built)
{
    totals coming = siftkv_view_total(of->manifest, run_index, run_index + 1);
    coming.sequence = damaged->contents.info.sequence;
    recipe how = siftkv_recipe(of->in, of->manifest, run_index, run_index + 1, coming);
    how.drops_deletions = false;
    const size_t gap_count = of->gap_count;
    TRY(siftkv_merge_open(merge));
    TRY(siftkv_salvage_table(of, damaged, *merge));
    TRY(siftkv_build_run(of->in, &how, *merge, built));
    if (built->count > 0 && strays(built, damaged)) {
        of->gap_count++;
        REPORT(&of->watching, SIFTKV_FINDING_MAY_BE_LOST,
               "%s: keys outside its recorded range are left out", damaged->disk.bytes.name);
    }
    if (built->count > 0) {
        REPORT(&of->watching, SIFTKV_FINDING_REBUILT, "%s: written anew from %s of its blocks",
               damaged->disk.bytes.name, of->gap_count == gap_count ? "all" : "the rest");
    }
    return SIFTKV_OK;
}

/* Puts the salvaged entries wherever the run had a part of the damaged table. */
static siftkv_status replace_parts(const run *old, const table_file *damaged, const run *salvaged,
                                   run *mended)
{
    for (size_t i = 0; i < old->count; i++) {
        const part *const next = &old->parts[i];
        const key_range bounds = {&next->from, &next->to};
        TRY(next->file == damaged ? siftkv_run_add_all(mended, salvaged, bounds)
                                  : siftkv_run_add(mended, next->file, bounds));
    }
    return SIFTKV_OK;
}

static siftkv_status mend_table(void *context, table_file *listed, size_t run_index)
{
    wreck *const of = context;
    bool is_damaged = false;
    TRY(siftkv_examine_table(of, listed, &is_damaged));
    if (!is_damaged) {
        return SIFTKV_OK;
    }
    iterator *merge = NULL;
    run salvaged = {0};
    run old = of->draft->runs[run_index];
    of->draft->runs[run_index] = (run){.is_draining = old.is_draining};
    siftkv_status status = rewrite_table(of, run_index, listed, &merge, &salvaged);
    iterator_close(merge);
    if (status == SIFTKV_OK) {
        status = replace_parts(&old, listed, &salvaged, &of->draft->runs[run_index]);
    }
    siftkv_run_free(&old);
    siftkv_run_free(&salvaged);
    return status;
}

siftkv_status siftkv_mend_from_manifest(wreck *of)
{
    const view *const listed = of->manifest;
    TRY(siftkv_view_draft(listed, &of->draft));
    of->watching.progress.total += siftkv_view_total(listed, 0, listed->run_count).bytes;
    TRY(siftkv_view_each_table(listed, mend_table, of));
    while (of->draft->log_count > 0) {
        const size_t oldest = of->draft->log_count - 1;
        TRY(siftkv_add_log_remnant(of, listed->logs[oldest], listed->synced_sizes[oldest]));
        siftkv_view_drop_oldest_log(of->draft);
    }
    return SIFTKV_OK;
}
