/* A block: a few KiB of sorted entries, each key stored as its difference from the one before.
 * Every sixteenth key is stored whole, and these restart points are listed for binary search. */
#ifndef SIFTKV_SST_BLOCK_H
#define SIFTKV_SST_BLOCK_H

#include "sst/frame.h"
#include "sst/iterator.h"

enum {
    BLOCK_RESTART_INTERVAL = 16,
    BLOCK_RESTART_BYTES = 2,
    MAX_BLOCK_TARGET_SIZE = 32 << 10, /* so that the offset of any restart point fits */
    MAX_ENTRY_OVERHEAD = 2 * MAX_VARINT_SIZE + MAX_VALUE_HEADER_SIZE,
    /* A larger frame holds one entry, and its separator in the index is a prefix of that key. */
    LARGEST_SHARED_BLOCK = 64 << 10
};

/* Start it as {0}. It builds one frame after another at the end of the caller's buffer. */
struct block_writer {
    siftkv_buffer restarts, compressed;
    size_t frame_start;
    size_t entry_count; /* 0 between blocks */
};

/* `shared_size` is how many leading bytes the key has in common with the one before. */
siftkv_status siftkv_block_add(struct block_writer *block, siftkv_buffer *out,
                               const struct entry *added, size_t shared_size);

/* Seals the frame, which will lie at `offset`. LZ4 is kept only if it makes the block smaller. */
siftkv_status siftkv_block_finish(struct block_writer *block, siftkv_buffer *out, bool try_lz4,
                                  uint64_t identity, uint64_t offset);
void siftkv_block_writer_free(struct block_writer *block);

/* Start it as {0}. It may be opened on one block after another. */
struct block_reader {
    const struct source *source;
    uint64_t offset; /* of the frame, for messages */
    const uint8_t *entries;
    size_t entries_size; /* the restart points follow */
    size_t restart_count;
    size_t at, next; /* where the current entry and its successor start */
    siftkv_buffer key, expanded;
};

/* Stands before the first entry of a checked frame, whose payload must outlive the reading. */
siftkv_status siftkv_block_open(struct block_reader *block, const struct source *source,
                                const struct frame *stored);

/* As the functions of an iterator. */
siftkv_status siftkv_block_seek(struct block_reader *block, const siftkv_slice *key, direction way,
                                struct entry *found);
siftkv_status siftkv_block_next(struct block_reader *block, struct entry *found);
siftkv_status siftkv_block_previous(struct block_reader *block, struct entry *found);

/* Checks that each restart point is the start of an entry with a whole key, and rewinds. */
siftkv_status siftkv_block_check_restarts(struct block_reader *block);
void siftkv_block_reader_free(struct block_reader *block);

#endif
