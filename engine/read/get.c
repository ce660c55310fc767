/* The whole of a get. A key may have versions in many places, and the newest counts. So the places
 * are asked from newest to oldest, and the first that has any version gives the answer:
 *
 *     hash the key
 *     for each memtable:  its filter, then its hash table
 *     for each run:       the filter of its one table that covers the key,
 *                         then that table's index, then the one block that the index names,
 *                         from the cache or else from the file
 *
 * A large filter is not in memory until lookups have shown a need for it (sst/table_memory.c), and
 * they go without it until then.
 *
 * Read it from the last function up. */
#include "engine/read/get.h"

static void trace(const struct reading *reading, const struct lookup *lookup,
                  siftkv_step_outcome outcome)
{
    if (reading->trace) {
        reading->trace(reading->trace_context, lookup, outcome);
    }
}

/* A tombstone answers too: it says that the older versions do not count. So does an entry that has
 * expired, and only one with an expiry makes a lookup read the clock. */
static siftkv_status answer(struct reading *reading, struct lookup *lookup,
                            const struct entry *newest)
{
    lookup->is_answered = true;
    lookup->is_found = !newest->is_tombstone && (newest->expiry_ms == NO_EXPIRY ||
                                                 newest->expiry_ms > call_time_ms(&reading->time));
    lookup->expiry_ms = entry_end_ms(newest);
    if (!lookup->is_found) {
        reading->latest_passed_ms = MAX(reading->latest_passed_ms, lookup->expiry_ms);
    }
    trace(reading, lookup, lookup->is_found ? SIFTKV_STEP_FOUND : SIFTKV_STEP_DELETED);
    return lookup->is_found && lookup->value ? siftkv_buffer_assign(lookup->value, newest->value)
                                             : SIFTKV_OK;
}

static void trace_wasted_search(const struct reading *reading, struct lookup *lookup)
{
    trace(reading, lookup,
          lookup->filter_has_passed ? SIFTKV_STEP_FALSE_POSITIVE : SIFTKV_STEP_ABSENT);
    lookup->filter_has_passed = false;
}

siftkv_status siftkv_search_memtables(struct reading *reading, struct lookup *lookup)
{
    const struct view *const view = reading->moment.view;
    for (; lookup->log_index < view->log_count; lookup->log_index++) {
        const struct memtable *const memtable = &view->logs[lookup->log_index]->entries;
        const uint32_t limit = mark_limit(moment_mark(&reading->moment, lookup->log_index));
        if (limit == 0) {
            continue;
        }
        if (reading->uses_filters && !lookup->filter_has_passed) {
            if (!memtable_may_hold(memtable, lookup->hash)) {
                trace(reading, lookup, SIFTKV_STEP_REJECTED);
                continue;
            }
            lookup->filter_has_passed = true;
        }
        struct entry newest;
        if (siftkv_memtable_find(memtable, limit, lookup->key, lookup->hash, &newest)) {
            return answer(reading, lookup, &newest);
        }
        trace_wasted_search(reading, lookup);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_skip_rejecting_tables(struct reading *reading, struct lookup *lookup)
{
    for (; !lookup->is_answered && *lookup->tables; lookup->tables++) {
        struct table *const table = *lookup->tables;
        const struct loaded_filter *filter = NULL;
        if (!lookup->filter_has_passed && reading->uses_filters) {
            TRY(siftkv_table_filter(table, reading->loads, &filter));
        }
        if (!filter) {
            return SIFTKV_OK;
        }
        reading->last_filter = filter;
        if (siftkv_table_filter_test(&table->info, filter, lookup->hash)) {
            lookup->filter_has_passed = true;
            return SIFTKV_OK;
        }
        count_up(&reading->counters->filter_rejections, 1);
        trace(reading, lookup, SIFTKV_STEP_REJECTED);
    }
    lookup->is_answered = true;
    return SIFTKV_OK;
}

siftkv_status siftkv_search_table(struct reading *reading, struct lookup *lookup,
                                  struct table_search search)
{
    struct table_reader reader = {.cache = reading->cache};
    struct search_room room;
    struct entry newest;
    siftkv_status status =
        siftkv_table_find(*lookup->tables, lookup->key, search, &reader, &room, &newest);
    count_up(&reading->counters->block_reads, 1);
    count_up(&reading->counters->cache_hits, reader.pinned != NULL);
    count_up(&reading->counters->filter_passes, lookup->filter_has_passed);
    if (status == SIFTKV_OK) {
        status = answer(reading, lookup, &newest);
    } else if (status == SIFTKV_NOT_FOUND) {
        count_up(&reading->counters->false_positives, lookup->filter_has_passed);
        if (reading->uses_filters && !lookup->filter_has_passed) {
            siftkv_pay_rent(&(*lookup->tables)->filter_rent);
        }
        trace_wasted_search(reading, lookup);
        lookup->tables++;
        status = SIFTKV_OK;
    }
    siftkv_table_reader_free(&reader);
    return status;
}

siftkv_status siftkv_finish_lookup(struct reading *reading, struct lookup *lookup)
{
    TRY(siftkv_search_memtables(reading, lookup));
    while (!lookup->is_answered) {
        TRY(siftkv_skip_rejecting_tables(reading, lookup));
        if (!lookup->is_answered) {
            TRY(siftkv_search_table(reading, lookup, (struct table_search){0}));
        }
    }
    return lookup->is_found ? SIFTKV_OK : SIFTKV_NOT_FOUND;
}

/* The clock is read after the moment was taken, perhaps a disk read later. A key that was renewed
 * in between, just in time, would seem absent although it never was. So if an entry may have
 * expired during the call, and the store has changed, we look again at a moment later than that
 * reading. */
bool siftkv_must_look_again(const siftkv *db, struct reading *reading)
{
    struct reader_slot *const slot = reading->counters;
    if (reading->latest_passed_ms <= slot->past_ms) {
        return false;
    }
    slot->past_ms = reading->time.ms;
    if (moment_is_newest(db, reading->moment)) {
        return false;
    }
    reading->moment = begin_read(db, slot);
    return true;
}

siftkv_status siftkv_finish_get(const siftkv *db, struct reading *reading, struct lookup *lookup)
{
    const siftkv_status status = siftkv_finish_lookup(reading, lookup);
    if (status != SIFTKV_NOT_FOUND || !siftkv_must_look_again(db, reading)) {
        return status;
    }
    *lookup = start_lookup(reading->moment.view, lookup->key, lookup->value);
    return siftkv_finish_lookup(reading, lookup);
}

siftkv_status siftkv_plain_get(const siftkv *db, siftkv_slice key, siftkv_buffer *value,
                               uint64_t *expiry_ms)
{
    struct reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    TRY(check_slice(key));
    count_up(&slot->lookups, 1);
    struct reading reading = reading_of(db, begin_read(db, slot), slot);
    struct lookup lookup = start_lookup(reading.moment.view, key, value);
    const siftkv_status status = siftkv_finish_get(db, &reading, &lookup);
    end_read(slot);
    if (status == SIFTKV_OK && expiry_ms) {
        *expiry_ms = lookup.expiry_ms;
    }
    return status;
}
