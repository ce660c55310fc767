#include "sst/index.h"

/* ---- Searching ---- */

/* A group was checked when it was read, so nothing in it needs checking again. */
static inline uint64_t take_varint(const uint8_t **at)
{
    uint64_t number = *(*at)++;
    if (number >= 0x80) {
        unsigned shift = 7;
        do { /* each 1 undoes the flag of the byte before */
            number += ((uint64_t) * *at - 1) << shift;
            shift += 7;
        } while (UNLIKELY(*(*at)++ >= 0x80));
    }
    return number;
}

static inline struct group_walk start_walk(const struct table_index *index, size_t group)
{
    struct group_walk walk = {.at = index->groups + index->group_starts[group],
                              .end = index->groups + index->group_starts[group + 1],
                              .place.number = group * GROUP_BLOCK_COUNT};
    walk.place.offset = take_varint(&walk.at);
    walk.place.size = take_varint(&walk.at);
    return walk;
}

static inline void pass_separator(struct group_walk *walk)
{
    walk->shared_size = take_varint(&walk->at);
    walk->rest.size = take_varint(&walk->at);
    walk->rest.data = walk->at;
    walk->at += walk->rest.size;
}

static inline void pass_size(struct group_walk *walk)
{
    walk->place.number++;
    walk->place.offset += walk->place.size;
    walk->place.size = take_varint(&walk->at);
}

static inline void walk_on(struct group_walk *walk)
{
    pass_separator(walk);
    pass_size(walk);
}

/* No separator is rebuilt. It is enough to know how far the key matched the last one. A separator
 * that shares more than that with the last is below the key as that was, and one that shares less
 * is above. Only one that parts at the same byte needs a look, and mostly at that byte alone. */
__attribute__((always_inline)) static inline struct block_place
find_in_group(struct group_walk walk, siftkv_slice sought, size_t matched_size)
{
    const uint8_t *const suffix = sought.data;
    const size_t suffix_size = sought.size;
    for (; walk.at < walk.end; pass_size(&walk)) {
        pass_separator(&walk);
        if (walk.shared_size > matched_size) {
            continue;
        }
        if (walk.shared_size < matched_size) {
            break;
        }
        const uint8_t *rest = walk.rest.data;
        while (rest < walk.at && matched_size < suffix_size && *rest == suffix[matched_size]) {
            rest++;
            matched_size++;
        }
        if (rest < walk.at && (matched_size == suffix_size || *rest > suffix[matched_size])) {
            break;
        }
    }
    return walk.place;
}

struct block_place siftkv_index_find_in_group(const struct table_index *index, size_t group,
                                              siftkv_slice key)
{
    return find_in_group(start_walk(index, group), slice_after(key, index->prefix.size), 0);
}

struct block_place siftkv_group_find(const struct group_walk *first, siftkv_slice key,
                                     size_t matched_size)
{
    return find_in_group(*first, key, matched_size);
}

struct block_place siftkv_index_find(const struct table_index *index, siftkv_slice key)
{
    if (UNLIKELY(!starts_with(key, index->prefix))) {
        const size_t number = compare_keys(key, index->prefix) < 0 ? 0 : index->block_count - 1;
        struct group_walk walk = start_walk(index, number / GROUP_BLOCK_COUNT);
        return siftkv_group_walk_to(&walk, number);
    }
    return siftkv_index_find_in_group(index, index_find_group(index, key), key);
}

struct index_group siftkv_index_group(const struct table_index *index, size_t number)
{
    const size_t group = number / GROUP_BLOCK_COUNT;
    struct group_walk first = start_walk(index, group);
    first.rest = group == 0 ? slice_after(index->smallest, index->prefix.size)
                            : fence_suffix(&index->leaders, group - 1);
    return (struct index_group){first, index->prefix};
}

struct block_place siftkv_group_walk_to(struct group_walk *walk, size_t number)
{
    while (walk->place.number < number) {
        walk_on(walk);
    }
    return walk->place;
}

