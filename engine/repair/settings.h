/* Which store this is, and how it wants its tables written, when the manifest may not say. */
#ifndef SIFTKV_ENGINE_REPAIR_SETTINGS_H
#define SIFTKV_ENGINE_REPAIR_SETTINGS_H

#include "engine/repair/salvage.h"

/* Settles the store's id and hash seed, and forgets a manifest or a receipt of another store. */
siftkv_status siftkv_identify_store(struct repair *repair, struct settings *found);

/* Fills in the rest from the newest record or else from the tables, and reports that. */
siftkv_status siftkv_recover_settings(struct repair *repair, struct settings *found);

#endif
