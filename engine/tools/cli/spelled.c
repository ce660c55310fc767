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
