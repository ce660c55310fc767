/* The one way in which the store's set of files changes: lock, catch up with the disk, edit a copy
 * of the view, commit. A new log, a flush, a compaction step, a bulk load, a range delete, recovery
 * and close differ only in their edits. */
#ifndef SIFTKV_ENGINE_STATE_COMMIT_H
#define SIFTKV_ENGINE_STATE_COMMIT_H

#include "engine/state/locks.h"

typedef siftkv_status (*edit_fn)(struct view *draft, const void *context);

/* Applies the edit to a copy of the current view, makes that the durable manifest, shows it to
 * readers, and only then unlinks the files that it dropped. New files must be synced already. A
 * failure ends writing if a sync has failed, or the outcome is unknown. */
siftkv_status siftkv_commit(struct store *store, edit_fn edit, const void *context);

/* Drops the claim on a new file (sharing.h), and unlinks it unless the manifest lists it or might.
 */
void siftkv_discard_file(struct store *store, file_kind kind, uint64_t number);

/* Frees a run of new tables, and discards those that were not committed. */
void siftkv_finish_with_run(struct store *store, struct run *made);

/* Unlinks the logs and tables that no manifest lists and no living writer is making. */
siftkv_status siftkv_remove_leftovers(struct store *store);

#endif