siftkv_status siftkv_group_separator(const struct index_group *group, size_t number,
                                     siftkv_buffer *separator)
{
    struct group_walk walk = group->first;
    TRY(siftkv_buffer_assign(separator, group->prefix));
    TRY(buffer_append(separator, walk.rest.data, walk.rest.size));
    while (walk.place.number < number) {
        walk_on(&walk);
        separator->size = group->prefix.size + walk.shared_size;
        TRY(buffer_append(separator, walk.rest.data, walk.rest.size));
    }
    return SIFTKV_OK;
}

bool siftkv_group_separator_starts(const struct index_group *group, size_t number, siftkv_slice key)
{
    if (!starts_with(key, group->prefix)) {
        return false;
    }
    const siftkv_slice suffix = slice_after(key, group->prefix.size);
    struct group_walk walk = group->first;
    size_t matched_size = shared_prefix_size(walk.rest, suffix);
    while (walk.place.number < number) {
        walk_on(&walk);
        if (walk.shared_size <= matched_size) {
            matched_size = walk.shared_size +
                           shared_prefix_size(walk.rest, slice_after(suffix, walk.shared_size));
        }
    }
    return matched_size == walk.shared_size + walk.rest.size;
}

/* ---- Loading ---- */

static size_t count_groups(size_t block_count)
{
    return (block_count + GROUP_BLOCK_COUNT - 1) / GROUP_BLOCK_COUNT;
}

static size_t suffix_bytes(const struct table_info *info)
{
    return info->separator_bytes - (info->block_count - 1) * table_shared_prefix(info).size;
}

static size_t memory_size(size_t group_count, size_t leader_bytes, size_t group_bytes)
{
    return sizeof(struct table_index) + siftkv_fences_size(group_count - 1, leader_bytes) +
           (group_count + 1) * sizeof(uint32_t) + group_bytes;
}

/* A group has an offset that the disk does not. It holds one separator whole, and one not at all,
 * where the disk has two differences. */
size_t siftkv_index_bytes(const struct table_info *info)
{
    const size_t group_count = count_groups(info->block_count);
    const size_t leader_bytes = suffix_bytes(info) / GROUP_BLOCK_COUNT;
    return memory_size(group_count, leader_bytes, info->index_size + leader_bytes);
}

/* The parts of an index, while their sizes are not yet known. */
struct packer {
    siftkv_slice prefix;
    size_t bytes_left; /* of those that the table's description allows the suffixes */
    struct window window;
    siftkv_buffer separator; /* the last */
    siftkv_buffer leaders, group_starts, groups;
    size_t leader_bytes;
};

static siftkv_status pack_separator(struct packer *packer, struct decoder *in, size_t number)
{
    siftkv_buffer *const separator = &packer->separator;
    const size_t shared_size = decode_varint(in, separator->size);
    const siftkv_slice rest = decode_string(in, SIFTKV_MAX_KEY_SIZE - shared_size);
    const siftkv_slice replaced = slice_after(buffer_slice(separator), shared_size);
    /* The search counts on each separator sharing all that it can. */
    const size_t more = shared_prefix_size(replaced, rest);
    in->failed |= !is_below_after(replaced, rest, more);
    separator->size = shared_size;
    TRY(buffer_append(separator, rest.data, rest.size));
    in->failed |= !starts_with(buffer_slice(separator), packer->prefix) ||
                  separator->size - packer->prefix.size > packer->bytes_left;
    if (in->failed) {
        return SIFTKV_OK;
    }
    const siftkv_slice suffix = slice_after(buffer_slice(separator), packer->prefix.size);
    packer->bytes_left -= suffix.size;
    if (number % GROUP_BLOCK_COUNT == 0) {
        struct encoder out = {.buffer = &packer->leaders};
        encode_string(&out, suffix);
        packer->leader_bytes += suffix.size;
        return out.status;
    }
    const size_t left_out =
        number % GROUP_BLOCK_COUNT == 1 ? 0 : shared_size + more - packer->prefix.size;
    struct encoder out = {.buffer = &packer->groups};
    encode_varint(&out, left_out);
    encode_string(&out, slice_after(suffix, left_out));
    return out.status;
}

