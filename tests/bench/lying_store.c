/* Linked between the benchmarks and the store. It tells the lie that $LIE names, once. */
#include <siftkv/siftkv.h>

#include <stdlib.h>
#include <string.h>

static bool time_to_lie(const char *kind)
{
    static unsigned chances;
    const char *const wanted = getenv("LIE");
    return wanted != NULL && strcmp(wanted, kind) == 0 && ++chances == 2;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes these names */
siftkv_status __real_siftkv_get(siftkv *db, siftkv_slice key, siftkv_buffer *value);
siftkv_status __real_siftkv_has(siftkv *db, siftkv_slice key, bool *found);
siftkv_status __real_siftkv_get_many(siftkv *db, const siftkv_slice *keys, size_t count,
                                     bool *found, siftkv_buffer *values);
siftkv_status __real_siftkv_put_if_absent(siftkv *db, siftkv_slice key, siftkv_slice value);
siftkv_status __real_siftkv_put_many_if_absent(siftkv *db, const siftkv_slice *keys,
                                               const siftkv_slice *values, size_t count,
                                               bool *inserted);
siftkv_status __real_siftkv_cursor_next(siftkv_cursor *cursor, siftkv_slice *key,
                                        siftkv_slice *value);

siftkv_status __wrap_siftkv_get(siftkv *db, siftkv_slice key, siftkv_buffer *value)
{
    const siftkv_status status = __real_siftkv_get(db, key, value);
    if (status != SIFTKV_OK) {
        return time_to_lie("invent") ? SIFTKV_OK : status;
    }
    if (time_to_lie("garble")) {
        value->data[value->size - 1]++;
    }
    return time_to_lie("lose") ? SIFTKV_NOT_FOUND : status;
}

siftkv_status __wrap_siftkv_has(siftkv *db, siftkv_slice key, bool *found)
{
    const siftkv_status status = __real_siftkv_has(db, key, found);
    *found = *found && !time_to_lie("deny");
    return status;
}

siftkv_status __wrap_siftkv_get_many(siftkv *db, const siftkv_slice *keys, size_t count,
                                     bool *found, siftkv_buffer *values)
{
    const siftkv_status status = __real_siftkv_get_many(db, keys, count, found, values);
    found[count - 1] = found[count - 1] || time_to_lie("invent-in-batch");
    if (found[0] && time_to_lie("garble-in-batch")) {
        values[0].data[0]++;
    }
    return status;
}

/* The second call of a turn has a new key. */
siftkv_status __wrap_siftkv_put_if_absent(siftkv *db, siftkv_slice key, siftkv_slice value)
{
    if (time_to_lie("forget")) {
        return SIFTKV_OK;
    }
    return time_to_lie("refuse-one") ? SIFTKV_EXISTS : __real_siftkv_put_if_absent(db, key, value);
}

siftkv_status __wrap_siftkv_put_many_if_absent(siftkv *db, const siftkv_slice *keys,
                                               const siftkv_slice *values, size_t count,
                                               bool *inserted)
{
    const siftkv_status status =
        __real_siftkv_put_many_if_absent(db, keys, values, count, inserted);
    /* A batch begins with a repeat and ends with a new id. */
    inserted[0] = inserted[0] || time_to_lie("admit-repeat");
    inserted[count - 1] = inserted[count - 1] && !time_to_lie("refuse-new");
    return status;
}

siftkv_status __wrap_siftkv_cursor_next(siftkv_cursor *cursor, siftkv_slice *key,
                                        siftkv_slice *value)
{
    if (time_to_lie("skip")) {
        __real_siftkv_cursor_next(cursor, key, value);
    }
    return __real_siftkv_cursor_next(cursor, key, value);
}
/* NOLINTEND(bugprone-reserved-identifier) */
