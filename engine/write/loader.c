/* A bulk load sorts its entries straight into tables, past the log and the memtable, and one commit
 * then gives those their place in the order. */
#include "engine/build/run_builder.h"
#include "engine/build/sorter.h"
#include "engine/state/commit.h"
#include "engine/state/readers.h"
#include "engine/write/batch.h"
#include "engine/write/headroom.h"
#include "engine/write/write.h"
#include "sst/base/memory.h"
#include "sst/merge.h"

struct siftkv_loader {
    siftkv *db;
    uint32_t member; /* the store's, unless a fork has come since */
    bool replaces, has_ended;
    struct sorter entries;
    uint64_t key_count;
};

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
    struct store *const store = db->store;
    if (atomic_exchange(&store->has_loader, true)) {
        siftkv_release(opened);
        return FAIL(SIFTKV_BUSY, "%s: another loader is open", store->home.path.data);
    }
    *opened = (siftkv_loader){.db = db,
                              .member = store->member,
                              .replaces = mode == SIFTKV_LOAD_REPLACE,
                              .entries = {.store = store,
                                          .capacity = MAX(2 * store->options.write_buffer_bytes,
                                                          store->smallest_table_limit)}};
    db->open_children++;
    *loader = opened;
    return SIFTKV_OK;
}

static siftkv_status check_usable(siftkv_loader *loader)
{
    TRY(siftkv_check_writable(loader->db));
    if (loader->member != loader->db->store->member) {
        return FAIL(SIFTKV_INVALID, "a loader cannot be used after fork");
    }
    return loader->has_ended ? FAIL(SIFTKV_INVALID, "the load has already been committed or failed")
                             : SIFTKV_OK;
}

static siftkv_status end_load(siftkv_loader *loader, siftkv_status status)
{
    loader->has_ended = true;
    siftkv_sorter_free(&loader->entries);
    const bool disk_failed = status == SIFTKV_NO_SPACE || status == SIFTKV_IO_ERROR;
    return disk_failed ? siftkv_note_failure(loader->db->store, status) : status;
}

static siftkv_status add_entry(siftkv_loader *loader, struct entry *entry)
{
    TRY(check_usable(loader));
    TRY(siftkv_admit_entry(entry, &(size_t){0}));
    const struct store *const store = loader->db->store;
    resolve_expiry(entry, store->options.ttl_ms, &(struct call_time){.clock = store->clock});
    const siftkv_status status = siftkv_sorter_add(&loader->entries, entry);
    return status == SIFTKV_OK ? SIFTKV_OK : end_load(loader, status);
}

siftkv_status siftkv_loader_add(siftkv_loader *loader, siftkv_slice key, siftkv_slice value)
{
    REQUIRE(loader);
    return add_entry(loader, &(struct entry){.key = key, .value = value});
}

siftkv_status siftkv_loader_add_until(siftkv_loader *loader, siftkv_slice key, siftkv_slice value,
                                      uint64_t expires_at_ms)
{
    REQUIRE(loader);
    struct entry entry;
    TRY(siftkv_entry_until(key, value, expires_at_ms, &entry));
    return add_entry(loader, &entry);
}

static siftkv_status write_tables(siftkv_loader *loader, struct run *built, struct iterator **merge)
{
    struct store *const store = loader->db->store;
    struct moment moment;
    TRY(siftkv_hold_moment(loader->db, &moment));
    const size_t run_count = moment.view->run_count;
    struct run_policy policy = siftkv_run_policy(
        store, moment.view, 0, loader->replaces ? run_count : 0, loader->entries.added);
    siftkv_view_release(moment.view);
    struct meter progress = siftkv_meter_for(loader->db, loader->entries.added.entry_count);
    policy.progress = &progress;
    /* Even if there is no run now, there may be one by the commit. */
    policy.drops_tombstones = loader->replaces;
    policy.stamp.load_id = store->control->next_file_number++;

    TRY(siftkv_merge_open(merge));
    TRY(siftkv_sorter_iterate(&loader->entries, *merge));
    return siftkv_build_run(store, &policy, *merge, built);
}

static siftkv_status add_loaded_run(struct view *draft, const void *context)
{
    return siftkv_view_add_run(draft, context);
}

static siftkv_status replace_all_runs(struct view *draft, const void *context)
{
    while (draft->run_count > 0) {
        siftkv_run_free(&draft->runs[--draft->run_count]);
    }
    return siftkv_view_add_run(draft, context);
}

/* Needs the write lock. */
static siftkv_status commit_tables(struct store *store, const struct run *built, bool replaces)
{
    struct totals loaded = {0};
    siftkv_run_total(built, &loaded);
    const struct write_needs needs = {
        .has_puts = true, .adds_runs = true, .loaded_bytes = loaded.bytes};
    TRY(replaces ? siftkv_check_room_to_replace(store, loaded) : siftkv_make_room(store, needs));
    for (size_t i = 0; i < built->count; i++) {
        built->parts[i].file->contents.info.sequence = store->log->next_sequence;
    }
    return siftkv_checkpoint(store, &(struct run_edit){replaces ? replace_all_runs : add_loaded_run,
                                                       built, replaces, built});
}

siftkv_status siftkv_loader_commit(siftkv_loader *loader)
{
    REQUIRE(loader);
    TRY(check_usable(loader));
    struct store *const store = loader->db->store;
    struct run built = {0};
    struct iterator *merge = NULL;
    siftkv_status status = write_tables(loader, &built, &merge);
    iterator_close(merge);
    status = end_load(loader, status);
    if (status == SIFTKV_OK) {
        status = lock_for_writing(store);
    }
    if (status == SIFTKV_OK) {
        status = commit_tables(store, &built, loader->replaces);
        siftkv_unlock(store, WRITE_LOCK);
    }
    if (status == SIFTKV_OK) {
        struct totals stored = {0};
        siftkv_run_total(&built, &stored);
        loader->key_count = stored.entry_count - stored.tombstone_count;
    }
    siftkv_finish_with_run(store, &built);
    return status;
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
        loader->db->store->has_new_settings = false;
        loader->db->store->has_loader = false;
        loader->db->open_children--;
        siftkv_release(loader);
    }
}
