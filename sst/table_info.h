/* The description of a table, which is our word for a sorted file. Its footer holds one and the
 * manifest a copy, so a store opens without reading its tables and can be rebuilt from them. */
#ifndef SIFTKV_SST_TABLE_INFO_H
#define SIFTKV_SST_TABLE_INFO_H

#include "filter/blocked.h"
#include "sst/frame.h"

typedef enum { TABLE_FILTER_NONE = 0, TABLE_FILTER_BLOCKED = 1 } table_filter_kind;
typedef enum { HASH_XXH3_64 = 1 } hash_id;

struct table_info {
    uint64_t store_id, number, hash_seed;
    /* Each entry is the newest version that its key had at this sequence number. A bulk load's
     * tables have 0 in the footer, because their place in the order is settled later. */
    uint64_t sequence;
    uint64_t load_id; /* 0 unless a bulk load wrote it */
    uint64_t entry_count, tombstone_count, block_count;
    uint64_t index_offset; /* the blocks end here */
    uint64_t index_size;   /* of the frame */
    uint64_t separator_bytes;
    uint64_t filter_offset; /* of the frame */
    blocked_shape filter;   /* all zero if there is none */
    siftkv_slice smallest, largest;
};

static inline bool table_has_filter(const struct table_info *info)
{
    return info->filter.block_count > 0;
}

static inline uint64_t table_filter_bytes(const struct table_info *info)
{
    return info->filter.block_count * BLOCKED_BLOCK_BYTES;
}

/* Room for the filter's whole frame, with one block in front so that the payload is aligned. */
static inline size_t table_filter_memory_size(const struct table_info *info)
{
    return BLOCKED_BLOCK_BYTES + table_filter_bytes(info) + FRAME_CHECKSUM_SIZE;
}

static inline siftkv_slice table_shared_prefix(const struct table_info *info)
{
    return (siftkv_slice){info->smallest.data, shared_prefix_size(info->smallest, info->largest)};
}

void siftkv_table_info_encode(struct encoder *out, const struct table_info *info);

/* Marks `in` as failed unless this could describe a file of that size. The keys point into `in`. */
void siftkv_table_info_decode(struct decoder *in, uint64_t file_size, struct table_info *info);

/* Appends the footer and the tail that points to it. They will lie at `offset`. */
siftkv_status siftkv_footer_encode(siftkv_buffer *buffer, const struct table_info *info,
                                   uint64_t offset);

/* Ignores the identity of `source`. The keys point into the window. */
siftkv_status siftkv_footer_read(struct window *window, const struct source *source,
                                 struct table_info *info);

#endif
