/* siftkv_get and siftkv_has. A miss waits for memory once, and the CPU can start on the next
 * lookup's wait only if few instructions lie between the two. So the filters are first asked here,
 * with no allocation, system call or write to shared memory. Whatever they do not settle goes to
 * get.c, which gives the same answers without this file. */
#include "engine/read/sift.h"

#define INLINE __attribute__((always_inline)) static inline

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
    struct reading reading = reading_of(db, moment, slot);
    reading.uses_filters = true;
    const siftkv_status status = siftkv_finish_lookup(&reading, lookup);
    end_read(slot);
    return deliver((struct destination){.found = found}, status);
}

/* Takes a started lookup, inside a read section, and ends both. */
BLOCKED_VECTOR_TARGET INLINE siftkv_status sift_one(const siftkv *db, struct reader_slot *slot,
                                                    struct moment moment, struct lookup lookup,
                                                    struct destination destination)
{
    uint64_t rejection_count = 0;
    const bool is_ruled_out = sift(moment, &lookup, &rejection_count);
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

/* For a short key, the hash and the search for its tables need no loop or call. */
BLOCKED_VECTOR_TARGET INLINE siftkv_status look_up_short(const siftkv *db, struct reader_slot *slot,
                                                         siftkv_slice key,
                                                         struct destination destination)
{
    if (key.size > LONGEST_SHORT_KEY) {
        __builtin_unreachable();
    }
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
    if (!found) {
        __builtin_unreachable();
    }
    return look_up_short(db, slot, key, (struct destination){.found = found});
}

SIFTING static siftkv_status get_short(const siftkv *db, siftkv_slice key, siftkv_buffer *value,
                                       struct reader_slot *slot)
{
    return look_up_short(db, slot, key, (struct destination){.value = value});
}

OUT_OF_LINE static siftkv_status look_up_plainly(const siftkv *db, siftkv_slice key,
                                                 struct destination destination)
{
    return deliver(destination, siftkv_plain_get(db, key, destination.value, NULL));
}

INLINE siftkv_status look_up(const siftkv *db, siftkv_slice key, struct destination destination)
{
    /* All that is unusual, errors included, is left to the plain get. */
    const uint32_t thread_number = siftkv_thread_number;
    if (UNLIKELY(!db || !key.data || thread_number == 0 || !blocked_has_vector() ||
                 !atomic_load_explicit(&db->current, memory_order_relaxed) ||
                 !atomic_load_explicit(&db->store->uses_filters, memory_order_relaxed))) {
        return look_up_plainly(db, key, destination);
    }
    struct reader_slot *const slot = &db->store->slots[thread_number];
    if (key.size > LONGEST_SHORT_KEY) {
        return look_up_any(db, slot, key, destination);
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

const char *siftkv_probe_path(void)
{
    return blocked_has_vector() ? BLOCKED_VECTOR_NAME : "portable";
}
