#include "engine/read/search.h"

#include "sst/base/memory.h"

typedef struct {
    reader_slot *slot;
    bool uses_filters;
} tally;

bool siftkv_search_memtables(const moment *in, siftkv_slice key, uint64_t hash, entry *found)
{
    for (size_t i = 0; i < in->files->log_count; i++) {
        const memtable *const entries = &in->files->logs[i]->entries;
        const uint32_t limit = mark_limit(moment_mark(in, i));
        if (limit > 0 && memtable_may_hold(entries, hash) &&
            siftkv_memtable_find(entries, limit, key, hash, found)) {
            return true;
        }
    }
    return false;
}

siftkv_status siftkv_filter_rejects(table *asked, uint64_t hash, bool *rejects)
{
    const uint8_t *blocks = NULL;
    TRY(siftkv_table_filter(asked, &blocks));
    const blocked_shape *const shape = &asked->info.filter;
    const blocked_spot spot = blocked_locate(shape, hash);
    *rejects =
        blocks && !blocked_test_portable(blocks + spot.offset, spot.pattern, shape->probe_count);
    return SIFTKV_OK;
}

/* A search goes through the steps below. Each returns SIFTKV_END once it has its answer. */

static siftkv_status answer(const search *of, const entry *newest)
{
    *of->found = newest && !newest->deleted;
    if (*of->found && of->value) {
        TRY(siftkv_buffer_assign(of->value, newest->value));
    }
    return SIFTKV_END;
}

static siftkv_status try_memtables(const moment *at, const search *of)
{
    entry newest;
    return siftkv_search_memtables(at, of->key, of->hash, &newest) ? answer(of, &newest)
                                                                   : SIFTKV_OK;
}

static siftkv_status skip_rejecting_tables(tally counts, search *of)
{
    for (; *of->next; of->next++) {
        bool rejects = false;
        if (counts.uses_filters) {
            TRY(siftkv_filter_rejects(*of->next, of->hash, &rejects));
        }
        if (!rejects) {
            return SIFTKV_OK;
        }
        count_up(&counts.slot->filter_rejections, 1);
    }
    return answer(of, NULL);
}

static siftkv_status try_table(tally counts, const search *of, table *candidate,
                               table_reader *reader)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a search with no table left has ended */
    const bool passed_filter = counts.uses_filters && candidate->info.filter.block_count > 0;
    entry newest;
    siftkv_status status = siftkv_table_find(candidate, of->key, reader, &newest);
    count_up(&counts.slot->block_reads, 1);
    count_up(&counts.slot->filter_passes, passed_filter);
    if (status == SIFTKV_OK) {
        status = answer(of, &newest);
    } else if (status == SIFTKV_NOT_FOUND) {
        count_up(&counts.slot->false_positives, passed_filter);
        status = SIFTKV_OK;
    }
    reader->bytes.bytes.size = 0; /* the next read is of another table */
    return status;
}

static siftkv_status search_one(tally counts, const moment *at, search *of, table_reader *reader)
{
    TRY(try_memtables(at, of));
    for (;;) {
        TRY(skip_rejecting_tables(counts, of));
        TRY(try_table(counts, of, *of->next++, reader));
    }
}

static siftkv_status search_in_turn(tally counts, const moment *at, search *searches, size_t count)
{
    table_reader reader = {0};
    siftkv_status status = SIFTKV_OK;
    for (size_t i = 0; i < count && status == SIFTKV_OK; i++) {
        status = end_is_ok(search_one(counts, at, &searches[i], &reader));
    }
    siftkv_table_reader_free(&reader);
    return status;
}

static siftkv_status plan_fetch(const search *of, table_reader *reader, fetch *planned)
{
    table *const candidate = *of->next;
    const table_index *index = NULL;
    TRY(siftkv_table_index(candidate, &index));
    const uint64_t *const block = &index->offsets[fences_rank(&index->separators, of->key)];
    *planned = (fetch){candidate->from->context, block[0], block[1] - block[0], &reader->bytes};
    return SIFTKV_OK;
}

/* In each round, every search that is still open reads one block, and the reads go out together. */
static siftkv_status search_in_rounds(tally counts, const moment *at, search *searches,
                                      size_t count, table_reader *readers)
{
    fetch fetches[MAX_FETCH_COUNT];
    for (bool is_first = true; count > 0; is_first = false) {
        size_t open_count = 0;
        for (size_t i = 0; i < count; i++) {
            search *const of = &searches[i];
            siftkv_status status =
                is_first ? try_memtables(at, of) : try_table(counts, of, *of->next++, &readers[i]);
            if (status == SIFTKV_OK) {
                status = skip_rejecting_tables(counts, of);
            }
            if (status != SIFTKV_END) {
                TRY(status);
                TRY(plan_fetch(of, &readers[open_count], &fetches[open_count]));
                searches[open_count++] = *of;
            }
        }
        count = open_count;
        siftkv_file_fetch(fetches, count);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_search_all(const store *in, const moment *at, reader_slot *slot,
                                search *searches, size_t count)
{
    const tally counts = {slot, in->uses_filters};
    if (count < 2 || in->options.access != SIFTKV_ACCESS_DIRECT) {
        return search_in_turn(counts, at, searches, count);
    }
    table_reader *const readers = siftkv_allocate(count, sizeof *readers);
    if (!readers) {
        return FAIL_NO_MEMORY();
    }
    const siftkv_status status = search_in_rounds(counts, at, searches, count, readers);
    for (size_t i = 0; i < count; i++) {
        siftkv_table_reader_free(&readers[i]);
    }
    siftkv_release(readers);
    return status;
}
