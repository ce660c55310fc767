/* The one way in which a writer's set of files changes. */
#ifndef SIFTKV_ENGINE_WRITE_COMMIT_H
#define SIFTKV_ENGINE_WRITE_COMMIT_H

#include "engine/store.h"

typedef siftkv_status (*edit_fn)(view *draft, const void *context);

/* Applies the edit to a copy of the current view, makes that the durable manifest, shows it to
 * readers, and only then unlinks the files that it dropped. New files must be synced already. A
 * failure ends writing. */
siftkv_status siftkv_commit(store *to, edit_fn edit, const void *context);

/* Unlinks a file that was made for a commit that did not happen, unless it might have. */
void siftkv_discard_file(store *in, file_kind kind, uint64_t number);

/* Frees a run of new tables, and discards them unless `status` says that they were committed. */
void siftkv_finish_with_run(store *in, run *made, siftkv_status status);

#endif
