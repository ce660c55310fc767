#include "commands.h"
#include "io/output.h"
#include "range.h"
#include "spelled.h"

#include <inttypes.h>

static outcome print_count(siftkv *db, const arguments *given, key_range *range)
{
    RETURN_IF_FAILED(read_range(given, range));
    RETURN_IF_FAILED(refuse_if_swapped(range));
    uint64_t count = 0;
    RETURN_IF_FAILED(check(siftkv_count(db, &range->from, range_end(range), &count)));
    print("%" PRIu64 "\n", count);
    if (count == 0) {
        warn_of_other_spelling(db, given, range->prefix);
    }
    return DONE;
}

static outcome count_keys(siftkv *db, const arguments *given)
{
    key_range range = {0};
    const outcome result = print_count(db, given, &range);
    range_free(&range);
    return result;
}

const command count_command = {
    .name = "count",
    .operands = {"STORE"},
    .summary = "Print the exact number of keys",
    .description =
        "Deleted and expired keys and old versions do not count, unlike in the entries of "
        "stats. The exit status is 0 for a count of 0 too.\n",
    .options = {RANGE_OPTIONS, HEX_KEY_OPTIONS},
    .examples = {"siftkv count blocked.db", "siftkv count users.db --prefix session/"},
    .use = STORE_READ,
    .work = count_keys,
};
