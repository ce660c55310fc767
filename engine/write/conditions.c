/* Writes that depend on what is stored: put-if-absent, and batches, which may have expectations.
 *
 * Looking the keys up may read the disk, so that is done before taking the write lock. Under the
 * lock it only remains to look at what has been written since, which is nearly always in a
 * memtable. Expiry is judged last, by one reading of the clock under the lock. */
#include "engine/read/get.h"
#include "engine/write/batch.h"
#include "engine/write/write.h"
#include "sst/base/memory.h"

/* What a write must know of its keys. Start it as {0}, and release `memory` afterwards. */
struct conditions {
    size_t count;
    const siftkv_slice *keys;
    struct entry *expected; /* for each key, or NULL if only its presence matters */

    uint64_t *ends_ms; /* the time from which each key is absent; 0 if it is so anyway */
    bool *matches;     /* its newest version is a value, and the expected one if there is any */

    /* How far the store had come when those were found. */
    uint64_t log_number;
    log_mark mark;
    void *memory;

    /* One key, the usual case, needs no memory. Its value goes to `value`, unless that is NULL. */
    uint64_t only_end_ms;
    bool only_match;
    siftkv_buffer *value;
};

static bool key_is_present(const struct conditions *conditions, size_t index,
                           struct call_time *time)
{
    const uint64_t end_ms = conditions->ends_ms[index];
    return end_ms == SIFTKV_NEVER || (end_ms > 0 && end_ms > call_time_ms(time));
}

/* All the arrays share one allocation. Gives the room for keys, if it has to hold those too. */
static siftkv_status allocate(struct conditions *conditions, size_t count, siftkv_slice **keys)
{
    conditions->count = count;
    if (count == 1 && !keys) {
        conditions->ends_ms = &conditions->only_end_ms;
        conditions->matches = &conditions->only_match;
        return SIFTKV_OK;
    }
    const size_t expectation_size = keys ? sizeof(struct entry) + sizeof(siftkv_slice) : 0;
    conditions->memory = siftkv_allocate(count, sizeof(uint64_t) + expectation_size + sizeof(bool));
    if (!conditions->memory) {
        return FAIL_NO_MEMORY();
    }
    conditions->ends_ms = conditions->memory;
    void *const rest = conditions->ends_ms + count;
    conditions->matches = (bool *)((char *)rest + count * expectation_size);
    if (keys) {
        conditions->expected = rest;
        conditions->keys = *keys = (void *)(conditions->expected + count);
    }
    return SIFTKV_OK;
}

/* One by one, with one buffer, because the values may be large and only need comparing. */
static siftkv_status look_up_each(struct reading *reading, struct conditions *conditions,
                                  bool only_in_memtables, siftkv_buffer *value)
{
    for (size_t i = 0; i < conditions->count; i++) {
        const struct entry *const expected = conditions->expected ? &conditions->expected[i] : NULL;
        const bool compares = expected && !expected->is_tombstone;
        struct lookup lookup = start_lookup(reading->moment.view, conditions->keys[i],
                                            compares ? value : conditions->value);
        if (!only_in_memtables) { /* so that the lookup and the write wait for memory once */
            memtable_prefetch(&reading->moment.view->logs[0]->entries, lookup.hash);
            for (struct table *const *table = lookup.tables; *table; table++) {
                table_prefetch_filter(*table, lookup.hash);
            }
        }
        const siftkv_status status = only_in_memtables ? siftkv_search_memtables(reading, &lookup)
                                                       : siftkv_finish_lookup(reading, &lookup);
        TRY(status == SIFTKV_NOT_FOUND ? SIFTKV_OK : status);
        if (lookup.is_answered) {
            conditions->ends_ms[i] = lookup.expiry_ms;
            conditions->matches[i] =
                lookup.is_found && (!compares || keys_equal(buffer_slice(value), expected->value));
        }
    }
    count_up(&reading->counters->lookups, only_in_memtables ? 0 : conditions->count);
    return SIFTKV_OK;
}

