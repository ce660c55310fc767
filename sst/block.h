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
    LARGEST_SHARED_BLOCK = 64 << 10,
    BLOCK_ROOM_SIZE = 4608, /* holds a block of 4 KiB with its overheads */
    SIGNPOST_COUNT = 32
};

/* A checksum is about to read all of a frame that is not in the CPU's cache. */
PREFETCHER prefetch_frame(const uint8_t *frame, uint64_t size)
{
    prefetch_bytes(frame, MIN(size, MAX_BLOCK_TARGET_SIZE));
}

/* Start it as {0}. It builds one frame after another at the end of the caller's buffer. */
struct block_writer {
    siftkv_buffer restarts, compressed;
    size_t frame_start;
    size_t entry_count; /* 0 between blocks */
    bool is_compressed; /* the one that was finished last */
};

/* `shared_size` is how many leading bytes the key has in common with the one before. */
siftkv_status siftkv_block_add(struct block_writer *block, siftkv_buffer *out,
                               const struct entry *added, size_t shared_size);

/* Seals the frame, which will lie at `offset`. LZ4 is kept only if it makes the block smaller. */
siftkv_status siftkv_block_finish(struct block_writer *block, siftkv_buffer *out, bool try_lz4,
                                  uint64_t identity, uint64_t offset);
void siftkv_block_writer_free(struct block_writer *block);

/* Writes a whole block of one huge entry, and keeps no memory. Sets `*size` to its frame's. */
siftkv_status siftkv_block_send(struct sink *sink, const struct entry *only, bool try_lz4,
                                uint64_t identity, uint64_t offset, uint64_t *size);

/* Made in memory for a block that will be searched often, so that a search reads the lines of one
 * entry and not of half the block. A signpost has the *head* of a key, which here is the two bytes
 * after the prefix that all the block's keys share, and points to the first entry with that head.
 */
struct block_guide {
    uint16_t entries_size, restart_count;
    uint16_t prefix_start, prefix_size;  /* the prefix lies in the first entry */
    uint16_t count;                      /* 0 if the heads tell too few of the keys apart */
    uint16_t heads[SIGNPOST_COUNT];      /* ascending, and UINT16_MAX past the count */
    uint16_t starts[SIGNPOST_COUNT + 1]; /* and the end of the entries */
};

/* Start it as {0}. It may be opened on one block after another. */
struct block_reader {
    const struct source *source;
    uint64_t offset; /* of the frame, for messages */
    const uint8_t *entries;
    size_t entries_size; /* the restart points follow */
    size_t restart_count;
    size_t at, next;                 /* where the current entry and its successor start */
    const struct block_guide *guide; /* or NULL */
    siftkv_buffer expanded;
    uint8_t *room; /* NULL, or BLOCK_ROOM_SIZE bytes of the caller's to expand into */
    size_t key_size;
    siftkv_buffer long_key; /* holds the current key, once any has outgrown `short_key` */
    uint8_t short_key[48];
};

/* Stands before the first entry of a checked frame, whose payload must outlive the reading. */
siftkv_status siftkv_block_open(struct block_reader *block, const struct source *source,
                                const struct frame *stored);

static inline siftkv_slice block_payload(const struct block_reader *block)
{
    return (siftkv_slice){block->entries,
                          block->entries_size + (block->restart_count + 1) * BLOCK_RESTART_BYTES};
}

/* For an open block whose payload is no larger than LARGEST_SHARED_BLOCK. */
siftkv_status siftkv_block_make_guide(const struct block_reader *block, struct block_guide *guide);

/* Opens a copy of the payload that a guide was made for. */
static inline void block_open_guided(struct block_reader *block, const struct source *source,
                                     uint64_t offset, const uint8_t *payload,
                                     const struct block_guide *guide)
{
    block->source = source;
    block->offset = offset;
    block->entries = payload;
    block->entries_size = guide->entries_size;
    block->restart_count = guide->restart_count;
    block->at = block->next = block->key_size = 0;
    block->guide = guide;
}

/* Starts to fetch the entries that a search for the key will read. */
void siftkv_block_prefetch(const uint8_t *payload, const struct block_guide *guide,
                           siftkv_slice key);

/* Finds exactly this key or gives SIFTKV_NOT_FOUND. It allocates nothing and moves nothing. */
siftkv_status siftkv_block_find(const struct block_reader *block, siftkv_slice key,
                                struct entry *found);

/* As the functions of an iterator. */
siftkv_status siftkv_block_seek(struct block_reader *block, const siftkv_slice *key, direction way,
                                struct entry *found);
siftkv_status siftkv_block_next(struct block_reader *block, struct entry *found);
siftkv_status siftkv_block_previous(struct block_reader *block, struct entry *found);

/* Checks that each restart point is the start of an entry with a whole key, and rewinds. */
siftkv_status siftkv_block_check_restarts(struct block_reader *block);
void siftkv_block_reader_free(struct block_reader *block);

#endif
