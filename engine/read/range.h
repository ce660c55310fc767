/* What a moment holds in a range of keys. */
#ifndef SIFTKV_ENGINE_READ_RANGE_H
#define SIFTKV_ENGINE_READ_RANGE_H

#include "engine/state/readers.h"

/* Checks a range from the caller, whose ends must be in order. */
siftkv_status siftkv_check_range(struct key_range range);

/* The longest prefix that every key in the range has. For ["ab", "ac") that is "ab", though the
 * ends share only "a": where `to` is just the end of a prefix, the keys below it all keep that
 * prefix. */
siftkv_slice siftkv_common_prefix(struct key_range range);

/* Opens the merge of the memtables and runs, tombstones and all. It leaves out those that have no
 * key in the range, as far as their prefix filters show. The moment and the bounds must outlive it.
 * Close it after a failure too. */
siftkv_status siftkv_merge_range(const siftkv *db, struct moment moment, struct key_range range,
                                 struct iterator **merge);

#endif
