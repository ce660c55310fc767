/* The receipt is what repair has to go by when the manifest is lost. A crash can come between a
 * commit and its receipt, and settings change without one, so opening and closing catch up. */
#ifndef SIFTKV_ENGINE_LIFECYCLE_RECEIPT_H
#define SIFTKV_ENGINE_LIFECYCLE_RECEIPT_H

#include "engine/state/store.h"

/* Writes the receipt anew if it is stale. No flush, compaction or load may be under way. */
siftkv_status siftkv_mend_receipt(struct store *store);

#endif
