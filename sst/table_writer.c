#include "sst/table_writer.h"

#include "sst/table_filter.h"
#include "sst/top_index.h"

/* Linux caches an aligned write of this size as one huge page, which later reads find faster. */
enum { SEND_SIZE = 2 << 20 };

static uint64_t identity_of(const struct table_writer *writer)
{
    return siftkv_file_identity(writer->info.store_id, writer->info.number);
}

static siftkv_status send_pending(struct table_writer *writer, size_t size)
{
    siftkv_buffer *const pending = &writer->pending;
    if (size == 0) {
        return SIFTKV_OK;
    }
    TRY(writer->sink->append(writer->sink, pending->data, size));
    writer->sent_size += size;
    return siftkv_buffer_assign(pending, slice_after(buffer_slice(pending), size));
}

static siftkv_status add_to_index(struct table_writer *writer, uint64_t block_size)
{
    writer->info.block_count++;
    struct encoder index = {.buffer = &writer->index};
    encode_varint(&index, block_size);
    return index.status;
}

static siftkv_status finish_block(struct table_writer *writer)
{
    if (writer->block.entry_count == 0) {
        return SIFTKV_OK;
    }
    const uint64_t offset = table_writer_settled_size(writer);
    TRY(siftkv_block_finish(&writer->block, &writer->pending, writer->style.lz4,
                            identity_of(writer), offset));
    TRY(add_to_index(writer, table_writer_size(writer) - offset));
    const siftkv_slice payload =
        slice_after(buffer_slice(&writer->pending), writer->block.frame_start + FRAME_HEADER_SIZE);
    siftkv_expiry_sample_block(&writer->expiry_sample,
                               writer->block.is_compressed ? payload.data : NULL,
                               payload.size - FRAME_CHECKSUM_SIZE);
    const size_t unaligned_size = table_writer_size(writer) % SEND_SIZE;
    return send_pending(writer, writer->pending.size - MIN(writer->pending.size, unaligned_size));
}

/* A huge value passes `pending` by, and leaves no block open. */
static siftkv_status send_as_block(struct table_writer *writer, const struct entry *only)
{
    TRY(send_pending(writer, writer->pending.size));
    uint64_t size = 0;
    TRY(siftkv_block_send(writer->sink, only, writer->style.lz4, identity_of(writer),
                          writer->sent_size, &size));
    writer->block.frame_start = 0;
    writer->sent_size += size;
    siftkv_expiry_sample_block(&writer->expiry_sample, NULL, size);
    return add_to_index(writer, size);
}

/* The index needs only as much of a block's first key as tells it from the key before. */
static siftkv_status add_separator(struct table_writer *writer, siftkv_slice separator)
{
    const size_t shared_size = shared_prefix_size(buffer_slice(&writer->last_separator), separator);
    struct encoder index = {.buffer = &writer->index};
    encode_varint(&index, shared_size);
    encode_string(&index, slice_after(separator, shared_size));
    TRY(index.status);
    writer->info.separator_bytes += separator.size;
    return siftkv_buffer_assign(&writer->last_separator, separator);
}

/* A lookup reads and checks a whole block, so a block ends as early as the index can afford: once
 * it will cost there under half a byte an entry. A longer separator costs more. */
static bool block_is_full(const struct table_writer *writer, size_t coming_size)
{
    enum { SMALLEST_BLOCK_SIZE = 1024, AFFORDABLE_ENTRY_COUNT = 17 };
    const size_t size = writer->pending.size - writer->block.frame_start + coming_size;
    const bool is_affordable =
        writer->block.entry_count >= AFFORDABLE_ENTRY_COUNT + writer->last_separator.size;
    return size > writer->style.block_size ||
           (writer->style.ends_blocks_early && is_affordable && size > SMALLEST_BLOCK_SIZE);
}

/* Keys with one prefix are neighbours, so a prefix is new if the key before does not share it. */
__attribute__((flatten)) static siftkv_status add_hashes(struct table_writer *writer,
                                                         siftkv_slice key, size_t shared_size)
{
    const size_t prefix_size = writer->style.prefix_size;
    uint64_t hash = hash_key(key.data, key.size, writer->info.hash_seed);
    if (shared_size < prefix_size && prefix_size <= key.size) {
        TRY(buffer_append(&writer->hashes, &hash, sizeof hash));
        hash = hash_prefix(key, prefix_size, writer->info.hash_seed);
        writer->info.prefix_count++;
    }
    return buffer_append(&writer->hashes, &hash, sizeof hash);
}

