#include "sst/frame.h"

#include "filter/hash.h"

enum { SIZE_BYTES = 4, CHECK_OFFSET = 5, CHECK_BYTES = 3, MAGIC_SIZE = 8, VERSION_BYTES = 4 };
_Static_assert(CHECK_OFFSET + CHECK_BYTES == FRAME_HEADER_SIZE, "size, kind and check");
_Static_assert(MAGIC_SIZE + VERSION_BYTES == LABEL_SIZE, "magic and version");

uint64_t siftkv_checksum(const void *data, size_t size)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) {
        return siftkv_checksum_avx2(data, size);
    }
#endif
    return XXH3_64bits(data, size);
}

uint64_t siftkv_file_identity(uint64_t store_id, uint64_t file_number)
{
    uint8_t bytes[sizeof file_number];
    store_fixed(bytes, file_number, sizeof bytes);
    return hash_key(bytes, sizeof bytes, store_id);
}

/* A hash of which frame this is: its file, offset, size and kind. */
static inline uint64_t hash_place(const uint8_t *header, uint64_t identity, uint64_t offset)
{
    uint8_t bytes[sizeof offset + CHECK_OFFSET];
    copy_bytes(store_fixed(bytes, offset, sizeof offset), header, CHECK_OFFSET);
    return hash_key(bytes, sizeof bytes, identity);
}

static bool header_is_sound(const uint8_t *header, uint64_t place)
{
    return load_fixed(header + CHECK_OFFSET, CHECK_BYTES) == place % (1U << 8 * CHECK_BYTES);
}

/* Returns the hash of the frame's place. */
static inline uint64_t write_header(uint8_t *header, frame_kind kind, size_t payload_size,
                                    uint64_t identity, uint64_t offset)
{
    *store_fixed(header, payload_size, SIZE_BYTES) = (uint8_t)kind;
    const uint64_t place = hash_place(header, identity, offset);
    store_fixed(header + CHECK_OFFSET, place, CHECK_BYTES);
    return place;
}

void siftkv_frame_seal(uint8_t *bytes, frame_kind kind, size_t payload_size, uint64_t identity,
                       uint64_t offset)
{
    uint8_t *const payload = bytes + FRAME_HEADER_SIZE;
    const uint64_t place = write_header(bytes, kind, payload_size, identity, offset);
    store_fixed(payload + payload_size, siftkv_checksum(payload, payload_size) ^ place,
                FRAME_CHECKSUM_SIZE);
}

siftkv_status siftkv_frame_send(struct sink *sink, frame_kind kind, const siftkv_slice *pieces,
                                size_t piece_count, uint64_t identity, uint64_t offset)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    size_t payload_size = 0;
    for (size_t i = 0; i < piece_count; i++) {
        XXH3_64bits_update(&state, pieces[i].data, pieces[i].size);
        payload_size += pieces[i].size;
    }
    uint8_t header[FRAME_HEADER_SIZE];
    uint8_t sum[FRAME_CHECKSUM_SIZE];
    const uint64_t place = write_header(header, kind, payload_size, identity, offset);
    store_fixed(sum, XXH3_64bits_digest(&state) ^ place, sizeof sum);
    TRY(sink->append(sink, header, sizeof header));
    for (size_t i = 0; i < piece_count; i++) {
        TRY(sink->append(sink, pieces[i].data, pieces[i].size));
    }
    return sink->append(sink, sum, sizeof sum);
}

size_t siftkv_frame_begin(struct encoder *out)
{
    const size_t start = out->buffer->size;
    encode_fixed(out, 0, FRAME_HEADER_SIZE);
    return start;
}

siftkv_status siftkv_frame_end(struct encoder *out, size_t start, frame_kind kind,
                               uint64_t identity, uint64_t offset)
{
    encode_fixed(out, 0, FRAME_CHECKSUM_SIZE);
    TRY(out->status);
    siftkv_frame_seal((uint8_t *)out->buffer->data + start, kind,
                      out->buffer->size - start - FRAME_OVERHEAD, identity, offset);
    return SIFTKV_OK;
}

siftkv_status siftkv_frame_check(const struct source *source, uint64_t offset, const uint8_t *bytes,
                                 uint64_t size, struct frame *checked)
{
    if (size < FRAME_OVERHEAD) {
        return FAIL_DAMAGED(source, offset, "the frame is too short");
    }
    const uint8_t *const payload = bytes + FRAME_HEADER_SIZE;
    const size_t payload_size = size - FRAME_OVERHEAD;
    const uint64_t place = hash_place(bytes, source->identity, offset);
    if (load_fixed(bytes, SIZE_BYTES) != payload_size || !header_is_sound(bytes, place) ||
        load_fixed(payload + payload_size, FRAME_CHECKSUM_SIZE) !=
            (siftkv_checksum(payload, payload_size) ^ place)) {
        return FAIL_DAMAGED(source, offset, "the checksum does not match");
    }
    *checked =
        (struct frame){bytes[SIZE_BYTES], {payload, payload_size}, offset, offset + size, true};
    return SIFTKV_OK;
}

