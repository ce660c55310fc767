/* Who takes part in a row. An entrant is a store that is set up in some way, and its name says how:
 * "lmdb", "siftkv-mmap", "rocksdb-ribbon". */
#ifndef SIFTKV_BENCH_ENTRANTS_H
#define SIFTKV_BENCH_ENTRANTS_H

#include "bench/data/user_keys.h"
#include "bench/options.h"
#include "bench/stores/fixture.h"

enum { MAX_DRIVERS = 5, PREFIX_BYTES = 8 };

/* What the user asked for. It is fixed before the first suite is planned. */
typedef struct {
    bench_options options;
    key_set *keys;
    size_t value_size;
    unsigned bits_per_key;
    key_list lines;    /* the distinct ones of --keys-from, in random order */
    key_list queries;  /* those of --queries, in their own order, ... */
    bool *answers;     /* ... and whether each is stored */
    store_facts facts; /* of --store */
    const store_driver *drivers[MAX_DRIVERS]; /* siftkv, then the peers */
    size_t driver_count;
} user_request;

extern user_request work;

#define PEERS " lmdb rocksdb leveldb sqlite"
#define SIFTKV_BY_ACCESS "siftkv siftkv-cache siftkv-resident siftkv-mmap"

/* The user's values and filters, written in random order, with no manual compaction. */
recipe as_written(key_set *keys);

/* The same data as one run, in the stores that have runs. */
recipe compacted(key_set *keys);

/* The user's keys, or one in `divisor` of them. */
key_set *fewer_keys(uint64_t divisor);

/* Enters a copy of `model` for each of the `names`, which spaces divide, on a fixture made from
 * `base`. It skips those whose store does not take part or cannot be set up so. If `base` has no
 * keys, there is no fixture and the trial's `driver` is all that it gets. A `user_path` holds only
 * for the entrants that can use that store as it is. Each trial is labelled with its recipe, and
 * then with the model's own label. */
void enter(trial model, recipe base, const char *names);

/* The number of turns for a row whose turns are long. */
unsigned long_rounds(void);

#endif
