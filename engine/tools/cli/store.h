/* Opening and closing the store that a command names as its first operand. */
#ifndef SIFTKV_CLI_STORE_H
#define SIFTKV_CLI_STORE_H

#include "command.h"

/* Opens the store, under those of the options below that are given, runs `work` and closes
 * it. The store reports to the progress bar, and Ctrl-C cancels its long calls. */
outcome with_store(const arguments *given, store_use use, store_work_fn work);

/* As check, for a call that adds keys: on a full disk it also says how to get room. */
outcome check_adding(siftkv_status status);

#define NO_SPACE_ADVICE "'siftkv delete' can remove keys even on a full disk"

/* In the store's directory, while dedup --output has a batch to finish; see output_file.h. */
#define OUTPUT_JOURNAL_NAME "dedup.journal"

/* Whether it has no entries at all, not even deletions. */
bool store_is_empty(siftkv *db);

/* The time that --wait leaves for taking the writer's lock. */
typedef struct {
    uint64_t deadline_ms;
} lock_wait;

outcome lock_wait_start(lock_wait *wait, const arguments *given);

/* Whether to try again after `status`: pauses a little if that is LOCKED and there is time left. */
bool lock_wait_again(const lock_wait *wait, siftkv_status status);

/* After SIFTKV_LOCKED: says who has the store, and which options would help. */
outcome refuse_locked(const arguments *given);

extern const char *const compression_names[], *const filter_names[];

/* FILE_OPTIONS are for a command that decides how files are written. */
/* clang-format off */
#define FILE_OPTIONS \
    {.name = "bits-per-key", .value = "N", \
     .help = "Filter size, 1 to 64, or 0 for no filters. The store remembers it; a new one has " \
             "10, which lets 1% of misses reach the disk."}, \
    {.name = "filter", .value = "K", .choices = filter_names, \
     .help = "With fuse, a fifth as many misses read the oldest run, and each costs a little " \
             "more. The store remembers it; a new one has bloom."}, \
    {.name = "prefix-size", .value = "N", \
     .help = "Filters also hold each prefix of N bytes, so that an absent --prefix reads " \
             "nothing. The store remembers it; 0 is none, as in a new one."}, \
    {.name = "compression", .value = "C", .choices = compression_names, \
     .help = "Block compression. The store remembers it; a new one has none."}
#define TTL_OPTION \
    {.name = "ttl", .value = "DURATION", \
     .help = "Keys written now expire after this long, such as 500ms, 90s, 15m, 24h or 7d."}
#define MEMORY_OPTIONS \
    {.name = "cache-mib", .value = "N", \
     .help = "Memory for blocks that are read often: 32 MiB by default, and 0 for none."}, \
    {.name = "filter-budget-mib", .value = "N", \
     .help = "The most memory for filters and indexes. Filters shrink to fit, so more misses read " \
             "the disk, and the answers stay exact. The default, 0, is no limit."}
#define WAIT_OPTION \
    {.name = "wait", .value = "DURATION", \
     .help = "Wait this long for another writer to finish, such as 90s, instead of failing."}
#define WRITER_OPTIONS \
    {.name = "shared", \
     .help = "Let other processes write at the same time. Without it, this command still joins " \
             "writers that share, and otherwise locks the store."}, \
    WAIT_OPTION
/* clang-format on */

#endif
