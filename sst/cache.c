#include "sst/cache.h"

#include <pthread.h>
#include <stdatomic.h>

#include "sst/base/memory.h"

enum {
    WAY_COUNT = 7,
    BUDGET_PER_BUCKET = 8 << 10, /* at most; so even the smallest blocks seldom overfill one */
    LANE_COUNT = 16,
    /* Emptying a segment should lose little of the cache, and a huge page is large enough. */
    WANTED_SEGMENT_COUNT = 32,
    SMALLEST_SEGMENT_BITS = 13,
    LARGEST_SEGMENT_BITS = 21,
    SMALLEST_BUDGET = 16 << 10,
    /* Defragmenting copies a segment. It must free one part in this many to be preferred ... */
    GAIN_BEFORE_GROWING = 2,  /* ... to taking more memory, */
    GAIN_BEFORE_EVICTING = 64 /* ... and to an eviction */
};

/* A block's position is in cache lines from the start of the first segment, and has 32 bits. */
#define LARGEST_BUDGET ((size_t)CACHE_LINE_SIZE << 32)

struct misses {
    _Alignas(uint64_t) uint16_t marks[3]; /* from the tags of the last ones, newest first */
    uint16_t repeat_count;
};

/* One cache line. */
struct bucket {
    _Atomic uint64_t ways[WAY_COUNT]; /* 0, or a tag in the high half and a position in the low */
    _Atomic struct misses misses;
};

struct segment {
    _Atomic(uint8_t *) bytes; /* NULL while it has no memory */
    uint32_t used_size;       /* from the start, by blocks that may since have been dropped */
    uint32_t live_size;       /* by those that a bucket still names */
};

struct block_cache {
    struct bucket *buckets;
    struct segment *segments;
    _Atomic uint32_t *pins; /* for each lane a row, with a count for each segment */
    size_t bucket_count, segment_count, row_size;
    size_t own_size; /* of all but the segments' bytes */
    unsigned segment_bits;
    atomic_bool is_full;

    /* The mutex guards these, the segments' sizes and all changes to the ways. */
    _Alignas(CACHE_LINE_SIZE) pthread_mutex_t mutex;
    size_t filling, next_victim; /* numbers of segments */
    _Atomic size_t taken_count;  /* of the segments that have memory */
    _Atomic size_t live_size;    /* of all segments */
};

/* A source's identity is random, and its blocks take buckets in a row from there. So a small store
 * touches little of a large table. */
static inline uint64_t address_of(struct block_name name)
{
    return name.source->identity + name.number;
}

static inline struct bucket *bucket_of(const struct block_cache *cache, struct block_name name)
{
    return &cache->buckets[address_of(name) & (cache->bucket_count - 1)];
}

/* Never 0, nor is its mark. */
static inline uint64_t tag_of(struct block_name name)
{
    return address_of(name) * UINT64_C(0x9E3779B97F4A7C15) >> 32 | 1;
}

/* The way with the name's tag, and in `*seen` what it held; NULL if none has it. A bucket never has
 * a tag twice. */
static inline _Atomic uint64_t *find_way(const struct block_cache *cache, struct block_name name,
                                         uint64_t *seen)
{
    struct bucket *const bucket = bucket_of(cache, name);
    const uint64_t tag = tag_of(name);
    for (size_t i = 0; i < WAY_COUNT; i++) {
        *seen = atomic_load_explicit(&bucket->ways[i], memory_order_relaxed);
        if (*seen >> 32 == tag) {
            return &bucket->ways[i];
        }
    }
    return NULL;
}

static inline size_t offset_in(uint64_t way)
{
    return (size_t)(uint32_t)way * CACHE_LINE_SIZE;
}

static inline struct cached_block *block_in(const struct block_cache *cache, uint64_t way)
{
    const size_t offset = offset_in(way);
    uint8_t *const bytes = atomic_load_explicit(
        &cache->segments[offset >> cache->segment_bits].bytes, memory_order_relaxed);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): for a prefetch, `bytes` may be NULL */
    return (void *)((uintptr_t)bytes + (offset & (((size_t)1 << cache->segment_bits) - 1)));
}

static inline bool has_name(const struct cached_block *block, struct block_name name)
{
    return block->name.source == name.source && block->name.number == name.number;
}

static inline _Atomic uint32_t *pin_count(struct cache_access access, size_t segment_number)
{
    return &access.cache->pins[access.lane % LANE_COUNT * access.cache->row_size + segment_number];
}

/* ---- Reading ---- */

/* The guide, and the first key after it. With no pin the segment may be gone, but a prefetch of any
 * address is harmless. */
PREFETCHER prefetch_block(const struct block_cache *cache, uint64_t way)
{
    prefetch_bytes((const void *)block_in(cache, way), sizeof(struct cached_block));
}

