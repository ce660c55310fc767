/* The description of a table, which is our word for a sorted file. Its footer holds one and the
 * manifest a copy, so a store opens without reading its tables and can be rebuilt from them. */
#ifndef SIFTKV_SST_TABLE_INFO_H
#define SIFTKV_SST_TABLE_INFO_H

#include "filter/blocked.h"
#include "filter/fuse.h"
#include "sst/expiry.h"
#include "sst/frame.h"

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
    uint64_t filter_offset; /* of the frame, or of a stub; 0 for neither */
    blocked_shape bloom;    /* of these two, the kinds that it does not have are all zero */
    fuse_shape fuse;
    size_t prefix_size; /* the filter also holds the keys' prefixes of this size, unless it is 0 */
    uint64_t prefix_count;
    siftkv_slice smallest, largest;
    struct expiry_summary expiry;
    format_version format;
};

static inline bool table_has_bloom(const struct table_info *info)
{
    return info->bloom.block_count > 0;
}

static inline bool table_has_fuse(const struct table_info *info)
{
    return info->fuse.segment_count > 0;
}

static inline bool table_has_filter(const struct table_info *info)
{
    return table_has_bloom(info) || table_has_fuse(info);
}

static inline uint64_t table_filter_bytes(const struct table_info *info)
{
    return table_has_fuse(info) ? siftkv_fuse_size(&info->fuse)
                                : info->bloom.block_count * BLOCKED_BLOCK_BYTES;
}

/* The size of the frame between the index and the filter if that holds a top index, or else 0. Mere
 * padding is smaller than any top index. */
static inline uint64_t table_top_index_size(const struct table_info *info)
{
    const uint64_t start = info->index_offset + info->index_size;
    return info->filter_offset >= start + FRAME_OVERHEAD + BLOCKED_BLOCK_BYTES
               ? info->filter_offset - start
               : 0;
}

/* siftkv 1.0 and 1.1 accept that frame only before a filter. So a table that has a top index and no
 * filter gets a stub for their sake: one Bloom block of ones, which passes every key. */
static inline bool table_has_stub(const struct table_info *info)
{
    return info->filter_offset > 0 && !table_has_filter(info);
}

static inline siftkv_slice table_shared_prefix(const struct table_info *info)
{
    return (siftkv_slice){info->smallest.data, shared_prefix_size(info->smallest, info->largest)};
}

/* The start of each filter and index in memory, which is one allocation of pages. */
struct loaded {
    size_t memory_size;
    size_t counted_bytes;        /* what it adds to loaded_bytes */
    struct loaded *next_evicted; /* see table.h */
};

static inline void loaded_free(struct loaded *loaded)
{
    siftkv_release_pages(loaded, loaded ? loaded->memory_size : 0);
}

/* In the format that `info` names. */
void siftkv_table_info_encode(struct encoder *out, const struct table_info *info);

/* Marks `in` as failed unless this could describe a file of that size. The keys point into `in`.
 * `source` is for the message of SIFTKV_NEWER_FORMAT. */
siftkv_status siftkv_table_info_decode(struct decoder *in, const struct source *source,
                                       format_version format, uint64_t file_size,
                                       struct table_info *info);

/* Appends the footer and the tail that points to it. They will lie at `offset`. */
siftkv_status siftkv_footer_encode(siftkv_buffer *buffer, const struct table_info *info,
                                   uint64_t offset);

/* Ignores the identity of `source`. The keys point into the window. */
siftkv_status siftkv_footer_read(struct window *window, const struct source *source,
                                 struct table_info *info);

#endif
