/* Saving and loading, whatever the form. */
#include "filter/filter.h"
#include "filter/kind_table.h"
#include "filter/own_form.h"

#include <inttypes.h>
#include <string.h>

siftkv_filter_status siftkv_filter_write(const siftkv_filter *filter, siftkv_filter_write_fn write,
                                         void *context)
{
    if (filter == NULL || write == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "the filter or the callback is NULL");
    }
    const filter_wrapping wrapping =
        filter_form_of(filter->layout.kind)->wrap(&filter->layout, filter->bits);
    const siftkv_filter_key pieces[] = {{wrapping.head, wrapping.head_size},
                                        {filter->bits, filter_memory_bytes(&filter->layout)},
                                        {wrapping.tail, wrapping.tail_size}};
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
        if (pieces[i].size > 0 && !write(context, pieces[i].data, pieces[i].size)) {
            return FAIL(SIFTKV_FILTER_WRITE_FAILED, "the filter could not be written");
        }
    }
    return SIFTKV_FILTER_OK;
}

static bool write_to_memory(void *context, const void *bytes, size_t size)
{
    uint8_t **const next = context;
    memcpy(*next, bytes, size);
    *next += size;
    return true;
}

siftkv_filter_status siftkv_filter_save(const siftkv_filter *filter, void *bytes, size_t capacity)
{
    if (filter == NULL || bytes == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "the filter or the place for its bytes is NULL");
    }
    const uint64_t size = filter_saved_bytes(filter_form_of(filter->layout.kind), &filter->layout);
    if (capacity < size) {
        return FAIL(SIFTKV_FILTER_INVALID, "the filter needs %" PRIu64 " bytes, not %zu", size,
                    capacity);
    }
    uint8_t *next = bytes;
    return siftkv_filter_write(filter, write_to_memory, &next);
}

static siftkv_filter_status unwrap(siftkv_filter_kind id, const void *bytes, size_t size,
                                   siftkv_filter *saved)
{
    const filter_kind *const kind = siftkv_filter_find_kind(id);
    if (kind == NULL && id != SIFTKV_FILTER_ANY) {
        return FAIL(SIFTKV_FILTER_INVALID, "%d is not a kind of filter", (int)id);
    }
    if (size == 0) {
        return FAIL(SIFTKV_FILTER_CORRUPT, "not a filter: it is empty");
    }
    if (bytes == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "the bytes are NULL");
    }
    /* Our own form names its kind, so it is never misread as a foreign one. */
    const bool own = kind == NULL || siftkv_filter_has_magic(bytes, size);
    TRY_FILTER((own ? &siftkv_filter_own_form : filter_form_of(kind))->unwrap(bytes, size, saved));
    if (kind != NULL && kind != saved->layout.kind) {
        return FAIL(SIFTKV_FILTER_MISMATCH, "this is a %s filter, not a %s one",
                    saved->layout.kind->name, kind->name);
    }
    return SIFTKV_FILTER_OK;
}

siftkv_filter_status siftkv_filter_load(siftkv_filter_kind kind, const void *bytes, size_t size,
                                        siftkv_filter **filter)
{
    if (filter == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "the place for the filter is NULL");
    }
    *filter = NULL;
    siftkv_filter saved;
    TRY_FILTER(unwrap(kind, bytes, size, &saved));
    TRY_FILTER(siftkv_filter_allocate(&saved.layout, filter));
    memcpy((*filter)->own_bits, saved.bits, filter_memory_bytes(&saved.layout));
    return SIFTKV_FILTER_OK;
}

siftkv_filter_status siftkv_filter_view(siftkv_filter_kind kind, const void *bytes, size_t size,
                                        const siftkv_filter **view)
{
    if (view == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "the place for the view is NULL");
    }
    *view = NULL;
    siftkv_filter saved;
    siftkv_filter *filter = NULL;
    TRY_FILTER(unwrap(kind, bytes, size, &saved));
    TRY_FILTER(siftkv_filter_borrow(&saved.layout, saved.bits, &filter));
    *view = filter;
    return SIFTKV_FILTER_OK;
}