/* A reader pins and then looks at the way again. A thread that changes a segment clears its ways
 * and then looks at the pins. All four are sequentially consistent, so one sees the other. */
struct cached_block *siftkv_cache_pin(struct cache_access access, struct block_name name)
{
    uint64_t seen = 0;
    _Atomic uint64_t *const way = find_way(access.cache, name, &seen);
    if (!way) {
        return NULL;
    }
    prefetch_block(access.cache, seen);
    _Atomic uint32_t *const pins = pin_count(access, offset_in(seen) >> access.cache->segment_bits);
    atomic_fetch_add(pins, 1);
    if (atomic_load(way) == seen) {
        struct cached_block *const block = block_in(access.cache, seen);
        if (has_name(block, name)) {
            return block;
        }
    }
    atomic_fetch_sub(pins, 1);
    return NULL;
}

void siftkv_cache_unpin(struct cache_access access, const struct cached_block *block)
{
    atomic_fetch_sub_explicit(pin_count(access, block->segment_number), 1, memory_order_release);
}

void siftkv_cache_prefetch_buckets(const struct block_cache *cache, struct block_name first,
                                   size_t count)
{
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(bucket_of(cache, (struct block_name){first.source, first.number + i}));
    }
}

void siftkv_cache_prefetch_block(const struct block_cache *cache, struct block_name name)
{
    uint64_t seen = 0;
    if (find_way(cache, name, &seen)) {
        prefetch_block(cache, seen);
    }
}

size_t siftkv_cache_bytes(const struct block_cache *cache)
{
    return cache ? cache->own_size + (cache->taken_count << cache->segment_bits) : 0;
}

size_t siftkv_cache_live_bytes(const struct block_cache *cache)
{
    return cache->live_size;
}

size_t siftkv_cache_capacity(const struct block_cache *cache)
{
    return cache->segment_count << cache->segment_bits;
}

/* ---- Changing, under the mutex ---- */

static size_t segment_size(const struct block_cache *cache)
{
    return (size_t)1 << cache->segment_bits;
}

static uint32_t room_for(size_t payload_size)
{
    return (uint32_t)round_up(offsetof(struct cached_block, payload) + payload_size,
                              CACHE_LINE_SIZE);
}

static uint32_t room_of(const struct cached_block *block)
{
    return room_for(block->guide.entries_size +
                    ((size_t)block->guide.restart_count + 1) * BLOCK_RESTART_BYTES);
}

static void clear_way(struct block_cache *cache, _Atomic uint64_t *way)
{
    struct cached_block *const block = block_in(cache, atomic_exchange(way, 0));
    block->way = NULL;
    cache->segments[block->segment_number].live_size -= room_of(block);
    cache->live_size -= room_of(block);
}

static void drop(struct block_cache *cache, struct block_name name)
{
    uint64_t seen = 0;
    _Atomic uint64_t *const way = find_way(cache, name, &seen);
    if (way && has_name(block_in(cache, seen), name)) {
        clear_way(cache, way);
    }
}

/* Lets readers find the block that lies at this offset of its segment. */
static void publish(const struct block_cache *cache, const struct cached_block *block, size_t at)
{
    const size_t offset = ((size_t)block->segment_number << cache->segment_bits) + at;
    atomic_store_explicit(block->way, tag_of(block->name) << 32 | offset / CACHE_LINE_SIZE,
                          memory_order_release);
}

static bool is_pinned(struct block_cache *cache, size_t number)
{
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (atomic_load(pin_count((struct cache_access){.cache = cache, .lane = lane}, number)) >
            0) {
            return true;
        }
    }
    return false;
}

/* False if a reader is in the way. One that comes in halfway leaves the segment with no blocks that
 * can be found, until the next try. */
static bool try_emptying(struct block_cache *cache, size_t number)
{
    struct segment *const segment = &cache->segments[number];
    if (is_pinned(cache, number)) {
        return false;
    }
    for (size_t at = 0; segment->live_size > 0;) {
        const struct cached_block *const block = (void *)(segment->bytes + at);
        if (block->way) {
            clear_way(cache, block->way);
        }
        at += room_of(block);
    }
    if (is_pinned(cache, number)) {
        return false;
    }
    segment->used_size = 0;
    return true;
}

/* Slides a segment's live blocks to its start, and hides them from readers meanwhile. False if a
 * reader is in the way, and then they come back where they were. */
