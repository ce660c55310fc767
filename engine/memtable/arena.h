/* Entries packed one after another in the order they came, each known by its offset. A later entry
 * has a higher offset, so "everything below this offset" names a moment in time. */
#ifndef SIFTKV_ENGINE_MEMTABLE_ARENA_H
#define SIFTKV_ENGINE_MEMTABLE_ARENA_H

#include "sst/base/coding.h"
#include "sst/iterator.h"

enum {
    /* An entry starts with a link for its owner's use, its value code and its key's size. Then come
     * the key, the value and, if the code has this flag, the expiry. */
    ARENA_EXPIRY_FLAG = 1 << 30,
    ARENA_CODE_OFFSET = 4,
    ARENA_KEY_SIZE_OFFSET = 8,
    ARENA_HEADER_SIZE = 10,
    /* What an entry costs a write buffer besides its key and value. */
    ENTRY_CHARGE = 32
};
_Static_assert(ARENA_HEADER_SIZE + 2 * sizeof(uint64_t) <= ENTRY_CHARGE, "sorting is paid for");

static inline size_t entry_charge(const struct entry *entry)
{
    return ENTRY_CHARGE + entry->key.size + entry->value.size;
}

static inline uint32_t arena_link(const uint8_t *arena, uint32_t offset)
{
    return (uint32_t)load_fixed(arena + offset, sizeof(uint32_t));
}

static inline struct entry arena_entry(const uint8_t *arena, uint32_t offset)
{
    const uint8_t *const header = arena + offset;
    const size_t flagged = load_fixed(header + ARENA_CODE_OFFSET, sizeof(uint32_t));
    const size_t code = flagged % ARENA_EXPIRY_FLAG;
    const size_t key_size = load_fixed(header + ARENA_KEY_SIZE_OFFSET, sizeof(uint16_t));
    const uint8_t *const value = header + ARENA_HEADER_SIZE + key_size;
    return (struct entry){
        .key = {header + ARENA_HEADER_SIZE, key_size},
        .value = {value, code - (code > 0)},
        .expiry_ms = flagged == code ? NO_EXPIRY : load_fixed(value + code - 1, sizeof(uint64_t)),
        .is_tombstone = code == 0};
}

static inline uint32_t arena_next(const uint8_t *arena, uint32_t offset)
{
    const struct entry passed = arena_entry(arena, offset);
    return offset + (uint32_t)(ARENA_HEADER_SIZE + passed.key.size + passed.value.size +
                               (passed.expiry_ms == NO_EXPIRY ? 0 : sizeof(uint64_t)));
}

/* Returns the offset after the entry. */
static inline uint32_t arena_put(uint8_t *arena, uint32_t offset, uint32_t link,
                                 const struct entry *put)
{
    uint8_t *at = store_fixed(arena + offset, link, sizeof link);
    const bool expires = put->expiry_ms != NO_EXPIRY;
    at = store_fixed(at, entry_value_code(put) | (expires ? ARENA_EXPIRY_FLAG : 0),
                     sizeof(uint32_t));
    at = store_fixed(at, put->key.size, sizeof(uint16_t));
    at = copy_bytes(at, put->key.data, put->key.size);
    at = copy_bytes(at, put->value.data, put->value.size);
    return (uint32_t)((expires ? store_fixed(at, put->expiry_ms, sizeof(uint64_t)) : at) - arena);
}

#endif
