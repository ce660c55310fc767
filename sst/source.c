#include "sst/source.h"

enum { FIRST_READAHEAD_SIZE = 8 << 10, MAX_READAHEAD_SIZE = 128 << 10 };

static siftkv_status move_window(struct window *window, const struct source *source, uint64_t start,
                                 uint64_t end)
{
    const uint64_t held_start = window->offset;
    const uint64_t held_end = held_start + window->bytes.size;
    if (held_start == held_end || start > held_end || end < held_start) {
        window->readahead_size = 0;
    } else {
        const size_t ahead =
            MIN(2 * window->readahead_size + FIRST_READAHEAD_SIZE, (size_t)MAX_READAHEAD_SIZE);
        window->readahead_size = ahead;
        if (start >= held_start) {
            end = MIN(end + ahead, source->size);
        } else {
            start -= MIN(ahead, start);
        }
    }
    window->bytes.size = 0;
    TRY(buffer_reserve(&window->bytes, end - start));
    TRY(source->read(source, start, end - start, window->bytes.data));
    window->offset = start;
    window->bytes.size = end - start;
    return SIFTKV_OK;
}

siftkv_status siftkv_window_read(struct window *window, const struct source *source,
                                 uint64_t offset, uint64_t size, const uint8_t **bytes)
{
    if (offset > source->size || size > source->size - offset) {
        return FAIL_DAMAGED(source, offset, "the file ends too soon");
    }
    if (source->mapped) {
        *bytes = source->mapped + offset;
        return SIFTKV_OK;
    }
    if (offset < window->offset || offset + size > window->offset + window->bytes.size) {
        TRY(move_window(window, source, offset, offset + size));
    }
    *bytes = (const uint8_t *)window->bytes.data + (offset - window->offset);
    return SIFTKV_OK;
}
