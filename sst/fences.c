#include "sst/fences.h"

/* A power of two. Small sets are on the path of every miss, and can afford sparse buckets. */
static size_t count_buckets(size_t fence_count)
{
    enum { GENEROUS_BUCKET_COUNT = 2048 };
    size_t count = 2;
    while (count < fence_count / 4 || (count < 8 * fence_count && count < GENEROUS_BUCKET_COUNT)) {
        count *= 2;
    }
    return count;
}

size_t siftkv_fences_size(size_t count, size_t suffix_bytes)
{
    const size_t size = (count + 1) * (sizeof(uint64_t) + sizeof(uint32_t)) +
                        count_buckets(count) * sizeof(uint32_t) + suffix_bytes;
    return round_up(size, sizeof(uint64_t));
}

void siftkv_fences_start(struct fences *set, void *memory, size_t count, siftkv_slice prefix)
{
    const size_t bucket_count = count_buckets(count);
    *set = (struct fences){
        .prefix = prefix, .heads = memory, .last_bucket = (uint32_t)bucket_count - 1};
    set->hints = (uint32_t *)(set->heads + count + 1);
    set->suffix_starts = set->hints + bucket_count;
    set->suffixes = (uint8_t *)(set->suffix_starts + count + 1);
    set->suffix_starts[0] = 0;
}

void siftkv_fences_add(struct fences *set, siftkv_slice key)
{
    const siftkv_slice suffix = slice_after(key, set->prefix.size);
    const uint32_t start = set->suffix_starts[set->count];
    copy_bytes(set->suffixes + start, suffix.data, suffix.size);
    set->heads[set->count++] = key_head(suffix);
    set->suffix_starts[set->count] = start + (uint32_t)suffix.size;
}

void siftkv_fences_finish(struct fences *set)
{
    set->heads[set->count] = UINT64_MAX;
    set->lowest_head = set->heads[0];
    const uint64_t spread = set->count > 0 ? set->heads[set->count - 1] - set->lowest_head : 0;
    while (spread >> set->bucket_shift > set->last_bucket) {
        set->bucket_shift++;
    }

    uint32_t rank = 0;
    for (uint32_t bucket = 0; bucket <= set->last_bucket; bucket++) {
        set->hints[bucket] = rank;
        while (rank < set->count &&
               (set->heads[rank] - set->lowest_head) >> set->bucket_shift == bucket) {
            rank++;
        }
        set->span = MAX(set->span, rank - set->hints[bucket] + 1);
    }
    /* Every search spans as much as the fullest bucket, so those near the end start early. */
    for (uint32_t bucket = 0; bucket <= set->last_bucket; bucket++) {
        set->hints[bucket] = MIN(set->hints[bucket], set->count + 1 - set->span);
    }
}

size_t siftkv_fences_break_tie(const struct fences *set, siftkv_slice suffix, size_t first_tied)
{
    const uint64_t head = set->heads[first_tied];
    size_t low = first_tied;
    size_t high = MIN(first_tied + set->span, set->count);
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (set->heads[middle] == head && compare_keys(fence_suffix(set, middle), suffix) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
