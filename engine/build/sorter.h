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
    uint32_t used;
    siftkv_buffer spills; /* oldest first */
    struct totals added;  /* duplicates included */
};

siftkv_status siftkv_sorter_add(struct sorter *sorter, const struct entry *added);

/* Adds iterators over all the entries to a merge, which must be closed before the sorter is used.
 */
siftkv_status siftkv_sorter_iterate(const struct sorter *sorter, struct iterator *merge);
void siftkv_sorter_free(struct sorter *sorter);

#endif
