/* The receipt is a copy of the manifest, which repair goes by if that is lost. A table cannot say
 * that its bulk load was committed, nor that some of its keys were cut away, and the receipt can.
 */
#ifndef SIFTKV_ENGINE_STATE_RECEIPT_H
#define SIFTKV_ENGINE_STATE_RECEIPT_H

#include "engine/state/locks.h"

/* Needs the compaction and flush locks: repair takes every earlier file that the receipt does not
 * list for dead, so none may be on its way. */
siftkv_status siftkv_write_receipt(struct store *store);

/* Takes those locks and writes it, if it is stale and nobody is compacting. A crash can come
 * between a commit and its receipt, and settings change without one, so opening and closing do
 * this. */
siftkv_status siftkv_mend_receipt(struct store *store);

#endif
