/* Repair without a manifest, or with one that is out of date. A table's footer and a log's records
 * give sequence numbers, and by invariant 10 the file with the higher one has the newer versions.
 */
#ifndef SIFTKV_ENGINE_REPAIR_REBUILD_H
#define SIFTKV_ENGINE_REPAIR_REBUILD_H

#include "engine/repair/salvage.h"

/* Makes the repair's draft, which has no runs, and adds every usable file as a remnant. */
siftkv_status siftkv_rebuild_from_files(struct repair *repair, const struct settings *identity);

#endif
