#include "io/input.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static outcome allocate_buffer(input *source)
{
    source->buffer = malloc(INPUT_BUFFER_SIZE);
    return source->buffer != NULL ? DONE : FAIL("out of memory");
}

outcome input_open(input *source, const char *path)
{
    *source = (input){0};
    RETURN_IF_FAILED(stream_open(&source->bytes, path));
    return allocate_buffer(source);
}

outcome input_open_memory(input *source, siftkv_slice bytes)
{
    *source = (input){0};
    RETURN_IF_FAILED(stream_open_memory(&source->bytes, bytes));
    return allocate_buffer(source);
}

void input_close(input *source)
{
    stream_close(&source->bytes);
    free(source->buffer);
    source->buffer = NULL;
}

void input_complain(const input *source, const char *format, ...)
{
    char cause[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    complain("%s: line %" PRIu64 ": %s", source->bytes.name,
             source->line_number > 0 ? source->line_number : 1, cause);
}

void input_warn(const input *source, bool *warned, const char *format, ...)
{
    if (*warned) {
        return;
    }
    *warned = true;
    char cause[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    note("warning: %s: line %" PRIu64 ": %s", source->bytes.name, source->line_number, cause);
}

phrase input_pipe_advice(const input *source, const char *command)
{
    const codec *packing = source->bytes.codec; /* each has a command of its name */
    phrase advice;
    snprintf(advice.text, sizeof advice.text, "pipe it through %s%s%s",
             packing != NULL ? packing->name : "", packing != NULL ? " -dc | " : "", command);
    return advice;
}

bool input_holds(const input *source, siftkv_slice bytes)
{
    return (uintptr_t)bytes.data - (uintptr_t)source->buffer < INPUT_BUFFER_SIZE;
}

siftkv_slice input_head(const input *source)
{
    return (siftkv_slice){source->head, source->head_size};
}

bool starts_with(const piece *line, const char *prefix)
{
    return line->size >= strlen(prefix) && memcmp(line->text, prefix, strlen(prefix)) == 0;
}

static outcome refill(input *source)
{
    if (source->before_refill != NULL) {
        RETURN_IF_FAILED(source->before_refill(source->context));
    }
    source->end -= source->start;
    memmove(source->buffer, source->buffer + source->start, source->end);
    source->start = 0;

    char *room = source->buffer + source->end;
    size_t size;
    RETURN_IF_FAILED(stream_read(&source->bytes, room, INPUT_BUFFER_SIZE - source->end, &size));
    source->end += size;
    source->ended = size == 0;

    const size_t head_room = INPUT_HEAD_SIZE - source->head_size;
    memcpy(source->head + source->head_size, room, size < head_room ? size : head_room);
    source->head_size += size < head_room ? size : head_room;
    /* One search of the buffer is far cheaper than one of each line. */
    source->saw_nul |= memchr(room, '\0', size) != NULL;
    source->may_hold_strays = memchr(source->buffer, '\r', source->end) != NULL ||
                              memchr(source->buffer, BYTE_ORDER_MARK[0], source->end) != NULL ||
                              memchr(source->buffer, ACCENT_BYTE, source->end) != NULL;
    return DONE;
}

static const char *find_line_end(const input *source, const char *text, size_t size)
{
    if (!source->cr_ends_lines) {
        return memchr(text, '\n', size);
    }
    for (const char *next = text; next < text + size; next++) {
        if (*next == '\r' || *next == '\n') {
            return next;
        }
    }
    return NULL;
}

static void drop_strays(piece *line)
{
    while (line->ends_line && line->size > 0 && line->text[line->size - 1] == '\r') {
        line->size--;
        line->ending_size++;
    }
    while (line->starts_line && (starts_with(line, "\r") || starts_with(line, BYTE_ORDER_MARK))) {
        const size_t size = line->text[0] == '\r' ? 1 : strlen(BYTE_ORDER_MARK);
        line->text += size;
        line->size -= size;
        line->lead_size += size;
    }
}

/* False if the next piece takes a read. */
static bool next_buffered(input *source, piece *next)
{
    const char *text = source->buffer + source->start;
    size_t available = source->end - source->start;
    const char *stop = find_line_end(source, text, available);
    bool ends_line = stop != NULL || (source->ended && (available > 0 || source->inside_line));
    if (!ends_line && available < INPUT_BUFFER_SIZE) {
        return false;
    }
    size_t size = stop != NULL ? (size_t)(stop - text) : available;
    size -= !ends_line && text[size - 1] == '\r'; /* its LF may come with the next read */
    *next = (piece){text, size, stop != NULL, ends_line, !source->inside_line, 0};
    source->start += size + (stop != NULL);
    source->line_number += !source->inside_line;
    source->inside_line = !ends_line;
    if (source->may_hold_strays) {
        drop_strays(next);
    }
    return true;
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

/* As iconv names it, or NULL. */
static const char *wide_encoding(const piece *first)
{
    if (first->size >= 4 && (memcmp(first->text, "\xff\xfe\0\0", 4) == 0 ||
                             memcmp(first->text, "\0\0\xfe\xff", 4) == 0)) {
        return "UTF-32";
    }
    if (starts_with(first, "\xff\xfe") || starts_with(first, "\xfe\xff")) {
        return "UTF-16";
    }
    if (alternates_with_nul(first)) {
        return first->text[0] == '\0' ? "UTF-16BE" : "UTF-16LE";
    }
    return NULL;
}

static outcome refuse_if_not_text(const input *source, const piece *first)
{
    static const struct {
        size_t offset;
        const char *magic, *advice;
    } containers[] = {
        {0, "7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it first"},
        {0, "PK\3\4", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
        {257, "ustar", "a tar archive; unpack it first"},
    };
    for (size_t i = 0; i < COUNT_OF(containers); i++) {
        const size_t offset = containers[i].offset;
        if (first->size > offset && (offset == 0 || first->text[offset - 1] == '\0') &&
            starts_with(&(piece){.text = first->text + offset, .size = first->size - offset},
                        containers[i].magic)) {
            return FAIL_AT(source, "this is %s", containers[i].advice);
        }
    }
    const codec *inner = codec_for((siftkv_slice){first->text, first->size});
    if (inner != NULL && first->size >= strlen(inner->lowest_magic)) {
        return FAIL_AT(source, "this is a %s archive inside another; unpack it first", inner->name);
    }
    const char *encoding = wide_encoding(first);
    if (encoding == NULL) {
        return DONE;
    }
    char command[sizeof "iconv -f UTF-16LE -t UTF-8"];
    snprintf(command, sizeof command, "iconv -f %s -t UTF-8", encoding);
    return FAIL_AT(source, "this is %s text; %s", encoding,
                   input_pipe_advice(source, command).text);
}

static void put_back(input *source, const piece *line)
{
    source->start = (size_t)(line->text - line->lead_size - source->buffer);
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
        return FAIL_AT(source, "lines end in CR alone; %s",
                       input_pipe_advice(source, CR_TO_LF).text);
    }
    source->cr_ends_lines = true;
    put_back(source, first);
    next_buffered(source, first);
    return DONE;
}

outcome input_next(input *source, piece *next)
{
    bool first = source->line_number == 0;
    while (!next_buffered(source, next)) {
        if (source->ended) {
            return NOTHING;
        }
        RETURN_IF_FAILED(refill(source));
    }
    if (!first) {
        return DONE;
    }
    RETURN_IF_FAILED(refuse_if_not_text(source, next));
    return settle_line_end(source, next);
}

size_t input_next_plain_lines(input *source, siftkv_slice *lines, size_t capacity, size_t longest)
{
    if (source->may_hold_strays || source->inside_line || source->line_number == 0) {
        return 0;
    }
    const char *text = source->buffer + source->start, *end = source->buffer + source->end;
    size_t count = 0;
    for (const char *stop;
         count < capacity && (stop = memchr(text, '\n', (size_t)(end - text))) != NULL;
         text = stop + 1) {
        const size_t size = (size_t)(stop - text);
        if (size == 0 || size > longest || (uint8_t)text[0] <= ' ' || (uint8_t)stop[-1] <= ' ') {
            break;
        }
        lines[count++] = (siftkv_slice){text, size};
    }
    source->start = (size_t)(text - source->buffer);
    source->line_number += count;
    return count;
}

outcome input_peek(input *source, piece *next)
{
    outcome result = input_next(source, next);
    if (result == DONE) {
        put_back(source, next);
    }
    return result;
}

outcome input_finish_line(input *source)
{
    return source->inside_line ? input_skip_lines(source, 1) : DONE;
}

outcome input_skip_lines(input *source, uint64_t count)
{
    outcome result = DONE;
    for (piece next; count > 0 && (result = input_next(source, &next)) == DONE;) {
        count -= next.ends_line;
    }
    return result;
}
