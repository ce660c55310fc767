#include "range.h"

#include "io/encoding.h"
#include "spelled.h"

#include <string.h>

static bool is_below(siftkv_slice a, siftkv_slice b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order < 0 || (order == 0 && a.size < b.size);
}

/* Ends the range after the keys that start with `prefix`, if any key can follow them. */
static outcome end_after(key_range *range, siftkv_slice prefix)
{
    const outcome found = check(siftkv_prefix_end(prefix, &range->after_prefix));
    if (found != DONE) {
        return found;
    }
    siftkv_slice end = {range->after_prefix.data, range->after_prefix.size};
    if (!range->has_end || is_below(end, range->to)) {
        range->to = end;
        range->has_end = true;
    }
    return DONE;
}

/* An odd last digit is half a byte: 5BAA6 runs from 5B AA 60 through all that start 5B AA 6F. */
static outcome narrow_to_odd_prefix(key_range *range, char *digits)
{
    const size_t size = strlen(digits) / 2;
    char last = 0;
    hex_decode((char[]){digits[2 * size], 'f'}, 2, &last);
    hex_decode(digits, 2 * size, digits);
    range->prefix = (siftkv_slice){digits, size + 1};
    digits[size] = last;
    RETURN_IF_FAILED(end_after(range, range->prefix));
    digits[size] = (char)(last & 0xf0);
    return DONE;
}

static outcome narrow_to_prefix(key_range *range, const arguments *given, char *text)
{
    const siftkv_slice spelled = siftkv_text(text);
    if (is_spelled_in_hex(given, AS_KEY) && spelled.size % 2 == 1 &&
        count_hex_digits(spelled) == spelled.size) {
        RETURN_IF_FAILED(narrow_to_odd_prefix(range, text));
    } else {
        RETURN_IF_FAILED(take_bytes(given, AS_KEY, text, &range->prefix));
        RETURN_IF_FAILED(end_after(range, range->prefix));
    }
    if (is_below(range->from, range->prefix)) {
        range->from = range->prefix;
    }
    return DONE;
}

outcome read_range(const arguments *given, key_range *range)
{
    range->has_end = option_given(given, "to");
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, option_text(given, "from"), &range->from));
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, option_text(given, "to"), &range->to));
    range->swapped = range->has_end && is_below(range->to, range->from);
    if (option_given(given, "prefix")) {
        RETURN_IF_FAILED(narrow_to_prefix(range, given, option_text(given, "prefix")));
    }
    if (range->has_end && is_below(range->to, range->from)) {
        range->to = range->from;
    }
    return DONE;
}

outcome refuse_if_swapped(const key_range *range)
{
    return range->swapped ? FAIL("--from is above --to; a range runs from the lower key up to the "
                                 "higher, in the order of bytes")
                          : DONE;
}

void range_free(key_range *range)
{
    siftkv_buffer_free(&range->after_prefix);
}

const siftkv_slice *range_end(const key_range *range)
{
    return range->has_end ? &range->to : NULL;
}
