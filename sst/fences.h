/* Sorted keys, laid out to answer one question fast: how many of them are <= this key?
 *
 * A table's index asks it to find a group of blocks, and the engine to find a key's candidate
 * files. The search runs over fixed-width heads, taken after the prefix that all the fences share.
 * A hint from the head's top bits says where to start, and in a small set is usually the answer. If
 * not, the number of steps is the same for every key, so that no branch depends on it. Whole keys
 * are compared only where heads tie. */
#ifndef SIFTKV_SST_FENCES_H
#define SIFTKV_SST_FENCES_H

#include "sst/base/bytes.h"

struct fences {
    siftkv_slice prefix;
    uint64_t lowest_head;
    uint32_t *hints; /* for each bucket of heads, the lowest rank to consider */
    uint64_t *heads; /* and one more that no head exceeds */
    uint32_t bucket_shift, last_bucket;
    uint32_t span; /* how many ranks from the hint on to consider */
    uint32_t count;
    uint32_t *suffix_starts; /* and the end of the last */
    uint8_t *suffixes;       /* the keys without the prefix */
};

/* The memory that `count` fences need if their suffixes total `suffix_bytes`, a multiple of 8. */
size_t siftkv_fences_size(size_t count, size_t suffix_bytes);

/* To build: start in that much memory, add exactly those keys in order, and finish. The memory and
 * the prefix stay the caller's. */
void siftkv_fences_start(struct fences *set, void *memory, size_t count, siftkv_slice prefix);
void siftkv_fences_add(struct fences *set, siftkv_slice key);
void siftkv_fences_finish(struct fences *set);

static inline siftkv_slice fence_suffix(const struct fences *set, size_t index)
{
    const uint32_t start = set->suffix_starts[index];
    return (siftkv_slice){set->suffixes + start, set->suffix_starts[index + 1] - start};
}

size_t siftkv_fences_break_tie(const struct fences *set, siftkv_slice suffix, size_t first_tied);

static inline size_t fences_hint(const struct fences *set, uint64_t head)
{
    const uint64_t bucket = (MAX(head, set->lowest_head) - set->lowest_head) >> set->bucket_shift;
    return set->hints[MIN(bucket, set->last_bucket)];
}

/* starts_with in whole words, with no loop for a short prefix. That must not be empty. */
__attribute__((always_inline)) static inline bool starts_with_by_words(siftkv_slice key,
                                                                       siftkv_slice prefix)
{
    if (key.size < prefix.size) {
        return false;
    }
    if (prefix.size <= sizeof(uint64_t)) {
        return (key_head(key) ^ key_head(prefix)) >> (64 - 8 * prefix.size) == 0;
    }
    const uint8_t *const left = key.data;
    const uint8_t *const right = prefix.data;
    const size_t last_word = prefix.size - sizeof(uint64_t);
    for (size_t at = 0; at < last_word; at += sizeof(uint64_t)) {
        if (load_big_endian_64(left + at) != load_big_endian_64(right + at)) {
            return false;
        }
    }
    return load_big_endian_64(left + last_word) == load_big_endian_64(right + last_word);
}

/* How many of the heads are below this one. */
__attribute__((always_inline)) static inline size_t
fences_count_heads_below(const struct fences *set, uint64_t head)
{
    size_t rank = fences_hint(set, head);
    if (__builtin_expect(set->heads[rank] > head, 1)) {
        return rank; /* most buckets of a small set are empty */
    }
    for (size_t span = set->span; span > 1; span -= span / 2) {
        const size_t is_below = set->heads[rank + span / 2 - 1] < head;
        rank += span / 2 & -is_below;
    }
    return rank;
}

__attribute__((always_inline)) static inline size_t fences_rank(const struct fences *set,
                                                                siftkv_slice key)
{
    if (set->prefix.size > 0) {
        if (UNLIKELY(!starts_with_by_words(key, set->prefix))) {
            return compare_keys(key, set->prefix) < 0 ? 0 : set->count;
        }
        key = slice_after(key, set->prefix.size);
    }
    const uint64_t head = key_head(key);
    const size_t rank = fences_count_heads_below(set, head);
    return set->heads[rank] == head ? siftkv_fences_break_tie(set, key, rank) : rank;
}

/* The rank of a key, without any call. It gives up on a key that lacks the prefix, or whose head
 * ties with a fence's. */
__attribute__((always_inline)) static inline bool
fences_rank_quickly(const struct fences *set, siftkv_slice key, size_t *rank)
{
    if (set->prefix.size > 0 && !starts_with_by_words(key, set->prefix)) {
        return false;
    }
    const uint64_t head = key_head(slice_after(key, set->prefix.size));
    *rank = fences_count_heads_below(set, head);
    return set->heads[*rank] != head;
}

/* The same for all the keys that start with `start`. It also gives up if their ranks may differ. */
__attribute__((always_inline)) static inline bool
fences_rank_all_quickly(const struct fences *set, siftkv_slice start, size_t *rank)
{
    if (!fences_rank_quickly(set, start, rank)) {
        return false;
    }
    const siftkv_slice suffix = slice_after(start, set->prefix.size);
    return suffix.size >= sizeof(uint64_t) ||
           (key_head(suffix) | UINT64_MAX >> 8 * suffix.size) < set->heads[*rank];
}

#endif