siftkv_status siftkv_table_writer_add(struct table_writer *writer, const struct entry *added)
{
    const siftkv_slice key = added->key;
    const size_t shared_size = shared_prefix_size(buffer_slice(&writer->last_key), key);
    if (writer->info.entry_count == 0) {
        TRY(siftkv_buffer_assign(&writer->first_key, key));
    } else if (!is_below_after(buffer_slice(&writer->last_key), key, shared_size)) {
        return FAIL(SIFTKV_CORRUPT, "the keys for table %" PRIu64 " came out of order",
                    writer->info.number);
    } else if (writer->block.entry_count == 0 ||
               block_is_full(writer, key.size - shared_size + added->value.size)) {
        TRY(finish_block(writer));
        /* The whole key of a huge entry tells readers exactly when they need it. */
        const bool is_huge = added->value.size > LARGEST_SHARED_BLOCK;
        TRY(add_separator(writer, is_huge ? key : (siftkv_slice){key.data, shared_size + 1}));
    }
    TRY(expiry_sample_add(&writer->expiry_sample, added,
                          writer->block.entry_count == 0
                              ? 0
                              : writer->pending.size - writer->block.frame_start -
                                    FRAME_HEADER_SIZE));
    TRY(UNLIKELY(added->value.size >= SMALLEST_UNCOPIED_PIECE)
            ? send_as_block(writer, added)
            : siftkv_block_add(&writer->block, &writer->pending, added, shared_size));

    if (writer->style.filter_bits_per_key > 0) {
        TRY(add_hashes(writer, key, shared_size));
    }
    expiry_summary_add(&writer->info.expiry, added);
    writer->info.entry_count++;
    writer->info.tombstone_count += added->is_tombstone;
    TRY(buffer_reserve(&writer->last_key, key.size));
    copy_slice((uint8_t *)writer->last_key.data, key);
    writer->last_key.size = key.size;
    return SIFTKV_OK;
}

static siftkv_status add_frame(struct table_writer *writer, frame_kind kind, const void *data,
                               size_t size)
{
    const uint64_t offset = table_writer_size(writer);
    struct encoder out = {.buffer = &writer->pending};
    const size_t start = siftkv_frame_begin(&out);
    encode_bytes(&out, data, size);
    return siftkv_frame_end(&out, start, kind, identity_of(writer), offset);
}

/* The padding puts the filter's payload at a multiple of 64, and a top index comes before its
 * zeros. */
static siftkv_status add_padding(struct table_writer *writer, size_t piece_block_count)
{
    const uint64_t offset = table_writer_size(writer);
    struct encoder out = {.buffer = &writer->pending};
    const size_t start = siftkv_frame_begin(&out);
    if (piece_block_count > 0) {
        TRY(siftkv_top_index_encode(&writer->pending, buffer_slice(&writer->index),
                                    writer->info.block_count, piece_block_count));
    }
    static const uint8_t zeros[BLOCKED_BLOCK_BYTES];
    const uint64_t unpadded = table_writer_size(writer) + FRAME_OVERHEAD;
    encode_bytes(&out, zeros, round_up(unpadded, BLOCKED_BLOCK_BYTES) - unpadded);
    return siftkv_frame_end(&out, start, FRAME_PADDING, identity_of(writer), offset);
}

static siftkv_status add_stub(struct table_writer *writer)
{
    uint8_t ones[BLOCKED_BLOCK_BYTES];
    memset(ones, UINT8_MAX, sizeof ones);
    writer->info.filter_offset = table_writer_size(writer);
    return add_frame(writer, FRAME_FILTER, ones, sizeof ones);
}

static siftkv_status write_filter(struct table_writer *writer)
{
    struct table_info *const info = &writer->info;
    TRY(send_pending(writer, writer->pending.size));
    info->filter_offset = writer->sent_size;
    info->prefix_size = writer->style.prefix_size;
    TRY(siftkv_table_filter_write(
        info, (const void *)writer->hashes.data, writer->hashes.size / sizeof(uint64_t),
        writer->style.filter_bits_per_key, writer->style.prefers_fuse, writer->sink));
    writer->sent_size += table_filter_bytes(info) + FRAME_OVERHEAD;
    return SIFTKV_OK;
}

siftkv_status siftkv_table_writer_finish(struct table_writer *writer)
{
    struct table_info *const info = &writer->info;
    TRY(finish_block(writer));
    info->smallest = buffer_slice(&writer->first_key);
    info->largest = buffer_slice(&writer->last_key);
    info->index_offset = table_writer_size(writer);
    info->index_size = writer->index.size + FRAME_OVERHEAD;
    TRY(add_frame(writer, FRAME_INDEX, writer->index.data, writer->index.size));
    const bool has_filter = writer->style.filter_bits_per_key > 0;
    const size_t piece_block_count =
        siftkv_choose_piece_block_count(info->block_count, writer->style.piece_block_count);
    if (has_filter || piece_block_count > 0) {
        TRY(add_padding(writer, piece_block_count));
        TRY(has_filter ? write_filter(writer) : add_stub(writer));
    }
    siftkv_expiry_set_marks(&info->expiry, &writer->expiry_sample);
    info->format = info->expiry.count > 0 || info->prefix_size > 0 || table_has_fuse(info)
                       ? FORMAT_2
                       : FORMAT_1;
    TRY(siftkv_footer_encode(&writer->pending, info, table_writer_size(writer)));
    return send_pending(writer, writer->pending.size);
}

void siftkv_table_writer_free(struct table_writer *writer)
{
    siftkv_block_writer_free(&writer->block);
    siftkv_buffer_free(&writer->pending);
    siftkv_buffer_free(&writer->first_key);
    siftkv_buffer_free(&writer->last_key);
    siftkv_buffer_free(&writer->last_separator);
    siftkv_buffer_free(&writer->index);
    siftkv_buffer_free(&writer->hashes);
    siftkv_buffer_free(&writer->expiry_sample.changes);
}
