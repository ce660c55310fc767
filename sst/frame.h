/* Every file of a store is a sequence of frames: a header, a payload and a checksum.
 *
 * The checksum is tied to the file and the offset, so bytes that are whole but in the wrong place
 * are damage too. The header has a short check of its own, so that a damaged size is never acted
 * on, and the next frame can be found after damage. */
#ifndef SIFTKV_SST_FRAME_H
#define SIFTKV_SST_FRAME_H

#include "sst/base/coding.h"
#include "sst/source.h"

/* Each file is written in the lowest format that holds its contents, so that a store which uses
 * nothing new stays readable by siftkv 1.0. Format 2 adds expiry, and fuse and prefix filters. */
typedef enum { FORMAT_1 = 1, FORMAT_2 = 2 } format_version;

enum {
    FORMAT_VERSION = FORMAT_2, /* the newest */
    FRAME_HEADER_SIZE = 8,
    FRAME_CHECKSUM_SIZE = 8,
    FRAME_OVERHEAD = FRAME_HEADER_SIZE + FRAME_CHECKSUM_SIZE,
    LABEL_SIZE = 12,
    /* The identity of frames that must be read before the file's own is known. */
    NO_IDENTITY = 0
};

typedef enum {
    FRAME_BLOCK = 1,
    FRAME_LZ4_BLOCK = 2,
    FRAME_INDEX = 3,
    FRAME_PADDING = 4, /* in a large table it holds the top index */
    FRAME_FILTER = 5,
    FRAME_FOOTER = 6,
    FRAME_TAIL = 7,
    FRAME_LOG_HEADER = 8,
    FRAME_LOG_RECORD = 9,
    FRAME_MANIFEST = 10
} frame_kind;

struct frame {
    frame_kind kind;
    siftkv_slice payload;
    uint64_t offset, end; /* of the whole frame in its file */
    bool is_checked;      /* set only where its checksum has matched */
};

uint64_t siftkv_file_identity(uint64_t store_id, uint64_t file_number);

/* XXH3-64 of many bytes, on the widest vectors that the CPU has. */
uint64_t siftkv_checksum(const void *data, size_t size);
uint64_t siftkv_checksum_avx2(const void *data, size_t size);

/* Fills in the header and the checksum around the payload at `bytes + FRAME_HEADER_SIZE`. */
void siftkv_frame_seal(uint8_t *bytes, frame_kind kind, size_t payload_size, uint64_t identity,
                       uint64_t offset);

/* Writes a frame whose payload lies in pieces, without copying them. It takes a write for each, so
 * it pays only for a piece of this size. */
enum { SMALLEST_UNCOPIED_PIECE = 1 << 20 };
siftkv_status siftkv_frame_send(struct sink *sink, frame_kind kind, const siftkv_slice *pieces,
                                size_t piece_count, uint64_t identity, uint64_t offset);

/* To build a frame in a buffer: begin, append the payload, and end with what begin returned. */
size_t siftkv_frame_begin(struct encoder *out);
siftkv_status siftkv_frame_end(struct encoder *out, size_t start, frame_kind kind,
                               uint64_t identity, uint64_t offset);

/* Checks `size` bytes that were read from `offset` and should be exactly one frame. */
siftkv_status siftkv_frame_check(const struct source *source, uint64_t offset, const uint8_t *bytes,
                                 uint64_t size, struct frame *checked);

/* Reads a frame's payload into `chunk`, `chunk_size` bytes at a time, and calls back for each.
 * Only SIFTKV_OK says that they were sound, so nothing made of them may be used before that. */
typedef void (*chunk_fn)(void *context, const uint8_t *chunk, size_t start, size_t size);
siftkv_status siftkv_frame_stream(const struct source *source, uint64_t offset, frame_kind kind,
                                  size_t payload_size, uint8_t *chunk, size_t chunk_size,
                                  chunk_fn take, void *context);

/* Reads and checks the frame at `offset`. The payload lies in the window. */
siftkv_status siftkv_frame_read(struct window *window, const struct source *source, uint64_t offset,
                                struct frame *read);

/* Whether reading the frame at `offset` would leave the window where it is. */
bool siftkv_frame_is_in_window(const struct window *window, uint64_t offset);

/* As siftkv_frame_read, for the first sound frame at or after `offset`, where one should start;
 * SIFTKV_END if there is none. */
siftkv_status siftkv_frame_find(struct window *window, const struct source *source, uint64_t offset,
                                struct frame *found);

/* A label is eight bytes of magic and the format version. Frames and labels keep their layout in
 * all versions, so that a newer format is never taken for damage. */
void siftkv_label_encode(struct encoder *out, const char *magic, format_version version);
siftkv_status siftkv_label_decode(struct decoder *in, const char *magic,
                                  const struct source *source, uint64_t offset,
                                  format_version *version);

/* In format 2, the descriptions of a table and of the store end in a list of fields: each a tag and
 * a string, and then a tag of 0. A later version can add a field without a new format. An odd tag
 * says that a reader must know the field, and an even one that it may skip it and a writer drop it.
 */
enum { END_OF_FIELDS = 0 };

/* Writes a field whose string is these numbers, as varints. */
void siftkv_field_encode(struct encoder *out, uint64_t tag, const uint64_t *numbers, size_t count);

/* Decodes the contents of one field, and returns false if it does not know the tag. */
typedef bool (*field_fn)(void *context, uint64_t tag, struct decoder *contents);

/* Reads a list to its end. A malformed one marks `in` as failed. An unknown field that must be
 * known is SIFTKV_NEWER_FORMAT. */
siftkv_status siftkv_fields_decode(struct decoder *in, const struct source *source, field_fn decode,
                                   void *context);

#endif
