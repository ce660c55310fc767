/* A stretch of an arena in key order, with the versions of each key newest first. */
#ifndef SIFTKV_ENGINE_MEMTABLE_ORDERING_H
#define SIFTKV_ENGINE_MEMTABLE_ORDERING_H

#include "engine/memtable/arena.h"
#include "engine/os/threads.h"

struct ordering {
    reference_count references;
    const uint8_t *arena;
    uint32_t start, end; /* the stretch */
    size_t count;
    /* The low half is an entry's offset, inverted so that newer sorts first. The high half is the
     * sort's to use, and ends up as 1 if the item before has the same key and otherwise 0. */
    uint64_t items[];
};

static inline uint32_t item_offset(uint64_t item)
{
    return ~(uint32_t)item;
}

static inline bool item_repeats_key(uint64_t item)
{
    return item >> 32 != 0;
}

/* The arena must outlive the ordering. Release accepts NULL. */
siftkv_status siftkv_ordering_make(const uint8_t *arena, uint32_t start, uint32_t end,
                                   struct ordering **made);
void siftkv_ordering_release(struct ordering *ordering);

/* Gives the newest version below the offset `limit` of each key in the range. */
siftkv_status siftkv_ordering_iterate(struct ordering *ordering, uint32_t limit,
                                      struct key_range range, struct iterator **entries);

#endif
