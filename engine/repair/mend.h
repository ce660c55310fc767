/* Repair by the manifest: the damaged tables are replaced, and the rest stays as it is. */
#ifndef SIFTKV_ENGINE_REPAIR_MEND_H
#define SIFTKV_ENGINE_REPAIR_MEND_H

#include "engine/repair/salvage.h"

/* Makes the repair's draft, and adds the logs as remnants. */
siftkv_status siftkv_mend_from_manifest(struct repair *repair);

#endif
