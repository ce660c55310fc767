/* The payload of a block, here for the keys "apple", "apply" and "apt":
 *
 *     shared  rest  value code  rest of key  value
 *          0     5           4  apple        red     <- a restart point: the key is whole
 *          4     1           0  y                    <- a tombstone
 *          2     1           3  t            ok
 *     0                                              <- the offset of each restart point
 *     1                                              <- their number
 *
 * The three sizes are varints, and the numbers at the end take two bytes each. A value code is the
 * value's size plus one, which leaves 0 for a tombstone; an expiry may follow it (entry.h). A
 * search is binary over the restart points and then linear. */
#include <lz4.h>

#include "sst/base/memory.h"
#include "sst/block.h"

siftkv_status siftkv_block_add(struct block_writer *block, siftkv_buffer *out,
                               const struct entry *added, size_t shared_size)
{
    assert(shared_size <= added->key.size && (!added->is_tombstone || added->value.size == 0));
    TRY(buffer_reserve(out, out->size + FRAME_HEADER_SIZE + MAX_ENTRY_OVERHEAD + added->key.size +
                                added->value.size));
    if (block->entry_count == 0) {
        block->frame_start = out->size;
        block->restarts.size = 0;
        out->size += FRAME_HEADER_SIZE;
    }
    if (block->entry_count++ % BLOCK_RESTART_INTERVAL == 0) {
        struct encoder restarts = {.buffer = &block->restarts};
        const size_t offset = out->size - block->frame_start - FRAME_HEADER_SIZE;
        assert(offset <= UINT16_MAX);
        encode_fixed(&restarts, offset, BLOCK_RESTART_BYTES);
        TRY(restarts.status);
        shared_size = 0;
    }
    const siftkv_slice rest = slice_after(added->key, shared_size);
    uint8_t *at = store_varint(buffer_end(out), shared_size);
    at = store_varint(at, rest.size);
    at = store_value_header(at, added);
    at = copy_slice(at, rest);
    at = copy_slice(at, added->value);
    out->size = (size_t)(at - (uint8_t *)out->data);
    return SIFTKV_OK;
}

/* Writes the payload of an LZ4 block and returns its size, or 0 unless that is the smaller. `to`
 * has room for as much as `plain`. */
static size_t compress(siftkv_slice plain, uint8_t *to)
{
    const size_t header_size = (size_t)(store_varint(to, plain.size) - to);
    /* LZ4 gives 0 when its output does not fit. */
    const int size = LZ4_compress_default(plain.data, (char *)to + header_size, (int)plain.size,
                                          (int)(plain.size - header_size - 1));
    return size > 0 ? header_size + (size_t)size : 0;
}

static siftkv_status compress_if_smaller(struct block_writer *block, siftkv_buffer *out,
                                         frame_kind *kind)
{
    const size_t start = block->frame_start + FRAME_HEADER_SIZE;
    const siftkv_slice plain = slice_after(buffer_slice(out), start);
    TRY(buffer_reserve(&block->compressed, plain.size));
    const size_t size = compress(plain, (uint8_t *)block->compressed.data);
    if (size == 0) {
        return SIFTKV_OK;
    }
    *kind = FRAME_LZ4_BLOCK;
    out->size = start;
    return buffer_append(out, block->compressed.data, size);
}

siftkv_status siftkv_block_finish(struct block_writer *block, siftkv_buffer *out, bool try_lz4,
                                  uint64_t identity, uint64_t offset)
{
    assert(block->entry_count > 0);
    struct encoder trailer = {.buffer = out};
    encode_bytes(&trailer, block->restarts.data, block->restarts.size);
    encode_fixed(&trailer, block->restarts.size / BLOCK_RESTART_BYTES, BLOCK_RESTART_BYTES);
    TRY(trailer.status);
    frame_kind kind = FRAME_BLOCK;
    if (try_lz4) {
        TRY(compress_if_smaller(block, out, &kind));
    }
    block->entry_count = 0;
    block->is_compressed = kind == FRAME_LZ4_BLOCK;
    return siftkv_frame_end(&trailer, block->frame_start, kind, identity, offset);
}

siftkv_status siftkv_block_send(struct sink *sink, const struct entry *only, bool try_lz4,
                                uint64_t identity, uint64_t offset, uint64_t *size)
{
    static const uint8_t one_restart_at_zero[2 * BLOCK_RESTART_BYTES] = {0, 0, 1, 0};
    uint8_t sizes[MAX_ENTRY_OVERHEAD];
    const uint8_t *const end =
        store_value_header(store_varint(store_varint(sizes, 0), only->key.size), only);
    enum { PIECE_COUNT = 4 };
    const siftkv_slice pieces[PIECE_COUNT] = {{sizes, (size_t)(end - sizes)},
                                              only->key,
                                              only->value,
                                              {one_restart_at_zero, sizeof one_restart_at_zero}};
    const size_t plain_size = pieces[0].size + pieces[1].size + pieces[2].size + pieces[3].size;

    /* LZ4 needs its input in one piece. Pages go back to the system, where malloc would keep this
     * much for every thread that ever wrote a table. */
    uint8_t *scratch = NULL;
    siftkv_slice compressed = {0};
    if (try_lz4) {
        uint8_t *at = scratch = siftkv_allocate_pages(2 * plain_size, PAGES_DENSE);
        if (!scratch) {
            return FAIL_NO_MEMORY();
        }
        for (size_t i = 0; i < PIECE_COUNT; i++) {
            at = copy_bytes(at, pieces[i].data, pieces[i].size);
        }
        compressed = (siftkv_slice){at, compress((siftkv_slice){scratch, plain_size}, at)};
    }
    *size = FRAME_OVERHEAD + (compressed.size > 0 ? compressed.size : plain_size);
    const siftkv_status status =
        compressed.size > 0
            ? siftkv_frame_send(sink, FRAME_LZ4_BLOCK, &compressed, 1, identity, offset)
            : siftkv_frame_send(sink, FRAME_BLOCK, pieces, PIECE_COUNT, identity, offset);
    siftkv_release_pages(scratch, 2 * plain_size);
    return status;
}

void siftkv_block_writer_free(struct block_writer *block)
{
    siftkv_buffer_free(&block->restarts);
    siftkv_buffer_free(&block->compressed);
}
