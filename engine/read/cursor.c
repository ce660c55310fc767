/* A cursor: the merge of a moment's memtables and runs, without what is deleted or has expired. */
#include "engine/read/get.h"
#include "engine/read/range.h"

typedef enum {
    AT_START,
    AT_END,
    BEFORE_KEY, /* just below `place` */
    PAST_ENTRY, /* just beyond the merge's current entry, going `way` */
    BROKEN
} position;

struct siftkv_cursor {
    siftkv *db;
    struct moment moment;
    uint64_t now_ms, expiry_ms; /* of its moment, and of the entry last returned */
    struct iterator *merge;     /* NULL, and no moment is held, if the filters ruled out all keys */
    position stands;
    direction way;
    siftkv_buffer place;
    siftkv_status failure;
    siftkv_slice from, to;
    uint8_t bound_bytes[];
};

static siftkv_status open_merge(siftkv_cursor *cursor, struct key_range range)
{
    uint8_t *bytes = cursor->bound_bytes;
    if (range.from) {
        cursor->from = (siftkv_slice){bytes, range.from->size};
        bytes = copy_bytes(bytes, range.from->data, range.from->size);
        range.from = &cursor->from;
    }
    if (range.to) {
        cursor->to = (siftkv_slice){bytes, range.to->size};
        copy_bytes(bytes, range.to->data, range.to->size);
        range.to = &cursor->to;
    }
    struct call_time time = cursor->db->time;
    cursor->now_ms = call_time_ms(&time); /* before the moment: see get.c */
    TRY(siftkv_hold_moment(cursor->db, &cursor->moment));
    return siftkv_merge_range(cursor->db, cursor->moment, range, &cursor->merge);
}

siftkv_status siftkv_cursor_open(siftkv *db, const siftkv_slice *from, const siftkv_slice *to,
                                 siftkv_cursor **cursor)
{
    REQUIRE(cursor);
    *cursor = NULL;
    TRY(siftkv_check_readable(db));
    TRY(from ? check_slice(*from) : SIFTKV_OK);
    TRY(to ? check_slice(*to) : SIFTKV_OK);
    siftkv_cursor *const opened =
        siftkv_allocate(1, sizeof *opened + (from ? from->size : 0) + (to ? to->size : 0));
    if (!opened) {
        return FAIL_NO_MEMORY();
    }
    opened->db = db;
    opened->expiry_ms = SIFTKV_NEVER;
    db->open_children++;
    const struct key_range range = {from, to};
    const siftkv_status status =
        siftkv_sift_prefix(db, siftkv_common_prefix(range)) ? SIFTKV_OK : open_merge(opened, range);
    if (status == SIFTKV_OK) {
        *cursor = opened;
    } else {
        siftkv_cursor_close(opened);
    }
    return status;
}

void siftkv_cursor_close(siftkv_cursor *cursor)
{
    if (cursor) {
        iterator_close(cursor->merge);
        siftkv_view_release(cursor->moment.view);
        siftkv_buffer_free(&cursor->place);
        cursor->db->open_children--;
        siftkv_release(cursor);
    }
}

static siftkv_status stand(siftkv_cursor *cursor, position where, siftkv_status status)
{
    cursor->stands = status < 0 ? BROKEN : where;
    cursor->failure = status;
    return status;
}

/* The files are read only once a step shows which way to go. */
siftkv_status siftkv_cursor_seek(siftkv_cursor *cursor, siftkv_slice key)
{
    REQUIRE(cursor);
    TRY(check_slice(key));
    return stand(cursor, BEFORE_KEY, siftkv_buffer_assign(&cursor->place, key));
}

siftkv_status siftkv_cursor_seek_end(siftkv_cursor *cursor)
{
    REQUIRE(cursor);
    return stand(cursor, AT_END, SIFTKV_OK);
}

