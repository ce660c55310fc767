#include "engine/write/conditions.h"

#include "engine/read/many.h"
#include "engine/write/writer.h"
#include "sst/base/memory.h"

/* All the arrays share one allocation. Gives the room for keys, if it has to hold those too. */
static siftkv_status allocate(struct conditions *conditions, size_t count, siftkv_slice **keys)
{
    const size_t expectation_size = keys ? sizeof(struct entry) + sizeof(siftkv_slice) : 0;
    conditions->memory = siftkv_allocate(count, sizeof(uint64_t) + expectation_size + sizeof(bool));
    if (!conditions->memory) {
        return FAIL_NO_MEMORY();
    }
    conditions->count = count;
    conditions->ends_ms = conditions->memory;
    void *const rest = conditions->ends_ms + count;
    conditions->matches = (bool *)((char *)rest + count * expectation_size);
    if (keys) {
        conditions->expected = rest;
        conditions->keys = *keys = (void *)(conditions->expected + count);
    }
    return SIFTKV_OK;
}

void siftkv_conditions_free(struct conditions *conditions)
{
    siftkv_release(conditions->memory);
}

/* One by one, with one buffer, because the values may be large and only need comparing. */
static siftkv_status look_up_each(struct reading *reading, struct conditions *conditions,
                                  bool only_in_memtables, siftkv_buffer *value)
{
    for (size_t i = 0; i < conditions->count; i++) {
        const struct entry *const expected = conditions->expected ? &conditions->expected[i] : NULL;
        const bool compares = expected && !expected->is_tombstone;
        struct lookup lookup =
            start_lookup(reading->moment.view, conditions->keys[i], compares ? value : NULL);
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
    if (only_in_memtables || conditions->expected) {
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

siftkv_status siftkv_look_up_keys(struct store *store, const siftkv_slice *keys, size_t count,
                                  struct conditions *conditions)
{
    TRY(allocate(conditions, count, NULL));
    conditions->keys = keys;
    return look_up(store, conditions);
}

siftkv_status siftkv_look_up_expectations(struct store *store, const siftkv_batch *batch,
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

siftkv_status siftkv_catch_up(struct store *store, struct conditions *conditions)
{
    const struct log_file *const log = store->writer->log;
    const bool is_up_to_date =
        conditions->count == 0 ||
        (log->info.number == conditions->log_number && log_published(log) == conditions->mark);
    return is_up_to_date ? SIFTKV_OK : look_up(store, conditions);
}

siftkv_status siftkv_check_expectations(struct store *store, struct conditions *conditions,
                                        struct call_time *time)
{
    TRY(siftkv_catch_up(store, conditions));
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