static siftkv_status look_up(struct store *store, struct conditions *conditions)
{
    const siftkv *const db = &store->handle;
    struct reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    struct reading reading = reading_of(db, begin_read(db, slot), slot);
    reading.time = (struct call_time){.ms = 0}; /* before anything expired */
    const struct view *const view = reading.moment.view;
    /* While the log of the last look is listed, all that was written since is in the memtables. A
     * flush, a load or a range delete would have retired it. */
    const bool only_in_memtables =
        conditions->mark > 0 && view_lists(view, LOG_FILE, conditions->log_number);
    conditions->log_number = view->logs[0]->info.number;
    conditions->mark = reading.moment.mark;

    siftkv_status status = SIFTKV_OK;
    siftkv_buffer value = {0};
    if (only_in_memtables || conditions->expected || conditions->count == 1) {
        status = look_up_each(&reading, conditions, only_in_memtables, &value);
    } else {
        memset(conditions->ends_ms, 0, conditions->count * sizeof *conditions->ends_ms);
        status = siftkv_read_many(
            db, &reading, conditions->keys, conditions->count,
            (struct answers){.found = conditions->matches, .expiries_ms = conditions->ends_ms});
    }
    end_read(slot);
    siftkv_buffer_free(&value);
    return status;
}

/* Under the write lock. */
static siftkv_status look_again(struct store *store, struct conditions *conditions)
{
    const struct log_file *const log = store->log;
    const bool is_up_to_date =
        conditions->count == 0 ||
        (log->info.number == conditions->log_number && log_published(log) == conditions->mark);
    return is_up_to_date ? SIFTKV_OK : look_up(store, conditions);
}

/* ---- Batches ---- */

static siftkv_status look_up_expectations(struct store *store, const siftkv_batch *batch,
                                          struct conditions *conditions)
{
    if (batch->expectation_count == 0) {
        return SIFTKV_OK;
    }
    siftkv_slice *keys = NULL;
    TRY(allocate(conditions, batch->expectation_count, &keys));
    struct decoder in = decoder_of(buffer_slice(&batch->expectations));
    for (size_t i = 0; i < conditions->count; i++) {
        conditions->expected[i] = siftkv_entry_decode(&in);
        keys[i] = conditions->expected[i].key;
    }
    return look_up(store, conditions);
}

static siftkv_status check_expectations(struct store *store, struct conditions *conditions,
                                        struct call_time *time)
{
    TRY(look_again(store, conditions));
    for (size_t i = 0; i < conditions->count; i++) {
        const bool is_present = key_is_present(conditions, i, time);
        const char *found = NULL;
        if (conditions->expected[i].is_tombstone) {
            found = is_present ? "is present" : NULL;
        } else if (!is_present || !conditions->matches[i]) {
            found = is_present ? "has another value" : "is absent";
        }
        if (found) {
            return FAIL(SIFTKV_CONFLICT, "expectation %zu of %zu does not hold: its key %s", i + 1,
                        conditions->count, found);
        }
    }
    return SIFTKV_OK;
}

/* Encodes the batch's entries anew, with the expiries that the log is to have. */
static siftkv_status resolve_batch(const siftkv_batch *batch, uint64_t ttl_ms,
                                   struct call_time *time, siftkv_buffer *resolved,
                                   struct write_needs *needs)
{
    TRY(buffer_reserve(resolved, batch->charge));
    *needs = (struct write_needs){0};
    for (struct decoder in = decoder_of(buffer_slice(&batch->entries)); in.left > 0;) {
        struct entry entry = siftkv_entry_decode(&in);
        resolve_expiry(&entry, ttl_ms, time);
        add_needs(needs, &entry);
        encode_entry(resolved, &entry);
    }
    return SIFTKV_OK;
}

static siftkv_status stage_batch(struct store *store, const siftkv_batch *batch,
                                 struct conditions *conditions, siftkv_buffer *resolved)
{
    struct call_time time = {.clock = store->clock};
    TRY(check_expectations(store, conditions, &time));
    struct write_needs needs = {.bytes = batch->charge,
                                .longest_key_size = batch->longest_key_size,
                                .has_puts = batch->has_puts};
    const siftkv_buffer *entries = &batch->entries;
    if (batch->names_expiry || store->options.ttl_ms > 0) {
        TRY(resolve_batch(batch, store->options.ttl_ms, &time, resolved, &needs));
        entries = resolved;
    }
    TRY(siftkv_begin_write(store, needs));
    return siftkv_log_stage_batch(store->log, &store->record, buffer_slice(entries));
}

siftkv_status siftkv_write(siftkv *db, const siftkv_batch *batch)
{
    TRY(siftkv_check_writable(db));
    REQUIRE(batch);
    struct store *const store = db->store;
    struct conditions conditions = {0};
    siftkv_buffer resolved = {0};
    siftkv_status status = look_up_expectations(store, batch, &conditions);
    if (status == SIFTKV_OK) {
        status = lock_for_writing(store);
    }
    if (status == SIFTKV_OK) {
        status = siftkv_end_write(store, stage_batch(store, batch, &conditions, &resolved));
    }
    siftkv_release(conditions.memory);
    siftkv_buffer_free(&resolved);
    return status;
}

