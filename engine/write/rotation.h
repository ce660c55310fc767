/* The two ways in which a new log takes over. Both need the writer's mutex. */
#ifndef SIFTKV_ENGINE_WRITE_ROTATION_H
#define SIFTKV_ENGINE_WRITE_ROTATION_H

#include "engine/write/flush.h"

/* Starts a new log with room for `charge`, and leaves the old one to be flushed. First catches up
 * with flushing and compaction, which is what holds back a writer that outruns them. */
siftkv_status siftkv_rotate_log(struct store *store, size_t charge);

/* Flushes every log and starts a new one, without depending on the logs being durable. An edit in
 * `extras` joins the last commit, and counts as the write with the next sequence number. */
siftkv_status siftkv_replace_logs(struct store *store, struct flush_extras extras);

#endif
