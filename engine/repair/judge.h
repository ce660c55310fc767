/* Whether the manifest is still the last word on the store.
 *
 * Its checksum cannot tell, since an old one may have been put back. Nor can a missing file, which
 * may be lost, or an unlisted one, which a crash may have left. What betrays an old manifest is a
 * *successor*: an unlisted file that could have been made from a listed one that is missing. */
#ifndef SIFTKV_ENGINE_REPAIR_JUDGE_H
#define SIFTKV_ENGINE_REPAIR_JUDGE_H

#include "engine/repair/salvage.h"

/* These need the repair to have a manifest. */
siftkv_status siftkv_judge_manifest(struct repair *repair, bool *is_current);
bool siftkv_is_successor(const struct repair *repair, const struct table_info *unlisted);

#endif
