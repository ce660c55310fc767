/* What one would use instead of a filter: a hash set with linear probing, two thirds full. A slot
 * holds part of its key's hash, so that a miss almost never touches a key. */
#include "bench/harness/support.h"
#include "bench/sets/set.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { TAG_BITS = 16, TAG_MASK = (1 << TAG_BITS) - 1 };

typedef uint16_t stored_size;
_Static_assert(SIFTKV_MAX_KEY_SIZE <= UINT16_MAX, "a key's size fits in front of it");

typedef struct {
    uint64_t *slots; /* 0 for none, or a key's offset in `bytes` above its tag */
    size_t slot_count;
    char *bytes; /* sizes and keys; each offset is that of a key, so none is 0 */
    size_t used_bytes, capacity;
} exact_set;

static void *create(uint64_t key_count)
{
    exact_set *const self = allocate(1, sizeof *self);
    self->slot_count = key_count + key_count / 2 + 1;
    self->slots = allocate(self->slot_count, sizeof *self->slots);
    return self;
}

static void destroy(void *set)
{
    exact_set *const self = set;
    free(self->slots);
    free(self->bytes);
    free(self);
}

static bool holds(const exact_set *self, uint64_t slot, siftkv_slice key)
{
    const char *const stored = self->bytes + (slot >> TAG_BITS);
    stored_size size;
    memcpy(&size, stored - sizeof size, sizeof size);
    return size == key.size && memcmp(stored, key.data, size) == 0;
}

/* The key's slot, or the empty one where it belongs. */
static inline uint64_t *find(const exact_set *self, siftkv_slice key, uint64_t hash)
{
    size_t index = (hash >> 32) * self->slot_count >> 32;
    for (uint64_t slot; (slot = self->slots[index]) != 0;) {
        if (((slot ^ hash) & TAG_MASK) == 0 && holds(self, slot, key)) {
            break;
        }
        index = index + 1 == self->slot_count ? 0 : index + 1;
    }
    return &self->slots[index];
}

static void add(void *set, siftkv_slice key)
{
    exact_set *const self = set;
    const uint64_t hash = XXH3_64bits(key.data, key.size);
    uint64_t *const slot = find(self, key, hash);
    if (*slot != 0) {
        return;
    }
    const stored_size size = (stored_size)key.size;
    const size_t offset = self->used_bytes + sizeof size;
    if (offset + size > self->capacity) {
        self->capacity = 2 * (offset + size);
        self->bytes = reallocate(self->bytes, self->capacity, 1);
    }
    memcpy(self->bytes + self->used_bytes, &size, sizeof size);
    memcpy(self->bytes + offset, key.data, size);
    self->used_bytes = offset + size;
    *slot = offset << TAG_BITS | (hash & TAG_MASK);
}

static size_t memory_bytes(const void *set)
{
    const exact_set *const self = set;
    return self->slot_count * sizeof *self->slots + self->used_bytes;
}

static size_t test_singly(void *set, const siftkv_slice *keys, size_t count)
{
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        passed += *find(set, keys[i], XXH3_64bits(keys[i].data, keys[i].size)) != 0;
    }
    return passed;
}

const set_kind set_exact = {"hash-set", true,         create,      destroy,
                            add,        memory_bytes, test_singly, NULL};
