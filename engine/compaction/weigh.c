#include "engine/compaction/weigh.h"

#include "engine/tuning.h"

/* A block of more than this is one entry. */
enum { LARGE_BLOCK = 2 * BLOCK_SIZE };
enum { SAMPLED_BLOCK_COUNT = 64, READ_ENTRY_COUNT = 256 }; /* for each table that is weighed */

/* The block that could hold the key or, if only the top index is in memory, all those of its piece.
 */
static struct block_place find_blocks(const struct table *table, siftkv_slice key)
{
    const struct table_index *const index = table_loaded_index(table);
    const struct top_index *const top = table_loaded(table, LOADED_TOP_INDEX);
    if (index) {
        return siftkv_index_find(index, key);
    }
    return top ? siftkv_top_index_span(top, &table->info, siftkv_top_index_find(top, key))
               : (struct block_place){0};
}

uint64_t siftkv_part_bytes(const struct part *part, estimate which)
{
    const struct table *const table = &part->file->contents;
    if (part_is_whole(part)) {
        return part->file->size;
    }
    begin_visit(table->budget);
    const struct block_place first = find_blocks(table, part->from);
    const struct block_place last = find_blocks(table, part->to);
    end_visit(table->budget);
    if (first.size == 0 || last.size == 0) {
        return part->file->size;
    }
    uint64_t start = first.offset;
    uint64_t end = last.offset + last.size;
    if (which == AT_LEAST) {
        start += compare_keys(part->from, table->info.smallest) > 0 ? first.size : 0;
        end -= compare_keys(part->to, table->info.largest) <= 0 ? last.size : 0;
    }
    const uint64_t block_bytes = start < end ? end - start : 0;
    return (uint64_t)((double)part->file->size * (double)block_bytes /
                      (double)table->info.index_offset);
}

uint64_t siftkv_runs_bytes(const struct view *view, size_t first, size_t end)
{
    return view->segments.count == 0 ? 0
                                     : siftkv_overlap_bytes(view, first, end, view->bounds[0],
                                                            view->bounds[view->segments.count - 1]);
}

uint64_t siftkv_older_file_count(const struct view *view, size_t run_index, siftkv_slice from,
                                 siftkv_slice to)
{
    uint64_t count = 0;
    for (size_t i = run_index + 1; i < view->run_count; i++) {
        count += siftkv_run_overlap(&view->runs[i], from, to).file_count;
    }
    return count;
}

uint64_t siftkv_overlap_bytes(const struct view *view, size_t first, size_t end, siftkv_slice from,
                              siftkv_slice to)
{
    uint64_t bytes = 0;
    for (const struct run *run = &view->runs[first]; run < &view->runs[end]; run++) {
        for (size_t i = siftkv_run_search(run, from);
             i < run->count && compare_keys(run->parts[i].from, to) < 0; i++) {
            bytes += siftkv_part_bytes(&run->parts[i], AT_MOST);
        }
    }
    return bytes;
}

/* The index gives the size of an entry that has a large block to itself. Any other has to be read,
 * so of those only one in `stride` is, and stands for the rest. */
struct weighing {
    const struct view *view;
    size_t run_index;
    uint64_t stride;
    struct table_reader newer, older;
    uint64_t hidden_bytes;
};

/* How much larger than `entry` its key's version in that block is, as stored. */
static siftkv_status read_excess(struct table *table, struct block_place place,
                                 const struct entry *entry, struct table_reader *reader,
                                 uint64_t *bytes)
{
    struct entry old;
    reader->bytes.bytes.size = 0; /* the window goes by offsets, and may be of another table */
    TRY(siftkv_table_open_block(table, place, false, reader));
    TRY(siftkv_block_find(&reader->block, entry->key, &old));
    /* A key shares some of its bytes with its neighbours, so it takes no more than an average
     * entry. */
    const uint64_t key_bytes =
        entry->is_tombstone
            ? MIN(entry->key.size, table->info.index_offset / table->info.entry_count)
            : 0;
    const uint64_t value_bytes = old.value.size - MIN(old.value.size, entry->value.size);
    *bytes = key_bytes + value_bytes * place.size / block_payload(&reader->block).size;
    return SIFTKV_OK;
}

