/* From a directory to a view, also while a writer in another process is changing the files. */
#ifndef SIFTKV_ENGINE_CATALOG_LOAD_VIEW_H
#define SIFTKV_ENGINE_CATALOG_LOAD_VIEW_H

#include "engine/catalog/view.h"

/* Reads the manifest, but gives SIFTKV_NO_STORE where there never was one. */
siftkv_status siftkv_read_store_manifest(struct directory *directory, const struct view *known,
                                         struct view **read);

/* Whether the manifest is still the one that the view was read from. If it is not, a file that
 * seemed missing may only have been retired by the writer. */
siftkv_status siftkv_manifest_is_unchanged(struct directory *directory, const struct view *since,
                                           bool *unchanged);

/* SIFTKV_CORRUPT if an old manifest has been put back over a newer one. */
siftkv_status siftkv_check_manifest_is_current(struct directory *directory,
                                               const struct view *listed);

/* Replays the view's open logs, oldest first, and checks that each leads to the next. */
siftkv_status siftkv_replay_logs(const struct view *view);

/* Gives a reference to a finished view with every file open and its logs replayed and published.
 * It reuses what `known`, which may be NULL, has open, and may be `known` itself. A failure leaves
 * what `known` shows as it was. */
siftkv_status siftkv_load_view(struct directory *directory, siftkv_access access,
                               open_mode log_mode, struct view *known, struct view **loaded);

#endif
