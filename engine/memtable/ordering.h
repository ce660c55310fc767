/* The keys that first appear in a stretch of an arena, in key order. An ordering never changes. It
 * leads on to the one for the stretch before, so that a short list covers the whole arena. It holds
 * only offsets, and so serves any copy of the arena. */
#ifndef SIFTKV_ENGINE_MEMTABLE_ORDERING_H
#define SIFTKV_ENGINE_MEMTABLE_ORDERING_H

#include "engine/memtable/key_sort.h"
#include "engine/os/threads.h"

struct ordering {
    reference_count references;
    struct ordering *older; /* a reference, or NULL */
    uint32_t start, end;    /* the stretch */
    size_t room, count;     /* of items */
    size_t prefix_size;     /* of what all the keys share; the items' digits follow that */
    uint64_t items[];
};

/* Makes a list that covers the arena up to `end`, from one that stops short of that or from NULL.
 * The caller keeps its reference to `known`. Release accepts NULL. */
siftkv_status siftkv_ordering_extend(const uint8_t *arena, struct ordering *known, uint32_t end,
                                     struct ordering **made);
void siftkv_ordering_release(struct ordering *ordering);

/* Adds iterators to a merge, which give the newest version below the offset `limit` of each of the
 * list's keys in the range. The arena must outlive them. */
siftkv_status siftkv_ordering_iterate(const uint8_t *arena, struct ordering *list, uint32_t limit,
                                      struct key_range range, struct iterator *merge);

#endif
