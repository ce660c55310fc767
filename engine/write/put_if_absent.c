/* The lookup may read the disk, so it is done before taking the writers' lock. Under the lock it
 * only remains to check what has been written since, and that is nearly always in memory. */
#include "engine/read/lookup.h"
#include "engine/read/search.h"
#include "engine/write/batch.h"
#include "engine/write/write.h"
#include "filter/hash.h"

typedef struct {
    const siftkv_slice *keys, *values;
    size_t count;
    bool *exists;
} offer;

static entry entry_at(const offer *of, size_t index)
{
    return (entry){of->keys[index], of->values ? of->values[index] : (siftkv_slice){0}, false};
}

static uint64_t hash_at(const store *in, const offer *of, size_t index)
{
    return hash_key(of->keys[index].data, of->keys[index].size, in->active_log->info.hash_seed);
}

static siftkv_status check_again(store *in, const offer *of, uint64_t log_number, log_mark mark)
{
    if (in->active_log->info.number == log_number && log_published(in->active_log) == mark) {
        return SIFTKV_OK;
    }
    moment now;
    TRY(siftkv_moment_hold(&in->handle, &now));
    siftkv_status status = SIFTKV_OK;
    if (view_lists(now.files, LOG_FILE, log_number)) {
        for (size_t i = 0; i < of->count; i++) {
            entry newest;
            if (siftkv_search_memtables(&now, of->keys[i], hash_at(in, of, i), &newest)) {
                of->exists[i] = !newest.deleted;
            }
        }
    } else { /* a flush or a load has put newer entries in tables */
        status = siftkv_lookup_at(&in->handle, &now, of->keys, of->count, of->exists, NULL);
    }
    siftkv_view_release(now.files);
    return status;
}

static siftkv_status stage_absent(store *to, const offer *of)
{
    size_t charge = 0;
    for (size_t i = 0; i < of->count; i++) {
        const entry next = entry_at(of, i);
        charge += of->exists[i] ? 0 : entry_charge(&next);
    }
    TRY(siftkv_begin_write(to, charge));
    const memtable *const entries = &to->active_log->entries;
    for (size_t i = 0; i < of->count; i++) {
        if (of->exists[i]) {
            continue;
        }
        /* This finds a key that came earlier in the same call. */
        const uint64_t hash = hash_at(to, of, i);
        const entry next = entry_at(of, i);
        entry staged;
        of->exists[i] = memtable_may_hold(entries, hash) &&
                        siftkv_memtable_find(entries, entries->used, next.key, hash, &staged) &&
                        !staged.deleted;
        if (!of->exists[i]) {
            siftkv_log_stage(to->active_log, &to->record, &next);
        }
    }
    return SIFTKV_OK;
}

static siftkv_status put_absent(siftkv *db, const offer *of)
{
    size_t charge = 0;
    for (size_t i = 0; i < of->count; i++) {
        const entry next = entry_at(of, i);
        TRY(siftkv_admit_entry(&next, &charge));
    }
    moment first;
    TRY(siftkv_moment_hold(db, &first));
    siftkv_status status = siftkv_lookup_at(db, &first, of->keys, of->count, of->exists, NULL);
    const uint64_t log_number = first.files->logs[0]->info.number;
    siftkv_view_release(first.files);
    TRY(status);

    store *const to = db->shared;
    pthread_mutex_lock(&to->write_mutex);
    status = check_again(to, of, log_number, first.mark);
    return siftkv_end_write(to, status == SIFTKV_OK ? stage_absent(to, of) : status);
}

siftkv_status siftkv_put_many_if_absent(siftkv *db, const siftkv_slice *keys,
                                        const siftkv_slice *values, size_t count, bool *inserted)
{
    TRY(siftkv_check_writable(db));
    if (count > 0) {
        REQUIRE(keys);
        REQUIRE(inserted);
    }
    TRY(put_absent(db, &(offer){keys, values, count, inserted}));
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
