#include "sst/top_index.h"

/* The payload is the number of blocks in a piece, a record for each piece, and their separators. */
enum { HEADER_SIZE = sizeof(uint32_t), RECORD_SIZE = 2 * sizeof(uint64_t) + 2 * sizeof(uint32_t) };

/* A first lookup reads the whole top index, so pieces grow to keep that near 16 KiB. */
enum { FEWEST_PIECES = 8, MOST_PIECES = 512 };
_Static_assert(FEWEST_PIECES *RECORD_SIZE >= BLOCKED_BLOCK_BYTES, "its size tells it from padding");

struct record {
    uint64_t first_block_offset, checksum;
    uint64_t end;           /* of the piece, in the index's payload */
    uint64_t separator_end; /* among the separators */
};

static struct record record_of(const struct top_index *top, size_t number)
{
    const uint8_t *const at = top->records + number * RECORD_SIZE;
    return (struct record){load_fixed(at, 8), load_fixed(at + 8, 8), load_fixed(at + 16, 4),
                           load_fixed(at + 20, 4)};
}

/* Each piece and each separator starts where the one before ends. */
static struct record record_before(const struct top_index *top, size_t number)
{
    return number > 0 ? record_of(top, number - 1) : (struct record){0};
}

static siftkv_slice separator_of(const struct top_index *top, size_t number)
{
    const size_t start = record_before(top, number).separator_end;
    return (siftkv_slice){top->separators + start, record_of(top, number).separator_end - start};
}

/* ---- Writing ---- */

size_t siftkv_choose_piece_block_count(uint64_t block_count, size_t smallest)
{
    return smallest == 0 || block_count <= FEWEST_PIECES * smallest
               ? 0
               : MAX(smallest, round_up(block_count, MOST_PIECES) / MOST_PIECES);
}

struct cutter {
    struct decoder index;
    uint64_t block_offset;
    siftkv_buffer separator, first_separators;
};

static siftkv_status take_separator(struct cutter *cutter)
{
    siftkv_buffer *const separator = &cutter->separator;
    const size_t shared_size = decode_varint(&cutter->index, separator->size);
    const siftkv_slice rest = decode_string(&cutter->index, SIFTKV_MAX_KEY_SIZE);
    if (shared_prefix_size(slice_after(buffer_slice(separator), shared_size), rest) > 0) {
        return SIFTKV_CORRUPT;
    }
    separator->size = shared_size;
    return buffer_append(separator, rest.data, rest.size);
}

static siftkv_status cut_pieces(struct cutter *cutter, struct encoder *out, uint64_t block_count,
                                size_t piece_block_count)
{
    const uint8_t *const index = cutter->index.at;
    encode_fixed(out, piece_block_count, HEADER_SIZE);
    for (uint64_t first = 0; first < block_count; first += piece_block_count) {
        const uint8_t *const start = cutter->index.at;
        encode_fixed(out, cutter->block_offset, sizeof(uint64_t));
        for (uint64_t i = first; i < MIN(first + piece_block_count, block_count); i++) {
            TRY(i > 0 ? take_separator(cutter) : SIFTKV_OK);
            if (i == first) {
                TRY(buffer_append(&cutter->first_separators, cutter->separator.data,
                                  cutter->separator.size));
            }
            cutter->block_offset += decode_varint(&cutter->index, UINT64_MAX);
        }
        encode_fixed(out, siftkv_checksum(start, (size_t)(cutter->index.at - start)),
                     sizeof(uint64_t));
        encode_fixed(out, (size_t)(cutter->index.at - index), sizeof(uint32_t));
        encode_fixed(out, cutter->first_separators.size, sizeof(uint32_t));
    }
    encode_bytes(out, cutter->first_separators.data, cutter->first_separators.size);
    return out->status;
}

siftkv_status siftkv_top_index_encode(siftkv_buffer *buffer, siftkv_slice index,
                                      uint64_t block_count, size_t piece_block_count)
{
    struct cutter cutter = {.index = decoder_of(index)};
    const siftkv_status status =
        cut_pieces(&cutter, &(struct encoder){.buffer = buffer}, block_count, piece_block_count);
    siftkv_buffer_free(&cutter.separator);
    siftkv_buffer_free(&cutter.first_separators);
    return status;
}

/* ---- Reading ---- */

/* Whether all that the records point to lies within the file, the index and the payload. */
static bool decode(struct top_index *top, const struct table_info *info, siftkv_slice payload)
{
    struct decoder in = decoder_of(payload);
    top->piece_block_count = decode_fixed(&in, HEADER_SIZE);
    if (top->piece_block_count == 0) {
        return false;
    }
    top->piece_count = round_up(info->block_count, top->piece_block_count) / top->piece_block_count;
    top->records = decode_bytes(&in, top->piece_count * RECORD_SIZE).data;
    top->separators = in.at;
    struct record last = {0};
    for (size_t i = 0; i < top->piece_count && !in.failed; i++) {
        const struct record next = record_of(top, i);
        in.failed = next.end <= last.end || next.separator_end < last.separator_end ||
                    (i > 0 ? next.first_block_offset <= last.first_block_offset
                           : next.first_block_offset > 0 || next.separator_end > 0);
        last = next;
    }
    return !in.failed && last.first_block_offset < info->index_offset &&
           last.end + FRAME_OVERHEAD == info->index_size && last.separator_end <= in.left;
}

