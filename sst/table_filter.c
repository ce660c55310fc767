#include "sst/table_filter.h"

#include <math.h>

_Static_assert(offsetof(struct loaded_filter, shrinkage) + sizeof(uint32_t) + FRAME_HEADER_SIZE <=
                   offsetof(struct loaded_filter, bytes),
               "a frame's header fits before the bytes");

size_t siftkv_table_filter_size(const struct table_info *info, uint32_t shrinkage)
{
    if (table_has_fuse(info)) {
        const fuse_shape narrowed = filter_fuse_shape(info, shrinkage);
        return shrinkage < info->fuse.fingerprint_bits ? siftkv_fuse_size(&narrowed) : 0;
    }
    const uint64_t block_count = (info->bloom.block_count + shrinkage) / (shrinkage + 1);
    return shrinkage < NO_FILTER ? block_count * BLOCKED_BLOCK_BYTES : 0;
}

static struct loaded_filter *allocate(const struct table_info *info, uint32_t shrinkage,
                                      page_use use)
{
    const size_t size = siftkv_table_filter_size(info, shrinkage);
    const size_t memory_size = sizeof(struct loaded_filter) + size + FRAME_CHECKSUM_SIZE;
    struct loaded_filter *const filter = siftkv_allocate_pages(memory_size, use);
    if (filter) {
        filter->base = (struct loaded){.memory_size = memory_size, .counted_bytes = size};
        filter->shrinkage = shrinkage;
    }
    return filter;
}

static uint8_t *frame_of(struct loaded_filter *filter)
{
    return (uint8_t *)filter + offsetof(struct loaded_filter, bytes) - FRAME_HEADER_SIZE;
}

/* ---- Loading and asking ---- */

static siftkv_status read_whole(const struct table_info *info, const struct source *source,
                                struct loaded_filter *filter)
{
    const uint64_t offset = info->filter_offset;
    const size_t size = table_filter_bytes(info) + FRAME_OVERHEAD;
    struct frame checked;
    TRY(source->read(source, offset, size, frame_of(filter)));
    TRY(siftkv_frame_check(source, offset, frame_of(filter), size, &checked));
    return checked.kind == FRAME_FILTER ? SIFTKV_OK
                                        : FAIL_DAMAGED(source, offset, "the filter is missing");
}

struct shrinking {
    const struct table_info *info;
    struct loaded_filter *filter;
};

static void shrink_chunk(void *context, const uint8_t *chunk, size_t start, size_t size)
{
    const struct table_info *const info = ((struct shrinking *)context)->info;
    struct loaded_filter *const filter = ((struct shrinking *)context)->filter;
    if (table_has_fuse(info)) {
        siftkv_fuse_narrow(&info->fuse, chunk, start, size,
                           info->fuse.fingerprint_bits - filter->shrinkage, filter->bytes);
    } else {
        siftkv_blocked_fold(chunk, start / BLOCKED_BLOCK_BYTES, size / BLOCKED_BLOCK_BYTES,
                            filter->shrinkage + 1, filter->bytes);
    }
}

/* The whole filter is never in memory, since there is no budget for it. */
static siftkv_status read_and_shrink(const struct table_info *info, const struct source *source,
                                     struct loaded_filter *filter)
{
    enum { CHUNK_SIZE = 256 << 10 };
    const size_t unit = table_has_fuse(info) ? info->fuse.fingerprint_bits : BLOCKED_BLOCK_BYTES;
    const size_t size = table_filter_bytes(info);
    const size_t chunk_size = round_up(MIN(size, (size_t)CHUNK_SIZE), unit);
    uint8_t *const chunk = siftkv_allocate(1, chunk_size + FUSE_SLACK_BYTES);
    const siftkv_status status =
        chunk ? siftkv_frame_stream(source, info->filter_offset, FRAME_FILTER, size, chunk,
                                    chunk_size, shrink_chunk, &(struct shrinking){info, filter})
              : FAIL_NO_MEMORY();
    siftkv_release(chunk);
    return status;
}

/* A filter with a cleared bit would say "not here" of a stored key, so nobody gets one unchecked.
 */
siftkv_status siftkv_table_filter_load(const struct table_info *info, const struct source *source,
                                       uint32_t shrinkage, struct loaded **loaded)
{
    struct loaded_filter *const filter = allocate(info, shrinkage, PAGES_LASTING);
    if (!filter) {
        return FAIL_NO_MEMORY();
    }
    const siftkv_status status = shrinkage == WHOLE_FILTER ? read_whole(info, source, filter)
                                                           : read_and_shrink(info, source, filter);
    if (status == SIFTKV_OK) {
        *loaded = &filter->base;
    } else {
        loaded_free(&filter->base);
    }
    return status;
}

