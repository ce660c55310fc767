/* Deleting a range needs no tombstone. Once the memtables are flushed, every key is in some run,
 * and the range can be cut out of the runs' parts in the manifest, as a step of compaction does.
 * Lookups need to know nothing of it. A table that is mostly cut away is rewritten later. */
#include "engine/read/range.h"
#include "engine/write/write.h"

static siftkv_status cut_range(struct view *draft, const void *context)
{
    for (size_t i = 0; i < draft->run_count; i++) {
        TRY(siftkv_run_splice(&draft->runs[i], *(const struct key_range *)context,
                              &(struct run){0}));
    }
    return SIFTKV_OK;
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
    const struct run_edit edit = {
        .apply = cut_range, .context = &range, .replaces_all = bounds[0].size == 0 && !to};
    TRY(lock_for_writing(store));
    siftkv_status status =
        siftkv_make_room(store, (struct write_needs){.adds_runs = !edit.replaces_all});
    if (status == SIFTKV_OK) {
        status = siftkv_checkpoint(store, &edit);
    }
    siftkv_unlock(store, WRITE_LOCK);
    return status;
}
