/* A bulk load sorts its entries straight into tables, past the log and the memtable, and one commit
 * then gives those their place in the order.
 *
 * Keys that come in order need no sorting. If they still ascend when the sorter's memory is full,
 * they are *streamed* to their final tables, and so written once. From the first key that breaks
 * the order on, the rest is sorted as usual. The commit then merges that into the streamed tables,
 * and keeps as they are those that none of it falls into. */
#include "engine/build/run_builder.h"
#include "engine/build/sorter.h"
#include "engine/state/commit.h"
#include "engine/state/readers.h"
#include "engine/write/batch.h"
#include "engine/write/headroom.h"
#include "engine/write/write.h"
#include "sst/base/memory.h"
#include "sst/merge.h"

/* While streaming, the sorter only holds back the last entries, whose key may come again. So little
 * stays in the CPU's cache. */
enum { STREAMING_CAPACITY = 256 << 10 };

struct siftkv_loader {
    siftkv *db;
    bool replaces, has_ended;
    bool ascends;    /* no key so far was below the one before */
    uint32_t member; /* the store's, unless a fork has come since */
    size_t capacity;
    uint64_t load_id; /* 0 until the first table is begun */
    struct sorter entries;
    struct run_builder streamer;
    struct run streamed;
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
    TRY(siftkv_catch_up(db)); /* its tables are sized by a view */
    siftkv_loader *const opened = siftkv_allocate(1, sizeof *opened);
    if (!opened) {
        return FAIL_NO_MEMORY();
    }
    struct store *const store = db->store;
    if (atomic_exchange(&store->has_loader, true)) {
        siftkv_release(opened);
        return FAIL(SIFTKV_BUSY, "%s: another loader is open", store->home.path.data);
    }
    const size_t capacity = MAX(2 * store->options.write_buffer_bytes, store->smallest_table_limit);
    opened->db = db;
    opened->replaces = mode == SIFTKV_LOAD_REPLACE;
    opened->ascends = true;
    opened->member = store->member;
    opened->capacity = capacity;
    opened->entries = (struct sorter){.store = store, .capacity = capacity};
    opened->streamer.store = store;
    opened->streamer.built = &opened->streamed;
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

/* Frees the entries, and discards the streamed tables that are left, unless they are a parent's. */
static void drop_entries(siftkv_loader *loader)
{
    const bool is_ours = loader->member == loader->db->store->member;
    siftkv_sorter_free(&loader->entries);
    siftkv_builder_abandon(&loader->streamer, is_ours);
    if (is_ours) {
        siftkv_finish_with_run(loader->db->store, &loader->streamed);
    }
    siftkv_run_free(&loader->streamed);
}

static siftkv_status end_load(siftkv_loader *loader, siftkv_status status)
{
    loader->has_ended = true;
    drop_entries(loader);
    const bool disk_failed = status == SIFTKV_NO_SPACE || status == SIFTKV_IO_ERROR;
    return disk_failed ? siftkv_note_failure(loader->db->store, status) : status;
}

static struct run_policy policy_for(siftkv_loader *loader, struct totals coming)
{
    struct store *const store = loader->db->store;
    struct view *const view = siftkv_hold_view(store);
    struct run_policy policy =
        siftkv_run_policy(store, view, 0, loader->replaces ? view->run_count : 0, coming);
    siftkv_view_release(view);
    /* Even if there is no run now, there may be one by the commit. */
    policy.drops_tombstones = loader->replaces;
    if (loader->load_id == 0) {
        loader->load_id = store->control->next_file_number++;
    }
    policy.stamp.load_id = loader->load_id;
    return policy;
}

/* ---- Adding ---- */

/* The size of the load is not known, so each table is sized as if as much again were to come. They
 * grow by a 64th each, and a billion digests make about 220. */
static struct run_policy streaming_policy(siftkv_loader *loader)
{
    const struct totals *const added = &loader->entries.added;
    struct run_policy policy = policy_for(
        loader, (struct totals){.bytes = 2 * added->bytes, .entry_count = 2 * added->entry_count});
    /* Building the filter may use the memory that sorting does not. */
    policy.limits.entry_count =
        MAX(policy.limits.entry_count, loader->capacity / policy.limits.memory_per_entry);
    return policy;
}

/* Writes out the sorter's entries, which ascend. */
static siftkv_status stream(siftkv_loader *loader)
{
    struct sorter *const sorter = &loader->entries;
    for (uint32_t at = 0; at < sorter->used;) {
        if (!loader->streamer.has_open_table) {
            loader->streamer.policy = streaming_policy(loader);
        }
        const struct entry next = arena_entry(sorter->arena, at);
        at = arena_next(sorter->arena, at);
        TRY(siftkv_builder_add(&loader->streamer, &next));
    }
    sorter_clear(sorter);
    sorter->capacity = MIN(loader->capacity, (size_t)STREAMING_CAPACITY);
    return SIFTKV_OK;
}

static siftkv_status stop_streaming(siftkv_loader *loader)
{
    if (loader->ascends && loader->load_id != 0) {
        TRY(stream(loader));
        TRY(siftkv_builder_finish_table(&loader->streamer));
        loader->entries.capacity = loader->capacity;
    }
    loader->ascends = false;
    return SIFTKV_OK;
}

static siftkv_status sort_or_stream(siftkv_loader *loader, const struct entry *entry)
{
    struct sorter *const sorter = &loader->entries;
    if (loader->ascends && sorter->used > 0) {
        const siftkv_slice last = arena_key(sorter->arena, sorter->last_offset);
        const size_t shared_size = shared_prefix_size(last, entry->key);
        if (is_below_after(entry->key, last, shared_size)) {
            TRY(stop_streaming(loader));
        } else if (shared_size == entry->key.size) {
            sorter_drop_last(sorter);
        }
    }
    if (loader->ascends && sorter_is_full(sorter, entry)) {
        TRY(stream(loader));
    }
    return siftkv_sorter_add(sorter, entry);
}

static siftkv_status add_entry(siftkv_loader *loader, struct entry *entry)
{
    TRY(check_usable(loader));
    TRY(siftkv_admit_entry(entry, &(size_t){0}));
    const struct store *const store = loader->db->store;
    resolve_expiry(entry, store->options.ttl_ms, &(struct call_time){.clock = store->clock});
    const siftkv_status status = sort_or_stream(loader, entry);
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

/* ---- Committing ---- */

/* Writes what the sorter and the streamed tables have in a range. The sorter's entries came later.
 */
static siftkv_status write_range(siftkv_loader *loader, const struct run_policy *policy,
                                 struct key_range range, struct run *built)
{
    struct iterator *merge = NULL;
    TRY(siftkv_merge_open(&merge));
    siftkv_status status = siftkv_sorter_iterate(&loader->entries, range, merge);
    if (status == SIFTKV_OK && loader->streamed.count > 0) {
        status = siftkv_run_iterate(&loader->streamed, range, merge);
    }
    if (status == SIFTKV_OK) {
        status = siftkv_build_run(loader->db->store, policy, merge, built);
    }
    iterator_close(merge);
    return status;
}

/* Adds the streamed tables that `sorted` has no key in, and writes all that lies before each. */
static siftkv_status keep_untouched(siftkv_loader *loader, const struct run_policy *policy,
                                    struct iterator *sorted, const siftkv_slice **unwritten,
                                    struct run *built)
{
    TRY(siftkv_sorter_iterate(&loader->entries, (struct key_range){0}, sorted));
    for (size_t i = 0; i < loader->streamed.count; i++) {
        const struct part *const part = &loader->streamed.parts[i];
        const siftkv_status status = sorted->seek(sorted, &part->from, FORWARD);
        TRY(end_is_ok(status));
        if (status == SIFTKV_OK && compare_keys(sorted->current->key, part->to) < 0) {
            siftkv_discard_file(loader->db->store, TABLE_FILE, part->file->contents.info.number);
            continue; /* its descriptor keeps it readable */
        }
        TRY(write_range(loader, policy, (struct key_range){*unwritten, &part->from}, built));
        TRY(siftkv_run_add(built, part->file, (struct key_range){0}));
        TRY(siftkv_meter_advance(policy->progress, part->file->contents.info.entry_count));
        *unwritten = &part->to;
    }
    return SIFTKV_OK;
}

static siftkv_status write_tables(siftkv_loader *loader, struct run *built)
{
    TRY(stop_streaming(loader));
    TRY(siftkv_sorter_finish(&loader->entries, loader->streamed.count == 0));
    struct run_policy policy = policy_for(loader, loader->entries.added);
    struct meter progress = siftkv_meter_for(loader->db, loader->entries.added.entry_count);
    policy.progress = &progress;

    const siftkv_slice *unwritten = NULL;
    if (loader->streamed.count > 0) {
        struct iterator *sorted = NULL;
        TRY(siftkv_merge_open(&sorted));
        const siftkv_status status = keep_untouched(loader, &policy, sorted, &unwritten, built);
        iterator_close(sorted);
        TRY(status);
    }
    TRY(write_range(loader, &policy, (struct key_range){unwritten, NULL}, built));
    siftkv_run_free(&loader->streamed); /* each of its tables is now in `built`, or discarded */
    return SIFTKV_OK;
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
    siftkv_status status = end_load(loader, write_tables(loader, &built));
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
        drop_entries(loader);
        /* Options that were given for a dropped load are dropped with it, unless used otherwise. */
        loader->db->store->has_new_settings = false;
        loader->db->store->has_loader = false;
        loader->db->open_children--;
        siftkv_release(loader);
    }
}
