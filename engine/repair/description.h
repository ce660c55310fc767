/* What a log or a table says of itself, in its header or its footer. */
#ifndef SIFTKV_ENGINE_REPAIR_DESCRIPTION_H
#define SIFTKV_ENGINE_REPAIR_DESCRIPTION_H

#include "engine/repair/salvage.h"

struct description {
    struct numbered_file name;
    struct file disk;
    struct window bytes;
    bool is_readable; /* if not, the rest is unknown */
    uint64_t store_id, hash_seed;
    struct table_info table; /* one of these two */
    struct log_info log;
};

/* Calls back for each file of the repair's listing, oldest first, until that fails. */
typedef siftkv_status (*description_fn)(struct repair *repair, struct description *file,
                                        void *context);
siftkv_status siftkv_describe_each_file(struct repair *repair, description_fn callback,
                                        void *context);

static inline bool describes_table_of(const struct description *file, const struct settings *store)
{
    return file->is_readable && file->name.kind == TABLE_FILE && file->store_id == store->store_id;
}

#endif
