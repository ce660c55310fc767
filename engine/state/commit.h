/* The one way in which the store's set of files changes: lock, take the current view, edit a copy
 * of it, commit. A new log, a flush, a compaction step, a bulk load, a range delete, recovery and
 * close differ only in their edits. */
#ifndef SIFTKV_ENGINE_STATE_COMMIT_H
#define SIFTKV_ENGINE_STATE_COMMIT_H

#include "engine/state/readers.h"

typedef siftkv_status (*edit_fn)(struct view *draft, const void *context);

/* Applies the edit to a copy of the current view, makes that the durable manifest, shows it to
 * readers, and only then unlinks the files that it dropped. New files must be synced already. A
 * failure ends writing. */
siftkv_status siftkv_commit(struct store *store, edit_fn edit, const void *context);

/* Unlinks a new file, unless the manifest lists it or might. */
void siftkv_discard_file(struct store *store, file_kind kind, uint64_t number);

/* Frees a run of new tables, and discards those that were not committed. */
void siftkv_finish_with_run(struct store *store, struct run *made);

#endif
