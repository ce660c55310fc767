#include "engine/memtable/memtable.h"

#include "sst/base/memory.h"
#include "sst/table_filter.h"

/* The capacities on the way to the full one are that divided by powers of this. So a memtable takes
 * at most this many times what it needs, and all that it has outgrown comes to a seventh. */
enum { GROWTH_FACTOR = 8 };

size_t siftkv_memtable_count(const struct memtable *memtable, uint32_t limit)
{
    const uint64_t tally = atomic_load_explicit(&memtable->tally, memory_order_acquire);
    size_t count = (uint32_t)tally;
    for (uint32_t offset = limit; offset < tally >> 32;
         offset = arena_next(memtable_memory(memtable)->arena, offset)) {
        count--;
    }
    return count;
}

size_t siftkv_memtable_bytes(const struct memtable *memtable, uint32_t limit)
{
    return limit == 0 ? 0 : limit + memtable_memory(memtable)->word_count * LOOKUP_BYTES_PER_WORD;
}

/* ---- Finding and adding ---- */

/* The offset of the key's first version plus one, or 0. */
static uint32_t find_key(const struct memtable_memory *memory, siftkv_slice key, uint64_t hash)
{
    uint32_t link = atomic_load_explicit(memtable_bucket(memory, hash), memory_order_acquire);
    while (link > 0 && !keys_equal(arena_key(memory->arena, link - 1), key)) {
        link = arena_link(memory->arena, link - 1, LINK_NEXT_KEY);
    }
    return link;
}

bool siftkv_memtable_find(const struct memtable *memtable, uint32_t limit, siftkv_slice key,
                          uint64_t hash, struct entry *found)
{
    const struct memtable_memory *const memory = memtable_memory(memtable);
    const uint32_t link = find_key(memory, key, hash);
    if (link == 0 || link - 1 >= limit) {
        return false;
    }
    *found = arena_entry(memory->arena, arena_version_below(memory->arena, link - 1, limit));
    return true;
}

/* Tells whether the filter had the hash's bits already. Only one thread writes, so plain loads and
 * stores do, and cost less than atomic updates. */
static inline bool add_to_filter(struct memtable_memory *memory, uint64_t hash)
{
    _Atomic uint64_t *const word = filter_word_in(memory, hash);
    const uint64_t before = atomic_load_explicit(word, memory_order_relaxed);
    uint64_t after = before | UINT64_C(1) << (hash & 63);
    after |= UINT64_C(1) << (hash >> 6 & 63);
    after |= UINT64_C(1) << (hash >> 12 & 63);
    atomic_store_explicit(word, after, memory_order_relaxed);
    return after == before;
}

static inline void add_to_bucket(struct memtable_memory *memory, uint32_t offset, uint64_t hash)
{
    _Atomic uint32_t *const bucket = memtable_bucket(memory, hash);
    arena_set_link(memory->arena, offset, LINK_NEXT_KEY,
                   atomic_load_explicit(bucket, memory_order_relaxed));
    atomic_store_explicit(bucket, offset + 1, memory_order_release);
}

OUT_OF_LINE static void add_prefix(const struct memtable *memtable, struct memtable_memory *memory,
                                   uint32_t offset)
{
    const siftkv_slice key = arena_key(memory->arena, offset);
    if (memtable->prefix_size > 0 && memtable->prefix_size <= key.size) {
        add_to_filter(memory, hash_prefix(key, memtable->prefix_size, memtable->hash_seed));
    }
}

static inline void link_new_key(const struct memtable *memtable, struct memtable_memory *memory,
                                uint32_t offset, uint64_t hash)
{
    add_to_bucket(memory, offset, hash);
    if (UNLIKELY(memtable->prefix_size > 0)) {
        add_prefix(memtable, memory, offset);
    }
}

OUT_OF_LINE static void link_any_key(const struct memtable *memtable,
                                     struct memtable_memory *memory, uint32_t offset, uint64_t hash)
{
    const uint32_t link = find_key(memory, arena_key(memory->arena, offset), hash);
    if (link > 0) {
        arena_overwrite(memory->arena, link - 1, offset);
    } else {
        link_new_key(memtable, memory, offset, hash);
    }
}

void siftkv_memtable_add(struct memtable *memtable, const struct entry *added, uint64_t hash)
{
    memtable->charged += entry_charge(added);
    memtable->tombstone_count += added->is_tombstone;
    if (UNLIKELY(added->key.size >
                 atomic_load_explicit(&memtable->longest_key_size, memory_order_relaxed))) {
        memtable->longest_key_size = added->key.size;
    }
    const uint32_t offset = memtable->used;
    memtable->used = arena_put(memtable_memory(memtable)->arena, offset, added);

    /* The filter spares nearly every new key the search. */
    struct memtable_memory *const memory = memtable_memory(memtable);
    if (add_to_filter(memory, hash)) {
        link_any_key(memtable, memory, offset, hash);
    } else {
        link_new_key(memtable, memory, offset, hash);
    }
    const uint32_t count =
        (uint32_t)atomic_load_explicit(&memtable->tally, memory_order_relaxed) + 1;
    atomic_store_explicit(&memtable->tally, (uint64_t)memtable->used << 32 | count,
                          memory_order_release);
}

