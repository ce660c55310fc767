/* The life of a writer's logs: a new one takes over, and the old one's memtable becomes a run. */
#ifndef SIFTKV_ENGINE_WRITE_FLUSH_H
#define SIFTKV_ENGINE_WRITE_FLUSH_H

#include "engine/store.h"

/* Creates the log for the writes from `first_sequence` on, with room for at least `charge`. Pass
 * it, or the NULL that a failure may leave, to siftkv_finish_with_log. */
siftkv_status siftkv_create_log(store *in, const settings *set, uint64_t first_sequence,
                                size_t charge, log_file **created);

/* Lets the log take the writes if `status` says that it was committed, or else discards it. */
siftkv_status siftkv_finish_with_log(store *in, log_file *created, siftkv_status status);

/* Flushes the log that awaits it. SIFTKV_END if there is none. */
siftkv_status siftkv_flush_step(store *of);

/* The rest need `write_mutex`. */

/* Starts a new log and leaves the old one to be flushed. First catches up with flushing and
 * compaction, which is what holds back a writer that outruns them. */
siftkv_status siftkv_rotate_log(store *of, size_t charge);

/* Flushes every log and starts a new one. It does not depend on the logs being durable. The same
 * commit adds `loaded`, unless that is NULL, as the newest run or with `replaces` as the only one.
 * Its tables get their sequence number here. */
siftkv_status siftkv_replace_logs(store *of, const run *loaded, bool replaces);

#endif