/* Seeks from where the cursor stands, when it has been placed or it turns round. */
OUT_OF_LINE static siftkv_status set_out(siftkv_cursor *cursor, direction way)
{
    struct iterator *const merge = cursor->merge;
    if (cursor->stands == BROKEN) {
        return FAIL(cursor->failure, "the cursor has failed, and needs a seek");
    }
    if (!merge) {
        return SIFTKV_END;
    }
    if (cursor->stands == AT_START || cursor->stands == AT_END) {
        return (cursor->stands == AT_START) == (way == FORWARD) ? merge->seek(merge, NULL, way)
                                                                : SIFTKV_END;
    }
    if (cursor->stands == PAST_ENTRY) {
        /* Just above a key is just below that key with a zero byte added. */
        TRY(siftkv_buffer_assign(&cursor->place, merge->current->key));
        TRY(buffer_append(&cursor->place, "", cursor->way == FORWARD ? 1 : 0));
    }
    const siftkv_slice place = buffer_slice(&cursor->place);
    return merge->seek(merge, &place, way);
}

static inline siftkv_status deliver(siftkv_cursor *cursor, siftkv_slice *key, siftkv_slice *value)
{
    const struct entry *const entry = cursor->merge->current;
    cursor->expiry_ms = entry_end_ms(entry);
    if (key) {
        *key = entry->key;
    }
    if (value) {
        *value = entry->value;
    }
    return SIFTKV_OK;
}

/* Takes the result of the merge's seek or step, and steps over what is deleted or has expired. */
OUT_OF_LINE static siftkv_status arrive(siftkv_cursor *cursor, direction way, siftkv_status status,
                                        siftkv_slice *key, siftkv_slice *value)
{
    while (status == SIFTKV_OK && entry_end_ms(cursor->merge->current) <= cursor->now_ms) {
        status = cursor->merge->step(cursor->merge);
    }
    if (status != SIFTKV_OK) {
        return stand(cursor, way == FORWARD ? AT_END : AT_START, status);
    }
    cursor->stands = PAST_ENTRY;
    cursor->way = way;
    return deliver(cursor, key, value);
}

static inline siftkv_status step(siftkv_cursor *cursor, direction way, siftkv_slice *key,
                                 siftkv_slice *value)
{
    if (UNLIKELY(cursor->stands != PAST_ENTRY || cursor->way != way)) {
        return arrive(cursor, way, set_out(cursor, way), key, value);
    }
    const siftkv_status status = cursor->merge->step(cursor->merge);
    if (UNLIKELY(status != SIFTKV_OK || entry_end_ms(cursor->merge->current) <= cursor->now_ms)) {
        return arrive(cursor, way, status, key, value);
    }
    return deliver(cursor, key, value);
}

siftkv_status siftkv_cursor_next(siftkv_cursor *cursor, siftkv_slice *key, siftkv_slice *value)
{
    REQUIRE(cursor);
    return step(cursor, FORWARD, key, value);
}

siftkv_status siftkv_cursor_prev(siftkv_cursor *cursor, siftkv_slice *key, siftkv_slice *value)
{
    REQUIRE(cursor);
    return step(cursor, BACKWARD, key, value);
}

uint64_t siftkv_cursor_expiry(const siftkv_cursor *cursor)
{
    return cursor ? cursor->expiry_ms : SIFTKV_NEVER;
}

siftkv_status siftkv_prefix_end(siftkv_slice prefix, siftkv_buffer *end)
{
    REQUIRE(end);
    TRY(check_slice(prefix));
    return siftkv_buffer_assign_prefix_end(end, prefix);
}

OUT_OF_LINE static siftkv_status seek_prefix(siftkv *db, siftkv_slice prefix, bool *found)
{
    siftkv_buffer end = {0};
    siftkv_cursor *cursor = NULL;
    siftkv_status status = siftkv_prefix_end(prefix, &end);
    if (status >= 0) {
        const siftkv_slice to = buffer_slice(&end);
        status = siftkv_cursor_open(db, &prefix, status == SIFTKV_END ? NULL : &to, &cursor);
    }
    if (status == SIFTKV_OK) {
        status = siftkv_cursor_next(cursor, NULL, NULL);
        *found = status == SIFTKV_OK;
    }
    siftkv_cursor_close(cursor);
    siftkv_buffer_free(&end);
    return end_is_ok(status);
}

/* A prefix that no key has is a miss too, and prefix filters answer most of those. */
siftkv_status siftkv_has_prefix(siftkv *db, siftkv_slice prefix, bool *found)
{
    REQUIRE(found);
    *found = false;
    return siftkv_sift_prefix(db, prefix) ? SIFTKV_OK : seek_prefix(db, prefix, found);
}
