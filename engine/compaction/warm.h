/* Keeps the hot keys in the cache through a merge. The merge moves them to new tables, in blocks
 * with other boundaries, so the old blocks are of no use. But each knows which of its entries were
 * hit, and reading those keys in the new tables brings in just the blocks that they need. */
#ifndef SIFTKV_ENGINE_COMPACTION_WARM_H
#define SIFTKV_ENGINE_COMPACTION_WARM_H

#include "engine/catalog/run.h"

/* Call it once `output` has replaced the inputs. A failure only leaves keys out of the cache. */
void siftkv_warm_cache(struct block_cache *cache, const struct run *inputs, size_t input_count,
                       const struct run *output);

#endif
