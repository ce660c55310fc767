/* Brings the right blocks of a new run into the cache, before lookups have to miss them.
 *
 * A merge moves keys to blocks with other boundaries, so its inputs' cached blocks are of no use.
 * But each knows which of its entries were hit, and reading those keys in the new tables brings in
 * just the blocks that they need. And if the cache holds most of the store, and has room, then any
 * block is likely to be wanted, so it takes the whole run. */
#ifndef SIFTKV_ENGINE_COMPACTION_WARM_H
#define SIFTKV_ENGINE_COMPACTION_WARM_H

#include "engine/state/store.h"

/* Call it once `output` is committed, in place of the inputs, of which a flush has none. A failure
 * only leaves blocks out of the cache. */
void siftkv_warm_cache(struct store *store, const struct run *inputs, size_t input_count,
                       const struct run *output);

#endif
