/* The command's decompression. Whatever the bytes, the result does not depend on how much is asked
 * for at a time, and bytes that are no archive pass unchanged. */
#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "io/stream.h"
#include "tests/fuzz/target.h"

enum { MAX_OUTPUT_SIZE = 1 << 20, SEED_CAPACITY = 1024 };

bool input_was_accepted;

/* False for a failure, and for more than MAX_OUTPUT_SIZE bytes. */
static bool unpack(siftkv_slice packed, size_t step, char *output, size_t *output_size)
{
    stream source;
    RULE(stream_open_memory(&source, packed) == DONE);
    size_t size = 1;
    outcome result = DONE;
    for (*output_size = 0; result == DONE && size > 0 && *output_size < MAX_OUTPUT_SIZE;) {
        const size_t room_size = MAX_OUTPUT_SIZE - *output_size;
        result =
            stream_read(&source, output + *output_size, step < room_size ? step : room_size, &size);
        RULE(result == FAILED || (result == DONE && size <= step));
        *output_size += result == DONE ? size : 0;
    }
    stream_close(&source);
    return result == DONE && size == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char whole[MAX_OUTPUT_SIZE], stepped[MAX_OUTPUT_SIZE];
    const siftkv_slice packed = {data, size};
    size_t whole_size, stepped_size;
    input_was_accepted = unpack(packed, MAX_OUTPUT_SIZE, whole, &whole_size);
    /* Only if both succeed: zlib and zstd check a match's distance against what they have kept. */
    if (unpack(packed, 61, stepped, &stepped_size) && input_was_accepted) {
        RULE(whole_size == stepped_size && memcmp(whole, stepped, whole_size) == 0);
    }
    if (size < MAX_OUTPUT_SIZE && codec_for(packed) == NULL) {
        RULE(input_was_accepted && whole_size == size && memcmp(whole, data, size) == 0);
    }
    return 0;
}

/* `header` may be NULL. */
static size_t pack_gzip(const char *text, size_t size, gz_header *header, uint8_t *packed)
{
    z_stream state = {
        .next_in = (const Bytef *)text, .avail_in = (uInt)size, .avail_out = SEED_CAPACITY};
    state.next_out = packed;
    RULE(deflateInit2(&state, 6, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    RULE(header == NULL || deflateSetHeader(&state, header) == Z_OK);
    RULE(deflate(&state, Z_FINISH) == Z_STREAM_END && deflateEnd(&state) == Z_OK);
    return state.total_out;
}

static size_t pack_bgzip_block(const char *text, size_t size, uint8_t *packed)
{
    enum { SIZE_AT = 16 };
    Bytef field[] = {'B', 'C', 2, 0, 0, 0};
    const size_t block_size =
        pack_gzip(text, size, &(gz_header){.extra = field, .extra_len = sizeof field}, packed);
    packed[SIZE_AT] = (uint8_t)(block_size - 1);
    return block_size;
}

void make_seeds(seed_fn emit)
{
    static char text[] = "a.example\nb.example\na.example\nb.example\na.example\nb.example\n"
                         "c.example\nd.example\n";
    const size_t size = strlen(text);
    uint8_t packed[2 * SEED_CAPACITY];
    emit(text, size);

    const size_t gzip_size = pack_gzip(text, size, NULL, packed);
    emit(packed, gzip_size);
    emit(packed, gzip_size + ZSTD_compress(packed + gzip_size, SEED_CAPACITY, text, size, 1));
    emit(packed, ZSTD_compress(packed, SEED_CAPACITY, text, size, 1));
    emit(packed, LZ4F_compressFrame(packed, SEED_CAPACITY, text, size, NULL));

    const size_t block_size = pack_bgzip_block(text, size, packed);
    emit(packed, block_size + pack_bgzip_block(text, 0, packed + block_size));

    enum { PZSTD_HEADER_SIZE = 12 };
    const size_t frame_size =
        ZSTD_compress(packed + PZSTD_HEADER_SIZE, SEED_CAPACITY, text, size, 1);
    const uint8_t header[PZSTD_HEADER_SIZE] = {'P', '*', 'M', 0x18, 4, [8] = (uint8_t)frame_size};
    memcpy(packed, header, sizeof header);
    emit(packed, sizeof header + frame_size);

    size_t xz_size = 0;
    RULE(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, (const uint8_t *)text, size, packed,
                                 &xz_size, SEED_CAPACITY) == LZMA_OK);
    emit(packed, xz_size);

    unsigned bzip2_size = SEED_CAPACITY;
    RULE(BZ2_bzBuffToBuffCompress((char *)packed, &bzip2_size, text, (unsigned)size, 1, 0, 0) ==
         BZ_OK);
    emit(packed, bzip2_size);
}
