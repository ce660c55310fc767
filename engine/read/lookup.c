/* The path of a miss. It hashes the key once, finds the candidate tables with one search, and tests
 * one cache line for each. It makes no allocation, system call or write to shared memory. A key
 * that any filter passes goes on to search.c. */
#include "engine/read/lookup.h"

#include "engine/read/search.h"
#include "filter/blocked_vector.h"
#include "filter/hash.h"

#define INLINE __attribute__((always_inline)) static inline

enum { STAGE_SIZE = MAX_FETCH_COUNT };

/* All that the filters need to know of a key. */
typedef struct {
    uint64_t hash;
    table *const *next; /* its candidates */
} query;

INLINE query make_query(const view *in, siftkv_slice key)
{
    return (query){hash_key(key.data, key.size, in->remembered.hash_seed),
                   view_candidates(in, key)};
}

PREFETCHER prefetch_filters(const moment *at, query of)
{
    if (mark_limit(at->mark) > 0) {
        __builtin_prefetch(memtable_filter_word(&at->files->logs[0]->entries, of.hash));
    }
    for (table *const *next = of.next; *next; next++) {
        const uint8_t *const blocks = atomic_load_explicit(&(*next)->filter, memory_order_relaxed);
        if (blocks) {
            __builtin_prefetch(blocks + blocked_locate(&(*next)->info.filter, of.hash).offset);
        }
    }
}

/* Where most keys are found, the CPU guesses that a filter will pass, and gets here while it still
 * waits for the filter's line. The wait for the index then overlaps with that one. */
PREFETCHER prefetch_indexes(query of, siftkv_slice key)
{
    for (table *const *next = of.next; *next; next++) {
        table_prefetch_index(*next, key);
    }
}

/* Whether every filter says "not here". No branch depends on a filter's bits until the end, so the
 * cache misses of all the tests overlap. */
INLINE bool is_ruled_out(const moment *at, query of, uint64_t *rejection_count,
                         blocked_test_fn test)
{
    const view *const files = at->files;
    bool may_be_there = false;
    table *const *next = of.next;
    for (; *next; next++) {
        const uint8_t *const blocks = atomic_load_explicit(&(*next)->filter, memory_order_acquire);
        if (!blocks) {
            return false;
        }
        const blocked_shape *const shape = &(*next)->info.filter;
        const blocked_spot spot = blocked_locate(shape, of.hash);
        may_be_there |= test(blocks + spot.offset, spot.pattern, shape->probe_count);
    }
    if (mark_limit(at->mark) > 0) {
        may_be_there |= memtable_may_hold(&files->logs[0]->entries, of.hash);
    }
    if (files->log_count > 1) {
        may_be_there |= memtable_may_hold(&files->logs[1]->entries, of.hash);
    }
    if (may_be_there) {
        return false;
    }
    *rejection_count += (uint64_t)(next - of.next);
    return true;
}

INLINE bool uses_filters(const siftkv *db)
{
    return atomic_load_explicit(&db->shared->uses_filters, memory_order_relaxed);
}

/* A miss waits for memory once, and the CPU can start on the next lookup's wait only if few
 * instructions lie between the two. So short keys first get this try, which calls nothing. It gives
 * up on all that is not a plain miss, errors included. */
INLINE bool misses_quickly(const siftkv *db, siftkv_slice key, blocked_test_fn test)
{
    const uint32_t thread_number = siftkv_thread_number;
    if (UNLIKELY(thread_number == 0) || UNLIKELY(!key.data) || UNLIKELY(!uses_filters(db)) ||
        UNLIKELY(!atomic_load_explicit(&db->current, memory_order_relaxed))) {
        return false;
    }
    reader_slot *const slot = &db->shared->slots[thread_number];
    const moment at = begin_visit(db, slot);
    size_t rank = 0;
    if (UNLIKELY(!fences_rank_quickly(&at.files->segments, key, &rank))) {
        end_visit(slot);
        return false;
    }
    const query asked = {hash_key(key.data, key.size, at.files->remembered.hash_seed),
                         at.files->candidates + rank * at.files->row_size};
    uint64_t rejection_count = 0;
    if (UNLIKELY(!is_ruled_out(&at, asked, &rejection_count, test))) {
        prefetch_indexes(asked, key);
        end_visit(slot);
        return false;
    }
    count_up(&slot->filter_rejections, rejection_count);
    count_up(&slot->lookups, 1);
    end_visit(slot);
    return true;
}

