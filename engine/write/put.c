/* Writing one entry, or a batch. */
#include "engine/write/batch.h"
#include "engine/write/conditions.h"
#include "engine/write/write.h"

static siftkv_status write_entry(siftkv *db, struct entry *entry)
{
    TRY(siftkv_check_writable(db));
    TRY(siftkv_admit_entry(entry, &(size_t){0}));
    struct store *const store = db->store;
    struct writer *const writer = store->writer;
    settle_expiry(entry, store->options.ttl_ms, &(struct call_time){.clock = store->clock});
    struct write_needs needs = {0};
    add_needs(&needs, entry);

    pthread_mutex_lock(&writer->mutex);
    const siftkv_status status = siftkv_begin_write(store, needs);
    if (status == SIFTKV_OK) {
        siftkv_log_stage(writer->log, &writer->record, entry);
    }
    return siftkv_end_write(store, status);
}

siftkv_status siftkv_put(siftkv *db, siftkv_slice key, siftkv_slice value)
{
    return write_entry(db, &(struct entry){.key = key, .value = value});
}

siftkv_status siftkv_put_until(siftkv *db, siftkv_slice key, siftkv_slice value,
                               uint64_t expires_at_ms)
{
    struct entry entry;
    TRY(siftkv_entry_until(key, value, expires_at_ms, &entry));
    return write_entry(db, &entry);
}

siftkv_status siftkv_delete(siftkv *db, siftkv_slice key)
{
    return write_entry(db, &(struct entry){.key = key, .is_tombstone = true});
}

/* Encodes the batch's entries anew, with the expiries that the log is to have. */
static siftkv_status settle_batch(const siftkv_batch *batch, uint64_t ttl_ms,
                                  struct call_time *time, siftkv_buffer *settled,
                                  struct write_needs *needs)
{
    TRY(buffer_reserve(settled, batch->charge));
    *needs = (struct write_needs){0};
    for (struct decoder in = decoder_of(buffer_slice(&batch->entries)); in.left > 0;) {
        struct entry entry = siftkv_entry_decode(&in);
        settle_expiry(&entry, ttl_ms, time);
        add_needs(needs, &entry);
        encode_entry(settled, &entry);
    }
    return SIFTKV_OK;
}

static siftkv_status stage_batch(struct store *store, const siftkv_batch *batch,
                                 struct conditions *conditions, siftkv_buffer *settled)
{
    struct call_time time = {.clock = store->clock};
    TRY(siftkv_store_failure(store));
    TRY(siftkv_check_expectations(store, conditions, &time));
    struct write_needs needs = {.charge = batch->charge, .has_puts = batch->has_puts};
    const siftkv_buffer *entries = &batch->entries;
    if (batch->names_expiry || store->options.ttl_ms > 0) {
        TRY(settle_batch(batch, store->options.ttl_ms, &time, settled, &needs));
        entries = settled;
    }
    TRY(siftkv_begin_write(store, needs));
    return siftkv_log_stage_batch(store->writer->log, &store->writer->record,
                                  buffer_slice(entries));
}

siftkv_status siftkv_write(siftkv *db, const siftkv_batch *batch)
{
    TRY(siftkv_check_writable(db));
    REQUIRE(batch);
    struct store *const store = db->store;
    struct conditions conditions = {0};
    siftkv_buffer settled = {0};
    siftkv_status status = siftkv_look_up_expectations(store, batch, &conditions);
    if (status == SIFTKV_OK) {
        pthread_mutex_lock(&store->writer->mutex);
        status = siftkv_end_write(store, stage_batch(store, batch, &conditions, &settled));
    }
    siftkv_conditions_free(&conditions);
    siftkv_buffer_free(&settled);
    return status;
}
