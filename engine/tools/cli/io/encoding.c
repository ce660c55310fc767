#include "io/encoding.h"

#include <ctype.h>
#include <string.h>
#include <wchar.h>

/* Each digit's value plus one, so that zero marks all other bytes. */
static const uint8_t digit_values[UINT8_MAX + 1] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
};

bool hex_decode(const char *digits, size_t digit_count, char *bytes)
{
    for (size_t i = 0; i < digit_count / 2; i++) {
        int high = digit_values[(uint8_t)digits[2 * i]] - 1;
        int low = digit_values[(uint8_t)digits[2 * i + 1]] - 1;
        if (high < 0 || low < 0) {
            return false;
        }
        bytes[i] = (char)(high << 4 | low);
    }
    return digit_count % 2 == 0;
}

size_t count_hex_digits(siftkv_slice text)
{
    size_t count = 0;
    while (count < text.size && digit_values[((const uint8_t *)text.data)[count]] != 0) {
        count++;
    }
    return count;
}

/* The size of the character at `next` if it can be printed as it is, or else 0. */
static size_t printable_size(const char *next, size_t available)
{
    if ((uint8_t)*next < 0x80) {
        return *next >= ' ' && *next <= '~' && *next != '\\';
    }
    const wchar_t last_control = 0x9f;
    wchar_t character = 0;
    size_t size = mbrtowc(&character, next, available, &(mbstate_t){0});
    return size <= MAX_ESCAPE_SIZE && character > last_control ? size : 0;
}

bool is_text(siftkv_slice bytes)
{
    const char *text = bytes.data;
    for (size_t i = 0, size; i < bytes.size; i += size) {
        const bool plain = text[i] == '\\' || isspace((uint8_t)text[i]);
        size = plain ? 1 : printable_size(text + i, bytes.size - i);
        if (size == 0) {
            return false;
        }
    }
    return true;
}

static size_t write_escape(uint8_t byte, char *text)
{
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    text[0] = '\\';
    if (byte < sizeof letters && letters[byte] != 0) {
        text[1] = letters[byte];
        return 2;
    }
    text[1] = 'x';
    text[2] = "0123456789abcdef"[byte >> 4];
    text[3] = "0123456789abcdef"[byte & 15];
    return 4;
}

size_t escape_next(siftkv_slice *bytes, char *text)
{
    const char *next = bytes->data;
    size_t size = printable_size(next, bytes->size);
    size_t taken = size > 0 ? size : 1;
    *bytes = (siftkv_slice){next + taken, bytes->size - taken};
    memcpy(text, next, size);
    return size > 0 ? size : write_escape((uint8_t)*next, text);
}
