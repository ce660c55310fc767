#include "sst/table.h"

#include "sst/base/memory.h"

siftkv_status siftkv_table_filter(struct table *table, const uint8_t **bytes)
{
    return siftkv_table_filter_load(&table->filter, &table->info, table->source, bytes);
}

siftkv_status siftkv_table_may_hold(struct table *table, uint64_t hash, bool *may_hold)
{
    const uint8_t *bytes = NULL;
    TRY(siftkv_table_filter(table, &bytes));
    *may_hold = !bytes || siftkv_table_filter_test(&table->info, bytes, hash);
    return SIFTKV_OK;
}

static size_t suffix_bytes(const struct table_info *info)
{
    return info->separator_bytes - (info->block_count - 1) * table_shared_prefix(info).size;
}

size_t siftkv_table_index_bytes(const struct table_info *info)
{
    return sizeof(struct table_index) + (info->block_count + 1) * sizeof(uint64_t) +
           siftkv_fences_size(info->block_count - 1, suffix_bytes(info));
}

/* `key` holds the separator before, and `*bytes_left` the room for suffixes. */
static siftkv_status decode_separator(struct decoder *in, siftkv_buffer *key, size_t *bytes_left,
                                      struct fences *separators)
{
    const size_t shared_size = decode_varint(in, key->size);
    const siftkv_slice rest = decode_string(in, SIFTKV_MAX_KEY_SIZE - shared_size);
    in->failed |= compare_keys(rest, slice_after(buffer_slice(key), shared_size)) <= 0;
    key->size = shared_size;
    TRY(buffer_append(key, rest.data, rest.size));
    const size_t prefix_size = separators->prefix.size;
    in->failed |= shared_prefix_size(buffer_slice(key), separators->prefix) < prefix_size ||
                  key->size - prefix_size > *bytes_left;
    if (!in->failed) {
        *bytes_left -= key->size - prefix_size;
        siftkv_fences_add(separators, buffer_slice(key));
    }
    return SIFTKV_OK;
}

static siftkv_status read_index(const struct table *table, struct window *window,
                                siftkv_buffer *key, struct table_index *index)
{
    const struct table_info *const info = &table->info;
    const uint8_t *bytes = NULL;
    struct frame checked;
    TRY(siftkv_window_read(window, table->source, info->index_offset, info->index_size, &bytes));
    TRY(siftkv_frame_check(table->source, info->index_offset, bytes, info->index_size, &checked));

    struct decoder in = decoder_of(checked.payload);
    size_t bytes_left = suffix_bytes(info);
    uint64_t offset = 0;
    siftkv_fences_start(&index->separators, &index->offsets[info->block_count + 1],
                        info->block_count - 1, table_shared_prefix(info));
    for (size_t block = 0; block < info->block_count && !in.failed; block++) {
        if (block > 0) {
            TRY(decode_separator(&in, key, &bytes_left, &index->separators));
        }
        offset += decode_varint(&in, info->index_offset - offset);
        index->offsets[block + 1] = offset;
        in.failed |= offset - index->offsets[block] <= FRAME_OVERHEAD;
    }
    if (checked.kind != FRAME_INDEX || !decoded_all(&in) || offset != info->index_offset) {
        return FAIL_DAMAGED(table->source, info->index_offset, "the index is malformed");
    }
    siftkv_fences_finish(&index->separators);
    return SIFTKV_OK;
}

siftkv_status siftkv_table_index(struct table *table, const struct table_index **index)
{
    struct table_index *loaded = atomic_load_explicit(&table->index, memory_order_acquire);
    if (!loaded) {
        const size_t size = siftkv_table_index_bytes(&table->info);
        struct table_index *const ours = siftkv_allocate_pages(size, PAGES_LASTING);
        if (!ours) {
            return FAIL_NO_MEMORY();
        }
        struct window window = {0};
        siftkv_buffer key = {0};
        const siftkv_status status = read_index(table, &window, &key, ours);
        siftkv_buffer_free(&window.bytes);
        siftkv_buffer_free(&key);
        if (status == SIFTKV_OK && atomic_compare_exchange_strong(&table->index, &loaded, ours)) {
            loaded = ours;
        } else {
            siftkv_release_pages(ours, size);
        }
        TRY(status);
    }
    *index = loaded;
    return SIFTKV_OK;
}

void siftkv_table_unload(struct table *table)
{
    siftkv_table_filter_unload(&table->filter, &table->info);
    struct table_index *const index = atomic_exchange(&table->index, NULL);
    if (index) {
        siftkv_release_pages(index, siftkv_table_index_bytes(&table->info));
    }
}

siftkv_status siftkv_table_separator(const struct table *table, const struct table_index *index,
                                     size_t number, siftkv_buffer *separator)
{
    if (number == 0) {
        return siftkv_buffer_assign(separator, table->info.smallest);
    }
    const siftkv_slice suffix = fence_suffix(&index->separators, number - 1);
    TRY(siftkv_buffer_assign(separator, index->separators.prefix));
    return buffer_append(separator, suffix.data, suffix.size);
}

bool siftkv_table_separator_starts(const struct table *table, const struct table_index *index,
                                   size_t number, siftkv_slice key)
{
    const siftkv_slice prefix = index->separators.prefix;
    return number == 0 ? starts_with(key, table->info.smallest)
                       : starts_with(key, prefix) &&
                             starts_with(slice_after(key, prefix.size),
                                         fence_suffix(&index->separators, number - 1));
}

siftkv_status siftkv_table_read_block(const struct table *table, const struct table_index *index,
                                      size_t number, struct table_reader *reader)
{
    const uint64_t offset = index->offsets[number];
    const uint64_t size = index->offsets[number + 1] - offset;
    const uint8_t *bytes = NULL;
    struct frame checked;
    TRY(siftkv_window_read(&reader->bytes, table->source, offset, size, &bytes));
    TRY(siftkv_frame_check(table->source, offset, bytes, size, &checked));
    return siftkv_block_open(&reader->block, table->source, &checked);
}

siftkv_status siftkv_table_find(struct table *table, siftkv_slice key, struct table_reader *reader,
                                struct entry *found)
{
    const struct table_index *index = NULL;
    TRY(siftkv_table_index(table, &index));
    const size_t number = fences_rank_fetching(&index->separators, key, index->offsets);
    if (UNLIKELY(block_is_huge(index, number)) &&
        !siftkv_table_separator_starts(table, index, number, key)) {
        return SIFTKV_NOT_FOUND;
    }
    if (table->source->mapped) {
        const uint64_t *const block = &index->offsets[number];
        prefetch_bytes(table->source->mapped + block[0],
                       MIN(block[1] - block[0], MAX_BLOCK_TARGET_SIZE));
    }
    siftkv_status status = siftkv_table_read_block(table, index, number, reader);
    reader->bytes.bytes.size = 0; /* the window's bytes stay, but will not serve the next read */
    TRY(status);
    status = siftkv_block_seek(&reader->block, &key, FORWARD, found);
    TRY(end_is_ok(status));
    return status == SIFTKV_OK && keys_equal(found->key, key) ? SIFTKV_OK : SIFTKV_NOT_FOUND;
}

void siftkv_table_reader_free(struct table_reader *reader)
{
    siftkv_buffer_free(&reader->bytes.bytes);
    siftkv_block_reader_free(&reader->block);
}
