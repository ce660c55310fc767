#include "formats/entries.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

outcome buffer_append(siftkv_buffer *buffer, const char *bytes, size_t size)
{
    size_t needed = buffer->size + size;
    if (buffer->data == NULL || needed > buffer->capacity) {
        size_t capacity = needed + needed / 2 + 1;
        char *data = realloc(buffer->data, capacity);
        if (data == NULL) {
            return FAIL("out of memory");
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    if (size > 0) {
        memcpy(buffer->data + buffer->size, bytes, size);
    }
    buffer->size = needed;
    return DONE;
}

siftkv_slice buffer_slice(const siftkv_buffer *buffer)
{
    return (siftkv_slice){buffer->data, buffer->size};
}

siftkv_slice without_spaces(siftkv_slice text)
{
    const char *start = text.data;
    size_t size = text.size;
    while (size > 0 && isblank((uint8_t)*start)) {
        start++, size--;
    }
    while (size > 0 && isblank((uint8_t)start[size - 1])) {
        size--;
    }
    return (siftkv_slice){start, size};
}

bool is_hash_and_count(const piece *line)
{
    const size_t shortest_hash = 32;
    size_t colon = 0;
    while (colon < line->size && isxdigit((uint8_t)line->text[colon])) {
        colon++;
    }
    size_t end = colon + 1;
    while (end < line->size && isdigit((uint8_t)line->text[end])) {
        end++;
    }
    return colon >= shortest_hash && end == line->size && end > colon + 1 &&
           line->text[colon] == ':';
}

outcome refuse_too_long(const input *source, const char *noun, size_t limit)
{
    return FAIL_AT(source, "the %s is longer than the limit of %s", noun,
                   counted(limit, "byte").text);
}

outcome refuse_not_hex(const input *source, siftkv_slice text, const char *advice)
{
    return FAIL_AT(source, "--hex needs pairs of hex digits, not %s%s", quoted(text).text, advice);
}
