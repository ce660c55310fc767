/* The index of a large table runs to megabytes, and one lookup needs a few bytes of it. So such a
 * table has a *top index* too, which cuts the index into *pieces* of equally many blocks:
 *
 *     top index   | ""   offset  sum | "f3"  offset  sum | "m"  offset  sum |
 *                   |                  |                   |
 *     index       | blocks 0 to 127  | blocks 128 to 255 | the rest |
 *
 * For each piece it has the first separator, the first block's offset, and a checksum. A piece can
 * therefore be read, checked and searched alone. The index itself is as in any table, and the top
 * index lies in the padding after it, so releases that know no top index still read the table. */
#ifndef SIFTKV_SST_TOP_INDEX_H
#define SIFTKV_SST_TOP_INDEX_H

#include "sst/index.h"

/* It is searched as it lies on disk. */
struct top_index {
    struct loaded base;
    size_t piece_block_count, piece_count;
    const uint8_t *records, *separators;
    uint8_t frame[];
};

/* The blocks in each piece of a table, if a piece is to have at least `smallest`. It gives 0 for a
 * table that is too small to need a top index, and for a `smallest` of 0. */
size_t siftkv_choose_piece_block_count(uint64_t block_count, size_t smallest);

/* Appends the top index for the payload of an index. SIFTKV_CORRUPT, with no message, if a
 * separator there does not share all that it can with the one before. */
siftkv_status siftkv_top_index_encode(siftkv_buffer *buffer, siftkv_slice index,
                                      uint64_t block_count, size_t piece_block_count);

/* Reads and checks the top index of a table that has one. */
siftkv_status siftkv_top_index_load(const struct table_info *info, const struct source *source,
                                    struct loaded **loaded);

/* The number of the piece that could hold the key. */
size_t siftkv_top_index_find(const struct top_index *top, siftkv_slice key);

/* Where a piece's blocks lie in the file, all together. */
struct block_place siftkv_top_index_span(const struct top_index *top, const struct table_info *info,
                                         size_t number);

/* The piece that one reader read last. Start it as {0}, and free `window.bytes` afterwards. */
struct index_piece {
    struct window window;
    const struct top_index *top; /* NULL until it holds one */
    size_t number;
    struct index_group group;
    struct group_walk last_walk; /* so that a scan need not start at the first block for each */
};

siftkv_status siftkv_piece_read(struct index_piece *piece, const struct top_index *top,
                                const struct table_info *info, const struct source *source,
                                size_t number);

/* The one block of the piece that could hold the key. */
struct block_place siftkv_piece_find(const struct index_piece *piece, siftkv_slice key);

#endif
