/* A table keeps the keys that a compaction or a range delete has cut away from it. Only a manifest
 * or a receipt knows that those no longer count, and repair must not bring them back. */
#ifndef SIFTKV_ENGINE_REPAIR_CUTS_H
#define SIFTKV_ENGINE_REPAIR_CUTS_H

#include "engine/catalog/view.h"

/* Adds the entries of table `number` to a merge, less those that `record` shows to be cut away.
 * The record may be NULL, and must outlive the merge. Takes over `entries`, even if it fails. */
siftkv_status siftkv_merge_add_uncut(struct iterator *merge, struct iterator *entries,
                                     const struct view *record, uint64_t number);

#endif
