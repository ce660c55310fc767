/* The description of a table, which is our word for a sorted file. Its footer holds one and the
 * manifest a copy, so a store opens without reading its tables and can be rebuilt from them. */
#ifndef SIFTKV_SST_TABLE_INFO_H
#define SIFTKV_SST_TABLE_INFO_H

#include "filter/blocked.h"
#include "sst/frame.h"

typedef enum { FILTER_KIND_NONE = 0, FILTER_KIND_BLOCKED = 1 } filter_kind;
typedef enum { HASH_XXH3_64 = 1 } hash_id;

typedef struct {
    uint64_t store_id, number, hash_seed;
    /* Each entry is the newest version that its key had at this sequence number. A bulk load's
     * tables have 0 in the footer, because their place in the order is settled later. */
    uint64_t sequence;
    uint64_t load_id; /* 0 unless a bulk load wrote it */
    uint64_t entry_count, deletion_count, block_count;
    uint64_t index_offset; /* the blocks end here */
    uint64_t index_size;   /* of the frame */
    uint64_t separator_bytes;
    uint64_t filter_offset; /* of the frame */
    blocked_shape filter;   /* all zero if there is none */
    siftkv_slice smallest, largest;
} table_info;

static inline uint64_t table_filter_bytes(const table_info *info)
{
    return info->filter.block_count * BLOCKED_BLOCK_BYTES;
}

/* Room for the filter's whole frame, with one block in front so that the payload is aligned. */
static inline size_t table_filter_memory_size(const table_info *info)
{
    return BLOCKED_BLOCK_BYTES + table_filter_bytes(info) + FRAME_CHECKSUM_SIZE;
}

static inline siftkv_slice table_shared_prefix(const table_info *info)
{
    return (siftkv_slice){info->smallest.data, shared_prefix_size(info->smallest, info->largest)};
}

void siftkv_table_info_encode(encoder *out, const table_info *info);

/* Marks `in` as failed unless this could describe a file of that size. The keys point into `in`. */
void siftkv_table_info_decode(decoder *in, uint64_t file_size, table_info *info);

/* Appends the footer and the tail that points to it. They will lie at `offset`. */
siftkv_status siftkv_footer_encode(siftkv_buffer *to, const table_info *info, uint64_t offset);

/* Ignores the identity of `from`. The keys point into the window. */
siftkv_status siftkv_footer_read(window *through, const source *from, table_info *info);

#endif
