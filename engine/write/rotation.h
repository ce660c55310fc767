/* The ways in which a new log takes over. All need the writer's mutex. */
#ifndef SIFTKV_ENGINE_WRITE_ROTATION_H
#define SIFTKV_ENGINE_WRITE_ROTATION_H

#include "engine/write/flush.h"
#include "engine/write/writer.h"

/* Starts a new log that meets the needs, and leaves the old one to be flushed. First catches up
 * with flushing and compaction, which is what holds back a writer that outruns them. */
siftkv_status siftkv_rotate_log(struct store *store, struct write_needs needs);

/* Whether the newest memtable of a quiet store should be flushed before it is full: its tombstones
 * are enough to slow cursors or to free much of the store, or its entries have begun to expire. */
bool siftkv_memtable_merits_flush(const struct store *store, const struct view *view);

/* Flushes every log and starts a new one, without depending on the logs being durable. An edit in
 * `extras` joins the last commit, and counts as the write with the next sequence number. */
siftkv_status siftkv_replace_logs(struct store *store, struct flush_extras extras);

/* Makes a write that is an edit of the runs and no record of a log: a bulk load or a range delete.
 * It replaces the logs, so that readers in other processes and conditional writes notice it. It
 * holds off compaction, since a step under way would put back what the edit removes. */
siftkv_status siftkv_write_by_edit(struct store *store, struct flush_extras extras);

#endif
