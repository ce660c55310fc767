/* What the benchmarks ask of a store. Each adapter dies on any failure of its store. */
#ifndef SIFTKV_BENCH_DRIVER_H
#define SIFTKV_BENCH_DRIVER_H

#include "bench/data/values.h"

enum {
    LOOKUP_BATCH_KEYS = 64,
    WRITE_BATCH_KEYS = 1000,
    WRITE_BUFFER_BYTES = 64 << 20,
    SMALL_CACHE_BYTES = 32 << 20,
    FILTER_BITS_PER_KEY = 10
};

typedef enum {
    OPEN_WRITER,       /* set up for long use; creates the store if need be */
    OPEN_WINDOW,       /* the same, for `admit` */
    OPEN_SHARED,       /* a writer beside others, each in a process of its own */
    OPEN_READER,       /* read-only, with no cache but the kernel's */
    OPEN_DIRECT,       /* read-only, past every cache of data */
    OPEN_CACHED,       /* siftkv only: read-only, with a cache of SMALL_CACHE_BYTES */
    OPEN_RESIDENT,     /* siftkv only: read-only, with a cache that holds the data */
    OPEN_MAPPED,       /* siftkv only: read-only, through mmap */
    OPEN_BRIEF_READER, /* set up for a single lookup; read-only where the store can be */
    OPEN_BRIEF_WRITER,
    OPEN_MODE_COUNT
} open_mode;

static inline bool is_writer(open_mode mode)
{
    return mode == OPEN_WRITER || mode == OPEN_WINDOW || mode == OPEN_SHARED ||
           mode == OPEN_BRIEF_WRITER;
}

/* How a store with filters is set up. Zero is the usual way. */
typedef struct {
    bool dense_filter;     /* siftkv's binary fuse filter, or RocksDB's Ribbon filter */
    bool resident;         /* siftkv's writer has a cache that holds the data, as the peers have */
    unsigned bits_per_key; /* for Ribbon, those of a Bloom filter with as many false positives */
    size_t prefix_size;
} store_settings;

static inline unsigned filter_bits(const store_settings *settings)
{
    return settings->bits_per_key > 0 ? settings->bits_per_key : FILTER_BITS_PER_KEY;
}

typedef struct {
    open_mode mode;
    size_t data_bytes; /* of all keys and values, for sizing caches and maps */
    store_settings settings;
    size_t write_buffer_bytes; /* for siftkv and LevelDB; 0 is WRITE_BUFFER_BYTES */
    uint64_t ttl_ms;           /* for siftkv */
    bool syncs;                /* each put_if_absent is durable when it returns */
} open_request;

/* The size of a cache that holds all of the data, with room to spare. */
static inline size_t resident_bytes(const open_request *request)
{
    return 2 * request->data_bytes + (256 << 20);
}

/* Up to WRITE_BATCH_KEYS ids of RANDOM_KEY_BYTES each, with values of VALUE_BYTES. A peer's clock
 * is `now`, which rises with each batch. siftkv reads the wall clock and adds its ttl_ms. */
typedef struct {
    const siftkv_slice *ids, *values;
    size_t count;
    uint64_t now, expiry;
} arrivals;

typedef struct store_driver {
    const char *name;
    size_t max_key_size;
    double disk_factor;     /* the most disk that a load takes for a byte of data, roughly */
    bool caches_data;       /* its writer keeps all that it has read in memory of its own */
    bool flush_after_load;  /* because that makes its reads faster; it is not timed */
    bool reads_by_mapping;  /* so the bytes that it reads cannot be counted */
    bool writes_by_mapping; /* nor those that it writes */
    bool has_filters;
    const char *dense_filter; /* its name, or NULL; see store_settings */
    char *(*describe)(void);  /* the version and settings; the caller frees them */

    void *(*open)(const char *path, const open_request *request);
    void (*close)(void *store);
    /* One atomic batch, logged but not synced. With `values` NULL it deletes the keys. */
    void (*write)(void *store, const siftkv_slice *keys, const siftkv_slice *values, size_t count);
    /* As one such batch, stores each id unless it is there and has not expired, and says which it
     * stored. The space of expired ids must come back. NULL for LevelDB. */
    void (*admit)(void *store, const arrivals *batch, bool *admitted);
    /* As one atomic write, stores each key that is not there, and says which it stored. Only the
     * stores that have OPEN_SHARED have it. */
    void (*put_if_absent)(void *store, const siftkv_slice *keys, const siftkv_slice *values,
                          size_t count, bool *inserted);

    /* Each of these three is NULL for a store without such work. The first returns when background
     * work has ended. */
    void (*settle)(void *store);
    void (*flush)(void *store);
    void (*compact)(void *store);
    /* The memory for filters and indexes. NULL for a store that does not tell. */
    uint64_t (*lookup_bytes)(void *store);

    /* A reader holds what one thread reuses from one lookup to the next. */
    void *(*open_reader)(void *store);
    void (*close_reader)(void *reader);
    /* Lets the reader see the writes since it was opened. NULL for one that always does. */
    void (*refresh)(void *reader);
    /* Fixes the reader's gets at this moment. Only siftkv and LevelDB have it. */
    void (*take_snapshot)(void *reader);
    /* `*value` lasts until the reader's next call. */
    bool (*get)(void *reader, siftkv_slice key, siftkv_slice *value);
    /* Returns how many of up to LOOKUP_BATCH_KEYS keys are there, and puts their values at the
     * start of `values`. NULL for a store with no such call. */
    size_t (*get_many)(void *reader, const siftkv_slice *keys, size_t count, siftkv_slice *values);
    /* Tallies up to `limit` entries from the first key that is at least `from`. */
    void (*scan)(void *reader, siftkv_slice from, uint64_t limit, scan_tally *tally);
    bool (*has_prefix)(void *reader, siftkv_slice prefix);
} store_driver;

/* The stores of these two are a `siftkv *` and an `MDB_env *`. */
extern const store_driver driver_siftkv, driver_lmdb;

/* These are linked when the build finds them. */
extern const store_driver driver_rocksdb, driver_leveldb, driver_sqlite;

#endif
