/* Put-if-absent: each key is a condition of its own, and those that hold go into one batch. */
#include "engine/write/conditions.h"
#include "engine/write/write.h"
#include "filter/hash.h"

struct offer {
    const siftkv_slice *keys, *values;
    size_t count;
    bool *inserted;
};

static struct entry entry_at(const struct offer *offer, size_t index)
{
    return (struct entry){.key = offer->keys[index],
                          .value = offer->values ? offer->values[index] : (siftkv_slice){0}};
}

/* Whether the key came earlier in the same call: in the memtable, but not yet published. */
static bool is_staged(const struct log_file *log, siftkv_slice key, uint64_t hash)
{
    const struct memtable *const memtable = &log->entries;
    struct entry newest;
    return memtable_may_hold(memtable, hash) &&
           siftkv_memtable_find(memtable, memtable->used, key, hash, &newest) &&
           (const uint8_t *)newest.key.data >
               memtable_memory(memtable)->arena + mark_limit(log_published(log));
}

static siftkv_status stage_absent(struct store *store, const struct offer *offer,
                                  struct conditions *conditions)
{
    TRY(siftkv_catch_up(store, conditions));
    struct call_time time = {.clock = store->clock};
    struct write_needs needs = {0};
    for (size_t i = 0; i < offer->count; i++) {
        offer->inserted[i] = !key_is_present(conditions, i, &time);
        if (offer->inserted[i]) {
            struct entry entry = entry_at(offer, i);
            settle_expiry(&entry, store->options.ttl_ms, &time);
            add_needs(&needs, &entry);
        }
    }
    TRY(siftkv_begin_write(store, needs));
    struct writer *const writer = store->writer;
    for (size_t i = 0; i < offer->count; i++) {
        struct entry entry = entry_at(offer, i);
        offer->inserted[i] =
            offer->inserted[i] &&
            !is_staged(writer->log, entry.key,
                       hash_key(entry.key.data, entry.key.size, writer->log->info.hash_seed));
        if (offer->inserted[i]) {
            settle_expiry(&entry, store->options.ttl_ms, &time);
            siftkv_log_stage(writer->log, &writer->record, &entry);
        }
    }
    return SIFTKV_OK;
}

static siftkv_status put_absent(struct store *store, const struct offer *offer,
                                struct conditions *conditions)
{
    size_t charge = 0;
    for (size_t i = 0; i < offer->count; i++) {
        const struct entry entry = entry_at(offer, i);
        TRY(siftkv_admit_entry(&entry, &charge));
    }
    TRY(siftkv_look_up_keys(store, offer->keys, offer->count, conditions));
    pthread_mutex_lock(&store->writer->mutex);
    return siftkv_end_write(store, stage_absent(store, offer, conditions));
}

siftkv_status siftkv_put_many_if_absent(siftkv *db, const siftkv_slice *keys,
                                        const siftkv_slice *values, size_t count, bool *inserted)
{
    TRY(siftkv_check_writable(db));
    if (count > 0) {
        REQUIRE(keys);
        REQUIRE(inserted);
    }
    struct conditions conditions = {0};
    const siftkv_status status =
        put_absent(db->store, &(struct offer){keys, values, count, inserted}, &conditions);
    siftkv_conditions_free(&conditions);
    return status;
}

siftkv_status siftkv_put_if_absent(siftkv *db, siftkv_slice key, siftkv_slice value)
{
    bool inserted = false;
    TRY(siftkv_put_many_if_absent(db, &key, &value, 1, &inserted));
    return inserted ? SIFTKV_OK : SIFTKV_EXISTS;
}
