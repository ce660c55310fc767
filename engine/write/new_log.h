/* The birth of a log: create it, commit an edit that lists it, and let it take the writes. */
#ifndef SIFTKV_ENGINE_WRITE_NEW_LOG_H
#define SIFTKV_ENGINE_WRITE_NEW_LOG_H

#include "engine/write/writer.h"

/* Creates the log for the writes from `first_sequence` on, which meets the needs. Pass
 * it, or the NULL that a failure may leave, to siftkv_finish_with_log. */
siftkv_status siftkv_create_log(struct store *store, const struct settings *settings,
                                uint64_t first_sequence, struct write_needs needs,
                                struct log_file **created);

/* Lets the log take the writes if `status` says that it was committed, or else discards it. */
siftkv_status siftkv_finish_with_log(struct store *store, struct log_file *log,
                                     siftkv_status status);

/* Makes a listed log, which is durable to its end, the one that takes writes. */
void siftkv_write_to_log(struct store *store, struct log_file *log);

#endif
