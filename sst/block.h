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
    MAX_ENTRY_OVERHEAD = 3 * MAX_VARINT_SIZE
};

/* Start it as {0}. It builds one frame after another at the end of the caller's buffer. */
typedef struct {
    siftkv_buffer restarts, compressed;
    size_t frame_start;
    size_t entry_count; /* 0 between blocks */
} block_writer;

/* `shared_size` is how many leading bytes the key has in common with the one before. */
siftkv_status siftkv_block_add(block_writer *block, siftkv_buffer *out, const entry *added,
                               size_t shared_size);

/* Seals the frame, which will lie at `offset`. LZ4 is kept only if it makes the block smaller. */
siftkv_status siftkv_block_finish(block_writer *block, siftkv_buffer *out, bool try_lz4,
                                  uint64_t identity, uint64_t offset);
void siftkv_block_writer_free(block_writer *block);

/* Start it as {0}. It may be opened on one block after another. */
typedef struct {
    const source *from;
    uint64_t offset; /* of the frame, for messages */
    const uint8_t *entries;
    size_t entries_size; /* the restart points follow */
    size_t restart_count;
    size_t at, next; /* where the current entry and its successor start */
    siftkv_buffer key, expanded;
} block_reader;

/* Stands before the first entry of a checked frame, whose payload must outlive the reading. */
siftkv_status siftkv_block_open(block_reader *block, const source *from, const frame *stored);

/* As the functions of an iterator. */
siftkv_status siftkv_block_seek(block_reader *block, const siftkv_slice *key, direction way,
                                entry *found);
siftkv_status siftkv_block_next(block_reader *block, entry *found);
siftkv_status siftkv_block_previous(block_reader *block, entry *found);

/* Checks that each restart point is the start of an entry with a whole key, and rewinds. */
siftkv_status siftkv_block_check_restarts(block_reader *block);
void siftkv_block_reader_free(block_reader *block);

#endif
