/* An external sort. Entries gather in memory, which is sorted and spilled to a scratch table each
 * time it is full, and at the end everything is merged. The last of equal keys wins. */
#ifndef SIFTKV_ENGINE_BUILD_SORTER_H
#define SIFTKV_ENGINE_BUILD_SORTER_H

#include "engine/state/store.h"

/* Set `store` and `capacity`, and leave the rest zero. After a failure it can only be freed. */
struct sorter {
    struct store *store;
    size_t capacity;
    uint8_t *arena;
    size_t arena_size, charged, largest_charge;
    uint32_t used, last_offset; /* in the arena */
    siftkv_buffer spills;       /* oldest first */
    struct totals added;        /* duplicates included */
};

siftkv_status siftkv_sorter_add(struct sorter *sorter, const struct entry *added);

/* Whether that would spill. */
static inline bool sorter_is_full(const struct sorter *sorter, const struct entry *added)
{
    return sorter->charged > 0 && sorter->charged + entry_charge(added) > sorter->capacity;
}

/* Forget the entry that was added last, or all that are in memory. */
static inline void sorter_drop_last(struct sorter *sorter)
{
    const struct entry last = arena_entry(sorter->arena, sorter->last_offset);
    sorter->charged -= entry_charge(&last);
    sorter->used = sorter->last_offset;
}

static inline void sorter_clear(struct sorter *sorter)
{
    sorter->used = 0;
    sorter->charged = 0;
}

/* Ends the adding. What is in memory stays there only for a merge that is narrow and made once. */
siftkv_status siftkv_sorter_finish(struct sorter *sorter, bool is_merged_once);

/* Adds iterators over a range of the entries to a merge, which must be closed before the sorter is
 * freed. */
siftkv_status siftkv_sorter_iterate(const struct sorter *sorter, struct key_range range,
                                    struct iterator *merge);
void siftkv_sorter_free(struct sorter *sorter);

#endif
