/* The one way in which a writer's set of files changes. */
#ifndef SIFTKV_ENGINE_STATE_COMMIT_H
#define SIFTKV_ENGINE_STATE_COMMIT_H

#include "engine/state/checks.h"

typedef siftkv_status (*edit_fn)(struct view *draft, const void *context);

/* Applies the edit to a copy of the current view, makes that the durable manifest, shows it to
 * readers, and only then unlinks the files that it dropped. New files must be synced already. A
 * failure ends writing. */
siftkv_status siftkv_commit(struct store *store, edit_fn edit, const void *context);

/* Saves a copy of the manifest as the receipt. A bulk load's tables cannot say that they were
 * committed, so the receipt does, in case repair ever has to do without the manifest. No flush or
 * compaction may be under way. A failure ends writing. */
siftkv_status siftkv_write_receipt(struct store *store);

/* Whether the current view has the file. */
bool siftkv_is_listed(struct store *store, file_kind kind, uint64_t number);

/* Unlinks a file that was made for a commit that did not happen, unless it might have. */
void siftkv_discard_file(struct store *store, file_kind kind, uint64_t number);

/* Frees a run of new tables, and discards them unless `status` says that they were committed. */
void siftkv_finish_with_run(struct store *store, struct run *made, siftkv_status status);

#endif
