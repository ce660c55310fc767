/* The lookup may read the disk, so it is done before taking the writers' lock. Under the lock it
 * only remains to check what has been written since, and that is nearly always in memory. */
#include "engine/read/get.h"
#include "engine/read/many.h"
#include "engine/write/batch.h"
#include "engine/write/write.h"
#include "filter/hash.h"

struct offer {
    const siftkv_slice *keys, *values;
    size_t count;
    bool *exists;
};

static struct entry entry_at(const struct offer *offer, size_t index)
{
    return (struct entry){offer->keys[index],
                          offer->values ? offer->values[index] : (siftkv_slice){0}, false};
}

static uint64_t hash_at(const struct store *store, const struct offer *offer, size_t index)
{
    return hash_key(offer->keys[index].data, offer->keys[index].size,
                    store->writer->log->info.hash_seed);
}

static siftkv_status check_again(struct store *store, const struct offer *offer,
                                 uint64_t log_number, log_mark mark)
{
    if (store->writer->log->info.number == log_number &&
        log_published(store->writer->log) == mark) {
        return SIFTKV_OK;
    }
    struct moment moment;
    TRY(siftkv_hold_moment(&store->handle, &moment));
    siftkv_status status = SIFTKV_OK;
    if (view_lists(moment.view, LOG_FILE, log_number)) {
        const struct reading reading = reading_of(&store->handle, moment, NULL);
        for (size_t i = 0; i < offer->count && status == SIFTKV_OK; i++) {
            struct lookup lookup = {.key = offer->keys[i], .hash = hash_at(store, offer, i)};
            status = siftkv_search_memtables(&reading, &lookup);
            if (lookup.is_answered) {
                offer->exists[i] = lookup.is_found;
            }
        }
    } else { /* a flush or a load has put newer entries in tables */
        status = siftkv_get_many_at(&store->handle, moment, offer->keys, offer->count,
                                    offer->exists, NULL);
    }
    siftkv_view_release(moment.view);
    return status;
}

static siftkv_status stage_absent(struct store *store, const struct offer *offer)
{
    size_t charge = 0;
    for (size_t i = 0; i < offer->count; i++) {
        const struct entry next = entry_at(offer, i);
        charge += offer->exists[i] ? 0 : entry_charge(&next);
    }
    TRY(siftkv_begin_write(store, charge));
    const struct memtable *const entries = &store->writer->log->entries;
    for (size_t i = 0; i < offer->count; i++) {
        if (offer->exists[i]) {
            continue;
        }
        /* This finds a key that came earlier in the same call. */
        const uint64_t hash = hash_at(store, offer, i);
        const struct entry next = entry_at(offer, i);
        struct entry staged;
        offer->exists[i] = memtable_may_hold(entries, hash) &&
                           siftkv_memtable_find(entries, entries->used, next.key, hash, &staged) &&
                           !staged.is_tombstone;
        if (!offer->exists[i]) {
            siftkv_log_stage(store->writer->log, &store->writer->record, &next);
        }
    }
    return SIFTKV_OK;
}

static siftkv_status put_absent(siftkv *db, const struct offer *offer)
{
    size_t charge = 0;
    for (size_t i = 0; i < offer->count; i++) {
        const struct entry next = entry_at(offer, i);
        TRY(siftkv_admit_entry(&next, &charge));
    }
    struct moment first;
    TRY(siftkv_hold_moment(db, &first));
    siftkv_status status =
        siftkv_get_many_at(db, first, offer->keys, offer->count, offer->exists, NULL);
    const uint64_t log_number = first.view->logs[0]->info.number;
    siftkv_view_release(first.view);
    TRY(status);

    struct store *const store = db->store;
    pthread_mutex_lock(&store->writer->mutex);
    status = check_again(store, offer, log_number, first.mark);
    return siftkv_end_write(store, status == SIFTKV_OK ? stage_absent(store, offer) : status);
}

siftkv_status siftkv_put_many_if_absent(siftkv *db, const siftkv_slice *keys,
                                        const siftkv_slice *values, size_t count, bool *inserted)
{
    TRY(siftkv_check_writable(db));
    if (count > 0) {
        REQUIRE(keys);
        REQUIRE(inserted);
    }
    TRY(put_absent(db, &(struct offer){keys, values, count, inserted}));
    for (size_t i = 0; i < count; i++) {
        inserted[i] = !inserted[i];
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_put_if_absent(siftkv *db, siftkv_slice key, siftkv_slice value)
{
    bool inserted = false;
    TRY(siftkv_put_many_if_absent(db, &key, &value, 1, &inserted));
    return inserted ? SIFTKV_OK : SIFTKV_EXISTS;
}
