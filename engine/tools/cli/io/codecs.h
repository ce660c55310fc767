/* The decompressors of zlib, zstd, liblzma, bzip2 and lz4 behind one interface. Each checks the
 * checksums of its format. libarchive would do all five, but it passes a gzip file whose CRC is
 * wrong. */
#ifndef SIFTKV_CLI_CODECS_H
#define SIFTKV_CLI_CODECS_H

#include <siftkv/types.h>

/* The most history that an archive may ask us to keep. xz -9 needs 64 MiB. */
enum { MAX_WINDOW_LOG = 27, MAX_WINDOW_SIZE = 1 << MAX_WINDOW_LOG };

typedef enum { DECODE_MORE, DECODE_END, DECODE_DAMAGED, DECODE_NO_MEMORY } decode_result;

/* A step moves both pointers past the bytes that it used, and lowers both sizes. */
typedef struct {
    char *packed, *room;
    size_t packed_size, room_size;
} decode_buffers;

typedef struct {
    const char *name;
    /* Each byte at the start of an archive lies between those of these two. */
    const char *lowest_magic, *highest_magic;
    /* A decoder reads one member of an archive, up to DECODE_END. NULL if out of memory. */
    void *(*open)(void);
    decode_result (*step)(void *decoder, decode_buffers *buffers);
    void (*close)(void *decoder);
} codec;

/* The codec whose magic number agrees with `start` as far as both go, or NULL. So the answer is
 * only a candidate until `start` is as long as the magic number. None holds a line end. */
const codec *codec_for(siftkv_slice start);

/* bgzip and pzstd write many members, and a cut between two of them can show. */
typedef enum {
    MEMBER_PLAIN,
    MEMBER_BGZIP_DATA, /* more of these follow, and then an empty one: */
    MEMBER_BGZIP_END,
    MEMBER_PZSTD_SIZE, /* a skippable frame with the size of the frame that follows */
    MEMBER_UNDECIDED   /* it takes more bytes to tell */
} member_kind;

/* For the member of an archive that begins with `start`. */
member_kind member_kind_of(siftkv_slice start);

#endif