static bool try_defragmenting(struct block_cache *cache, size_t number)
{
    struct segment *const segment = &cache->segments[number];
    uint8_t *const bytes = segment->bytes;
    for (size_t at = 0; at < segment->used_size;) {
        const struct cached_block *const block = (void *)(bytes + at);
        if (block->way) {
            atomic_store(block->way, 0);
        }
        at += room_of(block);
    }
    const bool may_move = !is_pinned(cache, number);
    for (size_t at = 0, packed_size = 0, room; at < segment->used_size; at += room) {
        const struct cached_block *const block = (void *)(bytes + at);
        room = room_of(block);
        if (block->way) {
            const size_t to = may_move ? packed_size : at;
            publish(cache, to == at ? block : memmove(bytes + to, block, room), to);
            packed_size += room;
        }
    }
    segment->used_size = may_move ? segment->live_size : segment->used_size;
    return may_move;
}

static void count_taken(struct block_cache *cache, size_t count)
{
    cache->taken_count = count;
    cache->is_full = false;
}

/* Each of these three finds a segment to go on filling, or returns false. */

static bool reuse_holes(struct block_cache *cache, size_t room, size_t gain)
{
    size_t best = SIZE_MAX;
    size_t most_live_size = segment_size(cache) - MAX(room, segment_size(cache) / gain);
    for (size_t number = 0; number < cache->segment_count; number++) {
        const struct segment *const segment = &cache->segments[number];
        if (segment->bytes && segment->live_size <= most_live_size && !is_pinned(cache, number)) {
            best = number;
            most_live_size = segment->live_size;
        }
    }
    if (best == SIZE_MAX || !try_defragmenting(cache, best)) {
        return false;
    }
    cache->filling = best;
    return true;
}

static bool grow(struct block_cache *cache)
{
    if (cache->taken_count == cache->segment_count) {
        return false;
    }
    size_t number = 0;
    while (cache->segments[number].bytes) {
        number++;
    }
    cache->segments[number].bytes = siftkv_allocate_pages(segment_size(cache), PAGES_LASTING);
    if (!cache->segments[number].bytes) {
        return false;
    }
    count_taken(cache, cache->taken_count + 1);
    cache->filling = number;
    return true;
}

static bool evict(struct block_cache *cache)
{
    const size_t victim = cache->next_victim;
    cache->next_victim = (victim + 1) % cache->segment_count;
    if (!cache->segments[victim].bytes || !try_emptying(cache, victim)) {
        return false;
    }
    cache->filling = victim;
    return true;
}

static bool make_room(struct block_cache *cache, size_t room, bool insists)
{
    const struct segment *const segment = &cache->segments[cache->filling];
    if ((segment->bytes && segment->used_size + room <= segment_size(cache)) ||
        reuse_holes(cache, room, GAIN_BEFORE_GROWING) || grow(cache) ||
        reuse_holes(cache, room, GAIN_BEFORE_EVICTING)) {
        return true;
    }
    /* A block that was let in because there seemed to be room has not earned the place of others.
     */
    return (atomic_exchange(&cache->is_full, true) || insists) && evict(cache);
}

/* A way that is free or, for a block that has earned it, one that is made so. Otherwise NULL. */
static _Atomic uint64_t *take_way(struct block_cache *cache, struct block_name name, bool may_evict)
{
    struct bucket *const bucket = bucket_of(cache, name);
    for (size_t i = 0; i < WAY_COUNT; i++) {
        if (bucket->ways[i] == 0) {
            return &bucket->ways[i];
        }
    }
    if (!may_evict) {
        return NULL;
    }
    _Atomic uint64_t *const way = &bucket->ways[tag_of(name) % WAY_COUNT];
    clear_way(cache, way);
    return way;
}

static bool keep(struct cache_access access, struct block_name name,
                 const struct block_reader *block, bool may_evict)
{
    struct block_cache *const cache = access.cache;
    const siftkv_slice payload = block_payload(block);
    const uint32_t room = room_for(payload.size);
    uint64_t seen = 0;
    if (room > segment_size(cache) || find_way(cache, name, &seen) ||
        !make_room(cache, room, access.insists)) {
        return false;
    }
    struct segment *const segment = &cache->segments[cache->filling];
    struct cached_block *const copy = (void *)(segment->bytes + segment->used_size);
    copy->way = take_way(cache, name, may_evict);
    if (!copy->way || siftkv_block_make_guide(block, &copy->guide) != SIFTKV_OK) {
        return false;
    }
    copy->name = name;
    atomic_init(&copy->hits, 0);
    copy->hit_scale = (uint32_t)((64 << 16) / (block->entries_size + 1));
    copy->segment_number = (uint32_t)cache->filling;
    memcpy(copy->payload, payload.data, payload.size);
    publish(cache, copy, segment->used_size);
    segment->used_size += room;
    segment->live_size += room;
    cache->live_size += room;
    return true;
}

/* Notes a miss, and tells whether the block has earned the place of others. It has if it is among
 * the last three misses of its bucket twice. Among evenly drawn keys, being there once happens by
 * chance too often to pay for the copy, so only every fourth such block gets in. Threads that race
 * here may lose a mark, which only puts off an admission. */
