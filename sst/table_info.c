#include "sst/table_info.h"

static const char table_magic[] = "siftkvTB";
enum { TAIL_SIZE = FRAME_OVERHEAD + LABEL_SIZE + sizeof(uint64_t) };

enum { NO_BLOOM = 0, BLOCKED_BLOOM = 1, HASH_XXH3_64 = 1 };
enum { FIELD_EXPIRY = 1, FIELD_PREFIXES = 2, FIELD_FUSE = 3 };

static const blocked_shape stub = {.block_count = 1, .salt = 1, .probe_count = 1};

static void encode_fields(struct encoder *out, const struct table_info *info)
{
    const struct expiry_summary *const expiry = &info->expiry;
    if (expiry->count > 0) {
        uint64_t numbers[3 + EXPIRY_MARK_COUNT] = {expiry->count, expiry->earliest_ms,
                                                   expiry->latest_ms};
        memcpy(numbers + 3, expiry->marks_ms, sizeof expiry->marks_ms);
        siftkv_field_encode(out, FIELD_EXPIRY, numbers, sizeof numbers / sizeof *numbers);
    }
    if (info->prefix_size > 0) {
        siftkv_field_encode(out, FIELD_PREFIXES,
                            (const uint64_t[]){info->prefix_size, info->prefix_count}, 2);
    }
    if (table_has_fuse(info)) {
        const uint64_t numbers[] = {info->filter_offset, info->fuse.salt, info->fuse.segment_bits,
                                    info->fuse.segment_count, info->fuse.fingerprint_bits};
        siftkv_field_encode(out, FIELD_FUSE, numbers, sizeof numbers / sizeof *numbers);
    }
    encode_varint(out, END_OF_FIELDS);
}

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
    const blocked_shape *const bloom = table_has_stub(info) ? &stub : &info->bloom;
    encode_varint(out, bloom->block_count > 0 ? BLOCKED_BLOOM : NO_BLOOM);
    if (bloom->block_count > 0) {
        encode_varint(out, HASH_XXH3_64);
        encode_varint(out, info->filter_offset);
        encode_varint(out, bloom->block_count);
        encode_varint(out, bloom->probe_count);
        encode_fixed(out, bloom->salt, sizeof(uint64_t));
    }
    if (info->format >= FORMAT_2) {
        encode_fields(out, info);
    }
}

static void decode_bloom(struct decoder *in, uint64_t file_size, struct table_info *info)
{
    const uint64_t hash = decode_varint(in, UINT64_MAX);
    info->filter_offset = decode_varint(in, file_size);
    info->bloom.block_count =
        decode_varint(in, (file_size - info->filter_offset) / BLOCKED_BLOCK_BYTES);
    info->bloom.probe_count = (uint32_t)decode_varint(in, BLOCKED_MAX_PROBES);
    info->bloom.salt = decode_fixed(in, sizeof(uint64_t));
    in->failed |=
        hash != HASH_XXH3_64 || info->bloom.block_count == 0 || info->bloom.probe_count == 0;
}

static void decode_expiry(struct decoder *in, struct table_info *info)
{
    struct expiry_summary *const expiry = &info->expiry;
    expiry->count = decode_varint(in, info->entry_count - info->tombstone_count);
    expiry->earliest_ms = decode_varint(in, UINT64_MAX);
    expiry->latest_ms = decode_varint(in, UINT64_MAX);
    in->failed |= expiry->count == 0 || expiry->earliest_ms > expiry->latest_ms;
    for (size_t i = 0; i < EXPIRY_MARK_COUNT; i++) {
        expiry->marks_ms[i] = decode_varint(in, UINT64_MAX);
    }
}

static void decode_fuse(struct decoder *in, struct table_info *info)
{
    info->filter_offset = decode_varint(in, INT64_MAX);
    info->fuse.salt = decode_varint(in, UINT64_MAX);
    info->fuse.segment_bits = (uint32_t)decode_varint(in, UINT32_MAX);
    info->fuse.segment_count = (uint32_t)decode_varint(in, UINT32_MAX);
    info->fuse.fingerprint_bits = (uint32_t)decode_varint(in, UINT32_MAX);
    in->failed |= table_has_bloom(info) || !siftkv_fuse_is_sane(&info->fuse);
}

static bool decode_field(void *context, uint64_t tag, struct decoder *contents)
{
    struct table_info *const info = context;
    switch (tag) {
    case FIELD_EXPIRY:
        decode_expiry(contents, info);
        return true;
    case FIELD_PREFIXES:
        info->prefix_size = decode_varint(contents, SIFTKV_MAX_KEY_SIZE);
        info->prefix_count = decode_varint(contents, info->entry_count);
        return true;
    case FIELD_FUSE:
        decode_fuse(contents, info);
        return true;
    default:
        return false;
    }
}

siftkv_status siftkv_table_info_decode(struct decoder *in, const struct source *source,
                                       format_version format, uint64_t file_size,
                                       struct table_info *info)
{
    const uint64_t count_limit = UINT64_C(1) << 62; /* so that adding to one cannot wrap */
    *info = (struct table_info){.format = format};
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
    if (decode_varint(in, BLOCKED_BLOOM) == BLOCKED_BLOOM) {
        decode_bloom(in, file_size, info);
    }
    if (format >= FORMAT_2) {
        TRY(siftkv_fields_decode(in, source, decode_field, info));
    }
    if (!in->failed && table_has_filter(info)) {
        in->failed = info->filter_offset + table_filter_bytes(info) + FRAME_OVERHEAD > file_size;
    }
    if (table_top_index_size(info) > 0 && info->bloom.block_count == stub.block_count &&
        info->bloom.salt == stub.salt && info->bloom.probe_count == stub.probe_count) {
        info->bloom = (blocked_shape){0};
    }
    in->failed |= info->prefix_size > 0 && !table_has_filter(info);
    return SIFTKV_OK;
}

siftkv_status siftkv_footer_encode(siftkv_buffer *buffer, const struct table_info *info,
                                   uint64_t offset)
{
    struct encoder out = {.buffer = buffer};
    const size_t footer = siftkv_frame_begin(&out);
    siftkv_table_info_encode(&out, info);
    TRY(siftkv_frame_end(&out, footer, FRAME_FOOTER, NO_IDENTITY, offset));

    const size_t tail = siftkv_frame_begin(&out);
    siftkv_label_encode(&out, table_magic, info->format);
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
    format_version format = FORMAT_1;
    TRY(siftkv_label_decode(&in, table_magic, source, tail_offset, &format));
    const uint64_t offset = decode_fixed(&in, sizeof offset);
    if (found.kind != FRAME_TAIL || !decoded_all(&in)) {
        return FAIL_DAMAGED(source, tail_offset, "the tail is malformed");
    }

    TRY(siftkv_frame_read(window, &unidentified, offset, &found));
    in = decoder_of(found.payload);
    TRY(siftkv_table_info_decode(&in, source, format, offset, info));
    if (found.kind != FRAME_FOOTER || found.end != tail_offset || !decoded_all(&in)) {
        return FAIL_DAMAGED(source, offset, "the footer is malformed");
    }
    return SIFTKV_OK;
}
