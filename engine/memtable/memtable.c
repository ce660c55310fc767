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

size_t siftkv_memtable_count(const memtable *of, uint32_t limit)
{
    const uint64_t tally = atomic_load_explicit(&of->tally, memory_order_acquire);
    size_t count = (uint32_t)tally;
    for (uint32_t offset = limit; offset < tally >> 32; offset = arena_next(of->arena, offset)) {
        count--;
    }
    return count;
}

size_t siftkv_memtable_bytes(const memtable *of, uint32_t limit)
{
    return limit == 0 ? 0 : limit + of->word_count * LOOKUP_BYTES_PER_WORD;
}

static size_t memory_size(const memtable *of)
{
    return of->word_count * LOOKUP_BYTES_PER_WORD + of->capacity;
}

siftkv_status siftkv_memtable_init(memtable *empty, size_t capacity)
{
    *empty = (memtable){.capacity = capacity, .word_count = capacity / CAPACITY_PER_WORD + 1};
    uint8_t *const memory = siftkv_allocate_pages(memory_size(empty), PAGES_DENSE);
    if (!memory) {
        return FAIL_NO_MEMORY();
    }
    empty->filter = (void *)memory;
    empty->buckets = (void *)(memory + empty->word_count * sizeof(uint64_t));
    empty->arena = memory + empty->word_count * LOOKUP_BYTES_PER_WORD;
    return SIFTKV_OK;
}

void siftkv_memtable_free(memtable *freed)
{
    while (freed->ordering_count > 0) {
        siftkv_ordering_release(freed->orderings[--freed->ordering_count]);
    }
    siftkv_release_pages(freed->filter, memory_size(freed));
    freed->filter = NULL;
}

void siftkv_memtable_add(memtable *to, const entry *added, uint64_t hash)
{
    _Atomic uint32_t *const bucket = memtable_bucket(to, hash);
    const uint32_t offset = to->used;
    to->used =
        arena_put(to->arena, offset, atomic_load_explicit(bucket, memory_order_relaxed), added);
    atomic_store_explicit(bucket, offset + 1, memory_order_release);

    /* Only this thread writes, so plain loads and stores do, and cost less than atomic updates. */
    _Atomic uint64_t *const word = &to->filter[memtable_pick(hash, to->word_count)];
    const uint64_t bits = atomic_load_explicit(word, memory_order_relaxed);
    atomic_store_explicit(word, bits | memtable_filter_bits(hash), memory_order_relaxed);
    const uint32_t count = (uint32_t)atomic_load_explicit(&to->tally, memory_order_relaxed) + 1;
    atomic_store_explicit(&to->tally, (uint64_t)to->used << 32 | count, memory_order_release);
    to->charged += entry_charge(added);
    to->deletion_count += added->deleted;
}

bool siftkv_memtable_find(const memtable *in, uint32_t limit, siftkv_slice key, uint64_t hash,
                          entry *found)
{
    uint32_t link = atomic_load_explicit(memtable_bucket(in, hash), memory_order_acquire);
    for (; link > 0; link = arena_link(in->arena, link - 1)) {
        *found = arena_entry(in->arena, link - 1);
        if (link - 1 < limit && keys_equal(found->key, key)) {
            return true;
        }
    }
    return false;
}

/* Sorts the entries up to `limit` that are not yet in an ordering. Small orderings before them are
 * sorted again with them, like the carries of a binary counter, so that there are always few. */
static siftkv_status order_up_to(memtable *of, uint32_t limit)
{
    size_t kept = of->ordering_count;
    uint32_t start = kept > 0 ? of->orderings[kept - 1]->end : 0;
    if (start >= limit) {
        return SIFTKV_OK;
    }
    while (kept > 0 && (start - of->orderings[kept - 1]->start) / 2 <= limit - start) {
        start = of->orderings[--kept]->start;
    }
    while (of->ordering_count > kept) {
        siftkv_ordering_release(of->orderings[--of->ordering_count]);
    }
    TRY(siftkv_ordering_make(of->arena, start, limit, &of->orderings[kept]));
    of->ordering_count++;
    return SIFTKV_OK;
}

static siftkv_status add_orderings(memtable *of, uint32_t limit, key_range range, iterator *merge)
{
    TRY(order_up_to(of, limit));
    for (size_t i = of->ordering_count; i-- > 0;) {
        if (of->orderings[i]->start < limit) {
            iterator *entries = NULL;
            TRY(siftkv_ordering_iterate(of->orderings[i], limit, range, &entries));
            TRY(siftkv_merge_add(merge, entries));
        }
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_memtable_iterate(memtable *over, pthread_mutex_t *sorting, uint32_t limit,
                                      key_range range, iterator *merge)
{
    pthread_mutex_lock(sorting);
    const siftkv_status status = add_orderings(over, limit, range, merge);
    pthread_mutex_unlock(sorting);
    return status;
}
