#include "sst/frame.h"

#include "sst/checksum.h"

enum { SIZE_BYTES = 4, CHECK_OFFSET = 5, CHECK_BYTES = 3, MAGIC_SIZE = 8, VERSION_BYTES = 4 };
_Static_assert(CHECK_OFFSET + CHECK_BYTES == FRAME_HEADER_SIZE, "size, kind and check");
_Static_assert(MAGIC_SIZE + VERSION_BYTES == LABEL_SIZE, "magic and version");

uint64_t siftkv_file_identity(uint64_t store_id, uint64_t file_number)
{
    uint8_t bytes[sizeof file_number];
    store_fixed(bytes, file_number, sizeof bytes);
    return hash_key(bytes, sizeof bytes, store_id);
}

/* A hash of which frame this is: its file, offset, size and kind. */
static uint64_t hash_place(const uint8_t *header, uint64_t identity, uint64_t offset)
{
    uint8_t bytes[sizeof offset + CHECK_OFFSET];
    copy_bytes(store_fixed(bytes, offset, sizeof offset), header, CHECK_OFFSET);
    return hash_key(bytes, sizeof bytes, identity);
}

static bool header_is_sound(const uint8_t *header, uint64_t place)
{
    return load_fixed(header + CHECK_OFFSET, CHECK_BYTES) == place % (1U << 8 * CHECK_BYTES);
}

void siftkv_frame_seal(uint8_t *bytes, frame_kind kind, size_t payload_size, uint64_t identity,
                       uint64_t offset)
{
    uint8_t *const payload = bytes + FRAME_HEADER_SIZE;
    *store_fixed(bytes, payload_size, SIZE_BYTES) = (uint8_t)kind;
    const uint64_t place = hash_place(bytes, identity, offset);
    store_fixed(bytes + CHECK_OFFSET, place, CHECK_BYTES);
    store_fixed(payload + payload_size, checksum(payload, payload_size) ^ place,
                FRAME_CHECKSUM_SIZE);
}

size_t siftkv_frame_begin(encoder *out)
{
    const size_t start = out->to->size;
    encode_fixed(out, 0, FRAME_HEADER_SIZE);
    return start;
}

siftkv_status siftkv_frame_end(encoder *out, size_t start, frame_kind kind, uint64_t identity,
                               uint64_t offset)
{
    encode_fixed(out, 0, FRAME_CHECKSUM_SIZE);
    TRY(out->status);
    siftkv_frame_seal((uint8_t *)out->to->data + start, kind,
                      out->to->size - start - FRAME_OVERHEAD, identity, offset);
    return SIFTKV_OK;
}

siftkv_status siftkv_frame_check(const source *from, uint64_t offset, const uint8_t *bytes,
                                 uint64_t size, frame *checked)
{
    if (size < FRAME_OVERHEAD) {
        return FAIL_DAMAGED(from, offset, "the frame is too short");
    }
    const uint8_t *const payload = bytes + FRAME_HEADER_SIZE;
    const size_t payload_size = size - FRAME_OVERHEAD;
    const uint64_t place = hash_place(bytes, from->identity, offset);
    if (load_fixed(bytes, SIZE_BYTES) != payload_size || !header_is_sound(bytes, place) ||
        load_fixed(payload + payload_size, FRAME_CHECKSUM_SIZE) !=
            (checksum(payload, payload_size) ^ place)) {
        return FAIL_DAMAGED(from, offset, "the checksum does not match");
    }
    *checked = (frame){bytes[SIZE_BYTES], {payload, payload_size}, offset, offset + size};
    return SIFTKV_OK;
}

/* SIFTKV_NOT_FOUND, which is cheaper than a message, if no frame starts here, and SIFTKV_END if
 * one does that the file is too short for. */
static siftkv_status try_frame(window *through, const source *from, uint64_t offset, frame *read)
{
    const uint8_t *bytes = NULL;
    TRY(siftkv_window_read(through, from, offset, FRAME_HEADER_SIZE, &bytes));
    if (!header_is_sound(bytes, hash_place(bytes, from->identity, offset))) {
        return SIFTKV_NOT_FOUND;
    }
    const uint64_t size = FRAME_OVERHEAD + load_fixed(bytes, SIZE_BYTES);
    if (size > from->size - offset) {
        return SIFTKV_END;
    }
    TRY(siftkv_window_read(through, from, offset, size, &bytes));
    return siftkv_frame_check(from, offset, bytes, size, read);
}

siftkv_status siftkv_frame_read(window *through, const source *from, uint64_t offset, frame *read)
{
    const siftkv_status status = try_frame(through, from, offset, read);
    if (status == SIFTKV_NOT_FOUND) {
        return FAIL_DAMAGED(from, offset, "the checksum of a frame's header does not match");
    }
    return status == SIFTKV_END ? FAIL_DAMAGED(from, offset, "the file ends too soon") : status;
}

siftkv_status siftkv_frame_find(window *through, const source *from, uint64_t offset, frame *found)
{
    for (uint64_t at = offset; at + FRAME_OVERHEAD <= from->size; at++) {
        const siftkv_status status = try_frame(through, from, at, found);
        /* One header in 2^24 looks sound by chance, so only the first is believed to be cut off. */
        if (status == SIFTKV_END ? at == offset
                                 : status != SIFTKV_NOT_FOUND && status != SIFTKV_CORRUPT) {
            return status;
        }
    }
    return SIFTKV_END;
}

void siftkv_label_encode(encoder *out, const char *magic)
{
    encode_bytes(out, magic, MAGIC_SIZE);
    encode_fixed(out, FORMAT_VERSION, VERSION_BYTES);
}

siftkv_status siftkv_label_decode(decoder *in, const char *magic, const source *from,
                                  uint64_t offset)
{
    const bool is_ours = keys_equal(decode_bytes(in, MAGIC_SIZE), siftkv_text(magic));
    const uint64_t version = decode_fixed(in, VERSION_BYTES);
    if (!is_ours || version == 0) {
        return FAIL_DAMAGED(from, offset, "this is another kind of file");
    }
    if (version > FORMAT_VERSION) {
        return FAIL(SIFTKV_NEWER_FORMAT,
                    "%s: format version %" PRIu64 " needs a newer siftkv; this one reads up to %d",
                    from->name, version, FORMAT_VERSION);
    }
    return SIFTKV_OK;
}
