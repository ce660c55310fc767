/* A table's filter, of either kind. It holds the hash of every key, tombstones included: a lookup
 * that skipped the table would find the value that they hide. It may hold the keys' prefixes too.
 */
#ifndef SIFTKV_SST_TABLE_FILTER_H
#define SIFTKV_SST_TABLE_FILTER_H

#include "filter/hash.h"
#include "sst/table_info.h"

/* Under another seed than keys, so that looking up a key that equals a prefix is still a miss. */
static inline uint64_t hash_prefix(siftkv_slice key, size_t prefix_size, uint64_t seed)
{
    return hash_key(key.data, prefix_size, ~seed);
}

/* A filter can be loaded smaller than it was written. It then passes more absent keys, and still
 * every stored one. At a *shrinkage* of n, a Bloom filter has each n + 1 blocks folded into one,
 * and a fuse filter has n bits fewer in each slot. */
enum { WHOLE_FILTER = 0, NO_FILTER = 32 };

struct loaded_filter {
    struct loaded base;
    uint32_t shrinkage;
    /* The frame's header is read into the end of the line before, and its checksum after. */
    _Alignas(CACHE_LINE_SIZE) uint8_t bytes[];
};

/* The filter's bytes at a shrinkage, or 0 if the table has no such filter. */
size_t siftkv_table_filter_size(const struct table_info *info, uint32_t shrinkage);

/* Reads and checks a filter whose size is not 0. */
siftkv_status siftkv_table_filter_load(const struct table_info *info, const struct source *source,
                                       uint32_t shrinkage, struct loaded **loaded);

/* Where a key's bits are in a Bloom filter, and the shape of a fuse filter, as they were loaded. */
static inline blocked_spot filter_bloom_spot(const struct table_info *info,
                                             const struct loaded_filter *filter, uint64_t hash)
{
    blocked_spot spot = blocked_locate(&info->bloom, hash);
    if (filter->shrinkage != WHOLE_FILTER) {
        spot.offset =
            spot.offset / BLOCKED_BLOCK_BYTES / (filter->shrinkage + 1) * BLOCKED_BLOCK_BYTES;
    }
    return spot;
}

static inline fuse_shape filter_fuse_shape(const struct table_info *info, uint32_t shrinkage)
{
    fuse_shape shape = info->fuse;
    shape.fingerprint_bits -= shrinkage;
    return shape;
}

/* False is certain. */
bool siftkv_table_filter_test(const struct table_info *info, const struct loaded_filter *filter,
                              uint64_t hash);

/* The expected share of absent keys that pass; 1 without a filter. */
double siftkv_table_filter_rate(const struct table_info *info);

/* Builds the filter of these hashes, describes it in `info`, and appends its frame, which will lie
 * at `info->filter_offset`. A table that a fuse does not suit gets a Bloom filter. */
siftkv_status siftkv_table_filter_write(struct table_info *info, const uint64_t *hashes,
                                        size_t count, double bits_per_key, bool prefers_fuse,
                                        struct sink *sink);

#endif
