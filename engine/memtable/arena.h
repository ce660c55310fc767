/* Entries packed one after another in the order they came, each known by its offset. A later entry
 * has a higher offset, so "everything below this offset" names a moment in time.
 *
 * Each entry starts with two links, which are offsets. The first version of a key stands for the
 * key, in a hash table and in sorted order. Later versions, the overwrites, hang from it:
 *
 *                        NEWEST
 *        .--------------------------------------.
 *        |                                      v
 *      first <----- overwrite <----- overwrite <----- overwrite       OLDER
 *        |              ^                                 |
 *        v NEXT_KEY     '---------------------------------'           SHORTCUT
 *
 * So however often a key is written, it is in no other key's way. */
#ifndef SIFTKV_ENGINE_MEMTABLE_ARENA_H
#define SIFTKV_ENGINE_MEMTABLE_ARENA_H

#include <stdatomic.h>

#include "sst/base/coding.h"
#include "sst/iterator.h"

typedef enum {
    LINK_NEXT_KEY = 0, /* of a first version, for its owner's use */
    LINK_NEWEST = 1,   /* of a first version; the only part of an entry that ever changes */
    LINK_OLDER = 0,    /* of an overwrite */
    LINK_SHORTCUT = 1  /* of an overwrite: to a version that may be much older */
} link_kind;

enum {
    /* After the links come the value code with these flags, and the key's size. Then come the key,
     * the value, the expiry if there is one, and padding that aligns the next entry's links. */
    ARENA_OVERWRITE_FLAG = 1 << 29,
    ARENA_EXPIRY_FLAG = 1 << 30,
    ARENA_CODE_OFFSET = 8,
    ARENA_KEY_SIZE_OFFSET = 12,
    ARENA_HEADER_SIZE = 14,
    ARENA_ALIGNMENT = sizeof(uint32_t),
    /* What an entry costs a write buffer besides its key and value. Most of what the arena leaves
     * of that goes to sorting, which takes 16 bytes a key. */
    ENTRY_CHARGE = 32
};
_Static_assert(SIFTKV_MAX_VALUE_SIZE + 1 < ARENA_OVERWRITE_FLAG, "the flags are above any code");
_Static_assert(ARENA_HEADER_SIZE + sizeof(uint64_t) + ARENA_ALIGNMENT <= ENTRY_CHARGE,
               "an entry fits in its charge");

static inline size_t entry_charge(const struct entry *entry)
{
    return ENTRY_CHARGE + entry->key.size + entry->value.size;
}

static inline uint32_t arena_link(const uint8_t *arena, uint32_t offset, link_kind kind)
{
    const _Atomic uint32_t *const links = (const void *)(arena + offset);
    return atomic_load_explicit(&links[kind], memory_order_acquire);
}

static inline void arena_set_link(uint8_t *arena, uint32_t offset, link_kind kind, uint32_t target)
{
    _Atomic uint32_t *const links = (void *)(arena + offset);
    atomic_store_explicit(&links[kind], target, memory_order_release);
}

static inline uint32_t arena_code(const uint8_t *arena, uint32_t offset)
{
    return (uint32_t)load_fixed(arena + offset + ARENA_CODE_OFFSET, sizeof(uint32_t));
}

static inline bool arena_is_overwrite(const uint8_t *arena, uint32_t offset)
{
    return (arena_code(arena, offset) & ARENA_OVERWRITE_FLAG) != 0;
}

static inline siftkv_slice arena_key(const uint8_t *arena, uint32_t offset)
{
    const uint8_t *const header = arena + offset;
    return (siftkv_slice){header + ARENA_HEADER_SIZE,
                          load_fixed(header + ARENA_KEY_SIZE_OFFSET, sizeof(uint16_t))};
}

static inline struct entry arena_entry(const uint8_t *arena, uint32_t offset)
{
    const uint32_t flagged = arena_code(arena, offset);
    const size_t code = flagged % ARENA_OVERWRITE_FLAG;
    const siftkv_slice key = arena_key(arena, offset);
    const uint8_t *const value = (const uint8_t *)key.data + key.size;
    return (struct entry){.key = key,
                          .value = {value, code - (code > 0)},
                          .expiry_ms = flagged & ARENA_EXPIRY_FLAG
                                           ? load_fixed(value + code - 1, sizeof(uint64_t))
                                           : NO_EXPIRY,
                          .is_tombstone = code == 0};
}

static inline uint32_t arena_next(const uint8_t *arena, uint32_t offset)
{
    const struct entry passed = arena_entry(arena, offset);
    const size_t size = ARENA_HEADER_SIZE + passed.key.size + passed.value.size +
                        (passed.expiry_ms == NO_EXPIRY ? 0 : sizeof(uint64_t));
    return offset + (uint32_t)round_up(size, ARENA_ALIGNMENT);
}

/* Writes the entry as a first version, and returns the offset after it. */
static inline uint32_t arena_put(uint8_t *arena, uint32_t offset, const struct entry *put)
{
    arena_set_link(arena, offset, LINK_NEWEST, offset);
    uint8_t *const header = arena + offset;
    uint64_t code = entry_value_code(put);
    size_t size = ARENA_HEADER_SIZE + put->key.size + put->value.size;
    if (UNLIKELY(put->expiry_ms != NO_EXPIRY)) {
        store_fixed(header + size, put->expiry_ms, sizeof(uint64_t));
        size += sizeof(uint64_t);
        code |= ARENA_EXPIRY_FLAG;
    }
    store_fixed(header + ARENA_CODE_OFFSET, code, sizeof(uint32_t));
    store_fixed(header + ARENA_KEY_SIZE_OFFSET, put->key.size, sizeof(uint16_t));
    copy_slice(copy_slice(header + ARENA_HEADER_SIZE, put->key), put->value);
    return offset + (uint32_t)round_up(size, ARENA_ALIGNMENT);
}

/* As in a skip list, each version has a random height, which here is its offset, scrambled. */
static inline uint64_t version_height(uint32_t offset)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t product = offset * odd;
    return (product ^ product >> 32) * odd;
}

/* Turns the entry just put at `offset` into the newest version of the key at `first`. Its shortcut
 * leads to the nearest version that is taller, which is on average one hop from the one before. */
static inline void arena_overwrite(uint8_t *arena, uint32_t first, uint32_t offset)
{
    const uint32_t older = arena_link(arena, first, LINK_NEWEST);
    uint32_t taller = older;
    while (taller != first && version_height(taller) < version_height(offset)) {
        taller = arena_link(arena, taller, LINK_SHORTCUT);
    }
    store_fixed(arena + offset + ARENA_CODE_OFFSET,
                arena_code(arena, offset) | ARENA_OVERWRITE_FLAG, sizeof(uint32_t));
    arena_set_link(arena, offset, LINK_OLDER, older);
    arena_set_link(arena, offset, LINK_SHORTCUT, taller);
    arena_set_link(arena, first, LINK_NEWEST, offset);
}

/* The newest version below `limit` of the key at `first`, which must itself be below it. Passing a
 * million later versions takes about a hundred hops. */
static inline uint32_t arena_version_below(const uint8_t *arena, uint32_t first, uint32_t limit)
{
    uint32_t version = arena_link(arena, first, LINK_NEWEST);
    while (UNLIKELY(version >= limit)) {
        const uint32_t far = arena_link(arena, version, LINK_SHORTCUT);
        version = far >= limit ? far : arena_link(arena, version, LINK_OLDER);
    }
    return version;
}

#endif
