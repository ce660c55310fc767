/* Looks up the batches of has and dedup. A miss is too quick to be worth handing to a thread, but a
 * hit reads a block, so input that is rich in hits is spread over the CPUs. */
#ifndef SIFTKV_CLI_LOOKUP_H
#define SIFTKV_CLI_LOOKUP_H

#include "io/messages.h"

#include <siftkv/siftkv.h>

/* Start it with only `db` set. */
typedef struct {
    siftkv *db;
    uint64_t found_count; /* in all batches so far */
    uint64_t elapsed_ns;  /* likewise */
    double found_share;   /* of the latest batch, which predicts the next */
} lookup;

/* As siftkv_has_many, for at least one key. */
outcome look_up(lookup *state, const siftkv_slice *keys, size_t count, bool *found);

#endif
