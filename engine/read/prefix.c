/* A prefix that no key has is a miss too, and prefix filters answer most of those. */
#include "engine/read/fast_miss.h"
#include "engine/read/range.h"

siftkv_status siftkv_prefix_end(siftkv_slice prefix, siftkv_buffer *end)
{
    REQUIRE(end);
    TRY(check_slice(prefix));
    return siftkv_buffer_assign_prefix_end(end, prefix);
}

static siftkv_status search_places(const siftkv *db, struct moment moment, uint64_t now_ms,
                                   siftkv_slice prefix, struct places places, bool *found)
{
    siftkv_buffer end = {0};
    struct iterator *merge = NULL;
    siftkv_status status = siftkv_buffer_assign_prefix_end(&end, prefix);
    const siftkv_slice to = buffer_slice(&end);
    if (status >= 0) {
        const struct key_range range = {&prefix, status == SIFTKV_END ? NULL : &to};
        status = siftkv_merge_places(db, moment, range, places, &merge);
    }
    if (status == SIFTKV_OK) {
        status = skip_dead_entries(merge, now_ms, merge->seek(merge, NULL, FORWARD));
        *found = status == SIFTKV_OK;
    }
    iterator_close(merge);
    siftkv_buffer_free(&end);
    return end_is_ok(status);
}

OUT_OF_LINE static siftkv_status look_for(const siftkv *db, siftkv_slice prefix, bool *found)
{
    TRY(check_slice(prefix));
    struct reader_slot *slot = NULL;
    TRY(find_slot(db, &slot));
    *found = false;
    struct moment moment = begin_read(db, slot);
    struct places places;
    siftkv_status status = siftkv_find_places_of_prefix(db, moment, prefix, &places);
    if (status == SIFTKV_OK && (places.logs | places.runs) != 0) {
        struct call_time time = db->time;
        const uint64_t now_ms = call_time_ms(&time);
        if (!moment_is_newest(db, moment)) { /* it must not be older than the time: see get.c */
            moment = begin_read(db, slot);
            status = siftkv_find_places_of_prefix(db, moment, prefix, &places);
        }
        status =
            status == SIFTKV_OK ? search_places(db, moment, now_ms, prefix, places, found) : status;
    }
    end_read(slot);
    return status;
}

siftkv_status siftkv_has_prefix(siftkv *db, siftkv_slice prefix, bool *found)
{
    REQUIRE(found);
    if (siftkv_sift_prefix(db, prefix)) {
        *found = false;
        return SIFTKV_OK;
    }
    return look_for(db, prefix, found);
}
