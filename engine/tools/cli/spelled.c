#include "spelled.h"

#include "io/encoding.h"
#include "io/output.h"

bool is_spelled_in_hex(const arguments *given, role used)
{
    return option_given(given, "hex") || (used == AS_KEY && option_given(given, "hex-keys"));
}

outcome take_bytes(const arguments *given, role used, char *text, siftkv_slice *bytes)
{
    *bytes = siftkv_text(text);
    if (is_spelled_in_hex(given, used)) {
        phrase shown = quoted(*bytes);
        if (!hex_decode(text, bytes->size, text)) {
            return FAIL("expected pairs of hex digits, not %s", shown.text);
        }
        bytes->size /= 2;
    }
    return DONE;
}

void print_spelled(bool hex, siftkv_slice bytes)
{
    if (hex) {
        print_hex(bytes, false);
    } else {
        print_escaped(bytes);
    }
}

static bool looks_like_hex(siftkv_slice text)
{
    const size_t shortest = 4;
    return text.size >= shortest && count_hex_digits(text) == text.size;
}

void warn_of_other_spelling(siftkv *db, const arguments *given, siftkv_slice key)
{
    const bool hex = is_spelled_in_hex(given, AS_KEY);
    siftkv_cursor *cursor = NULL;
    siftkv_slice lowest;
    if ((hex || looks_like_hex(key)) && siftkv_cursor_open(db, NULL, NULL, &cursor) == SIFTKV_OK &&
        siftkv_cursor_next(cursor, &lowest, NULL) == SIFTKV_OK) {
        if (!hex && !is_text(lowest)) {
            note(
                "warning: nothing matched, and %s looks like hex digits while the store's keys are "
                "binary; pass --hex-keys",
                quoted(key).text);
        } else if (hex && looks_like_hex(lowest) && lowest.size == 2 * key.size) {
            note("warning: nothing matched, and the store's keys are hex digits as text, such as "
                 "%s; "
                 "leave out --%s",
                 quoted(lowest).text, option_given(given, "hex") ? "hex" : "hex-keys");
        }
    }
    siftkv_cursor_close(cursor);
}
