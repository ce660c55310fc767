#include "sst/table_info.h"

static const char table_magic[] = "siftkvTB";
enum { TAIL_SIZE = FRAME_OVERHEAD + LABEL_SIZE + sizeof(uint64_t) };

void siftkv_table_info_encode(struct encoder *out, const struct table_info *info)
{
    encode_fixed(out, info->store_id, sizeof(uint64_t));
    encode_fixed(out, info->hash_seed, sizeof(uint64_t));
    encode_varint(out, info->number);
    encode_varint(out, info->sequence);
    encode_varint(out, info->load_id);
    encode_varint(out, info->entry_count);
    encode_varint(out, info->tombstone_count);
    encode_varint(out, info->index_offset);
    encode_varint(out, info->index_size);
    encode_varint(out, info->block_count);
    encode_varint(out, info->separator_bytes);
    encode_string(out, info->smallest);
    encode_string(out, info->largest);
    encode_varint(out, info->filter.block_count > 0 ? TABLE_FILTER_BLOCKED : TABLE_FILTER_NONE);
    if (info->filter.block_count > 0) {
        encode_varint(out, HASH_XXH3_64);
        encode_varint(out, info->filter_offset);
        encode_varint(out, info->filter.block_count);
        encode_varint(out, info->filter.probe_count);
        encode_fixed(out, info->filter.salt, sizeof(uint64_t));
    }
}

static void decode_filter(struct decoder *in, uint64_t file_size, struct table_info *info)
{
    const uint64_t hash = decode_varint(in, UINT64_MAX);
    info->filter_offset = decode_varint(in, file_size);
    info->filter.block_count =
        decode_varint(in, (file_size - info->filter_offset) / BLOCKED_BLOCK_BYTES);
    info->filter.probe_count = (uint32_t)decode_varint(in, BLOCKED_MAX_PROBES);
    info->filter.salt = decode_fixed(in, sizeof(uint64_t));
    in->failed |= hash != HASH_XXH3_64 || info->filter.block_count == 0 ||
                  info->filter.probe_count == 0 ||
                  info->filter_offset + table_filter_bytes(info) + FRAME_OVERHEAD > file_size;
}

void siftkv_table_info_decode(struct decoder *in, uint64_t file_size, struct table_info *info)
{
    const uint64_t count_limit = UINT64_C(1) << 62; /* so that adding to one cannot wrap */
    *info = (struct table_info){0};
    info->store_id = decode_fixed(in, sizeof(uint64_t));
    info->hash_seed = decode_fixed(in, sizeof(uint64_t));
    info->number = decode_varint(in, count_limit);
    info->sequence = decode_varint(in, count_limit);
    info->load_id = decode_varint(in, count_limit);
    info->entry_count = decode_varint(in, UINT32_MAX);
    info->tombstone_count = decode_varint(in, info->entry_count);
    info->index_offset = decode_varint(in, file_size);
    info->index_size = decode_varint(in, file_size - info->index_offset);
    info->block_count = decode_varint(in, MIN(info->entry_count, info->index_size));
    info->separator_bytes = decode_varint(in, MIN(info->block_count * UINT16_MAX, UINT32_MAX));
    info->smallest = decode_string(in, SIFTKV_MAX_KEY_SIZE);
    info->largest = decode_string(in, SIFTKV_MAX_KEY_SIZE);
    in->failed |= info->block_count == 0 || compare_keys(info->smallest, info->largest) > 0 ||
                  info->separator_bytes < (info->block_count - 1) * table_shared_prefix(info).size;
    if (decode_varint(in, TABLE_FILTER_BLOCKED) == TABLE_FILTER_BLOCKED) {
        decode_filter(in, file_size, info);
    }
}

siftkv_status siftkv_footer_encode(siftkv_buffer *buffer, const struct table_info *info,
                                   uint64_t offset)
{
    struct encoder out = {.buffer = buffer};
    const size_t footer = siftkv_frame_begin(&out);
    siftkv_table_info_encode(&out, info);
    TRY(siftkv_frame_end(&out, footer, FRAME_FOOTER, NO_IDENTITY, offset));

    const size_t tail = siftkv_frame_begin(&out);
    siftkv_label_encode(&out, table_magic);
    encode_fixed(&out, offset, sizeof offset);
    return siftkv_frame_end(&out, tail, FRAME_TAIL, NO_IDENTITY, offset + (tail - footer));
}

siftkv_status siftkv_footer_read(struct window *window, const struct source *source,
                                 struct table_info *info)
{
    struct source unidentified = *source;
    unidentified.identity = NO_IDENTITY;
    const uint64_t tail_offset = source->size - MIN(source->size, TAIL_SIZE);
    struct frame found;
    TRY(siftkv_frame_read(window, &unidentified, tail_offset, &found));
    struct decoder in = decoder_of(found.payload);
    TRY(siftkv_label_decode(&in, table_magic, source, tail_offset));
    const uint64_t offset = decode_fixed(&in, sizeof offset);
    if (found.kind != FRAME_TAIL || !decoded_all(&in)) {
        return FAIL_DAMAGED(source, tail_offset, "the tail is malformed");
    }

    TRY(siftkv_frame_read(window, &unidentified, offset, &found));
    in = decoder_of(found.payload);
    siftkv_table_info_decode(&in, offset, info);
    if (found.kind != FRAME_FOOTER || found.end != tail_offset || !decoded_all(&in)) {
        return FAIL_DAMAGED(source, offset, "the footer is malformed");
    }
    return SIFTKV_OK;
}