INLINE siftkv_status look_up_one(const siftkv *db, siftkv_slice key, bool *found,
                                 siftkv_buffer *value, blocked_test_fn test)
{
    reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    TRY(check_slice(key));
    const moment at = begin_visit(db, slot);
    const query asked = make_query(at.files, key);
    uint64_t rejection_count = 0;
    siftkv_status status = SIFTKV_OK;
    if (__builtin_expect(uses_filters(db) && is_ruled_out(&at, asked, &rejection_count, test), 1)) {
        *found = false;
        count_up(&slot->filter_rejections, rejection_count);
    } else {
        prefetch_indexes(asked, key);
        /* Copies, so that the originals can stay in registers. */
        search exact = {key, asked.hash, asked.next, value, found};
        status = siftkv_search_all(db->shared, &(moment){at.files, at.mark}, slot, &exact, 1);
    }
    count_up(&slot->lookups, 1);
    end_visit(slot);
    return status;
}

typedef struct {
    const siftkv *db;
    moment at;
    reader_slot *slot;
    const siftkv_slice *keys;
    size_t count; /* at most STAGE_SIZE */
    bool *found;
    siftkv_buffer *values;
} stage;

/* Each step runs over all the keys before the next, so that their cache misses overlap too. */
INLINE siftkv_status look_up_stage(stage of, blocked_test_fn test)
{
    query queries[STAGE_SIZE];
    for (size_t i = 0; i < of.count; i++) {
        TRY(check_slice(of.keys[i]));
        const query asked = make_query(of.at.files, of.keys[i]);
        prefetch_filters(&of.at, asked);
        queries[i] = asked;
    }
    const bool asks_filters = uses_filters(of.db);
    uint64_t rejection_count = 0;
    search searches[STAGE_SIZE];
    size_t open_count = 0;
    for (size_t i = 0; i < of.count; i++) {
        of.found[i] = false;
        if (!asks_filters || !is_ruled_out(&of.at, queries[i], &rejection_count, test)) {
            prefetch_indexes(queries[i], of.keys[i]);
            searches[open_count++] = (search){of.keys[i], queries[i].hash, queries[i].next,
                                              of.values ? &of.values[i] : NULL, &of.found[i]};
        }
    }
    count_up(&of.slot->lookups, of.count);
    count_up(&of.slot->filter_rejections, rejection_count);
    return siftkv_search_all(of.db->shared, &(moment){of.at.files, of.at.mark}, of.slot, searches,
                             open_count);
}

/* Both are compiled once for each probe, which is then inlined in them. */

OUT_OF_LINE static siftkv_status one_portable(const siftkv *db, siftkv_slice key, bool *found,
                                              siftkv_buffer *value)
{
    return look_up_one(db, key, found, value, blocked_test_portable);
}

BLOCKED_VECTOR_TARGET __attribute__((flatten, noinline)) static siftkv_status
one_vector(const siftkv *db, siftkv_slice key, bool *found, siftkv_buffer *value)
{
    return look_up_one(db, key, found, value, blocked_test_vector);
}

static siftkv_status stage_portable(const stage *of)
{
    return look_up_stage(*of, blocked_test_portable);
}

BLOCKED_VECTOR_TARGET __attribute__((flatten)) static siftkv_status stage_vector(const stage *of)
{
    return look_up_stage(*of, blocked_test_vector);
}

const char *siftkv_probe_path(void)
{
    return blocked_has_vector() ? BLOCKED_VECTOR_NAME : "portable";
}

