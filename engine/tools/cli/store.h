/* Opening and closing the store that a command names as its first operand. */
#ifndef SIFTKV_CLI_STORE_H
#define SIFTKV_CLI_STORE_H

#include "command.h"

/* Opens the store, under --bits-per-key and --compression if they are given, runs `work` and closes
 * it. The store reports to the progress bar, and Ctrl-C cancels its long calls. */
outcome with_store(const arguments *given, store_use use, store_work_fn work);

extern const char *const compression_names[];

/* The options of a command that decides how files are written. */
/* clang-format off */
#define FILE_OPTIONS \
    {.name = "bits-per-key", .value = "N", \
     .help = "Filter size, 1 to 64, or 0 for no filters. The store remembers it; a new one has " \
             "10, which lets 1% of misses reach the disk."}, \
    {.name = "compression", .value = "C", .choices = compression_names, \
     .help = "Block compression. The store remembers it; a new one has none."}
/* clang-format on */

#endif
