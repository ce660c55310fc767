#include <lz4.h>

#include "sst/block.h"

#define FAIL_MALFORMED(block)                                                                      \
    FAIL_DAMAGED((block)->source, (block)->offset, "the block is malformed")

static siftkv_status expand(struct block_reader *block, siftkv_slice *payload)
{
    enum { LZ4_BEST_RATIO = 255 };
    const size_t largest_block = 2 * SIFTKV_MAX_VALUE_SIZE;
    struct decoder in = decoder_of(*payload);
    const size_t size = decode_varint(&in, MIN(largest_block, LZ4_BEST_RATIO * payload->size));
    TRY(buffer_reserve(&block->expanded, size));
    if (in.failed || in.left > size ||
        LZ4_decompress_safe((const char *)in.at, block->expanded.data, (int)in.left, (int)size) !=
            (int)size) {
        return FAIL_MALFORMED(block);
    }
    *payload = (siftkv_slice){block->expanded.data, size};
    return SIFTKV_OK;
}

static void stand_before(struct block_reader *block, size_t offset)
{
    block->at = block->next = offset;
    block->key.size = 0;
}

siftkv_status siftkv_block_open(struct block_reader *block, const struct source *source,
                                const struct frame *stored)
{
    INVARIANT(7, stored->is_checked);
    block->source = source;
    block->offset = stored->offset;
    siftkv_slice payload = stored->payload;
    if (stored->kind == FRAME_LZ4_BLOCK) {
        TRY(expand(block, &payload));
    } else if (stored->kind != FRAME_BLOCK) {
        return FAIL_MALFORMED(block);
    }
    if (payload.size < BLOCK_RESTART_BYTES) {
        return FAIL_MALFORMED(block);
    }
    block->entries = payload.data;
    block->restart_count =
        load_fixed(block->entries + payload.size - BLOCK_RESTART_BYTES, BLOCK_RESTART_BYTES);
    const size_t trailer_size = (block->restart_count + 1) * BLOCK_RESTART_BYTES;
    if (block->restart_count == 0 || trailer_size >= payload.size) {
        return FAIL_MALFORMED(block);
    }
    block->entries_size = payload.size - trailer_size;
    stand_before(block, 0);
    return SIFTKV_OK;
}

/* An entry as it lies in the block. */
struct stored_entry {
    size_t start, end;
    size_t shared_size; /* with the key before */
    struct entry entry; /* its key is only the rest */
};

static inline siftkv_status decode_entry(const struct block_reader *block, size_t start,
                                         size_t last_key_size, struct stored_entry *stored)
{
    if (start >= block->entries_size) {
        return SIFTKV_END;
    }
    struct decoder in = {block->entries + start, block->entries_size - start, false};
    const size_t shared_size = decode_varint(&in, last_key_size);
    const size_t rest_size = decode_varint(&in, SIFTKV_MAX_KEY_SIZE - shared_size);
    decode_value_header(&in, &stored->entry);
    const size_t value_size = stored->entry.value.size;
    if (in.failed || rest_size + value_size > in.left) {
        return FAIL_MALFORMED(block);
    }
    stored->start = start;
    stored->end = block->entries_size - in.left + rest_size + value_size;
    stored->shared_size = shared_size;
    stored->entry.key = (siftkv_slice){in.at, rest_size};
    stored->entry.value.data = in.at + rest_size;
    return SIFTKV_OK;
}

/* The reader's key must already begin with the bytes that the entry shares. */
static inline siftkv_status stand_on(struct block_reader *block, const struct stored_entry *stored,
                                     struct entry *found)
{
    const size_t key_size = stored->shared_size + stored->entry.key.size;
    TRY(buffer_reserve(&block->key, key_size));
    block->key.size = key_size;
    block->at = stored->start;
    block->next = stored->end;
    *found = (struct entry){.key = buffer_slice(&block->key),
                            .value = stored->entry.value,
                            .expiry_ms = stored->entry.expiry_ms,
                            .is_tombstone = stored->entry.is_tombstone};
    memcpy(block->key.data + stored->shared_size, stored->entry.key.data, stored->entry.key.size);
    return SIFTKV_OK;
}

