#include "sst/fields.h"

void siftkv_field_encode(struct encoder *out, uint64_t tag, const uint64_t *numbers, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[MAX_VARINT_SIZE];
        size += (size_t)(store_varint(bytes, numbers[i]) - bytes);
    }
    encode_varint(out, tag);
    encode_varint(out, size);
    for (size_t i = 0; i < count; i++) {
        encode_varint(out, numbers[i]);
    }
}

siftkv_status siftkv_fields_decode(struct decoder *in, const struct source *source, field_fn decode,
                                   void *context)
{
    for (uint64_t last_tag = END_OF_FIELDS;;) {
        const uint64_t tag = decode_varint(in, UINT64_MAX);
        if (tag == END_OF_FIELDS) {
            return SIFTKV_OK;
        }
        struct decoder contents = decoder_of(decode_string(in, in->left));
        in->failed |= tag <= last_tag;
        if (in->failed) {
            return SIFTKV_OK;
        }
        if (decode(context, tag, &contents)) {
            in->failed |= !decoded_all(&contents);
        } else if (tag % 2 == 1) {
            return FAIL(SIFTKV_NEWER_FORMAT, "%s: field %" PRIu64 " needs a newer siftkv",
                        source->name, tag);
        }
        last_tag = tag;
    }
}
