/* Freeing space in an LSM tree takes space: a tombstone is a write, and the old value goes only
 * when its table has been written anew. So a store that filled the disk to the last byte could
 * never be shrunk. Instead puts are refused while there is still *headroom*, which deletes and
 * compaction use.
 *
 *     | in use | for puts | for deletes | one merge of two runs | flushing, manifests |
 *                         '----------------------- headroom --------------------------' */
#ifndef SIFTKV_ENGINE_WRITE_HEADROOM_H
#define SIFTKV_ENGINE_WRITE_HEADROOM_H

#include "engine/state/store.h"

/* What a write asks of the store. */
struct write_needs {
    size_t bytes; /* the keys and values, and 32 bytes for each entry */
    size_t longest_key_size;
    bool has_puts, has_expiry;
    bool forces_new_log;   /* the present one is to be flushed, though it is not full */
    bool adds_runs;        /* it is a bulk load or a range delete */
    uint64_t loaded_bytes; /* of tables that it will list, and that are on the disk already */
};

static inline void add_needs(struct write_needs *needs, const struct entry *entry)
{
    needs->bytes += entry_charge(entry);
    needs->longest_key_size = MAX(needs->longest_key_size, entry->key.size);
    needs->has_puts |= !entry->is_tombstone;
    needs->has_expiry |= entry->expiry_ms != NO_EXPIRY;
}

static inline bool has_long_key(struct write_needs needs)
{
    return needs.longest_key_size > 1024;
}

/* About what puts may still add to the store before they are refused. */
uint64_t siftkv_room_bytes(const struct store *store, const struct view *view);

/* The rest need the write lock. */

/* Each look at the disk grants a number of bytes, so that most writes need none. A long key does,
 * since a flush repeats it. */
static inline bool room_is_granted(const struct store *store, struct write_needs needs)
{
    return (!has_long_key(needs) || store->control->allows_long_key) &&
           needs.bytes <= store->control->granted_bytes &&
           (!needs.has_puts || store->control->allows_puts);
}

/* Whether the write fits beside the headroom. It looks at the disk unless that has been granted. */
bool siftkv_find_room(struct store *store, struct write_needs needs);

/* For when nothing can be freed: grants deletes the headroom, and gives puts SIFTKV_NO_SPACE. */
siftkv_status siftkv_use_headroom(struct store *store, struct write_needs needs);

/* SIFTKV_NO_SPACE if tables that are to replace all others would grow the store into the headroom.
 */
siftkv_status siftkv_check_room_to_replace(struct store *store, struct totals loaded);

#endif