/* Adds how much larger the version is that the entry hides. Its own size is weighed anyway. */
static siftkv_status weigh_entry(struct weighing *weighing, const struct entry *entry)
{
    const struct view *const view = weighing->view;
    const uint64_t hash = hash_key(entry->key.data, entry->key.size, view->remembered.hash_seed);
    uint64_t weight = 1;
    for (size_t i = weighing->run_index + 1; i < view->run_count; i++) {
        const struct part *const part = siftkv_run_part_at(&view->runs[i], entry->key);
        bool may_hold = false;
        TRY(part ? siftkv_table_may_hold(&part->file->contents, hash, &may_hold) : SIFTKV_OK);
        struct block_place place;
        siftkv_status status = may_hold
                                   ? siftkv_table_search_index(&part->file->contents, entry->key,
                                                               LARGE_BLOCK, NULL, &place)
                                   : SIFTKV_NOT_FOUND;
        uint64_t bytes = 0;
        if (status == SIFTKV_OK && place.size > LARGE_BLOCK) {
            bytes = place.size -
                    MIN(place.size, entry->is_tombstone ? 0 : entry->key.size + entry->value.size);
        } else if (status == SIFTKV_OK && hash % weighing->stride == 0) {
            weight = weighing->stride;
            status = read_excess(&part->file->contents, place, entry, &weighing->older, &bytes);
        }
        if (status != SIFTKV_NOT_FOUND) {
            weighing->hidden_bytes += weight * bytes;
            return status;
        }
    }
    return SIFTKV_OK;
}

static siftkv_status weigh_sample(struct weighing *weighing, struct table_file *table,
                                  struct index_piece *piece)
{
    struct table_reader *const reader = &weighing->newer;
    const uint64_t block_count = table->contents.info.block_count;
    const uint64_t sample_count = MIN(block_count, (uint64_t)SAMPLED_BLOCK_COUNT);
    weighing->stride =
        1 + table->contents.info.entry_count * sample_count / block_count / READ_ENTRY_COUNT;
    for (uint64_t i = 0; i < sample_count; i++) {
        struct block_place place;
        TRY(siftkv_table_place_of_block(&table->contents, i * block_count / sample_count, piece,
                                        &place));
        if (place.size > LARGE_BLOCK) {
            continue;
        }
        TRY(siftkv_table_open_block(&table->contents, place, false, reader));
        struct entry entry;
        siftkv_status status = SIFTKV_OK;
        while ((status = siftkv_block_next(&reader->block, &entry)) == SIFTKV_OK) {
            TRY(weigh_entry(weighing, &entry));
        }
        TRY(end_is_ok(status));
    }
    table->hidden_bytes = weighing->hidden_bytes / MAX(sample_count, 1) * block_count;
    return SIFTKV_OK;
}

/* Sampling loads the older runs' filters. It is worth that only for tombstones, or for entries that
 * are much smaller than those under them. */
static bool may_hide_much(const struct view *view, size_t run_index, const struct part *part)
{
    const struct table_info *const info = &part->file->contents.info;
    for (size_t i = run_index + 1; i < view->run_count && !part->file->is_weighed; i++) {
        const struct totals older = siftkv_run_overlap(&view->runs[i], part->from, part->to);
        if (older.file_count > 0 &&
            (info->tombstone_count > 0 ||
             older.bytes / older.entry_count > 2 * info->index_offset / info->entry_count)) {
            return true;
        }
    }
    return false;
}

static bool is_unmeasured_cut(const struct part *part)
{
    const struct table *const table = &part->file->contents;
    const bool has_top = table_top_index_size(&table->info) > 0;
    return !part_is_whole(part) && !table_loaded(table, has_top ? LOADED_TOP_INDEX : LOADED_INDEX);
}

/* The top index is never evicted, and the index is more exact. */
static void load_indexes(struct table *table)
{
    if (table_top_index_size(&table->info) > 0) {
        (void)siftkv_table_top_index(table, &(const struct top_index *){NULL});
    }
    (void)siftkv_table_index(table, LOAD_NOW, &(const struct table_index *){NULL});
}

bool siftkv_has_unweighed_tables(const struct view *view)
{
    for (struct walk at = {.view = view}; next_part(&at);) {
        if (is_unmeasured_cut(at.part) || may_hide_much(view, at.run_index, at.part)) {
            return true;
        }
    }
    return false;
}

void siftkv_weigh_tables(const struct view *view)
{
    for (struct walk at = {.view = view}; next_part(&at);) {
        if (is_unmeasured_cut(at.part)) {
            load_indexes(&at.table->contents);
        }
        if (may_hide_much(view, at.run_index, at.part)) {
            struct weighing weighing = {.view = view, .run_index = at.run_index};
            struct index_piece piece = {0};
            begin_visit(at.table->contents.budget);
            (void)weigh_sample(&weighing, at.table, &piece);
            end_visit(at.table->contents.budget);
            siftkv_buffer_free(&piece.window.bytes);
            siftkv_table_reader_free(&weighing.newer);
            siftkv_table_reader_free(&weighing.older);
        }
        at.table->is_weighed = true;
    }
}
