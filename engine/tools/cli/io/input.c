#include "io/input.h"

#include "io/output.h"
#include "io/progress.h"
#include "io/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MS = 200 };

outcome input_open_memory(input *source, siftkv_slice bytes)
{
    *source = (input){.name = "memory", .descriptor = -1, .memory = bytes, .line_end = '\n'};
    source->buffer = malloc(INPUT_BUFFER_SIZE);
    return source->buffer != NULL ? DONE : FAIL("out of memory");
}

static bool is_standard_output(const struct stat *file)
{
    struct stat target;
    return fstat(STDOUT_FILENO, &target) == 0 && target.st_dev == file->st_dev &&
           target.st_ino == file->st_ino;
}

outcome input_open(input *source, const char *path)
{
    RETURN_IF_FAILED(input_open_memory(source, (siftkv_slice){0}));
    bool standard = path == NULL || strcmp(path, "-") == 0;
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
    source->typed = isatty(source->descriptor);
    return DONE;
}

void input_close(input *source)
{
    if (source->descriptor > STDIN_FILENO) {
        close(source->descriptor);
    }
    free(source->buffer);
    *source = (input){.descriptor = -1};
}

void input_complain(const input *source, const char *format, ...)
{
    char cause[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    complain("%s: line %" PRIu64 ": %s", source->name,
             source->line_number > 0 ? source->line_number : 1, cause);
}

/* Polls, because a signal that came just before a blocking read would go unnoticed. */
static outcome wait_until_readable(const input *source)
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

static ssize_t read_memory(siftkv_slice *memory, char *room, size_t room_size)
{
    size_t size = memory->size < room_size ? memory->size : room_size;
    if (size > 0) {
        memcpy(room, memory->data, size);
        *memory = (siftkv_slice){(const char *)memory->data + size, memory->size - size};
    }
    return (ssize_t)size;
}

static outcome refill(input *source)
{
    source->end -= source->start;
    memmove(source->buffer, source->buffer + source->start, source->end);
    source->start = 0;

    char *room = source->buffer + source->end;
    size_t room_size = INPUT_BUFFER_SIZE - source->end;
    ssize_t size;
    if (source->descriptor < 0) {
        size = read_memory(&source->memory, room, room_size);
    } else {
        RETURN_IF_FAILED(wait_until_readable(source));
        size = read(source->descriptor, room, room_size);
    }
    /* Ctrl-C also kills the program that feeds us, and that is not the end of its data. */
    if (size < 0 || stop_requested()) {
        return FAIL("%s: %s", source->name, strerror(errno));
    }
    source->end += (size_t)size;
    source->bytes_read += (size_t)size;
    source->ended = size == 0;
    return DONE;
}

bool input_next_buffered(input *source, piece *next)
{
    const char *text = source->buffer + source->start;
    size_t available = source->end - source->start;
    const char *stop = memchr(text, source->line_end, available);
    bool ends_line = stop != NULL || (source->ended && (available > 0 || source->inside_line));
    if (!ends_line && available < INPUT_BUFFER_SIZE) {
        return false;
    }
    size_t size = stop != NULL ? (size_t)(stop - text) : available;
    size_t taken = size + (stop != NULL);
    if (size > 0 && text[size - 1] == '\r') {
        size--;
        taken -= !ends_line; /* its LF may come with the next read */
    }
    *next = (piece){text, size, taken - size, ends_line};
    source->start += taken;
    source->line_number += !source->inside_line;
    source->inside_line = !ends_line;
    return true;
}

bool starts_with(const piece *line, const char *prefix)
{
    return line->size >= strlen(prefix) && memcmp(line->text, prefix, strlen(prefix)) == 0;
}

/* Latin text in UTF-16 has a NUL in every other byte. */
static bool alternates_with_nul(const piece *first)
{
    for (size_t i = 1; i < first->size; i++) {
        if ((first->text[i] == '\0') == (first->text[i - 1] == '\0')) {
            return false;
        }
    }
    return first->size >= 4;
}

static outcome refuse_if_not_text(const input *source, const piece *first)
{
    static const char utf16[] = "UTF-16 text; pipe it through iconv -f UTF-16 -t UTF-8";
    static const struct {
        const char *signature, *advice;
    } forms[] = {
        {"\xff\xfe", utf16},
        {"\xfe\xff", utf16},
        {"\x1f\x8b", "a gzip file; pipe it through zcat"},
        {"\x28\xb5\x2f\xfd", "a zstd file; pipe it through zstdcat"},
        {"\3757zXZ", "an xz file; pipe it through xzcat"},
        {"BZh91AY&SY", "a bzip2 file; pipe it through bzcat"},
        {"7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it first"},
        {"PK\3\4", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (starts_with(first, forms[i].signature)) {
            return FAIL_AT(source, "this is %s", forms[i].advice);
        }
    }
    return alternates_with_nul(first) ? FAIL_AT(source, "this is %s", utf16) : DONE;
}

static void put_back(input *source, const piece *line)
{
    source->start = (size_t)(line->text - source->buffer);
    source->line_number--;
    source->inside_line = false;
}

/* With the line ends of old Macs, the whole file seems to be one line. */
static outcome settle_line_end(input *source, piece *first)
{
    if (memchr(first->text + first->size, '\n', first->ending_size) != NULL ||
        memchr(first->text, '\r', first->size) == NULL) {
        return DONE;
    }
    if (!source->cr_may_end_lines) {
        return FAIL_AT(source, "lines end in CR alone; pipe it through tr '\\r' '\\n'");
    }
    source->line_end = '\r';
    put_back(source, first);
    input_next_buffered(source, first);
    return DONE;
}

outcome input_next(input *source, piece *next)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    bool first = source->line_number == 0;
    while (!input_next_buffered(source, next)) {
        if (source->ended) {
            return NOTHING;
        }
        RETURN_IF_FAILED(refill(source));
    }
    if (!first) {
        return DONE;
    }
    if (starts_with(next, byte_order_mark)) {
        next->text += strlen(byte_order_mark);
        next->size -= strlen(byte_order_mark);
    }
    RETURN_IF_FAILED(refuse_if_not_text(source, next));
    return settle_line_end(source, next);
}

outcome input_peek(input *source, piece *next)
{
    outcome result = input_next(source, next);
    if (result == DONE) {
        put_back(source, next);
    }
    return result;
}

outcome input_skip_lines(input *source, uint64_t count)
{
    outcome result = DONE;
    for (piece next; count > 0 && (result = input_next(source, &next)) == DONE;) {
        count -= next.ends_line;
    }
    return result;
}
