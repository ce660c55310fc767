#include "sst/source.h"

enum { FIRST_READAHEAD_SIZE = 8 << 10, MAX_READAHEAD_SIZE = 128 << 10 };

static siftkv_status move_window(window *through, const source *from, uint64_t start, uint64_t end)
{
    const uint64_t held_start = through->offset;
    const uint64_t held_end = held_start + through->bytes.size;
    if (held_start == held_end || start > held_end || end < held_start) {
        through->readahead_size = 0;
    } else {
        const size_t ahead =
            MIN(2 * through->readahead_size + FIRST_READAHEAD_SIZE, (size_t)MAX_READAHEAD_SIZE);
        through->readahead_size = ahead;
        if (start >= held_start) {
            end = MIN(end + ahead, from->size);
        } else {
            start -= MIN(ahead, start);
        }
    }
    through->bytes.size = 0;
    TRY(buffer_reserve(&through->bytes, end - start));
    TRY(from->read(from, start, end - start, through->bytes.data));
    through->offset = start;
    through->bytes.size = end - start;
    return SIFTKV_OK;
}

siftkv_status siftkv_window_read(window *through, const source *from, uint64_t offset,
                                 uint64_t size, const uint8_t **bytes)
{
    if (offset > from->size || size > from->size - offset) {
        return FAIL_DAMAGED(from, offset, "the file ends too soon");
    }
    if (from->mapped) {
        *bytes = from->mapped + offset;
        return SIFTKV_OK;
    }
    if (offset < through->offset || offset + size > through->offset + through->bytes.size) {
        TRY(move_window(through, from, offset, offset + size));
    }
    *bytes = (const uint8_t *)through->bytes.data + (offset - through->offset);
    return SIFTKV_OK;
}