/* ---- Put-if-absent: each key is a condition, and those that hold go into one record ---- */

struct offer {
    const siftkv_slice *keys, *values;
    size_t count;
    bool *inserted;
    uint64_t expiry_ms;
    siftkv_buffer *held; /* for the value of a single key that is there, or NULL */
};

static struct entry entry_at(const struct offer *offer, size_t index)
{
    return (struct entry){.key = offer->keys[index],
                          .value = offer->values ? offer->values[index] : (siftkv_slice){0},
                          .expiry_ms = offer->expiry_ms};
}

/* Whether the key came earlier in the same call: in the memtable, but not yet published. */
static bool is_staged(const struct log_file *log, siftkv_slice key)
{
    const uint64_t hash = hash_key(key.data, key.size, log->info.hash_seed);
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
    TRY(look_again(store, conditions));
    struct call_time time = {.clock = store->clock};
    struct write_needs needs = {0};
    for (size_t i = 0; i < offer->count; i++) {
        offer->inserted[i] = !key_is_present(conditions, i, &time);
        if (offer->inserted[i]) {
            struct entry entry = entry_at(offer, i);
            resolve_expiry(&entry, store->options.ttl_ms, &time);
            add_needs(&needs, &entry);
        }
    }
    TRY(siftkv_begin_write(store, needs));
    for (size_t i = 0; i < offer->count; i++) {
        struct entry entry = entry_at(offer, i);
        offer->inserted[i] = offer->inserted[i] && (i == 0 || !is_staged(store->log, entry.key));
        if (offer->inserted[i]) {
            resolve_expiry(&entry, store->options.ttl_ms, &time);
            siftkv_log_stage(store->log, &store->record, &entry);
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
    TRY(allocate(conditions, offer->count, NULL));
    conditions->keys = offer->keys;
    conditions->value = offer->held;
    TRY(look_up(store, conditions));
    TRY(lock_for_writing(store));
    return siftkv_end_write(store, stage_absent(store, offer, conditions));
}

static siftkv_status make_offer(siftkv *db, const struct offer *offer)
{
    TRY(siftkv_check_writable(db));
    if (offer->count > 0 && (!offer->keys || !offer->inserted)) {
        return FAIL(SIFTKV_INVALID, "siftkv_put_many_if_absent: `%s` is NULL",
                    offer->keys ? "inserted" : "keys");
    }
    struct conditions conditions = {0};
    const siftkv_status status = put_absent(db->store, offer, &conditions);
    siftkv_release(conditions.memory);
    return status;
}

siftkv_status siftkv_put_many_if_absent(siftkv *db, const siftkv_slice *keys,
                                        const siftkv_slice *values, size_t count, bool *inserted)
{
    return make_offer(db, &(struct offer){keys, values, count, inserted, NO_EXPIRY, NULL});
}

siftkv_status siftkv_put_many_if_absent_until(siftkv *db, const siftkv_slice *keys,
                                              const siftkv_slice *values, size_t count,
                                              uint64_t expires_at_ms, bool *inserted)
{
    TRY(siftkv_check_expiry(expires_at_ms));
    return make_offer(db, &(struct offer){keys, values, count, inserted, expires_at_ms, NULL});
}

siftkv_status siftkv_put_if_absent(siftkv *db, siftkv_slice key, siftkv_slice value)
{
    bool inserted = false;
    TRY(make_offer(db, &(struct offer){&key, &value, 1, &inserted, NO_EXPIRY, NULL}));
    return inserted ? SIFTKV_OK : SIFTKV_EXISTS;
}

siftkv_status siftkv_get_or_put(siftkv *db, siftkv_slice key, siftkv_slice value,
                                uint64_t expires_at_ms, siftkv_buffer *held)
{
    TRY(siftkv_check_expiry(expires_at_ms));
    /* What the first look finds may be gone by the second, and `held` must then be untouched. */
    siftkv_buffer found = {0};
    bool inserted = false;
    const siftkv_status status = make_offer(
        db, &(struct offer){&key, &value, 1, &inserted, expires_at_ms, held ? &found : NULL});
    if (status == SIFTKV_OK && !inserted && held) {
        const siftkv_buffer before = *held;
        *held = found;
        found = before;
    }
    siftkv_buffer_free(&found);
    TRY(status);
    return inserted ? SIFTKV_OK : SIFTKV_EXISTS;
}
