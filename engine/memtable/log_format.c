/* The bytes of a log's header and of its entries. */
#include "engine/memtable/log.h"

static const char log_magic[] = "siftkvLG";

void siftkv_entry_encode(siftkv_buffer *to, const entry *encoded)
{
    uint8_t *at = store_varint(buffer_end(to), encoded->key.size);
    at = store_varint(at, entry_value_code(encoded));
    at = copy_bytes(at, encoded->key.data, encoded->key.size);
    at = copy_bytes(at, encoded->value.data, encoded->value.size);
    to->size = (size_t)(at - (uint8_t *)to->data);
}

entry siftkv_entry_decode(decoder *in)
{
    const size_t key_size = decode_varint(in, SIFTKV_MAX_KEY_SIZE);
    const size_t code = decode_varint(in, SIFTKV_MAX_VALUE_SIZE + 1);
    const siftkv_slice key = decode_bytes(in, key_size);
    return (entry){key, decode_bytes(in, code - (code > 0)), code == 0};
}

siftkv_status siftkv_log_encode_header(siftkv_buffer *to, const log_info *info)
{
    encoder out = {.to = to};
    const size_t start = siftkv_frame_begin(&out);
    siftkv_label_encode(&out, log_magic);
    encode_fixed(&out, info->store_id, sizeof(uint64_t));
    encode_fixed(&out, info->hash_seed, sizeof(uint64_t));
    encode_fixed(&out, info->number, sizeof(uint64_t));
    encode_fixed(&out, info->first_sequence, sizeof(uint64_t));
    encode_fixed(&out, info->capacity, sizeof(uint64_t));
    return siftkv_frame_end(&out, start, FRAME_LOG_HEADER, NO_IDENTITY, 0);
}

static siftkv_status read_header(window *through, const source *from, log_info *info)
{
    frame header;
    TRY(siftkv_frame_read(through, from, 0, &header));
    decoder in = decoder_of(header.payload);
    TRY(siftkv_label_decode(&in, log_magic, from, 0));
    info->store_id = decode_fixed(&in, sizeof(uint64_t));
    info->hash_seed = decode_fixed(&in, sizeof(uint64_t));
    info->number = decode_fixed(&in, sizeof(uint64_t));
    info->first_sequence = decode_fixed(&in, sizeof(uint64_t));
    info->capacity = decode_fixed(&in, sizeof(uint64_t));
    if (header.kind != FRAME_LOG_HEADER || !decoded_all(&in) ||
        info->capacity > MAX_MEMTABLE_CAPACITY || info->first_sequence == 0 ||
        info->first_sequence > MAX_SEQUENCE) {
        return FAIL_DAMAGED(from, 0, "the log's header is malformed");
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_log_read_header(const source *from, log_info *info)
{
    source unidentified = *from;
    unidentified.identity = NO_IDENTITY;
    window through = {0};
    const siftkv_status status = read_header(&through, &unidentified, info);
    siftkv_buffer_free(&through.bytes);
    return status;
}