void siftkv_memtable_filter_prefixes(struct memtable *memtable, size_t prefix_size)
{
    memtable->prefix_size = prefix_size;
    for (uint32_t offset = 0; offset < memtable->used;) {
        struct memtable_memory *const memory = memtable_memory(memtable);
        add_prefix(memtable, memory, offset);
        offset = arena_next(memory->arena, offset);
    }
}

/* ---- Growing ---- */

static struct memtable_memory *memory_if_any(const struct memtable *memtable)
{
    return memtable->filter ? memtable_memory(memtable) : NULL;
}

static void copy_entries(const struct memtable *memtable, struct memtable_memory *to)
{
    uint8_t *const arena = memcpy(to->arena, memtable_memory(memtable)->arena, memtable->used);
    for (uint32_t offset = 0; offset < memtable->used; offset = arena_next(arena, offset)) {
        if (!arena_is_overwrite(arena, offset)) {
            const siftkv_slice key = arena_key(arena, offset);
            const uint64_t hash = hash_key(key.data, key.size, memtable->hash_seed);
            add_to_filter(to, hash);
            link_new_key(memtable, to, offset, hash);
        }
    }
}

siftkv_status siftkv_memtable_reserve(struct memtable *memtable, size_t charge,
                                      size_t full_capacity)
{
    struct memtable_memory *const outgrown = memory_if_any(memtable);
    const size_t needed = memtable->charged + charge;
    if (outgrown && needed <= memtable->capacity) {
        return SIFTKV_OK;
    }
    size_t capacity = full_capacity;
    while (capacity / GROWTH_FACTOR >= MAX(needed, (size_t)CAPACITY_PER_WORD)) {
        capacity /= GROWTH_FACTOR;
    }
    const size_t word_count = capacity / CAPACITY_PER_WORD + 1;
    const size_t buckets_at = sizeof *outgrown + word_count * sizeof(uint64_t);
    const size_t arena_at = sizeof *outgrown + word_count * LOOKUP_BYTES_PER_WORD;
    uint8_t *const bytes = siftkv_allocate_pages(arena_at + capacity, PAGES_DENSE);
    if (!bytes) {
        return FAIL_NO_MEMORY();
    }
    struct memtable_memory *const memory = (void *)bytes;
    memory->word_count = word_count;
    memory->buckets = (void *)(bytes + buckets_at);
    memory->arena = bytes + arena_at;
    memory->outgrown = outgrown;
    memory->size = arena_at + capacity;
    if (outgrown) {
        copy_entries(memtable, memory);
    }
    atomic_store(&memtable->filter, memory + 1);
    memtable->capacity = capacity; /* last, so that a fork never sees more than there is */
    return SIFTKV_OK;
}

void siftkv_memtable_free(struct memtable *memtable)
{
    siftkv_ordering_release(memtable->orderings);
    for (struct memtable_memory *memory = memory_if_any(memtable); memory;) {
        struct memtable_memory *const outgrown = memory->outgrown;
        siftkv_release_pages(memory, memory->size);
        memory = outgrown;
    }
}

/* ---- Sorting ---- */

/* A reference to the orderings if they reach `limit`, and otherwise NULL. */
static struct ordering *hold_orderings(const struct memtable *memtable, struct sorting_locks *locks,
                                       uint32_t limit)
{
    pthread_rwlock_rdlock(&locks->pointer);
    struct ordering *const held =
        memtable->orderings && memtable->orderings->end >= limit ? memtable->orderings : NULL;
    if (held) {
        add_reference(&held->references);
    }
    pthread_rwlock_unlock(&locks->pointer);
    return held;
}

/* Needs the sorting mutex. */
static siftkv_status order_up_to(struct memtable *memtable, struct sorting_locks *locks,
                                 uint32_t limit)
{
    struct ordering *const known = memtable->orderings;
    if (known && known->end >= limit) {
        return SIFTKV_OK;
    }
    struct ordering *extended = NULL;
    TRY(siftkv_ordering_extend(memtable_memory(memtable)->arena, known, limit, &extended));
    pthread_rwlock_wrlock(&locks->pointer);
    memtable->orderings = extended;
    pthread_rwlock_unlock(&locks->pointer);
    siftkv_ordering_release(known);
    return SIFTKV_OK;
}

siftkv_status siftkv_memtable_iterate(struct memtable *memtable, struct sorting_locks *locks,
                                      uint32_t limit, struct key_range range,
                                      struct iterator *merge)
{
    if (limit == 0) {
        return SIFTKV_OK;
    }
    struct ordering *held = hold_orderings(memtable, locks, limit);
    if (!held) {
        pthread_mutex_lock(&locks->sorting);
        const siftkv_status sorted = order_up_to(memtable, locks, limit);
        pthread_mutex_unlock(&locks->sorting);
        TRY(sorted);
        held = hold_orderings(memtable, locks, limit);
    }
    /* The orderings may reach past `limit`, so the arena that has all their keys is taken last. */
    const siftkv_status status =
        siftkv_ordering_iterate(memtable_memory(memtable)->arena, held, limit, range, merge);
    siftkv_ordering_release(held);
    return status;
}
