#include "io/codecs.h"

#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

static void advance(decode_buffers *buffers, size_t packed_used, size_t room_used)
{
    buffers->packed += packed_used;
    buffers->packed_size -= packed_used;
    buffers->room += room_used;
    buffers->room_size -= room_used;
}

static void *open_gzip(void)
{
    const int gzip_wrapper = 16;
    z_stream *state = calloc(1, sizeof *state);
    if (state != NULL && inflateInit2(state, MAX_WBITS + gzip_wrapper) != Z_OK) {
        free(state);
        return NULL;
    }
    return state;
}

static decode_result step_gzip(void *decoder, decode_buffers *buffers)
{
    z_stream *state = decoder;
    state->next_in = (Bytef *)buffers->packed;
    state->avail_in = (uInt)buffers->packed_size;
    state->next_out = (Bytef *)buffers->room;
    state->avail_out = (uInt)buffers->room_size;
    const int status = inflate(state, Z_NO_FLUSH);
    advance(buffers, buffers->packed_size - state->avail_in, buffers->room_size - state->avail_out);
    if (status == Z_OK || status == Z_BUF_ERROR) {
        return DECODE_MORE;
    }
    return status == Z_STREAM_END  ? DECODE_END
           : status == Z_MEM_ERROR ? DECODE_NO_MEMORY
                                   : DECODE_DAMAGED;
}

static void close_gzip(void *decoder)
{
    inflateEnd(decoder);
    free(decoder);
}

static void *open_zstd(void)
{
    ZSTD_DCtx *state = ZSTD_createDCtx();
    if (state != NULL) {
        ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    }
    return state;
}

static decode_result step_zstd(void *decoder, decode_buffers *buffers)
{
    ZSTD_inBuffer packed = {buffers->packed, buffers->packed_size, 0};
    ZSTD_outBuffer room = {buffers->room, buffers->room_size, 0};
    const size_t status = ZSTD_decompressStream(decoder, &room, &packed);
    advance(buffers, packed.pos, room.pos);
    switch (ZSTD_getErrorCode(status)) {
    case ZSTD_error_no_error:
        return status == 0 ? DECODE_END : DECODE_MORE;
    case ZSTD_error_frameParameter_windowTooLarge:
    case ZSTD_error_memory_allocation:
        return DECODE_NO_MEMORY;
    default:
        return DECODE_DAMAGED;
    }
}

static void close_zstd(void *decoder)
{
    ZSTD_freeDCtx(decoder);
}

static void *open_xz(void)
{
    const uint64_t own_needs = 1 << 20;
    lzma_stream *state = calloc(1, sizeof *state);
    if (state != NULL && lzma_stream_decoder(state, MAX_WINDOW_SIZE + own_needs, 0) != LZMA_OK) {
        free(state);
        return NULL;
    }
    return state;
}

static decode_result step_xz(void *decoder, decode_buffers *buffers)
{
    lzma_stream *state = decoder;
    state->next_in = (const uint8_t *)buffers->packed;
    state->avail_in = buffers->packed_size;
    state->next_out = (uint8_t *)buffers->room;
    state->avail_out = buffers->room_size;
    const lzma_ret status = lzma_code(state, LZMA_RUN);
    advance(buffers, buffers->packed_size - state->avail_in, buffers->room_size - state->avail_out);
    if (status == LZMA_OK || status == LZMA_BUF_ERROR) {
        return DECODE_MORE;
    }
    if (status == LZMA_MEM_ERROR || status == LZMA_MEMLIMIT_ERROR) {
        return DECODE_NO_MEMORY;
    }
    return status == LZMA_STREAM_END ? DECODE_END : DECODE_DAMAGED;
}

static void close_xz(void *decoder)
{
    lzma_end(decoder);
    free(decoder);
}

static void *open_bzip2(void)
{
    bz_stream *state = calloc(1, sizeof *state);
    if (state != NULL && BZ2_bzDecompressInit(state, 0, 0) != BZ_OK) {
        free(state);
        return NULL;
    }
    return state;
}

static decode_result step_bzip2(void *decoder, decode_buffers *buffers)
{
    bz_stream *state = decoder;
    state->next_in = buffers->packed;
    state->avail_in = (unsigned)buffers->packed_size;
    state->next_out = buffers->room;
    state->avail_out = (unsigned)buffers->room_size;
    const int status = BZ2_bzDecompress(state);
    advance(buffers, buffers->packed_size - state->avail_in, buffers->room_size - state->avail_out);
    if (status == BZ_OK) {
        return DECODE_MORE;
    }
    return status == BZ_STREAM_END  ? DECODE_END
           : status == BZ_MEM_ERROR ? DECODE_NO_MEMORY
                                    : DECODE_DAMAGED;
}

