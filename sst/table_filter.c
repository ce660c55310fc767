#include "sst/table_filter.h"

#include <math.h>

/* Memory for the whole frame, with one cache line in front so that the payload is aligned. */
static size_t memory_size(const struct table_info *info)
{
    return CACHE_LINE_SIZE + table_filter_bytes(info) + FRAME_CHECKSUM_SIZE;
}

static uint8_t *allocate_payload(const struct table_info *info, page_use use)
{
    uint8_t *const memory = siftkv_allocate_pages(memory_size(info), use);
    return memory ? memory + CACHE_LINE_SIZE : NULL;
}

static void release_payload(const struct table_info *info, uint8_t *bytes)
{
    if (bytes) {
        siftkv_release_pages(bytes - CACHE_LINE_SIZE, memory_size(info));
    }
}

static _Atomic(uint8_t *) *place_of(struct table_filter *filter, const struct table_info *info)
{
    return table_has_fuse(info) ? &filter->fuse : &filter->bloom;
}

/* A filter with a cleared bit would say "not here" of a stored key, so it is checked first. */
static siftkv_status read_payload(const struct table_info *info, const struct source *source,
                                  uint8_t *bytes)
{
    const uint64_t offset = info->filter_offset;
    const size_t size = table_filter_bytes(info) + FRAME_OVERHEAD;
    struct frame checked;
    TRY(source->read(source, offset, size, bytes - FRAME_HEADER_SIZE));
    TRY(siftkv_frame_check(source, offset, bytes - FRAME_HEADER_SIZE, size, &checked));
    return checked.kind == FRAME_FILTER ? SIFTKV_OK
                                        : FAIL_DAMAGED(source, offset, "the filter is missing");
}

/* Threads that race to load each do the work and the first one's copy is kept, so none waits. */
siftkv_status siftkv_table_filter_load(struct table_filter *filter, const struct table_info *info,
                                       const struct source *source, const uint8_t **bytes)
{
    _Atomic(uint8_t *) *const place = place_of(filter, info);
    uint8_t *loaded = atomic_load_explicit(place, memory_order_acquire);
    if (!loaded && table_has_filter(info)) {
        uint8_t *const ours = allocate_payload(info, PAGES_LASTING);
        if (!ours) {
            return FAIL_NO_MEMORY();
        }
        const siftkv_status status = read_payload(info, source, ours);
        if (status == SIFTKV_OK && atomic_compare_exchange_strong(place, &loaded, ours)) {
            loaded = ours;
        } else {
            release_payload(info, ours);
        }
        TRY(status);
    }
    *bytes = loaded;
    return SIFTKV_OK;
}

void siftkv_table_filter_unload(struct table_filter *filter, const struct table_info *info)
{
    release_payload(info, atomic_exchange(place_of(filter, info), NULL));
}

bool siftkv_table_filter_test(const struct table_info *info, const uint8_t *bytes, uint64_t hash)
{
    if (table_has_fuse(info)) {
        return fuse_test(&info->fuse, bytes, fuse_locate(&info->fuse, hash));
    }
    const blocked_spot spot = blocked_locate(&info->bloom, hash);
    return blocked_test_portable(bytes + spot.offset, spot.pattern, info->bloom.probe_count);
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

/* Gives NULL and leaves `info` as it was if the fuse cannot be had, for whatever reason. */
static uint8_t *try_fuse(struct table_info *info, const uint64_t *hashes, size_t count,
                         double bits_per_key, uint64_t salt)
{
    uint8_t *bytes = NULL;
    if (siftkv_fuse_choose_shape(count, bits_per_key, salt, &info->fuse)) {
        const size_t scratch_size = siftkv_fuse_scratch_size(&info->fuse);
        void *const scratch = siftkv_allocate_pages(scratch_size, PAGES_DENSE);
        bytes = scratch ? allocate_payload(info, PAGES_DENSE) : NULL;
        if (bytes && !siftkv_fuse_build(&info->fuse, bytes, hashes, count, scratch)) {
            release_payload(info, bytes);
            bytes = NULL;
        }
        siftkv_release_pages(scratch, scratch_size);
    }
    if (!bytes) {
        info->fuse = (fuse_shape){0};
    }
    return bytes;
}

static uint8_t *build_bloom(struct table_info *info, const uint64_t *hashes, size_t count,
                            double bits_per_key, uint64_t salt)
{
    info->bloom = (blocked_shape){
        .block_count = (uint64_t)ceil((double)count * bits_per_key / BLOCKED_BLOCK_BITS),
        .salt = salt,
        .probe_count = siftkv_blocked_best_probe_count(bits_per_key),
    };
    uint8_t *const bytes = allocate_payload(info, PAGES_DENSE);
    if (bytes) {
        siftkv_blocked_add_hashes(&info->bloom, bytes, hashes, count);
    }
    return bytes;
}

static bool holds_all(const struct table_info *info, const uint8_t *bytes, const uint64_t *hashes,
                      size_t count)
{
    bool holds = count == info->entry_count + info->prefix_count;
    for (size_t i = 0; i < count && holds; i++) {
        holds = siftkv_table_filter_test(info, bytes, hashes[i]);
    }
    return holds;
}

siftkv_status siftkv_table_filter_write(struct table_info *info, const uint64_t *hashes,
                                        size_t count, double bits_per_key, bool prefers_fuse,
                                        struct sink *sink)
{
    /* From the seed and not the store's id, so that a run with a fixed seed repeats. */
    const uint64_t salt = siftkv_file_identity(info->hash_seed, info->number) | 1;
    uint8_t *bytes = prefers_fuse ? try_fuse(info, hashes, count, bits_per_key, salt) : NULL;
    if (!bytes) {
        bytes = build_bloom(info, hashes, count, bits_per_key, salt);
    }
    if (!bytes) {
        return FAIL_NO_MEMORY();
    }
    INVARIANT(8, holds_all(info, bytes, hashes, count));
    const size_t size = table_filter_bytes(info);
    siftkv_frame_seal(bytes - FRAME_HEADER_SIZE, FRAME_FILTER, size,
                      siftkv_file_identity(info->store_id, info->number), info->filter_offset);
    const siftkv_status status =
        sink->append(sink, bytes - FRAME_HEADER_SIZE, size + FRAME_OVERHEAD);
    release_payload(info, bytes);
    return status;
}
