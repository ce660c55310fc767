/* A table's filter, of either kind. It holds the hash of every key, tombstones included: a lookup
 * that skipped the table would find the value that they hide. It may hold the keys' prefixes too.
 */
#ifndef SIFTKV_SST_TABLE_FILTER_H
#define SIFTKV_SST_TABLE_FILTER_H

#include <stdatomic.h>

#include "filter/hash.h"
#include "sst/table_info.h"

/* Under another seed than keys, so that looking up a key that equals a prefix is still a miss. */
static inline uint64_t hash_prefix(siftkv_slice key, size_t prefix_size, uint64_t seed)
{
    return hash_key(key.data, prefix_size, ~seed);
}

/* The checked payload once it is loaded, under the name of its kind. So the fast miss learns both
 * that a filter is ready and what it is from one load. Start it as {0}. */
struct table_filter {
    _Atomic(uint8_t *) bloom, fuse;
};

/* Loads the filter if it is not yet in memory. `*bytes` is NULL if the table has none. */
siftkv_status siftkv_table_filter_load(struct table_filter *filter, const struct table_info *info,
                                       const struct source *source, const uint8_t **bytes);
void siftkv_table_filter_unload(struct table_filter *filter, const struct table_info *info);

/* False is certain. */
bool siftkv_table_filter_test(const struct table_info *info, const uint8_t *bytes, uint64_t hash);

/* The expected share of absent keys that pass; 1 without a filter. */
double siftkv_table_filter_rate(const struct table_info *info);

/* Builds the filter of these hashes, describes it in `info`, and appends its frame, which will lie
 * at `info->filter_offset`. A table that a fuse does not suit gets a Bloom filter. */
siftkv_status siftkv_table_filter_write(struct table_info *info, const uint64_t *hashes,
                                        size_t count, double bits_per_key, bool prefers_fuse,
                                        struct sink *sink);

#endif