static void close_bzip2(void *decoder)
{
    BZ2_bzDecompressEnd(decoder);
    free(decoder);
}

static void *open_lz4(void)
{
    LZ4F_dctx *state = NULL;
    return LZ4F_isError(LZ4F_createDecompressionContext(&state, LZ4F_VERSION)) ? NULL : state;
}

static decode_result step_lz4(void *decoder, decode_buffers *buffers)
{
    size_t packed_used = buffers->packed_size, room_used = buffers->room_size;
    const size_t status =
        LZ4F_decompress(decoder, buffers->room, &room_used, buffers->packed, &packed_used, NULL);
    advance(buffers, packed_used, room_used);
    return LZ4F_isError(status) ? DECODE_DAMAGED : status == 0 ? DECODE_END : DECODE_MORE;
}

static void close_lz4(void *decoder)
{
    LZ4F_freeDecompressionContext(decoder);
}

static const codec codecs[] = {
    {"gzip", "\x1f\x8b", "\x1f\x8b", open_gzip, step_gzip, close_gzip},
    {"zstd", "\x28\xb5\x2f\xfd", "\x28\xb5\x2f\xfd", open_zstd, step_zstd, close_zstd},
    /* A skippable frame, with which pzstd starts. */
    {"zstd", "P*M\x18", "_*M\x18", open_zstd, step_zstd, close_zstd},
    {"xz", "\3757zXZ", "\3757zXZ", open_xz, step_xz, close_xz},
    /* BZh and a digit could start a key, so what follows counts too: a block, or the end. */
    {"bzip2", "BZh11AY&SY", "BZh91AY&SY", open_bzip2, step_bzip2, close_bzip2},
    {"bzip2", "BZh1\x17rE8P", "BZh9\x17rE8P", open_bzip2, step_bzip2, close_bzip2},
    {"lz4", "\x04\"M\x18", "\x04\"M\x18", open_lz4, step_lz4, close_lz4},
};

static bool agrees(const codec *candidate, siftkv_slice start)
{
    const uint8_t *bytes = start.data;
    const uint8_t *lowest = (const uint8_t *)candidate->lowest_magic;
    const uint8_t *highest = (const uint8_t *)candidate->highest_magic;
    for (size_t i = 0; i < start.size && lowest[i] != '\0'; i++) {
        if (bytes[i] < lowest[i] || bytes[i] > highest[i]) {
            return false;
        }
    }
    return true;
}

member_kind member_kind_of(siftkv_slice start)
{
    /* BGZF is gzip with one extra field, BC, which holds the member's size less one. The format is
     * in section 4.1 of the SAM specification. */
    static const char gzip_with_extra[] = "\x1f\x8b\x08\x04", bgzip_field[] = "\6\0BC\2\0";
    static const char pzstd_frame[] = "P*M\x18\4\0\0\0";
    enum { FIELD_AT = 10, SIZE_AT = 16, BGZIP_HEADER_SIZE = 18, EMPTY_MEMBER_SIZE = 28 };
    const uint8_t *bytes = start.data;
    const size_t pzstd_size = sizeof pzstd_frame - 1, gzip_size = sizeof gzip_with_extra - 1;
    if (memcmp(bytes, pzstd_frame, start.size < pzstd_size ? start.size : pzstd_size) == 0) {
        return start.size < pzstd_size ? MEMBER_UNDECIDED : MEMBER_PZSTD_SIZE;
    }
    if (memcmp(bytes, gzip_with_extra, start.size < gzip_size ? start.size : gzip_size) != 0) {
        return MEMBER_PLAIN;
    }
    if (start.size < BGZIP_HEADER_SIZE) {
        return MEMBER_UNDECIDED;
    }
    if (memcmp(bytes + FIELD_AT, bgzip_field, sizeof bgzip_field - 1) != 0) {
        return MEMBER_PLAIN;
    }
    const int size = bytes[SIZE_AT] + (bytes[SIZE_AT + 1] << 8) + 1;
    return size == EMPTY_MEMBER_SIZE ? MEMBER_BGZIP_END : MEMBER_BGZIP_DATA;
}

const codec *codec_for(siftkv_slice start)
{
    for (size_t i = 0; i < sizeof codecs / sizeof codecs[0]; i++) {
        if (agrees(&codecs[i], start)) {
            return &codecs[i];
        }
    }
    return NULL;
}
