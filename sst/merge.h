/* Merges sorted inputs. Where several hold a key, the one that was added first wins. */
#ifndef SIFTKV_SST_MERGE_H
#define SIFTKV_SST_MERGE_H

#include "sst/iterator.h"

siftkv_status siftkv_merge_open(struct iterator **merge);

/* Adds an input before the first seek. The merge owns it from here on, even after a failure. */
siftkv_status siftkv_merge_add(struct iterator *merge, struct iterator *input);

#endif
