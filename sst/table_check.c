/* Reading a table that may be damaged: verify checks all of it, and repair salvages its blocks. */
#include "sst/table.h"

/* ---- Checking ---- */

struct checker {
    struct table *table;
    const struct table_index *index;
    const struct loaded_filter *filter;
    struct table_reader reader;
    siftkv_buffer last_key, expected_footer, stored_footer, expected_top;
    uint64_t entry_count, tombstone_count;
    struct expiry_summary expiry;
};

static bool filter_admits(const struct checker *check, siftkv_slice key)
{
    const struct table_info *const info = &check->table->info;
    const bool has_prefix = info->prefix_size > 0 && info->prefix_size <= key.size;
    return siftkv_table_filter_test(info, check->filter,
                                    hash_key(key.data, key.size, info->hash_seed)) &&
           (!has_prefix ||
            siftkv_table_filter_test(info, check->filter,
                                     hash_prefix(key, info->prefix_size, info->hash_seed)));
}

static const char *find_fault(const struct checker *check, const struct index_group *group,
                              struct block_place place, siftkv_slice key)
{
    if (check->entry_count == 0 && !keys_equal(key, check->table->info.smallest)) {
        return "the first key is not the one recorded";
    }
    if (check->entry_count > 0 && compare_keys(buffer_slice(&check->last_key), key) >= 0) {
        return "keys are out of order";
    }
    if (siftkv_index_find(check->index, key).number != place.number) {
        return "the index does not lead to a key of this block";
    }
    const struct block_reader *const block = &check->reader.block;
    if (block_is_huge(place) &&
        (block->at > 0 || !siftkv_group_separator_starts(group, place.number, key))) {
        return "a huge block is not one entry that starts with its separator";
    }
    return check->filter && !filter_admits(check, key) ? "the filter rejects a stored key" : NULL;
}

static siftkv_status check_block(struct checker *check, size_t number)
{
    struct block_reader *const block = &check->reader.block;
    const struct index_group group = siftkv_index_group(check->index, number);
    struct group_walk walk = group.first;
    const struct block_place place = siftkv_group_walk_to(&walk, number);
    TRY(siftkv_table_open_block(check->table, place, false, &check->reader));
    TRY(siftkv_block_check_restarts(block));
    struct entry found;
    siftkv_status status = SIFTKV_OK;
    while ((status = siftkv_block_next(block, &found)) == SIFTKV_OK) {
        const char *const fault = find_fault(check, &group, place, found.key);
        if (fault) {
            return FAIL_DAMAGED(block->source, block->offset, fault);
        }
        check->entry_count++;
        expiry_summary_add(&check->expiry, &found);
        check->tombstone_count += found.is_tombstone;
        TRY(siftkv_buffer_assign(&check->last_key, found.key));
    }
    return end_is_ok(status);
}

/* The frames after the index must leave no byte of the file unchecked. */
static siftkv_status check_last_frames(const struct table *table, struct window *window)
{
    struct source source = *table->source;
    struct frame found = {.end = table->info.index_offset + table->info.index_size};
    if (table_has_filter(&table->info) || table_has_stub(&table->info)) {
        TRY(siftkv_frame_read(window, &source, found.end, &found));
        if (found.kind != FRAME_PADDING || found.end != table->info.filter_offset) {
            return FAIL_DAMAGED(&source, found.offset, "the padding is malformed");
        }
    }
    if (table_has_stub(&table->info)) {
        TRY(siftkv_frame_read(window, &source, found.end, &found));
        uint8_t ones[BLOCKED_BLOCK_BYTES];
        memset(ones, UINT8_MAX, sizeof ones);
        if (found.kind != FRAME_FILTER ||
            !keys_equal(found.payload, (siftkv_slice){ones, sizeof ones})) {
            return FAIL_DAMAGED(&source, found.offset, "the stub of a filter is malformed");
        }
    } else if (table_has_filter(&table->info)) {
        found.end += table_filter_bytes(&table->info) + FRAME_OVERHEAD;
    }
    source.identity = NO_IDENTITY;
    TRY(siftkv_frame_read(window, &source, found.end, &found));
    return found.kind == FRAME_FOOTER
               ? SIFTKV_OK
               : FAIL_DAMAGED(&source, found.offset, "the footer is missing");
}

static siftkv_status check_footer(struct checker *check)
{
    const struct table *const table = check->table;
    struct table_info footer;
    TRY(siftkv_footer_read(&check->reader.bytes, table->source, &footer));
    if (footer.load_id != 0) {
        footer.sequence = table->info.sequence;
    }
    struct encoder stored = {.buffer = &check->stored_footer};
    struct encoder expected = {.buffer = &check->expected_footer};
    siftkv_table_info_encode(&stored, &footer);
    siftkv_table_info_encode(&expected, &table->info);
    TRY(stored.status);
    TRY(expected.status);
    if (!keys_equal(buffer_slice(stored.buffer), buffer_slice(expected.buffer))) {
        return FAIL_DAMAGED(table->source, footer.index_offset,
                            "the footer describes another table");
    }
    return check_last_frames(table, &check->reader.bytes);
}

