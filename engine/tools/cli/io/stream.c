#include "io/stream.h"

#include "io/encoding.h"
#include "io/output.h"
#include "io/progress.h"
#include "io/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MS = 200 };

bool is_standard_input(const char *path)
{
    return path == NULL || strcmp(path, "-") == 0;
}

outcome stream_open_memory(stream *source, siftkv_slice bytes)
{
    *source = (stream){.name = "memory", .descriptor = -1, .memory = bytes};
    source->buffer = malloc(STREAM_BUFFER_SIZE);
    return source->buffer != NULL ? DONE : FAIL("out of memory");
}

static bool is_standard_output(const struct stat *file)
{
    struct stat target;
    return fstat(STDOUT_FILENO, &target) == 0 && target.st_dev == file->st_dev &&
           target.st_ino == file->st_ino;
}

outcome stream_open(stream *source, const char *path)
{
    RETURN_IF_FAILED(stream_open_memory(source, (siftkv_slice){0}));
    const bool standard = is_standard_input(path);
    source->name = standard ? "standard input" : path;
    source->descriptor = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (source->descriptor < 0 || fstat(source->descriptor, &file) != 0) {
        return FAIL("%s: %s", source->name, strerror(errno));
    }
    if (S_ISREG(file.st_mode) && is_standard_output(&file)) {
        return FAIL("%s is the output too", source->name);
    }
    source->total_bytes = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
    source->is_pipe = !S_ISREG(file.st_mode);
    source->typed = isatty(source->descriptor);
    return DONE;
}

static void close_decoder(stream *source)
{
    if (source->decoder != NULL) {
        source->codec->close(source->decoder);
        source->decoder = NULL;
    }
}

void stream_close(stream *source)
{
    if (source->descriptor > STDIN_FILENO) {
        close(source->descriptor);
    }
    close_decoder(source);
    free(source->buffer);
    *source = (stream){.descriptor = -1};
}

/* ---- The bytes as they come ---- */

/* Polls, because a signal that came just before a blocking read would go unnoticed. */
static outcome wait_until_readable(const stream *source)
{
    struct pollfd watched = {.fd = source->descriptor, .events = POLLIN};
    int ready;
    do {
        RETURN_IF_FAILED(output_flush());
        ready = poll(&watched, 1, POLL_MS);
        if (ready < 0 && errno != EINTR) {
            return FAIL("%s: %s", source->name, strerror(errno));
        }
        if (!source->typed) {
            progress_report(NULL, source->bytes_read, source->total_bytes);
        }
    } while (ready <= 0);
    return DONE;
}

static size_t move_bytes(siftkv_slice *bytes, char *room, size_t room_size)
{
    size_t size = bytes->size < room_size ? bytes->size : room_size;
    if (size > 0) {
        memcpy(room, bytes->data, size);
        *bytes = (siftkv_slice){(const char *)bytes->data + size, bytes->size - size};
    }
    return size;
}

static outcome read_raw(stream *source, char *room, size_t room_size, size_t *size)
{
    ssize_t count;
    if (source->descriptor < 0 || source->ended) {
        count = (ssize_t)move_bytes(&source->memory, room, room_size);
    } else {
        RETURN_IF_FAILED(wait_until_readable(source));
        count = read(source->descriptor, room, room_size);
    }
    /* Ctrl-C also kills the program that feeds us, and that is not the end of its data. */
    if (count < 0 || stop_requested()) {
        return FAIL("%s: %s", source->name, strerror(errno));
    }
    *size = (size_t)count;
    source->bytes_read += *size;
    source->ended = count == 0;
    return DONE;
}

static siftkv_slice unused(const stream *source)
{
    return (siftkv_slice){source->buffer + source->start, source->end - source->start};
}

static outcome read_more(stream *source)
{
    source->end -= source->start;
    memmove(source->buffer, source->buffer + source->start, source->end);
    source->start = 0;
    size_t size;
    RETURN_IF_FAILED(
        read_raw(source, source->buffer + source->end, STREAM_BUFFER_SIZE - source->end, &size));
    source->end += size;
    return DONE;
}

/* ---- Archives ---- */

/* Waits for more only while the bytes could still become a magic number. A whole line cannot, so
 * the first line from a slow pipe is not held back. */