bool siftkv_table_filter_test(const struct table_info *info, const struct loaded_filter *filter,
                              uint64_t hash)
{
    if (table_has_fuse(info)) {
        const fuse_shape shape = filter_fuse_shape(info, filter->shrinkage);
        return fuse_test(&shape, filter->bytes, fuse_locate(&shape, hash));
    }
    const blocked_spot spot = filter_bloom_spot(info, filter, hash);
    return blocked_test_portable(filter->bytes + spot.offset, spot.pattern,
                                 info->bloom.probe_count);
}

double siftkv_table_filter_rate(const struct table_info *info)
{
    if (!table_has_bloom(info)) {
        return table_has_fuse(info) ? siftkv_fuse_rate(&info->fuse) : 1;
    }
    const double bits_per_hash =
        (double)(8 * table_filter_bytes(info)) / (double)(info->entry_count + info->prefix_count);
    return siftkv_blocked_rate(bits_per_hash, info->bloom.probe_count);
}

/* ---- Building ---- */

/* Gives NULL and leaves `info` as it was if the fuse cannot be had, for whatever reason. */
static struct loaded_filter *try_fuse(struct table_info *info, const uint64_t *hashes, size_t count,
                                      double bits_per_key, uint64_t salt)
{
    struct loaded_filter *filter = NULL;
    if (siftkv_fuse_choose_shape(count, bits_per_key, salt, &info->fuse)) {
        const size_t scratch_size = siftkv_fuse_scratch_size(&info->fuse);
        void *const scratch = siftkv_allocate_pages(scratch_size, PAGES_DENSE);
        filter = scratch ? allocate(info, WHOLE_FILTER, PAGES_DENSE) : NULL;
        if (filter && !siftkv_fuse_build(&info->fuse, filter->bytes, hashes, count, scratch)) {
            loaded_free(&filter->base);
            filter = NULL;
        }
        siftkv_release_pages(scratch, scratch_size);
    }
    if (!filter) {
        info->fuse = (fuse_shape){0};
    }
    return filter;
}

static struct loaded_filter *build_bloom(struct table_info *info, const uint64_t *hashes,
                                         size_t count, double bits_per_key, uint64_t salt)
{
    info->bloom = (blocked_shape){
        .block_count = (uint64_t)ceil((double)count * bits_per_key / BLOCKED_BLOCK_BITS),
        .salt = salt,
        .probe_count = siftkv_blocked_best_probe_count(bits_per_key),
    };
    struct loaded_filter *const filter = allocate(info, WHOLE_FILTER, PAGES_DENSE);
    if (filter) {
        siftkv_blocked_add_hashes(&info->bloom, filter->bytes, hashes, count);
    }
    return filter;
}

static bool holds_all(const struct table_info *info, const struct loaded_filter *filter,
                      const uint64_t *hashes, size_t count)
{
    bool holds = count == info->entry_count + info->prefix_count;
    for (size_t i = 0; i < count && holds; i++) {
        holds = siftkv_table_filter_test(info, filter, hashes[i]);
    }
    return holds;
}

siftkv_status siftkv_table_filter_write(struct table_info *info, const uint64_t *hashes,
                                        size_t count, double bits_per_key, bool prefers_fuse,
                                        struct sink *sink)
{
    /* From the seed and not the store's id, so that a run with a fixed seed repeats. */
    const uint64_t salt = siftkv_file_identity(info->hash_seed, info->number) | 1;
    struct loaded_filter *filter =
        prefers_fuse ? try_fuse(info, hashes, count, bits_per_key, salt) : NULL;
    if (!filter) {
        filter = build_bloom(info, hashes, count, bits_per_key, salt);
    }
    if (!filter) {
        return FAIL_NO_MEMORY();
    }
    INVARIANT(8, holds_all(info, filter, hashes, count));
    const size_t size = table_filter_bytes(info);
    siftkv_frame_seal(frame_of(filter), FRAME_FILTER, size,
                      siftkv_file_identity(info->store_id, info->number), info->filter_offset);
    const siftkv_status status = sink->append(sink, frame_of(filter), size + FRAME_OVERHEAD);
    loaded_free(&filter->base);
    return status;
}
