/* siftkv_get and siftkv_has. A miss waits for memory once, and the CPU can start on the next
 * lookup's wait only if few instructions lie between the two. So the filters are first asked here,
 * with no allocation, system call or write to shared memory. Whatever they do not settle goes to
 * get.c, which gives the same answers without this file. */
#include "engine/read/sift.h"

#define INLINE __attribute__((always_inline)) static inline
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())

/* The hash has code of its own for keys up to each of these sizes, with no loop or call. */
enum { LONGEST_SHORT_KEY = 16, LONGEST_MEDIUM_KEY = 128 };

/* Where the answer goes. siftkv_has sets `found`, and siftkv_get `value`. */
struct destination {
    bool *found;
    siftkv_buffer *value;
};

INLINE siftkv_status deliver(struct destination destination, siftkv_status status)
{
    if (!destination.found || status < 0) {
        return status;
    }
    *destination.found = status == SIFTKV_OK;
    return SIFTKV_OK;
}

/* Ends the read section too. */
OUT_OF_LINE static siftkv_status hand_over(const siftkv *db, struct reader_slot *slot,
                                           struct moment moment, struct lookup *lookup, bool *found)
{
    /* The index comes first. Where most keys are found, the CPU guesses that the filter will pass,
     * and gets this far while it still waits for the filter. */
    struct table_search search = {0};
    if (table_has_passed(lookup)) {
        const struct table *const table = *lookup->tables;
        const struct table_index *const index = table_loaded_index(table);
        if (index) {
            search.place = siftkv_table_locate(table, index, lookup->key, db->store->cache);
        }
    }
    struct reading reading = reading_of(db, moment, slot);
    reading.uses_filters = true;
    siftkv_status status =
        search.place.size > 0 ? siftkv_search_table(&reading, lookup, search) : SIFTKV_OK;
    if (status == SIFTKV_OK) {
        status = siftkv_finish_get(db, &reading, lookup);
    }
    end_read(slot);
    return deliver((struct destination){.found = found}, status);
}

/* Takes a started lookup, inside a read section, and ends both. */
BLOCKED_VECTOR_TARGET INLINE siftkv_status sift_one(const siftkv *db, struct reader_slot *slot,
                                                    struct moment moment, struct lookup lookup,
                                                    struct destination destination)
{
    uint64_t rejection_count = 0;
    const bool is_ruled_out = sift(moment, &lookup, 0, &rejection_count);
    count_up(&slot->filter_rejections, rejection_count);
    count_up(&slot->lookups, 1);
    if (UNLIKELY(!is_ruled_out)) {
        struct lookup copy = lookup; /* so that the original can stay in registers */
        return hand_over(db, slot, moment, &copy, destination.found);
    }
    end_read(slot);
    return deliver(destination, SIFTKV_NOT_FOUND);
}

SIFTING static siftkv_status look_up_any(const siftkv *db, struct reader_slot *slot,
                                         siftkv_slice key, struct destination destination)
{
    const struct moment moment = begin_read(db, slot);
    return sift_one(db, slot, moment, start_lookup(moment.view, key, destination.value),
                    destination);
}

/* The same without a call, so that next to nothing has to be saved. The compiler must know which
 * of the hash's cases the key is in. */
BLOCKED_VECTOR_TARGET INLINE siftkv_status look_up_quickly(const siftkv *db,
                                                           struct reader_slot *slot,
                                                           siftkv_slice key,
                                                           struct destination destination)
{
    const struct moment moment = begin_read(db, slot);
    const struct view *const view = moment.view;
    size_t rank = 0;
    if (UNLIKELY(!fences_rank_quickly(&view->segments, key, &rank))) {
        end_read(slot);
        return look_up_any(db, slot, key, destination);
    }
    const struct lookup lookup = {.key = key,
                                  .hash = hash_key(key.data, key.size, view->remembered.hash_seed),
                                  .tables = view->candidates + rank * view->row_size,
                                  .value = destination.value};
    return sift_one(db, slot, moment, lookup, destination);
}