/* A top index follows from the index alone, so it is made again and compared. */
static siftkv_status check_top_index(struct checker *check)
{
    struct table *const table = check->table;
    const struct top_index *top = NULL;
    struct frame index;
    TRY(siftkv_table_top_index(table, &top));
    TRY(siftkv_frame_read(&check->reader.bytes, table->source, table->info.index_offset, &index));
    const siftkv_status status = siftkv_top_index_encode(
        &check->expected_top, index.payload, table->info.block_count, top->piece_block_count);
    const siftkv_slice stored = {top->frame + FRAME_HEADER_SIZE,
                                 table_top_index_size(&table->info) - FRAME_OVERHEAD};
    if (status == SIFTKV_CORRUPT ||
        (status == SIFTKV_OK && !starts_with(stored, buffer_slice(&check->expected_top)))) {
        return FAIL_DAMAGED(table->source, index.end, "the top index is not that of the index");
    }
    return status;
}

static siftkv_status check_all(struct checker *check)
{
    const struct table_info *const info = &check->table->info;
    TRY(check_footer(check));
    TRY(siftkv_table_index(check->table, LOAD_NOW, &check->index));
    TRY(table_top_index_size(info) > 0 ? check_top_index(check) : SIFTKV_OK);
    TRY(siftkv_table_filter(check->table, LOAD_NOW, &check->filter));
    for (size_t number = 0; number < info->block_count; number++) {
        TRY(check_block(check, number));
    }
    if (check->entry_count != info->entry_count ||
        check->tombstone_count != info->tombstone_count ||
        check->expiry.count != info->expiry.count ||
        check->expiry.earliest_ms != info->expiry.earliest_ms ||
        check->expiry.latest_ms != info->expiry.latest_ms ||
        !keys_equal(buffer_slice(&check->last_key), info->largest)) {
        return FAIL_DAMAGED(check->table->source, info->index_offset,
                            "the counts, the expiries or the last key are not those recorded");
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_table_check(const struct table *table)
{
    /* A copy that no budget limits and no other thread sees. */
    struct table whole = {.source = table->source, .info = table->info};
    struct checker check = {.table = &whole};
    const siftkv_status status = check_all(&check);
    siftkv_table_reader_free(&check.reader);
    siftkv_buffer_free(&check.last_key);
    siftkv_buffer_free(&check.expected_footer);
    siftkv_buffer_free(&check.stored_footer);
    siftkv_buffer_free(&check.expected_top);
    siftkv_table_unload(&whole);
    return status;
}

/* ---- Salvaging ---- */

struct salvager {
    struct iterator base;
    struct entry found;
    const struct table *table;
    gap_fn report;
    void *context;
    struct table_reader reader;
    uint64_t sound_end; /* of the last block that was used */
    siftkv_buffer last_key;
    bool has_last_key;
};

/* A block is used whole or not at all: it must decode, and follow the keys already given. */
static siftkv_status open_if_sound(struct salvager *salvager, const struct frame *found)
{
    struct block_reader *const block = &salvager->reader.block;
    TRY(siftkv_block_open(block, salvager->table->source, found));
    TRY(siftkv_block_check_restarts(block));
    struct entry next;
    siftkv_status status = SIFTKV_OK;
    while ((status = siftkv_block_next(block, &next)) == SIFTKV_OK) {
        if (salvager->has_last_key &&
            compare_keys(buffer_slice(&salvager->last_key), next.key) >= 0) {
            return SIFTKV_CORRUPT;
        }
        TRY(siftkv_buffer_assign(&salvager->last_key, next.key));
        salvager->has_last_key = true;
    }
    TRY(end_is_ok(status));
    return siftkv_block_seek(block, NULL, FORWARD, &salvager->found);
}

static void pass_over(struct salvager *salvager, uint64_t start, uint64_t end)
{
    if (start > salvager->sound_end) {
        salvager->report(salvager->context, salvager->table->source, salvager->sound_end, start);
    }
    salvager->sound_end = end;
}

static siftkv_status open_next_block(struct salvager *salvager)
{
    const uint64_t blocks_end = salvager->table->info.index_offset;
    struct frame found = {.end = salvager->sound_end};
    while (found.end < blocks_end) {
        siftkv_status status =
            siftkv_frame_find(&salvager->reader.bytes, salvager->table->source, found.end, &found);
        if (status == SIFTKV_END) {
            break;
        }
        TRY(status);
        status = open_if_sound(salvager, &found);
        if (status == SIFTKV_OK) {
            pass_over(salvager, found.offset, found.end);
        }
        if (status != SIFTKV_CORRUPT) {
            return status;
        }
    }
    pass_over(salvager, blocks_end, blocks_end);
    return SIFTKV_END;
}

static siftkv_status salvage_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    if (key || way != FORWARD) {
        return FAIL(SIFTKV_INVALID, "a damaged table can only be read from its start");
    }
    return open_next_block((struct salvager *)self);
}

static siftkv_status salvage_step(struct iterator *self)
{
    struct salvager *const salvager = (struct salvager *)self;
    const siftkv_status status = siftkv_block_next(&salvager->reader.block, &salvager->found);
    return status == SIFTKV_END ? open_next_block(salvager) : status;
}

static void salvage_close(struct iterator *self)
{
    struct salvager *const salvager = (struct salvager *)self;
    siftkv_table_reader_free(&salvager->reader);
    siftkv_buffer_free(&salvager->last_key);
    siftkv_release(salvager);
}

siftkv_status siftkv_table_salvage(const struct table *table, gap_fn report, void *context,
                                   struct iterator **entries)
{
    struct salvager *const salvager = siftkv_allocate(1, sizeof *salvager);
    if (!salvager) {
        return FAIL_NO_MEMORY();
    }
    salvager->base =
        (struct iterator){.seek = salvage_seek, .step = salvage_step, .close = salvage_close};
    salvager->table = table;
    salvager->report = report;
    salvager->context = context;
    salvager->base.current = &salvager->found;
    *entries = &salvager->base;
    return SIFTKV_OK;
}
