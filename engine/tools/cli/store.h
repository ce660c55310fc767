/* Opening and closing the store that a command names as its first operand. */
#ifndef SIFTKV_CLI_STORE_H
#define SIFTKV_CLI_STORE_H

#include "command.h"

/* Opens the store, under --bits-per-key and --compression if they are given, runs `work` and closes
 * it. The store reports to the progress bar, and Ctrl-C cancels its long calls. */
outcome with_store(const arguments *given, store_use use, store_work_fn work);

/* Whether it has no entries at all, not even deletions. */
bool store_is_empty(siftkv *db);

/* The time that --wait leaves for taking the writer's lock. */
typedef struct {
    uint64_t deadline_ms;
} lock_wait;

outcome lock_wait_start(lock_wait *wait, const arguments *given);

/* Whether to try again after `status`: pauses a little if that is LOCKED and there is time left. */
bool lock_wait_again(const lock_wait *wait, siftkv_status status);

extern const char *const compression_names[];

/* FILE_OPTIONS are for a command that decides how files are written. */
/* clang-format off */
#define FILE_OPTIONS \
    {.name = "bits-per-key", .value = "N", \
     .help = "Filter size, 1 to 64, or 0 for no filters. The store remembers it; a new one has " \
             "10, which lets 1% of misses reach the disk."}, \
    {.name = "compression", .value = "C", .choices = compression_names, \
     .help = "Block compression. The store remembers it; a new one has none."}
#define WAIT_OPTION \
    {.name = "wait", .value = "DURATION", \
     .help = "Wait this long for another writer to finish, such as 90s, instead of failing."}
/* clang-format on */

#endif
