#include "commands.h"
#include "io/output.h"
#include "spelled.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    siftkv_slice from, to;
    bool has_end;
    uint8_t *after_prefix; /* owned */
} key_range;

static bool is_below(siftkv_slice a, siftkv_slice b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order < 0 || (order == 0 && a.size < b.size);
}

static outcome narrow_to_prefix(key_range *range, siftkv_slice prefix)
{
    if (is_below(range->from, prefix)) {
        range->from = prefix;
    }
    /* The first key after all those with the prefix: its last byte that can rise, raised. */
    size_t size = prefix.size;
    while (size > 0 && ((const uint8_t *)prefix.data)[size - 1] == UINT8_MAX) {
        size--;
    }
    if (size == 0) {
        return DONE;
    }
    range->after_prefix = malloc(size);
    if (range->after_prefix == NULL) {
        return FAIL("out of memory");
    }
    memcpy(range->after_prefix, prefix.data, size);
    range->after_prefix[size - 1]++;
    siftkv_slice end = {range->after_prefix, size};
    if (!range->has_end || is_below(end, range->to)) {
        range->to = end;
        range->has_end = true;
    }
    return DONE;
}

static outcome read_range(const arguments *given, key_range *range)
{
    siftkv_slice prefix;
    range->has_end = option_given(given, "to");
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, option_text(given, "from"), &range->from));
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, option_text(given, "to"), &range->to));
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, option_text(given, "prefix"), &prefix));
    RETURN_IF_FAILED(narrow_to_prefix(range, prefix));
    if (range->has_end && is_below(range->to, range->from)) {
        range->to = range->from;
    }
    return DONE;
}

static outcome print_entries(siftkv_cursor *cursor, const arguments *given)
{
    uint64_t limit = UINT64_MAX;
    RETURN_IF_FAILED(option_integer(given, "limit", 0, UINT64_MAX, &limit));
    const bool reverse = option_given(given, "reverse");
    const bool with_values = !option_given(given, "keys-only");
    const bool hex_keys = is_spelled_in_hex(given, AS_KEY);
    const bool hex_values = is_spelled_in_hex(given, AS_VALUE);
    if (reverse) {
        RETURN_IF_FAILED(check(siftkv_cursor_seek_end(cursor)));
    }
    uint64_t count = 0;
    for (siftkv_slice key, value; count < limit; count++) {
        outcome more =
            check((reverse ? siftkv_cursor_prev : siftkv_cursor_next)(cursor, &key, &value));
        RETURN_IF_FAILED(more);
        if (more == NOTHING) {
            break;
        }
        print_spelled(hex_keys, key);
        if (with_values) {
            print_text("\t");
            print_spelled(hex_values, value);
        }
        print_text("\n");
        RETURN_IF_FAILED(output_state());
    }
    return count > 0 ? DONE : NOTHING;
}

static outcome scan(siftkv *db, const arguments *given)
{
    key_range range = {0};
    siftkv_cursor *cursor = NULL;
    outcome result = read_range(given, &range);
    if (result == DONE) {
        result =
            check(siftkv_cursor_open(db, &range.from, range.has_end ? &range.to : NULL, &cursor));
    }
    if (result == DONE) {
        result = print_entries(cursor, given);
    }
    siftkv_cursor_close(cursor);
    free(range.after_prefix);
    return result;
}

const command scan_command = {
    .name = "scan",
    .operands = {"STORE"},
    .summary = "Print keys and values in order",
    .description =
        "Each line has a key, a tab and a value. Backslashes, tabs, line ends, control characters "
        "and bytes that are not UTF-8 are shown as \\\\, \\t, \\n, \\r and \\xHH. Keys sort as "
        "unsigned bytes. The exit status is 1 if nothing was printed.\n",
    .options =
        {
            {.name = "from", .value = "K", .help = "Only keys from K on."},
            {.name = "to", .value = "K", .help = "Only keys below K."},
            {.name = "prefix", .value = "P", .help = "Only keys that start with P."},
            {.name = "reverse", .help = "The highest key first."},
            {.name = "limit", .value = "N", .help = "At most N entries."},
            {.name = "keys-only", .help = "Leave out the tab and the value."},
            HEX_OPTIONS,
        },
    .examples =
        {
            "siftkv scan words.db --prefix sift",
            "siftkv scan events.db --from 2024-01 --to 2024-02 --reverse --limit 10",
            "siftkv scan pwned.db --hex-keys --prefix 5baa61",
        },
    .use = STORE_READ,
    .work = scan,
};
