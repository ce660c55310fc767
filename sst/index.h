/* A table's index in memory: which block could hold a key, and where that block lies.
 *
 * Each block has a *separator*, which is not above its first key and is above the keys before. The
 * blocks are taken in groups of eight. Only the first separator of a group is a fence, laid out for
 * a fast search. The others stay packed much as they are on disk, each as its difference from the
 * one before, and a search reads through its one group, which is about a cache line:
 *
 *     offset  size | shared rest bytes  size | shared rest bytes  size | ...
 *     block 8      | block 9                 | block 10                |
 *
 * The numbers are varints. The first packed separator shares nothing, so that a group can be read
 * without its fence, and all leave out the prefix that every key of the table has. */
#ifndef SIFTKV_SST_INDEX_H
#define SIFTKV_SST_INDEX_H

#include "sst/block.h"
#include "sst/fences.h"
#include "sst/table_info.h"

enum { GROUP_BLOCK_COUNT = 8 };

struct table_index {
    struct loaded base;
    struct fences leaders;  /* the rank of a key's suffix is the number of its group */
    uint32_t *group_starts; /* in `groups`, and the end of the last */
    uint8_t *groups;
    siftkv_slice prefix, smallest;
    size_t block_count;
};

/* A block's frame in its file. */
struct block_place {
    uint64_t offset, size;
    size_t number;
};

/* Whether the block is one large entry, which is worth some trouble not to read in vain. */
static inline bool block_is_huge(struct block_place place)
{
    return place.size > LARGEST_SHARED_BLOCK;
}

/* Reads and checks the index. `info` must outlive it. */
siftkv_status siftkv_index_load(const struct table_info *info, const struct source *source,
                                struct loaded **loaded);

/* The memory that the index takes once it is loaded, if its fences are separators of the average
 * size. */
size_t siftkv_index_bytes(const struct table_info *info);

/* The one block that could hold the key. */
struct block_place siftkv_index_find(const struct table_index *index, siftkv_slice key);

/* The two halves of siftkv_index_find, for a key within the table's range. */
static inline size_t index_find_group(const struct table_index *index, siftkv_slice key)
{
    return fences_rank(&index->leaders, slice_after(key, index->prefix.size));
}

struct block_place siftkv_index_find_in_group(const struct table_index *index, size_t group,
                                              siftkv_slice key);

/* The key's group, or one shortly before it. It takes one wait for memory less to tell. */
static inline size_t index_guess_group(const struct table_index *index, siftkv_slice key)
{
    return fences_hint(&index->leaders, key_head(slice_after(key, index->prefix.size)));
}

/* Each starts to fetch what one of the two halves will read. */
PREFETCHER index_prefetch_fences(const struct table_index *index, siftkv_slice key)
{
    const size_t guess = index_guess_group(index, key);
    __builtin_prefetch(&index->leaders.heads[guess]);
    __builtin_prefetch(&index->group_starts[guess]);
}

PREFETCHER index_prefetch_group(const struct table_index *index, size_t group)
{
    __builtin_prefetch(index->groups + index->group_starts[group]);
    __builtin_prefetch(index->groups + index->group_starts[group + 1] - 1);
}

/* ---- Within one group. A piece of the index on disk is read as a large group: see top_index.h
 * ---- */

/* Stands on one block of a group, whose bytes must have been checked. */
struct group_walk {
    const uint8_t *at, *end;
    struct block_place place;
    size_t shared_size; /* these two are its separator */
    siftkv_slice rest;
};

struct index_group {
    struct group_walk first;
    siftkv_slice prefix; /* what the separators leave out */
};

/* The group of the block with that number. */
struct index_group siftkv_index_group(const struct table_index *index, size_t number);

/* Walks on to a block of the group, which must not be an earlier one. */
struct block_place siftkv_group_walk_to(struct group_walk *walk, size_t number);

/* The block of a piece that could hold the key. The key shares `matched_size` bytes with the
 * separator that the first packed one is a difference from. */
struct block_place siftkv_group_find(const struct group_walk *first, siftkv_slice key,
                                     size_t matched_size);

/* The separator of the table's first block is its smallest key. The second of these tells whether
 * `key` starts with a block's separator. */
siftkv_status siftkv_group_separator(const struct index_group *group, size_t number,
                                     siftkv_buffer *separator);
bool siftkv_group_separator_starts(const struct index_group *group, size_t number,
                                   siftkv_slice key);

#endif
