/* A range is deleted in one of two ways.
 *
 * A large one needs no tombstone. Once the memtables are flushed, every key is in some run, and the
 * range can be *cut* out of the runs' parts in the manifest, as a step of compaction does. Lookups
 * need to know nothing of it. A table that is mostly cut away is rewritten later.
 *
 * But each cut costs a flush and makes the manifest larger. So the few keys of a small range are
 * read and deleted as a batch would delete them, by one record of tombstones. */
#include "engine/read/range.h"
#include "engine/state/room.h"
#include "engine/tuning.h"
#include "engine/write/write.h"

/* ---- By tombstones ---- */

struct small_range {
    struct iterator *merge;
    siftkv_buffer tombstones; /* as a log record holds entries */
    struct write_needs needs;
};

/* Then a cut frees a file at once, and nothing has to be read to know it. */
static bool covers_a_table(const struct view *view, struct key_range range)
{
    for (const struct run *run = view->runs; run < &view->runs[view->run_count]; run++) {
        const size_t first = siftkv_run_search(run, *range.from);
        for (size_t i = first; i < MIN(first + 2, run->count); i++) {
            const struct part *const part = &run->parts[i];
            if (compare_keys(part->from, *range.from) >= 0 &&
                at_most(&part->to, range.to) == &part->to) {
                return true;
            }
        }
    }
    return false;
}

/* SIFTKV_END if the range is small. Tombstones count towards its size, so that a range which is
 * deleted again and again is cut in the end, which removes them. */
static siftkv_status read_small_range(siftkv *db, struct moment moment, struct key_range range,
                                      struct small_range *found)
{
    TRY(siftkv_merge_range(db, moment, range, &found->merge));
    TRY(found->merge->seek(found->merge, NULL, FORWARD));
    const size_t most_bytes = db->store->options.write_buffer_bytes / WRITE_BUFFER_PER_SMALL_RANGE;
    size_t bytes = 0;
    for (size_t count = 0; count < SMALL_RANGE_ENTRY_COUNT; count++) {
        const struct entry *const entry = found->merge->current;
        bytes += entry->key.size + entry->value.size;
        if (bytes > most_bytes) {
            break;
        }
        /* An entry that has expired gets one too, or it would return if the clock were set back. */
        if (!entry->is_tombstone) {
            const struct entry tombstone = {.key = entry->key, .is_tombstone = true};
            TRY(buffer_reserve(&found->tombstones,
                               found->tombstones.size + entry_charge(&tombstone)));
            encode_entry(&found->tombstones, &tombstone);
            add_needs(&found->needs, &tombstone);
        }
        TRY(found->merge->step(found->merge));
    }
    return SIFTKV_OK;
}

/* A range with an open end is never small, since its cut splits no part and leaves a queue's head
 * free of tombstones. Nor is one that cannot be read, or whose tombstones have no room or could be
 * refused a new log. */
static bool is_small(siftkv *db, struct key_range range, struct small_range *found)
{
    if (range.from->size == 0 || !range.to) {
        return false;
    }
    struct view *const view = siftkv_hold_view(db->store);
    const struct moment moment = {view, log_published(view->logs[0])};
    const bool is_read = view->run_count < REFUSING_RUN_COUNT && !covers_a_table(view, range) &&
                         read_small_range(db, moment, range, found) == SIFTKV_END;
    iterator_close(found->merge);
    siftkv_view_release(view);
    return is_read && (found->needs.bytes == 0 || siftkv_find_room(db->store, found->needs));
}

static siftkv_status stage_tombstones(struct store *store, const struct small_range *found)
{
    if (found->needs.bytes == 0) {
        return SIFTKV_OK;
    }
    TRY(siftkv_begin_write(store, found->needs));
    return siftkv_log_stage_batch(store->log, &store->record, buffer_slice(&found->tombstones));
}

/* ---- By a cut ---- */

static siftkv_status cut_range(struct view *draft, const void *context)
{
    for (size_t i = 0; i < draft->run_count; i++) {
        TRY(siftkv_run_splice(&draft->runs[i], *(const struct key_range *)context,
                              &(struct run){0}));
    }
    return SIFTKV_OK;
}

/* What a cut at the bound can add to the manifest: one more part in each run that it splits. */
static uint64_t growth_at(const struct view *view, const siftkv_slice *bound)
{
    uint64_t bytes = 0;
    for (size_t i = 0; bound && i < view->run_count; i++) {
        const struct part *const part = siftkv_run_part_at(&view->runs[i], *bound);
        if (part && !keys_equal(part->from, *bound)) {
            bytes += siftkv_listed_part_bytes(part) + part->to.size + bound->size;
        }
    }
    /* The memtables become runs first. */
    for (size_t i = 0; bound && i < view->log_count; i++) {
        const size_t key_size = view->logs[i]->entries.longest_key_size;
        bytes += key_size > 0 && bound->size > 0 ? 3 * key_size + bound->size : 0;
    }
    return bytes;
}

static siftkv_status cut(struct store *store, struct key_range range)
{
    const bool is_all = range.from->size == 0 && !range.to;
    TRY(siftkv_make_room(store, (struct write_needs){.adds_runs = !is_all}));
    struct view *const view = siftkv_hold_view(store);
    const siftkv_status status = siftkv_check_room_to_list(
        store, view, growth_at(view, range.from) + growth_at(view, range.to));
    siftkv_view_release(view);
    TRY(status);
    return siftkv_checkpoint(
        store, &(struct run_edit){.apply = cut_range, .context = &range, .replaces_all = is_all});
}

siftkv_status siftkv_delete_range(siftkv *db, const siftkv_slice *from, const siftkv_slice *to)
{
    TRY(siftkv_check_writable(db));
    struct key_range range = {from, to};
    TRY(siftkv_check_range(range));
    if (to && compare_keys(from ? *from : (siftkv_slice){0}, *to) == 0) {
        return siftkv_sync(db);
    }
    /* No key is longer than the limit, so one byte more decides all that a longer bound could. */
    siftkv_slice bounds[2] = {from ? *from : (siftkv_slice){0}, to ? *to : (siftkv_slice){0}};
    for (size_t i = 0; i < 2; i++) {
        bounds[i].size = MIN(bounds[i].size, SIFTKV_MAX_KEY_SIZE + 1);
    }
    range = (struct key_range){&bounds[0], to ? &bounds[1] : NULL};

    struct store *const store = db->store;
    TRY(lock_for_writing(store));
    struct small_range found = {0};
    siftkv_status status = SIFTKV_OK;
    if (is_small(db, range, &found)) {
        status = siftkv_end_synced_write(store, stage_tombstones(store, &found));
    } else {
        status = cut(store, range);
        siftkv_unlock(store, WRITE_LOCK);
    }
    siftkv_buffer_free(&found.tombstones);
    return status;
}
