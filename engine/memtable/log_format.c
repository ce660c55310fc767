/* The bytes of a log's header and of its entries. */
#include "engine/memtable/log.h"

static const char log_magic[] = "siftkvLG";

struct entry siftkv_entry_decode(struct decoder *in)
{
    struct entry entry = {.key.size = decode_varint(in, SIFTKV_MAX_KEY_SIZE)};
    decode_value_header(in, &entry);
    entry.key = decode_bytes(in, entry.key.size);
    entry.value = decode_bytes(in, entry.value.size);
    return entry;
}

siftkv_status siftkv_log_encode_header(siftkv_buffer *buffer, const struct log_info *info)
{
    struct encoder out = {.buffer = buffer};
    const size_t start = siftkv_frame_begin(&out);
    siftkv_label_encode(&out, log_magic, info->takes_expiry ? FORMAT_2 : FORMAT_1);
    encode_fixed(&out, info->store_id, sizeof(uint64_t));
    encode_fixed(&out, info->hash_seed, sizeof(uint64_t));
    encode_fixed(&out, info->number, sizeof(uint64_t));
    encode_fixed(&out, info->first_sequence, sizeof(uint64_t));
    encode_fixed(&out, info->capacity, sizeof(uint64_t));
    return siftkv_frame_end(&out, start, FRAME_LOG_HEADER, NO_IDENTITY, 0);
}

static siftkv_status read_header(struct window *window, const struct source *source,
                                 struct log_info *info)
{
    struct frame header;
    TRY(siftkv_frame_read(window, source, 0, &header));
    struct decoder in = decoder_of(header.payload);
    format_version format = FORMAT_1;
    TRY(siftkv_label_decode(&in, log_magic, source, 0, &format));
    info->takes_expiry = format >= FORMAT_2;
    info->store_id = decode_fixed(&in, sizeof(uint64_t));
    info->hash_seed = decode_fixed(&in, sizeof(uint64_t));
    info->number = decode_fixed(&in, sizeof(uint64_t));
    info->first_sequence = decode_fixed(&in, sizeof(uint64_t));
    info->capacity = decode_fixed(&in, sizeof(uint64_t));
    if (header.kind != FRAME_LOG_HEADER || !decoded_all(&in) ||
        info->capacity > MAX_MEMTABLE_CAPACITY || info->first_sequence == 0 ||
        info->first_sequence > MAX_SEQUENCE) {
        return FAIL_DAMAGED(source, 0, "the log's header is malformed");
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_log_read_header(const struct source *source, struct log_info *info)
{
    struct source unidentified = *source;
    unidentified.identity = NO_IDENTITY;
    struct window window = {0};
    const siftkv_status status = read_header(&window, &unidentified, info);
    siftkv_buffer_free(&window.bytes);
    return status;
}
