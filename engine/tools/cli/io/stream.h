/* The bytes of a file, a pipe or memory, decompressed if they start as an archive does. */
#ifndef SIFTKV_CLI_STREAM_H
#define SIFTKV_CLI_STREAM_H

#include "io/codecs.h"
#include "io/messages.h"

enum { STREAM_BUFFER_SIZE = 256 * 1024 };

typedef struct {
    const char *name;   /* for messages */
    const codec *codec; /* after the first read; NULL for plain bytes */
    bool is_pipe;       /* or anything else that is not a regular file */

    /* The rest is private. */
    int descriptor; /* -1 for memory */
    siftkv_slice memory;
    char *buffer;
    size_t start, end; /* of the bytes that were read and are not yet used */
    uint64_t bytes_read, total_bytes;
    member_kind member; /* the latest */
    void *decoder;      /* NULL between the members of an archive */
    bool started, ended, typed;
} stream;

/* Whether `path` stands for standard input, as NULL and "-" do. */
bool is_standard_input(const char *path);

/* `path` and `bytes` must outlast the stream. Close it even if opening failed. */
outcome stream_open(stream *source, const char *path);
outcome stream_open_memory(stream *source, siftkv_slice bytes);
void stream_close(stream *source);

/* Gives the bytes that have arrived, and waits only while there are none. `*size` is 0 at the end,
 * and the end of an archive that is cut or damaged is a failure instead. Flushes standard output
 * before it waits, and reports to the progress bar. */
outcome stream_read(stream *source, char *room, size_t room_size, size_t *size);

#endif
