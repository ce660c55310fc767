/* Freeing space in an LSM tree takes space: a tombstone is a write, and the old value goes only
 * when its table has been written anew. So a store that filled the disk to the last byte could
 * never be shrunk. Instead puts are refused while there is still *headroom*, which deletes and
 * compaction use.
 *
 *     | in use | for puts | for deletes | one merge of two runs | flushing, manifests |
 *                         '----------------------- headroom --------------------------' */
#ifndef SIFTKV_ENGINE_WRITE_HEADROOM_H
#define SIFTKV_ENGINE_WRITE_HEADROOM_H

#include "engine/write/writer.h"

/* Looks at the disk, and flushes and compacts if that helps, until the write fits beside the
 * headroom. `unlisted_bytes` are tables that it will add, and that are on the disk already.
 * Otherwise it gives SIFTKV_NO_SPACE, and writing goes on. Needs the writer's mutex. */
siftkv_status siftkv_find_room(struct store *store, struct write_needs needs,
                               uint64_t unlisted_bytes);

/* The same answer for tables that are to replace all others. They may use the headroom if the store
 * does not grow by them. Needs the writer's mutex. */
siftkv_status siftkv_check_room_to_replace(struct store *store, struct totals loaded);

/* Each look allows a number of bytes, so that most writes need none. */
static inline siftkv_status take_disk_room(struct store *store, struct write_needs needs)
{
    struct writer *const writer = store->writer;
    if (UNLIKELY(needs.charge > writer->allowance || (needs.has_puts && !writer->allows_puts))) {
        TRY(siftkv_find_room(store, needs, 0));
    }
    writer->allowance -= needs.charge;
    return SIFTKV_OK;
}

#endif
