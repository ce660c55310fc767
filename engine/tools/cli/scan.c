#include "commands.h"
#include "io/output.h"
#include "range.h"
#include "spelled.h"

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
        result = check(siftkv_cursor_open(db, &range.from, range_end(&range), &cursor));
    }
    if (result == DONE) {
        result = print_entries(cursor, given);
    }
    if (result == NOTHING && range.swapped) {
        note("warning: --from is above --to, so the range is empty; swap them, and pass --reverse "
             "to start at the top");
    } else if (result == NOTHING) {
        warn_of_other_spelling(db, given, range.prefix);
    }
    siftkv_cursor_close(cursor);
    range_free(&range);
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
            RANGE_OPTIONS,
            {.name = "reverse", .help = "The highest key first."},
            {.name = "limit", .value = "N", .help = "At most N entries."},
            {.name = "keys-only", .help = "Leave out the tab and the value."},
            HEX_OPTIONS,
        },
    .examples =
        {
            "siftkv scan words.db --prefix sift",
            "siftkv scan events.db --from 2024-01 --to 2024-02 --reverse --limit 10",
            "siftkv scan pwned.db --hex-keys --prefix 5BAA6",
        },
    .use = STORE_READ,
    .work = scan,
};