static siftkv_status read_top(struct top_index *top, const struct table_info *info,
                              const struct source *source)
{
    const uint64_t offset = info->index_offset + info->index_size;
    struct frame checked;
    TRY(source->read(source, offset, table_top_index_size(info), top->frame));
    TRY(siftkv_frame_check(source, offset, top->frame, table_top_index_size(info), &checked));
    return checked.kind == FRAME_PADDING && decode(top, info, checked.payload)
               ? SIFTKV_OK
               : FAIL_DAMAGED(source, offset, "the top index is malformed");
}

siftkv_status siftkv_top_index_load(const struct table_info *info, const struct source *source,
                                    struct loaded **loaded)
{
    const size_t size = table_top_index_size(info);
    struct top_index *const top = siftkv_allocate_pages(sizeof *top + size, PAGES_DENSE);
    if (!top) {
        return FAIL_NO_MEMORY();
    }
    top->base = (struct loaded){.memory_size = sizeof *top + size, .counted_bytes = size};
    const siftkv_status status = read_top(top, info, source);
    if (status == SIFTKV_OK) {
        *loaded = &top->base;
    } else {
        loaded_free(&top->base);
    }
    return status;
}

size_t siftkv_top_index_find(const struct top_index *top, siftkv_slice key)
{
    size_t low = 0;
    for (size_t high = top->piece_count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_keys(separator_of(top, middle), key) <= 0) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

struct block_place siftkv_top_index_span(const struct top_index *top, const struct table_info *info,
                                         size_t number)
{
    const uint64_t start = record_of(top, number).first_block_offset;
    const uint64_t end = number + 1 < top->piece_count
                             ? record_of(top, number + 1).first_block_offset
                             : info->index_offset;
    return (struct block_place){start, end - start, number * top->piece_block_count};
}

/* Sets up the group, and tells whether walks and searches can go through it with no more checks. */
static bool open_group(struct index_group *group, struct decoder in, siftkv_slice first_separator,
                       struct block_place span, size_t block_count)
{
    if (span.number > 0) { /* the first separator, which the top index has whole */
        (void)decode_varint(&in, SIFTKV_MAX_KEY_SIZE);
        (void)decode_string(&in, SIFTKV_MAX_KEY_SIZE);
    }
    uint64_t size = decode_varint(&in, span.size);
    *group = (struct index_group){.first = {.at = in.at,
                                            .end = in.at + in.left,
                                            .place = {span.offset, size, span.number},
                                            .rest = first_separator}};
    uint64_t left = span.size - size;
    size_t separator_size = first_separator.size;
    for (size_t i = 1; i < block_count && size > FRAME_OVERHEAD; i++) {
        separator_size = decode_varint(&in, separator_size);
        separator_size += decode_string(&in, SIFTKV_MAX_KEY_SIZE).size;
        size = decode_varint(&in, left);
        left -= size;
    }
    return decoded_all(&in) && size > FRAME_OVERHEAD && left == 0;
}

siftkv_status siftkv_piece_read(struct index_piece *piece, const struct top_index *top,
                                const struct table_info *info, const struct source *source,
                                size_t number)
{
    piece->top = NULL;
    const struct record record = record_of(top, number);
    const uint64_t start = record_before(top, number).end;
    const uint64_t offset = info->index_offset + FRAME_HEADER_SIZE + start;
    const size_t size = record.end - start;
    const uint8_t *bytes = NULL;
    TRY(siftkv_window_read(&piece->window, source, offset, size, &bytes));
    if (siftkv_checksum(bytes, size) != record.checksum) {
        return FAIL_DAMAGED(source, offset, "the checksum of a piece of the index does not match");
    }
    const struct block_place span = siftkv_top_index_span(top, info, number);
    if (!open_group(&piece->group, decoder_of((siftkv_slice){bytes, size}),
                    separator_of(top, number), span,
                    MIN(top->piece_block_count, info->block_count - span.number))) {
        return FAIL_DAMAGED(source, offset, "the index is malformed");
    }
    if (number == 0) {
        piece->group.first.rest = info->smallest;
    }
    piece->top = top;
    piece->number = number;
    piece->last_walk = piece->group.first;
    return SIFTKV_OK;
}

struct block_place siftkv_piece_find(const struct index_piece *piece, siftkv_slice key)
{
    const size_t matched_size = shared_prefix_size(separator_of(piece->top, piece->number), key);
    return siftkv_group_find(&piece->group.first, key, matched_size);
}