siftkv_status siftkv_frame_stream(const struct source *source, uint64_t offset, frame_kind kind,
                                  size_t payload_size, uint8_t *chunk, size_t chunk_size,
                                  chunk_fn take, void *context)
{
    uint8_t expected[FRAME_OVERHEAD];
    uint8_t stored[FRAME_OVERHEAD];
    const uint64_t place = write_header(expected, kind, payload_size, source->identity, offset);
    const uint64_t payload_offset = offset + FRAME_HEADER_SIZE;
    TRY(source->read(source, offset, FRAME_HEADER_SIZE, stored));
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (size_t start = 0; start < payload_size; start += chunk_size) {
        const size_t size = MIN(chunk_size, payload_size - start);
        TRY(source->read(source, payload_offset + start, size, chunk));
        XXH3_64bits_update(&state, chunk, size);
        take(context, chunk, start, size);
    }
    TRY(source->read(source, payload_offset + payload_size, FRAME_CHECKSUM_SIZE,
                     stored + FRAME_HEADER_SIZE));
    store_fixed(expected + FRAME_HEADER_SIZE, XXH3_64bits_digest(&state) ^ place,
                FRAME_CHECKSUM_SIZE);
    return memcmp(stored, expected, FRAME_OVERHEAD) == 0
               ? SIFTKV_OK
               : FAIL_DAMAGED(source, offset, "the checksum does not match");
}

/* Saying which costs less than a message, and salvage asks at every byte. */
typedef enum { FRAME_SOUND, FRAME_NO_HEADER, FRAME_CUT_OFF } frame_state;

static siftkv_status try_frame(struct window *window, const struct source *source, uint64_t offset,
                               struct frame *read, frame_state *state)
{
    const uint8_t *bytes = NULL;
    TRY(siftkv_window_read(window, source, offset, FRAME_HEADER_SIZE, &bytes));
    const uint64_t size = FRAME_OVERHEAD + load_fixed(bytes, SIZE_BYTES);
    if (!header_is_sound(bytes, hash_place(bytes, source->identity, offset))) {
        *state = FRAME_NO_HEADER;
    } else if (size > source->size - offset) {
        *state = FRAME_CUT_OFF;
    } else {
        TRY(siftkv_window_read(window, source, offset, size, &bytes));
        TRY(siftkv_frame_check(source, offset, bytes, size, read));
        *state = FRAME_SOUND;
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_frame_read(struct window *window, const struct source *source, uint64_t offset,
                                struct frame *read)
{
    frame_state state = FRAME_NO_HEADER;
    TRY(try_frame(window, source, offset, read, &state));
    if (state == FRAME_NO_HEADER) {
        return FAIL_DAMAGED(source, offset, "the checksum of a frame's header does not match");
    }
    return state == FRAME_CUT_OFF ? FAIL_DAMAGED(source, offset, "the file ends too soon")
                                  : SIFTKV_OK;
}

bool siftkv_frame_is_in_window(const struct window *window, uint64_t offset)
{
    const uint64_t end = window->offset + window->bytes.size;
    if (offset < window->offset || offset + FRAME_OVERHEAD > end) {
        return false;
    }
    const uint8_t *const header = (const uint8_t *)window->bytes.data + (offset - window->offset);
    return offset + FRAME_OVERHEAD + load_fixed(header, SIZE_BYTES) <= end;
}

siftkv_status siftkv_frame_find(struct window *window, const struct source *source, uint64_t offset,
                                struct frame *found)
{
    for (uint64_t at = offset; at + FRAME_OVERHEAD <= source->size; at++) {
        frame_state state = FRAME_NO_HEADER;
        const siftkv_status status = try_frame(window, source, at, found, &state);
        TRY(status == SIFTKV_CORRUPT ? SIFTKV_OK : status);
        if (state == FRAME_SOUND) {
            return SIFTKV_OK;
        }
        /* One header in 2^24 looks sound by chance, so only the first is believed to be cut off. */
        if (state == FRAME_CUT_OFF && at == offset) {
            break;
        }
    }
    return SIFTKV_END;
}

void siftkv_label_encode(struct encoder *out, const char *magic, format_version version)
{
    encode_bytes(out, magic, MAGIC_SIZE);
    encode_fixed(out, MAX(version, FORMAT_1), VERSION_BYTES);
}

siftkv_status siftkv_label_decode(struct decoder *in, const char *magic,
                                  const struct source *source, uint64_t offset,
                                  format_version *version)
{
    const bool is_ours = keys_equal(decode_bytes(in, MAGIC_SIZE), siftkv_text(magic));
    const uint64_t number = decode_fixed(in, VERSION_BYTES);
    if (!is_ours || number == 0) {
        return FAIL_DAMAGED(source, offset, "this is another kind of file");
    }
    if (number > FORMAT_VERSION) {
        return FAIL(SIFTKV_NEWER_FORMAT,
                    "%s: format version %" PRIu64 " needs a newer siftkv; this one reads up to %d",
                    source->name, number, FORMAT_VERSION);
    }
    *version = (format_version)number;
    return SIFTKV_OK;
}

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