siftkv_status siftkv_block_next(struct block_reader *block, struct entry *found)
{
    struct stored_entry stored;
    TRY(decode_entry(block, block->next, block->key.size, &stored));
    return stand_on(block, &stored, found);
}

static size_t restart_offset(const struct block_reader *block, size_t index)
{
    return load_fixed(block->entries + block->entries_size + index * BLOCK_RESTART_BYTES,
                      BLOCK_RESTART_BYTES);
}

/* Keys can only be rebuilt forward, so going back starts again from a restart point. */
static siftkv_status find_entry_ending_at(struct block_reader *block, size_t end,
                                          struct entry *found)
{
    if (end == 0) {
        return SIFTKV_END;
    }
    size_t restart = block->restart_count - 1;
    while (restart > 0 && restart_offset(block, restart) >= end) {
        restart--;
    }
    stand_before(block, restart > 0 ? restart_offset(block, restart) : 0);
    do {
        TRY(siftkv_block_next(block, found));
    } while (block->next < end);
    return SIFTKV_OK;
}

siftkv_status siftkv_block_previous(struct block_reader *block, struct entry *found)
{
    return find_entry_ending_at(block, block->at, found);
}

/* The start of the last restart point that is not above the key, or of the first. */
static siftkv_status find_restart(const struct block_reader *block, siftkv_slice key, size_t *start)
{
    size_t low = 0;
    for (size_t high = block->restart_count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        struct stored_entry whole;
        const siftkv_status status = decode_entry(block, restart_offset(block, middle), 0, &whole);
        TRY(status == SIFTKV_END ? FAIL_MALFORMED(block) : status);
        *(compare_keys(whole.entry.key, key) <= 0 ? &low : &high) = middle;
    }
    *start = restart_offset(block, low);
    return SIFTKV_OK;
}

/* The keys on the way are never rebuilt. It is enough to know how far the last one matched `key`:
 * an entry that shares more than that with it has the same low byte there, and is below too. */
static siftkv_status find_first_not_below(struct block_reader *block, siftkv_slice key,
                                          struct entry *found)
{
    struct stored_entry at = {0};
    TRY(find_restart(block, key, &at.end));
    for (size_t matched_size = 0;;) {
        TRY(decode_entry(block, at.end, at.shared_size + at.entry.key.size, &at));
        if (at.shared_size <= matched_size) {
            const siftkv_slice wanted = slice_after(key, at.shared_size);
            const size_t more = shared_prefix_size(at.entry.key, wanted);
            if (!is_below_after(at.entry.key, wanted, more)) {
                block->key.size = 0;
                TRY(buffer_append(&block->key, key.data, at.shared_size));
                return stand_on(block, &at, found);
            }
            matched_size = at.shared_size + more;
        }
    }
}

siftkv_status siftkv_block_seek(struct block_reader *block, const siftkv_slice *key, direction way,
                                struct entry *found)
{
    if (way == FORWARD) {
        return find_first_not_below(block, key ? *key : siftkv_text(""), found);
    }
    const siftkv_status status = key ? find_first_not_below(block, *key, found) : SIFTKV_END;
    TRY(end_is_ok(status));
    return find_entry_ending_at(block, status == SIFTKV_OK ? block->at : block->entries_size,
                                found);
}

siftkv_status siftkv_block_check_restarts(struct block_reader *block)
{
    size_t restart = 0;
    stand_before(block, 0);
    while (block->next < block->entries_size) {
        if (restart < block->restart_count && restart_offset(block, restart) == block->next) {
            stand_before(block, block->next);
            restart++;
        }
        struct entry passed;
        TRY(siftkv_block_next(block, &passed));
    }
    stand_before(block, 0);
    return restart == block->restart_count && restart_offset(block, 0) == 0 ? SIFTKV_OK
                                                                            : FAIL_MALFORMED(block);
}

void siftkv_block_reader_free(struct block_reader *block)
{
    siftkv_buffer_free(&block->key);
    siftkv_buffer_free(&block->expanded);
}
