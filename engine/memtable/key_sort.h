/* Sorts an arena's keys. Comparing whole keys would miss the cache at every step. So an *item* has,
 * above an entry's offset, a *digit* of its key: the next three bytes, then how many bytes were
 * left, up to 4. Items are sorted as plain numbers, and only those that tie fetch another digit.
 *
 *     key          first digit   second digit
 *     "ab"         a b 0 2
 *     "ab\0"       a b 0 3                      the count tells a zero byte from padding
 *     "abcd"       a b c 4       d 0 0 1        4 means "goes on", so these two need another
 *     "abcxy"      a b c 4       x y 0 2
 *
 * Equal digits that do not go on belong to equal keys. */
#ifndef SIFTKV_ENGINE_MEMTABLE_KEY_SORT_H
#define SIFTKV_ENGINE_MEMTABLE_KEY_SORT_H

#include "engine/memtable/arena.h"

enum { DIGIT_KEY_BYTES = 3, DIGIT_GOES_ON = DIGIT_KEY_BYTES + 1 };

/* The digit that follows the first `depth` bytes, which the key must have. */
static inline uint32_t key_digit(siftkv_slice key, size_t depth)
{
    const siftkv_slice rest = slice_after(key, depth);
    return (uint32_t)(key_head(rest) >> 40 << 8 | MIN(rest.size, (size_t)DIGIT_GOES_ON));
}

static inline uint32_t item_offset(uint64_t item)
{
    return (uint32_t)item;
}

static inline uint32_t item_digit(uint64_t item)
{
    return (uint32_t)(item >> 32);
}

static inline uint64_t item_with_digit(uint64_t item, uint32_t digit)
{
    return (uint64_t)digit << 32 | item_offset(item);
}

static inline siftkv_slice item_key(const uint8_t *arena, uint64_t item)
{
    return arena_key(arena, item_offset(item));
}

/* Takes `*count` ascending offsets, at least one, and as much spare room. Of equal keys it keeps
 * the last. Returns the size of the prefix that all share, and leaves each the digit after that. */
size_t siftkv_sort_keys(const uint8_t *arena, uint64_t *items, size_t *count, uint64_t *spare);

#endif
