/* A bulk load sorts its entries straight into tables, past the log and the memtable, and one commit
 * then gives those their place in the order. */
#include "engine/catalog/manifest.h"
#include "engine/compaction/compact.h"
#include "engine/read/moment.h"
#include "engine/write/batch.h"
#include "engine/write/commit.h"
#include "engine/write/flush.h"
#include "engine/write/run_builder.h"
#include "engine/write/sorter.h"
#include "sst/base/memory.h"
#include "sst/merge.h"

struct siftkv_loader {
    siftkv *db;
    bool replaces, has_ended;
    sorter entries;
    uint64_t key_count;
};

static bool swap_has_loader(store *of, bool has_loader)
{
    pthread_mutex_lock(&of->mutex);
    const bool before = of->has_loader;
    of->has_loader = has_loader;
    pthread_mutex_unlock(&of->mutex);
    return before;
}

siftkv_status siftkv_loader_open(siftkv *db, siftkv_load_mode mode, siftkv_loader **loader)
{
    REQUIRE(loader);
    *loader = NULL;
    TRY(siftkv_check_writable(db));
    if (mode != SIFTKV_LOAD_MERGE && mode != SIFTKV_LOAD_REPLACE) {
        return FAIL(SIFTKV_INVALID, "%d is not a load mode", (int)mode);
    }
    siftkv_loader *const opened = siftkv_allocate(1, sizeof *opened);
    if (!opened) {
        return FAIL_NO_MEMORY();
    }
    store *const shared = db->shared;
    if (swap_has_loader(shared, true)) {
        siftkv_release(opened);
        return FAIL(SIFTKV_BUSY, "%s: another loader is open", shared->home.path.data);
    }
    *opened = (siftkv_loader){
        .db = db,
        .replaces = mode == SIFTKV_LOAD_REPLACE,
        .entries = {.in = shared, .capacity = 2 * shared->options.write_buffer_bytes}};
    db->open_children++;
    *loader = opened;
    return SIFTKV_OK;
}

static siftkv_status check_usable(siftkv_loader *loader)
{
    TRY(siftkv_check_writable(loader->db));
    return loader->has_ended ? FAIL(SIFTKV_INVALID, "the load has already been committed or failed")
                             : SIFTKV_OK;
}

static siftkv_status end_load(siftkv_loader *loader, siftkv_status status)
{
    loader->has_ended = true;
    siftkv_sorter_free(&loader->entries);
    const bool disk_failed = status == SIFTKV_NO_SPACE || status == SIFTKV_IO_ERROR;
    return disk_failed ? siftkv_store_stop_on_failure(loader->db->shared, status) : status;
}

siftkv_status siftkv_loader_add(siftkv_loader *loader, siftkv_slice key, siftkv_slice value)
{
    REQUIRE(loader);
    TRY(check_usable(loader));
    const entry added = {key, value, false};
    TRY(siftkv_admit_entry(&added, &(size_t){0}));
    const siftkv_status status = siftkv_sorter_add(&loader->entries, &added);
    return status == SIFTKV_OK ? SIFTKV_OK : end_load(loader, status);
}

static siftkv_status write_tables(siftkv_loader *loader, run *built, iterator **merge)
{
    store *const shared = loader->db->shared;
    moment now;
    TRY(siftkv_moment_hold(loader->db, &now));
    const size_t run_count = now.files->run_count;
    recipe how = siftkv_recipe(shared, now.files, loader->replaces ? 0 : run_count, run_count,
                               loader->entries.added);
    siftkv_view_release(now.files);
    meter progress = meter_for(loader->db, loader->entries.added.entry_count);
    how.progress = &progress;
    how.stamp.load_id = shared->next_file_number++;

    TRY(siftkv_merge_open(merge));
    TRY(siftkv_sorter_iterate(&loader->entries, *merge));
    return siftkv_build_run(shared, &how, *merge, built);
}

/* The tables cannot say that they were committed, so a copy of the manifest does, in case repair
 * ever has to do without the original. The load stands even if this fails. */
static void write_receipt(store *of)
{
    pthread_mutex_lock(&of->commit_mutex);
    (void)siftkv_store_stop_on_failure(
        of, siftkv_manifest_write(&of->home, RECEIPT_NAME, of->handle.current, &(bool){false}));
    pthread_mutex_unlock(&of->commit_mutex);
}

static siftkv_status commit_tables(store *to, const run *built, bool replaces)
{
    pthread_mutex_lock(&to->write_mutex);
    siftkv_status status = replaces ? SIFTKV_OK : siftkv_compact_down_to(to, STALL_RUN_COUNT);
    if (status == SIFTKV_OK) {
        take_turn(&to->compaction_turn);
        status = siftkv_replace_logs(to, built, replaces);
        if (status == SIFTKV_OK) {
            write_receipt(to);
        }
        end_turn(&to->compaction_turn);
    }
    pthread_mutex_unlock(&to->write_mutex);
    return status;
}

siftkv_status siftkv_loader_commit(siftkv_loader *loader)
{
    REQUIRE(loader);
    TRY(check_usable(loader));
    store *const shared = loader->db->shared;
    run built = {0};
    iterator *merge = NULL;
    siftkv_status status = write_tables(loader, &built, &merge);
    iterator_close(merge);
    siftkv_sorter_free(&loader->entries);
    if (status == SIFTKV_OK) {
        status = commit_tables(shared, &built, loader->replaces);
    }
    if (status == SIFTKV_OK) {
        totals stored = {0};
        siftkv_run_total(&built, &stored);
        loader->key_count = stored.entry_count;
    }
    siftkv_finish_with_run(shared, &built, status);
    return end_load(loader, status);
}

uint64_t siftkv_loader_key_count(const siftkv_loader *loader)
{
    return loader ? loader->key_count : 0;
}

void siftkv_loader_close(siftkv_loader *loader)
{
    if (loader) {
        siftkv_sorter_free(&loader->entries);
        /* Options that were given for a dropped load are dropped with it, unless used otherwise. */
        loader->db->shared->has_new_settings = false;
        (void)swap_has_loader(loader->db->shared, false);
        loader->db->open_children--;
        siftkv_release(loader);
    }
}