static bool earns_place(struct block_cache *cache, struct block_name name)
{
    struct bucket *const bucket = bucket_of(cache, name);
    struct misses last = atomic_load_explicit(&bucket->misses, memory_order_relaxed);
    const uint16_t mark = (uint16_t)tag_of(name);
    const int seen_count =
        (last.marks[0] == mark) + (last.marks[1] == mark) + (last.marks[2] == mark);
    last = (struct misses){{mark, last.marks[0], last.marks[1]},
                           (uint16_t)(last.repeat_count + (seen_count == 1))};
    atomic_store_explicit(&bucket->misses, last, memory_order_relaxed);
    return seen_count > 1 || (seen_count == 1 && last.repeat_count % 4 == 0);
}

bool siftkv_cache_offer(struct cache_access access, struct block_name name,
                        const struct block_reader *block)
{
    struct block_cache *const cache = access.cache;
    const bool may_evict = access.insists || earns_place(cache, name);
    if ((!may_evict && atomic_load_explicit(&cache->is_full, memory_order_relaxed)) ||
        block_payload(block).size > LARGEST_SHARED_BLOCK ||
        (access.insists ? pthread_mutex_lock : pthread_mutex_trylock)(&cache->mutex) != 0) {
        return false;
    }
    const bool is_kept = keep(access, name, block, may_evict);
    pthread_mutex_unlock(&cache->mutex);
    return is_kept;
}

void siftkv_cache_retire(struct block_cache *cache, struct block_name name)
{
    if (2 * cache->taken_count > cache->segment_count) {
        pthread_mutex_lock(&cache->mutex);
        drop(cache, name);
        pthread_mutex_unlock(&cache->mutex);
    }
}

void siftkv_cache_forget(struct block_cache *cache, const struct source *source, size_t block_count)
{
    pthread_mutex_lock(&cache->mutex);
    for (struct block_name name = {source, 0}; name.number < block_count; name.number++) {
        drop(cache, name);
    }
    cache->is_full = false;
    for (size_t number = 0; number < cache->segment_count; number++) {
        struct segment *const segment = &cache->segments[number];
        if (segment->bytes && segment->live_size == 0 && try_emptying(cache, number)) {
            siftkv_release_pages(atomic_exchange(&segment->bytes, NULL), segment_size(cache));
            count_taken(cache, cache->taken_count - 1);
        }
    }
    pthread_mutex_unlock(&cache->mutex);
}

void siftkv_cache_lock(struct block_cache *cache)
{
    if (cache) {
        pthread_mutex_lock(&cache->mutex);
    }
}

void siftkv_cache_unlock(struct block_cache *cache)
{
    if (cache) {
        pthread_mutex_unlock(&cache->mutex);
    }
}

/* ---- Making and freeing ---- */

siftkv_status siftkv_cache_new(size_t budget, struct block_cache **made)
{
    *made = NULL;
    if (budget < SMALLEST_BUDGET) {
        return SIFTKV_OK;
    }
    budget = MIN(budget, LARGEST_BUDGET);
    unsigned segment_bits = LARGEST_SEGMENT_BITS;
    while (segment_bits > SMALLEST_SEGMENT_BITS && budget >> segment_bits < WANTED_SEGMENT_COUNT) {
        segment_bits--;
    }
    size_t bucket_count = 1;
    while (bucket_count * BUDGET_PER_BUCKET < budget) {
        bucket_count *= 2;
    }
    const size_t row_size = round_up(budget >> segment_bits, CACHE_LINE_SIZE / sizeof(uint32_t));
    const size_t own_size = sizeof(struct block_cache) + bucket_count * sizeof(struct bucket) +
                            row_size * (LANE_COUNT * sizeof(uint32_t) + sizeof(struct segment));
    struct block_cache *const cache = siftkv_allocate_pages(own_size, PAGES_DENSE);
    if (!cache) {
        return FAIL_NO_MEMORY();
    }
    *cache = (struct block_cache){.buckets = (void *)(cache + 1),
                                  .bucket_count = bucket_count,
                                  .segment_count = (budget - own_size) >> segment_bits,
                                  .row_size = row_size,
                                  .segment_bits = segment_bits,
                                  .own_size = own_size,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER};
    cache->segments = (void *)(cache->buckets + bucket_count);
    cache->pins = (void *)(cache->segments + row_size);
    *made = cache;
    return SIFTKV_OK;
}

void siftkv_cache_free(struct block_cache *cache)
{
    if (cache) {
        for (size_t number = 0; number < cache->segment_count; number++) {
            siftkv_release_pages(cache->segments[number].bytes, segment_size(cache));
        }
        siftkv_release_pages(cache, cache->own_size);
    }
}