static siftkv_status mark_group(struct packer *packer)
{
    const uint32_t start = (uint32_t)packer->groups.size;
    return buffer_append(&packer->group_starts, &start, sizeof start);
}

static siftkv_status pack(struct packer *packer, const struct table_info *info,
                          const struct source *source)
{
    const uint8_t *bytes = NULL;
    struct frame checked;
    TRY(siftkv_window_read(&packer->window, source, info->index_offset, info->index_size, &bytes));
    TRY(siftkv_frame_check(source, info->index_offset, bytes, info->index_size, &checked));
    struct decoder in = decoder_of(checked.payload);
    struct encoder out = {.buffer = &packer->groups};
    uint64_t offset = 0;
    for (size_t number = 0; number < info->block_count && !in.failed; number++) {
        if (number > 0) {
            TRY(pack_separator(packer, &in, number));
        }
        if (number % GROUP_BLOCK_COUNT == 0) {
            TRY(mark_group(packer));
            encode_varint(&out, offset);
        }
        const uint64_t size = decode_varint(&in, info->index_offset - offset);
        encode_varint(&out, size);
        TRY(out.status);
        offset += size;
        in.failed |= size <= FRAME_OVERHEAD || packer->groups.size > UINT32_MAX;
    }
    if (checked.kind != FRAME_INDEX || !decoded_all(&in) || offset != info->index_offset) {
        return FAIL_DAMAGED(source, info->index_offset, "the index is malformed");
    }
    return mark_group(packer);
}

static siftkv_status assemble(const struct packer *packer, const struct table_info *info,
                              struct loaded **made)
{
    const size_t group_count = count_groups(info->block_count);
    const size_t size = memory_size(group_count, packer->leader_bytes, packer->groups.size);
    struct table_index *const index = siftkv_allocate_pages(size, PAGES_LASTING);
    if (!index) {
        return FAIL_NO_MEMORY();
    }
    *index = (struct table_index){.base = {.memory_size = size, .counted_bytes = size},
                                  .prefix = packer->prefix,
                                  .smallest = info->smallest,
                                  .block_count = info->block_count};
    siftkv_fences_start(&index->leaders, index + 1, group_count - 1, (siftkv_slice){0});
    for (struct decoder in = decoder_of(buffer_slice(&packer->leaders)); in.left > 0;) {
        siftkv_fences_add(&index->leaders, decode_string(&in, SIFTKV_MAX_KEY_SIZE));
    }
    siftkv_fences_finish(&index->leaders);
    index->group_starts =
        (void *)((char *)(index + 1) + siftkv_fences_size(group_count - 1, packer->leader_bytes));
    index->groups =
        copy_bytes(index->group_starts, packer->group_starts.data, packer->group_starts.size);
    copy_bytes(index->groups, packer->groups.data, packer->groups.size);
    *made = &index->base;
    return SIFTKV_OK;
}

siftkv_status siftkv_index_load(const struct table_info *info, const struct source *source,
                                struct loaded **loaded)
{
    struct packer packer = {.prefix = table_shared_prefix(info), .bytes_left = suffix_bytes(info)};
    siftkv_status status = pack(&packer, info, source);
    if (status == SIFTKV_OK) {
        status = assemble(&packer, info, loaded);
    }
    siftkv_buffer_free(&packer.window.bytes);
    siftkv_buffer_free(&packer.separator);
    siftkv_buffer_free(&packer.leaders);
    siftkv_buffer_free(&packer.group_starts);
    siftkv_buffer_free(&packer.groups);
    return status;
}