INLINE siftkv_status look_up(const siftkv *db, siftkv_slice key, bool *found, siftkv_buffer *value)
{
    return (blocked_has_vector() ? one_vector : one_portable)(db, key, found, value);
}

OUT_OF_LINE static siftkv_status get(const siftkv *db, siftkv_slice key, siftkv_buffer *value)
{
    bool found = false;
    TRY(look_up(db, key, &found, value));
    return found ? SIFTKV_OK : SIFTKV_NOT_FOUND;
}

#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())

BLOCKED_VECTOR_TARGET __attribute__((flatten)) static siftkv_status
has_short(const siftkv *db, siftkv_slice key, bool *found)
{
    ASSUME(key.size <= LONGEST_SHORT_KEY);
    *found = false;
    return misses_quickly(db, key, blocked_test_vector) ? SIFTKV_OK
                                                        : one_vector(db, key, found, NULL);
}

BLOCKED_VECTOR_TARGET __attribute__((flatten)) static siftkv_status
get_short(const siftkv *db, siftkv_slice key, siftkv_buffer *value)
{
    ASSUME(key.size <= LONGEST_SHORT_KEY);
    return misses_quickly(db, key, blocked_test_vector) ? SIFTKV_NOT_FOUND : get(db, key, value);
}

INLINE bool may_try_quickly(const siftkv *db, siftkv_slice key)
{
    return !UNLIKELY(!db) && key.size <= LONGEST_SHORT_KEY && blocked_has_vector();
}

siftkv_status siftkv_has(siftkv *db, siftkv_slice key, bool *found)
{
    REQUIRE(found);
    return may_try_quickly(db, key) ? has_short(db, key, found) : look_up(db, key, found, NULL);
}

siftkv_status siftkv_get(siftkv *db, siftkv_slice key, siftkv_buffer *value)
{
    REQUIRE(value);
    return may_try_quickly(db, key) ? get_short(db, key, value) : get(db, key, value);
}

siftkv_status siftkv_lookup_at(const siftkv *db, const moment *at, const siftkv_slice *keys,
                               size_t count, bool *found, siftkv_buffer *values)
{
    reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    for (size_t done = 0; done < count; done += STAGE_SIZE) {
        stage next = {db,   *at, slot, keys + done, MIN(count - done, (size_t)STAGE_SIZE),
                      NULL, NULL};
        next.found = found + done;
        next.values = values ? values + done : NULL;
        TRY(blocked_has_vector() ? stage_vector(&next) : stage_portable(&next));
    }
    return SIFTKV_OK;
}

static siftkv_status look_up_many(const siftkv *db, const siftkv_slice *keys, size_t count,
                                  bool *found, siftkv_buffer *values)
{
    enum { LONGEST_VISIT = 16 * STAGE_SIZE };
    if (count > 0) {
        REQUIRE(keys);
        REQUIRE(found);
    }
    reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    const moment at = begin_visit(db, slot);
    /* A long visit would hold up a flush, so a long call pays for a reference. */
    const bool is_long = count > LONGEST_VISIT;
    if (is_long) {
        add_reference(&at.files->references);
        end_visit(slot);
    }
    const siftkv_status status = siftkv_lookup_at(db, &at, keys, count, found, values);
    if (is_long) {
        siftkv_view_release(at.files);
    } else {
        end_visit(slot);
    }
    return status;
}

siftkv_status siftkv_has_many(siftkv *db, const siftkv_slice *keys, size_t count, bool *found)
{
    return look_up_many(db, keys, count, found, NULL);
}

siftkv_status siftkv_get_many(siftkv *db, const siftkv_slice *keys, size_t count, bool *found,
                              siftkv_buffer *values)
{
    if (count > 0) {
        REQUIRE(values);
    }
    return look_up_many(db, keys, count, found, values);
}

siftkv_status siftkv_use_filters(siftkv *db, bool use)
{
    TRY(siftkv_check_readable(db));
    db->shared->uses_filters = use;
    return SIFTKV_OK;
}
