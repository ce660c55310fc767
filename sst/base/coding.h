/* Integers and strings as bytes: little-endian or varint, field by field. */
#ifndef SIFTKV_SST_BASE_CODING_H
#define SIFTKV_SST_BASE_CODING_H

#include "sst/base/bytes.h"

enum { MAX_VARINT_SIZE = 10 };

/* These write where the caller has made room, and return the end of what they wrote. */

static inline uint8_t *store_fixed(uint8_t *to, uint64_t number, size_t size)
{
    const uint64_t little = htole64(number);
    return copy_bytes(to, &little, size);
}

static inline uint8_t *store_varint(uint8_t *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7) {
        *to++ = (uint8_t)(number | 0x80);
    }
    *to++ = (uint8_t)number;
    return to;
}

static inline uint64_t load_fixed(const uint8_t *from, size_t size)
{
    uint64_t little = 0;
    memcpy(&little, from, size);
    return le64toh(little);
}

/* An encoder and a decoder remember a failure, so that a record is checked once, at its end. */

struct encoder {
    siftkv_buffer *buffer;
    siftkv_status status;
};

static inline void encode_bytes(struct encoder *out, const void *data, size_t size)
{
    if (out->status == SIFTKV_OK) {
        out->status = buffer_append(out->buffer, data, size);
    }
}

static inline void encode_fixed(struct encoder *out, uint64_t number, size_t size)
{
    uint8_t bytes[sizeof number];
    store_fixed(bytes, number, size);
    encode_bytes(out, bytes, size);
}

static inline void encode_varint(struct encoder *out, uint64_t number)
{
    uint8_t bytes[MAX_VARINT_SIZE];
    encode_bytes(out, bytes, (size_t)(store_varint(bytes, number) - bytes));
}

static inline void encode_string(struct encoder *out, siftkv_slice string)
{
    encode_varint(out, string.size);
    encode_bytes(out, string.data, string.size);
}

struct decoder {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct decoder decoder_of(siftkv_slice bytes)
{
    return (struct decoder){bytes.data, bytes.size, false};
}

/* Whether all the input was decoded, and no more was asked for. */
static inline bool decoded_all(const struct decoder *in)
{
    return !in->failed && in->left == 0;
}

static inline siftkv_slice decode_bytes(struct decoder *in, uint64_t size)
{
    if (size > in->left) {
        in->failed = true;
        size = 0;
    }
    const siftkv_slice bytes = {in->at, size};
    if (size > 0) {
        in->at += size;
        in->left -= size;
    }
    return bytes;
}

static inline uint64_t decode_fixed(struct decoder *in, size_t size)
{
    const siftkv_slice bytes = decode_bytes(in, size);
    return bytes.size == size ? load_fixed(bytes.data, size) : 0;
}

/* A number above `limit` is a failure. Every failure gives 0. */
static inline uint64_t decode_varint(struct decoder *in, uint64_t limit)
{
    if (!UNLIKELY(in->left == 0 || *in->at > MIN(limit, 0x7FU))) {
        in->left--;
        return *in->at++;
    }
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->left > 0; shift += 7) {
        const uint8_t byte = *in->at++;
        in->left--;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            if (number <= limit) {
                return number;
            }
            break;
        }
    }
    in->failed = true;
    return 0;
}

static inline siftkv_slice decode_string(struct decoder *in, size_t size_limit)
{
    return decode_bytes(in, decode_varint(in, size_limit));
}

#endif