static outcome recognize(stream *source, const codec **found)
{
    for (;;) {
        const siftkv_slice start = unused(source);
        *found = codec_for(start);
        if (*found == NULL || start.size >= strlen((*found)->lowest_magic)) {
            return DONE;
        }
        if (source->ended) {
            /* Part of a magic number is a cut archive, unless it is a short key, such as B. */
            *found = start.size > 2 || !is_text(start) ? *found : NULL;
            return DONE;
        }
        RETURN_IF_FAILED(read_more(source));
    }
}

/* `next` is the kind of the member that follows the latest one, if `has_next`. */
static outcome check_nothing_is_missing(const stream *source, bool has_next, member_kind next)
{
    if (source->member == MEMBER_BGZIP_DATA && next != MEMBER_BGZIP_DATA &&
        next != MEMBER_BGZIP_END) {
        return FAIL("%s: the bgzip archive is cut short: it lacks the empty block that ends one; "
                    "if it is known to be whole, pipe it through gzip -dc",
                    source->name);
    }
    if (source->member == MEMBER_PZSTD_SIZE && (!has_next || next != MEMBER_PLAIN)) {
        return FAIL("%s: the pzstd archive is cut short: it lacks a frame that it announces",
                    source->name);
    }
    return DONE;
}

static outcome note_member_kind(stream *source)
{
    member_kind next;
    while ((next = member_kind_of(unused(source))) == MEMBER_UNDECIDED && !source->ended) {
        RETURN_IF_FAILED(read_more(source));
    }
    /* A member that ends undecided is cut short itself, which its decoder will find. */
    RETURN_IF_FAILED(next == MEMBER_UNDECIDED ? DONE
                                              : check_nothing_is_missing(source, true, next));
    source->member = next;
    return DONE;
}

/* Archives may be joined, and padded with zeros. NOTHING if no member follows. */
static outcome open_member(stream *source)
{
    while (source->start == source->end || source->buffer[source->start] == '\0') {
        if (source->start < source->end) {
            source->start++;
        } else if (source->ended) {
            RETURN_IF_FAILED(check_nothing_is_missing(source, false, MEMBER_PLAIN));
            return NOTHING;
        } else {
            RETURN_IF_FAILED(read_more(source));
        }
    }
    const codec *next;
    RETURN_IF_FAILED(recognize(source, &next));
    if (next == NULL) {
        return FAIL("%s: other bytes follow the end of the %s archive, so it is damaged or was "
                    "joined to a plain file",
                    source->name, source->codec->name);
    }
    RETURN_IF_FAILED(note_member_kind(source));
    source->codec = next;
    source->decoder = next->open();
    return source->decoder != NULL ? DONE : FAIL("out of memory");
}

static outcome decode_some(stream *source, decode_buffers *buffers)
{
    const size_t room_size = buffers->room_size;
    buffers->packed = source->buffer + source->start;
    buffers->packed_size = source->end - source->start;
    const decode_result result = source->codec->step(source->decoder, buffers);
    source->start = source->end - buffers->packed_size;
    switch (result) {
    case DECODE_DAMAGED:
        return FAIL("%s: the %s archive is damaged", source->name, source->codec->name);
    case DECODE_NO_MEMORY:
        return FAIL("%s: the %s archive needs more memory than there is, or than the limit of %s; "
                    "unpack it first",
                    source->name, source->codec->name, in_units(MAX_WINDOW_SIZE).text);
    case DECODE_END:
        close_decoder(source);
        return DONE;
    default:
        if (buffers->room_size < room_size || buffers->packed_size > 0) {
            return DONE;
        }
        return source->ended
                   ? FAIL("%s: the %s archive is cut short", source->name, source->codec->name)
                   : read_more(source);
    }
}

static outcome read_decoded(stream *source, decode_buffers buffers, size_t *size)
{
    const size_t room_size = buffers.room_size;
    for (*size = 0; *size == 0; *size = room_size - buffers.room_size) {
        const outcome opened = source->decoder == NULL ? open_member(source) : DONE;
        if (opened != DONE) {
            return opened == NOTHING ? DONE : FAILED;
        }
        RETURN_IF_FAILED(decode_some(source, &buffers));
    }
    return output_state();
}

outcome stream_read(stream *source, char *room, size_t room_size, size_t *size)
{
    if (!source->started) {
        source->started = true;
        RETURN_IF_FAILED(recognize(source, &source->codec));
    }
    if (source->codec != NULL) {
        return read_decoded(source, (decode_buffers){.room = room, .room_size = room_size}, size);
    }
    siftkv_slice held = unused(source);
    *size = move_bytes(&held, room, room_size);
    source->start += *size;
    return *size > 0 ? DONE : read_raw(source, room, room_size, size);
}
