/* The keys that --from, --to and --prefix pick for scan, count and delete. */
#ifndef SIFTKV_CLI_RANGE_H
#define SIFTKV_CLI_RANGE_H

#include "command.h"

typedef struct {
    siftkv_slice from, to; /* `to` is never below `from` */
    bool has_end;
    bool swapped;        /* --from is above --to, and the range is empty */
    siftkv_slice prefix; /* as bytes; an odd hex digit is followed by a 0 */
    siftkv_buffer after_prefix;
} key_range;

/* Start `range` as {0}, and free it even if this fails. */
outcome read_range(const arguments *given, key_range *range);
void range_free(key_range *range);

outcome refuse_if_swapped(const key_range *range);

/* The upper bound as the store takes it, so NULL for none. */
const siftkv_slice *range_end(const key_range *range);

/* clang-format off */
#define RANGE_OPTIONS \
    {.name = "from", .value = "K", .help = "Only keys from K on."}, \
    {.name = "to", .value = "K", .help = "Only keys below K."}, \
    {.name = "prefix", .value = "P", \
     .help = "Only keys that start with P. In hex, any number of digits."}
/* clang-format on */

#endif