SIFTING static siftkv_status has_short(const siftkv *db, siftkv_slice key, bool *found,
                                       struct reader_slot *slot)
{
    ASSUME(found && key.size <= LONGEST_SHORT_KEY);
    return look_up_quickly(db, slot, key, (struct destination){.found = found});
}

SIFTING static siftkv_status get_short(const siftkv *db, siftkv_slice key, siftkv_buffer *value,
                                       struct reader_slot *slot)
{
    ASSUME(key.size <= LONGEST_SHORT_KEY);
    return look_up_quickly(db, slot, key, (struct destination){.value = value});
}

SIFTING static siftkv_status look_up_medium(const siftkv *db, siftkv_slice key,
                                            struct reader_slot *slot,
                                            struct destination destination)
{
    ASSUME(key.size > LONGEST_SHORT_KEY && key.size <= LONGEST_MEDIUM_KEY);
    return look_up_quickly(db, slot, key, destination);
}

OUT_OF_LINE static siftkv_status look_up_plainly(const siftkv *db, siftkv_slice key,
                                                 struct destination destination)
{
    return deliver(destination, siftkv_plain_get(db, key, destination.value, NULL));
}

/* This thread's slot, or NULL. All that is unusual, errors included, is left to the plain code. */
INLINE struct reader_slot *slot_for_sifting(const siftkv *db, siftkv_slice key)
{
    if (UNLIKELY(!db) || UNLIKELY(!key.data) || UNLIKELY(!blocked_has_vector()) ||
        UNLIKELY(handle_is_behind(db))) {
        return NULL;
    }
    struct store *const store = db->store;
    const uint32_t thread_number = siftkv_thread_number;
    if (UNLIKELY(thread_number == 0) ||
        UNLIKELY(!atomic_load_explicit(&store->uses_filters, memory_order_relaxed))) {
        return NULL;
    }
    ASSUME(store->slots);
    return &store->slots[thread_number];
}

INLINE siftkv_status look_up(const siftkv *db, siftkv_slice key, struct destination destination)
{
    struct reader_slot *const slot = slot_for_sifting(db, key);
    if (!slot) {
        return look_up_plainly(db, key, destination);
    }
    if (key.size > LONGEST_SHORT_KEY) {
        return key.size <= LONGEST_MEDIUM_KEY ? look_up_medium(db, key, slot, destination)
                                              : look_up_any(db, slot, key, destination);
    }
    return destination.found ? has_short(db, key, destination.found, slot)
                             : get_short(db, key, destination.value, slot);
}

siftkv_status siftkv_has(siftkv *db, siftkv_slice key, bool *found)
{
    REQUIRE(found);
    return look_up(db, key, (struct destination){.found = found});
}

siftkv_status siftkv_get(siftkv *db, siftkv_slice key, siftkv_buffer *value)
{
    REQUIRE(value);
    return look_up(db, key, (struct destination){.value = value});
}

siftkv_status siftkv_get_expiry(siftkv *db, siftkv_slice key, uint64_t *expires_at_ms)
{
    REQUIRE(expires_at_ms);
    return siftkv_plain_get(db, key, NULL, expires_at_ms);
}

SIFTING static bool sift_prefix(const siftkv *db, siftkv_slice prefix, struct reader_slot *slot)
{
    const struct moment moment = begin_read(db, slot);
    const struct view *const view = moment.view;
    const size_t size = view->remembered.prefix_size;
    size_t rank = 0;
    bool is_ruled_out = false;
    if (size > 0 && size <= prefix.size &&
        fences_rank_all_quickly(&view->segments, prefix, &rank)) {
        struct lookup lookup = {.hash = hash_prefix(prefix, size, view->remembered.hash_seed),
                                .tables = view->candidates + rank * view->row_size};
        is_ruled_out = sift(moment, &lookup, size, &(uint64_t){0});
    }
    end_read(slot);
    return is_ruled_out;
}

bool siftkv_sift_prefix(const siftkv *db, siftkv_slice prefix)
{
    struct reader_slot *const slot = prefix.size > 0 ? slot_for_sifting(db, prefix) : NULL;
    return slot && sift_prefix(db, prefix, slot);
}

const char *siftkv_probe_path(void)
{
    return blocked_has_vector() ? BLOCKED_VECTOR_NAME : "portable";
}
