/* Small stores to damage, and what must hold of a damaged one. */
#ifndef SIFTKV_TESTS_RELIABILITY_DAMAGE_H
#define SIFTKV_TESTS_RELIABILITY_DAMAGE_H

#include "tests/reliability/workload.h"

#define MANIFEST_PATH STORE_PATH "/siftkv.manifest"
#define RECEIPT_PATH STORE_PATH "/siftkv.receipt"
#define DAMAGED_PATH STORE_PATH "/damaged"

typedef struct {
    size_t write_buffer_bytes, value_size;
    siftkv_compression compression; /* the default leaves it to the seed */
    bool uses_format_2;             /* expiry, prefix filters, and fuses where tables are large */
} sample_style;

/* The store that `script` leaves, with filters. The process is killed at the end of the script. */
workload make_sample(uint64_t seed, sample_style style, const char *script);

/* The same, compacted into one table that has a top index, and a filter or a stub. */
workload make_top_index_sample(uint64_t seed, siftkv_filtering filtering, const char **table);

typedef struct {
    siftkv_status status;
    size_t counts[SIFTKV_FINDING_MAY_HAVE_RETURNED + 1];
    char text[4096]; /* the messages, one a line, as far as they fit */
} findings;

findings verify_on(disk *where);
findings repair_on(disk *where);

/* A violation unless some message holds `words`. */
void require_finding(const findings *found, const char *words);

/* A violation unless some sorted file has a fuse filter. Gives the first. */
const char *require_fuse(disk *where);

const char *file_name_of(const char *path);
void flip_bit(disk *where, const char *path, size_t offset, unsigned bit);

/* The contents of the store, which must open and be readable. */
contents contents_on(disk *where);

/* Every answer of a reader and of a writer is right or SIFTKV_CORRUPT, before and after a
 * compaction, and a failed open changes nothing. Leaves `damaged` as it is. */
void check_never_wrong(const workload *damaged);

/* Whether a file with these bytes is among those that repair set aside. */
bool is_set_aside(disk *where, siftkv_slice bytes);

/* Repairs the store, which must then be sound and writable, and differ from what was promised only
 * as repair warned. Afterwards the promise is what the store holds. */
findings check_repair(workload *damaged);

#endif
