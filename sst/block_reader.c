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
    char *expanded = (char *)block->room;
    if (!expanded || size > BLOCK_ROOM_SIZE) {
        TRY(buffer_reserve(&block->expanded, size));
        expanded = block->expanded.data;
    }
    if (in.failed || in.left > size ||
        LZ4_decompress_safe((const char *)in.at, expanded, (int)in.left, (int)size) != (int)size) {
        return FAIL_MALFORMED(block);
    }
    *payload = (siftkv_slice){expanded, size};
    return SIFTKV_OK;
}

static void stand_before(struct block_reader *block, size_t offset)
{
    block->at = block->next = offset;
    block->key_size = 0;
}

siftkv_status siftkv_block_open(struct block_reader *block, const struct source *source,
                                const struct frame *stored)
{
    INVARIANT(7, stored->is_checked);
    block->source = source;
    block->offset = stored->offset;
    block->guide = NULL;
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

OUT_OF_LINE static siftkv_status decode_any_entry(const struct block_reader *block, size_t start,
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

enum { USUAL_EXPIRY_SIZE = 6 }; /* as a varint, for any time from 1971 to 2109 */

/* NO_EXPIRY if it has another size. */
static inline uint64_t load_usual_expiry(const uint8_t *bytes)
{
    const uint64_t word = load_fixed(bytes, 4) | load_fixed(bytes + 4, 2) << 32;
    if ((word & 0x808080808080) != 0x8080808080) {
        return NO_EXPIRY;
    }
    const uint64_t pairs = (word & 0x7F007F007F) | (word & 0x7F007F007F00) >> 1;
    return (pairs & 0xFFFF) | (pairs >> 16 & 0xFFFF) << 14 | pairs >> 32 << 28;
}

/* Nearly all entries have sizes of one byte, or two for the value. This gives up on the others, and
 * on anything malformed. */
__attribute__((always_inline)) static inline bool
decode_plain_entry(const struct block_reader *block, size_t start, size_t last_key_size,
                   struct stored_entry *stored)
{
    if (UNLIKELY(start >= block->entries_size)) {
        return false;
    }
    /* At least four bytes follow the entries, so these can be read before the end is checked. */
    const uint8_t *const at = block->entries + start;
    const size_t shared_size = at[0];
    const size_t rest_size = at[1];
    size_t code = at[2];
    size_t header_size = 3;
    uint64_t expiry_ms = NO_EXPIRY;
    if (code >= 0x80) {
        code = (code & 0x7F) | (size_t)(at[3] & 0x7F) << 7;
        header_size = at[3] < 0x80 ? 4 : 5;
        if (at[header_size - 1] == 0) { /* the sign of an expiry: see entry.h */
            if (code == 0 || start + header_size + USUAL_EXPIRY_SIZE > block->entries_size) {
                return false;
            }
            expiry_ms = load_usual_expiry(at + header_size);
            header_size += USUAL_EXPIRY_SIZE;
        }
        if (header_size > 4 && expiry_ms == NO_EXPIRY) {
            return false;
        }
    }
    const size_t value_size = code - (code > 0);
    const size_t end = start + header_size + rest_size + value_size;
    if (UNLIKELY((shared_size | rest_size) >= 0x80 || shared_size > last_key_size ||
                 end > block->entries_size)) {
        return false;
    }
    *stored = (struct stored_entry){start,
                                    end,
                                    shared_size,
                                    {.key = {at + header_size, rest_size},
                                     .value = {at + header_size + rest_size, value_size},
                                     .expiry_ms = expiry_ms,
                                     .is_tombstone = code == 0}};
    return true;
}

__attribute__((always_inline)) static inline siftkv_status
decode_entry(const struct block_reader *block, size_t start, size_t last_key_size,
             struct stored_entry *stored)
{
    if (UNLIKELY(!decode_plain_entry(block, start, last_key_size, stored))) {
        struct stored_entry copy; /* so that the original can stay in registers */
        TRY(decode_any_entry(block, start, last_key_size, &copy));
        *stored = copy;
    }
    return SIFTKV_OK;
}

/* Room for a key of this size, that still has the bytes of the one before. */
static inline siftkv_status make_key_room(struct block_reader *block, size_t size, uint8_t **key)
{
    *key = block->short_key;
    if (block->long_key.data || size > sizeof block->short_key) {
        const bool is_first_long = !block->long_key.data;
        TRY(buffer_reserve(&block->long_key, size));
        *key = (uint8_t *)block->long_key.data;
        if (is_first_long) {
            memcpy(*key, block->short_key, sizeof block->short_key);
        }
    }
    return SIFTKV_OK;
}

/* `key` must already begin with the bytes that the entry shares. */
static inline void stand_on(struct block_reader *block, const struct stored_entry *stored,
                            uint8_t *key, struct entry *found)
{
    block->key_size = stored->shared_size + stored->entry.key.size;
    block->at = stored->start;
    block->next = stored->end;
    *found = (struct entry){.key = {key, block->key_size},
                            .value = stored->entry.value,
                            .expiry_ms = stored->entry.expiry_ms,
                            .is_tombstone = stored->entry.is_tombstone};
    memcpy(key + stored->shared_size, stored->entry.key.data, stored->entry.key.size);
}

OUT_OF_LINE static siftkv_status next_of_any_kind(struct block_reader *block, struct entry *found)
{
    struct stored_entry stored;
    uint8_t *key = NULL;
    TRY(decode_entry(block, block->next, block->key_size, &stored));
    TRY(make_key_room(block, stored.shared_size + stored.entry.key.size, &key));
    stand_on(block, &stored, key, found);
    return SIFTKV_OK;
}

siftkv_status siftkv_block_next(struct block_reader *block, struct entry *found)
{
    struct stored_entry stored;
    if (UNLIKELY(!decode_plain_entry(block, block->next, block->key_size, &stored) ||
                 block->long_key.data ||
                 stored.shared_size + stored.entry.key.size > sizeof block->short_key)) {
        return next_of_any_kind(block, found);
    }
    stand_on(block, &stored, block->short_key, found);
    return SIFTKV_OK;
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

/* The head of a key whose bytes from `start` on are `rest`, given the head of the key before. */
static inline unsigned head_after(size_t prefix_size, unsigned last_head, size_t start,
                                  siftkv_slice rest)
{
    unsigned head = 0;
    for (size_t at = prefix_size; at < prefix_size + sizeof(uint16_t); at++, last_head <<= 8) {
        head <<= 8;
        if (at < start) {
            head |= last_head >> 8 & UINT8_MAX;
        } else if (at - start < rest.size) {
            head |= ((const uint8_t *)rest.data)[at - start];
        }
    }
    return head;
}

/* Checks every entry on the way. */
static siftkv_status find_shared_prefix(const struct block_reader *block, siftkv_slice *prefix)
{
    struct stored_entry at = {0};
    TRY(decode_entry(block, 0, 0, &at));
    *prefix = at.entry.key;
    while (at.end < block->entries_size) {
        TRY(decode_entry(block, at.end, at.shared_size + at.entry.key.size, &at));
        if (at.shared_size < prefix->size) {
            prefix->size = at.shared_size +
                           shared_prefix_size(at.entry.key, slice_after(*prefix, at.shared_size));
        }
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_block_make_guide(const struct block_reader *block, struct block_guide *guide)
{
    siftkv_slice prefix;
    TRY(find_shared_prefix(block, &prefix));
    guide->entries_size = (uint16_t)block->entries_size;
    guide->restart_count = (uint16_t)block->restart_count;
    guide->prefix_start = (uint16_t)((const uint8_t *)prefix.data - block->entries);
    guide->prefix_size = (uint16_t)prefix.size;
    memset(guide->heads, UINT8_MAX, sizeof guide->heads);
    size_t count = 0;
    size_t stretch = 0; /* the entries since the last signpost */
    unsigned head = 0;
    for (struct stored_entry at = {0}; at.end < block->entries_size;) {
        TRY(decode_entry(block, at.end, SIFTKV_MAX_KEY_SIZE, &at));
        const unsigned last_head = head;
        head = head_after(prefix.size, last_head, at.shared_size, at.entry.key);
        /* Where there are more entries than signposts, those are spread over the block. */
        if (count == 0 ||
            (head > last_head && at.start * SIGNPOST_COUNT >= count * block->entries_size)) {
            guide->heads[count] = (uint16_t)head;
            guide->starts[count++] = (uint16_t)at.start;
            stretch = 0;
        } else if (++stretch > 2 * (size_t)BLOCK_RESTART_INTERVAL) {
            count = 0;
            break;
        }
    }
    guide->starts[count] = guide->entries_size;
    guide->count = (uint16_t)count;
    return SIFTKV_OK;
}

/* The entry at which a search starts, and what it needs to know of the key before that one. */
struct search_start {
    size_t offset, last_key_size;
    size_t matched_size; /* with the key that is searched for */
};

/* Finds the last signpost whose head is not above the key's, and starts to fetch the entries from
 * there to the next. Its entry differs from the one before within its head, so it shares at most
 * the prefix and one byte with that one, and the guide tells whether the key has those too. */
__attribute__((always_inline)) static inline bool follow_guide(const uint8_t *entries,
                                                               const struct block_guide *guide,
                                                               siftkv_slice key,
                                                               struct search_start *start)
{
    const siftkv_slice prefix = {entries + guide->prefix_start, guide->prefix_size};
    if (guide->count == 0 || !starts_with(key, prefix)) {
        return false;
    }
    const uint16_t head = (uint16_t)(key_head(slice_after(key, prefix.size)) >> 48);
    uint16_t passed_count = 0;
    for (size_t i = 0; i < SIGNPOST_COUNT; i++) { /* a few vector instructions */
        passed_count = (uint16_t)(passed_count + (guide->heads[i] <= head));
    }
    const size_t signpost = MAX(MIN(passed_count, guide->count), 1U) - 1;
    const size_t offset = guide->starts[signpost];
    const size_t size = MIN(guide->starts[signpost + 1] - offset, (size_t)BLOCK_ROOM_SIZE);
    prefetch_bytes(entries + offset, size + CACHE_LINE_SIZE);
    const bool matches_more = key.size > prefix.size && head >> 8 == guide->heads[signpost] >> 8;
    *start = (struct search_start){offset, prefix.size + 1, prefix.size + matches_more};
    return true;
}

void siftkv_block_prefetch(const uint8_t *payload, const struct block_guide *guide,
                           siftkv_slice key)
{
    struct search_start start;
    if (!follow_guide(payload, guide, key, &start)) {
        prefetch_frame(payload, guide->entries_size);
    }
}

/* The keys on the way are never rebuilt. It is enough to know how far the last one matched `key`:
 * an entry that shares more than that with it has the same low byte there, and is below too. */
__attribute__((always_inline)) static inline siftkv_status
search(const struct block_reader *block, siftkv_slice key, struct stored_entry *at, bool *is_equal)
{
    struct search_start start = {0};
    if (!block->guide || !follow_guide(block->entries, block->guide, key, &start)) {
        TRY(find_restart(block, key, &start.offset));
    }
    at->end = start.offset;
    size_t matched_size = start.matched_size;
    for (size_t last_key_size = start.last_key_size;;) {
        TRY(decode_entry(block, at->end, last_key_size, at));
        last_key_size = at->shared_size + at->entry.key.size;
        if (at->shared_size <= matched_size) {
            const siftkv_slice wanted = slice_after(key, at->shared_size);
            const size_t more = shared_prefix_size(at->entry.key, wanted);
            matched_size = at->shared_size + more;
            if (!is_below_after(at->entry.key, wanted, more)) {
                *is_equal = more == at->entry.key.size;
                return SIFTKV_OK;
            }
        }
    }
}

siftkv_status siftkv_block_find(const struct block_reader *block, siftkv_slice key,
                                struct entry *found)
{
    struct stored_entry at;
    bool is_equal = false;
    TRY(end_is_ok(search(block, key, &at, &is_equal)));
    if (!is_equal) {
        return SIFTKV_NOT_FOUND;
    }
    *found = (struct entry){.key = key,
                            .value = at.entry.value,
                            .expiry_ms = at.entry.expiry_ms,
                            .is_tombstone = at.entry.is_tombstone};
    return SIFTKV_OK;
}

static siftkv_status find_first_not_below(struct block_reader *block, siftkv_slice key,
                                          struct entry *found)
{
    struct stored_entry at;
    bool is_equal = false;
    TRY(search(block, key, &at, &is_equal));
    uint8_t *room = NULL;
    TRY(make_key_room(block, at.shared_size + at.entry.key.size, &room));
    copy_bytes(room, key.data, at.shared_size);
    stand_on(block, &at, room, found);
    return SIFTKV_OK;
}

siftkv_status siftkv_block_seek(struct block_reader *block, const siftkv_slice *key, direction way,
                                struct entry *found)
{
    if (way == FORWARD) {
        stand_before(block, 0);
        return key ? find_first_not_below(block, *key, found) : siftkv_block_next(block, found);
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
    if (block->long_key.data || block->expanded.data) {
        siftkv_buffer_free(&block->long_key);
        siftkv_buffer_free(&block->expanded);
    }
}
