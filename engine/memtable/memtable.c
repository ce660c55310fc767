#include "engine/memtable/memtable.h"

#include "sst/base/memory.h"
#include "sst/merge.h"

/* With 16-byte keys that is 12 filter bits an entry for empty values, and more for longer ones. */
enum { CAPACITY_PER_WORD = 256 };
enum { LOOKUP_BYTES_PER_WORD = sizeof(uint64_t) + BUCKETS_PER_WORD * sizeof(uint32_t) };

size_t siftkv_memtable_capacity_within(size_t bytes)
{
    return bytes * CAPACITY_PER_WORD / (CAPACITY_PER_WORD + LOOKUP_BYTES_PER_WORD);
}

size_t siftkv_memtable_count(const struct memtable *memtable, uint32_t limit)
{
    const uint64_t tally = atomic_load_explicit(&memtable->tally, memory_order_acquire);
    size_t count = (uint32_t)tally;
    for (uint32_t offset = limit; offset < tally >> 32;
         offset = arena_next(memtable->arena, offset)) {
        count--;
    }
    return count;
}

size_t siftkv_memtable_bytes(const struct memtable *memtable, uint32_t limit)
{
    return limit == 0 ? 0 : limit + memtable->word_count * LOOKUP_BYTES_PER_WORD;
}

static size_t memory_size(const struct memtable *memtable)
{
    return memtable->word_count * LOOKUP_BYTES_PER_WORD + memtable->capacity;
}

siftkv_status siftkv_memtable_init(struct memtable *memtable, size_t capacity)
{
    *memtable =
        (struct memtable){.capacity = capacity, .word_count = capacity / CAPACITY_PER_WORD + 1};
    uint8_t *const memory = siftkv_allocate_pages(memory_size(memtable), PAGES_DENSE);
    if (!memory) {
        return FAIL_NO_MEMORY();
    }
    memtable->filter = (void *)memory;
    memtable->buckets = (void *)(memory + memtable->word_count * sizeof(uint64_t));
    memtable->arena = memory + memtable->word_count * LOOKUP_BYTES_PER_WORD;
    return SIFTKV_OK;
}

void siftkv_memtable_free(struct memtable *memtable)
{
    while (memtable->ordering_count > 0) {
        siftkv_ordering_release(memtable->orderings[--memtable->ordering_count]);
    }
    siftkv_release_pages(memtable->filter, memory_size(memtable));
    memtable->filter = NULL;
}

void siftkv_memtable_add(struct memtable *memtable, const struct entry *added, uint64_t hash)
{
    _Atomic uint32_t *const bucket = memtable_bucket(memtable, hash);
    const uint32_t offset = memtable->used;
    memtable->used = arena_put(memtable->arena, offset,
                               atomic_load_explicit(bucket, memory_order_relaxed), added);
    atomic_store_explicit(bucket, offset + 1, memory_order_release);
    memtable_add_to_filter(memtable, hash);
    const uint32_t count =
        (uint32_t)atomic_load_explicit(&memtable->tally, memory_order_relaxed) + 1;
    atomic_store_explicit(&memtable->tally, (uint64_t)memtable->used << 32 | count,
                          memory_order_release);
    memtable->charged += entry_charge(added);
    memtable->tombstone_count += added->is_tombstone;
}

bool siftkv_memtable_find(const struct memtable *memtable, uint32_t limit, siftkv_slice key,
                          uint64_t hash, struct entry *found)
{
    uint32_t link = atomic_load_explicit(memtable_bucket(memtable, hash), memory_order_acquire);
    for (; link > 0; link = arena_link(memtable->arena, link - 1)) {
        *found = arena_entry(memtable->arena, link - 1);
        if (link - 1 < limit && keys_equal(found->key, key)) {
            return true;
        }
    }
    return false;
}

/* Sorts the entries up to `limit` that are not yet in an ordering. Small orderings before them are
 * sorted again with them, like the carries of a binary counter, so that there are always few. */
static siftkv_status order_up_to(struct memtable *memtable, uint32_t limit)
{
    size_t kept = memtable->ordering_count;
    uint32_t start = kept > 0 ? memtable->orderings[kept - 1]->end : 0;
    if (start >= limit) {
        return SIFTKV_OK;
    }
    while (kept > 0 && (start - memtable->orderings[kept - 1]->start) / 2 <= limit - start) {
        start = memtable->orderings[--kept]->start;
    }
    while (memtable->ordering_count > kept) {
        siftkv_ordering_release(memtable->orderings[--memtable->ordering_count]);
    }
    TRY(siftkv_ordering_make(memtable->arena, start, limit, &memtable->orderings[kept]));
    memtable->ordering_count++;
    return SIFTKV_OK;
}

static siftkv_status add_orderings(struct memtable *memtable, uint32_t limit,
                                   struct key_range range, struct iterator *merge)
{
    TRY(order_up_to(memtable, limit));
    for (size_t i = memtable->ordering_count; i-- > 0;) {
        if (memtable->orderings[i]->start < limit) {
            struct iterator *entries = NULL;
            TRY(siftkv_ordering_iterate(memtable->orderings[i], limit, range, &entries));
            TRY(siftkv_merge_add(merge, entries));
        }
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_memtable_iterate(struct memtable *memtable, pthread_mutex_t *sorting,
                                      uint32_t limit, struct key_range range,
                                      struct iterator *merge)
{
    pthread_mutex_lock(sorting);
    const siftkv_status status = add_orderings(memtable, limit, range, merge);
    pthread_mutex_unlock(sorting);
    return status;
}
