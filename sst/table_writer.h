/* Writes sorted entries as a table: blocks, index, top index, filter, footer. */
#ifndef SIFTKV_SST_TABLE_WRITER_H
#define SIFTKV_SST_TABLE_WRITER_H

#include "sst/block.h"
#include "sst/table_info.h"

enum { MAX_TABLE_ENTRY_COUNT = 1 << 26, MAX_TABLE_SEPARATOR_BYTES = 1 << 30 };

struct table_style {
    size_t block_size;          /* at most MAX_BLOCK_TARGET_SIZE; a larger entry gets its own */
    double filter_bits_per_key; /* 0 for no filter */
    bool prefers_fuse;
    size_t prefix_size;       /* of the prefixes that the filter holds too, or 0 */
    size_t piece_block_count; /* the fewest in a piece of the index, or 0 for no top index */
    bool lz4;
    bool ends_blocks_early; /* good for lookups, bad for compression */
};

/* Set `sink`, `style` and the first five fields of `info`, and leave the rest zero. After a failure
 * it can only be freed. */
struct table_writer {
    struct sink *sink;
    struct table_style style;
    struct table_info info;
    uint64_t sent_size;    /* what the sink has */
    siftkv_buffer pending; /* what follows that */
    struct block_writer block;
    siftkv_buffer first_key, last_key, last_separator;
    siftkv_buffer index;
    struct expiry_sample expiry_sample;
    siftkv_buffer hashes; /* the filter is sized once their number is known */
};

static inline uint64_t table_writer_size(const struct table_writer *writer)
{
    return writer->sent_size + writer->pending.size;
}

/* The size without the open block, which compression may yet shrink. */
static inline uint64_t table_writer_settled_size(const struct table_writer *writer)
{
    return writer->sent_size + writer->block.frame_start;
}

/* Whether one more entry could overflow a field of the format. */
static inline bool table_writer_is_full(const struct table_writer *writer)
{
    return writer->info.entry_count >= MAX_TABLE_ENTRY_COUNT ||
           writer->info.separator_bytes >= MAX_TABLE_SEPARATOR_BYTES;
}

/* Keys must ascend. */
siftkv_status siftkv_table_writer_add(struct table_writer *writer, const struct entry *added);

/* Needs at least one entry. Afterwards `info` is complete, until the writer is freed. */
siftkv_status siftkv_table_writer_finish(struct table_writer *writer);
void siftkv_table_writer_free(struct table_writer *writer);

#endif
