/* What the benchmarks ask of a store. Each adapter dies on any failure of its store. */
#ifndef SIFTKV_BENCH_DRIVER_H
#define SIFTKV_BENCH_DRIVER_H

#include "bench/data/values.h"

enum { LOOKUP_BATCH_KEYS = 64, WRITE_BUFFER_BYTES = 64 << 20, FILTER_BITS_PER_KEY = 10 };

typedef enum {
    OPEN_WRITER,       /* set up for long use; creates the store if need be */
    OPEN_READER,       /* siftkv only: read-only */
    OPEN_MAPPED,       /* siftkv only: read-only, through mmap */
    OPEN_DIRECT,       /* read-only, past every cache of data */
    OPEN_BRIEF_READER, /* set up for a single lookup; read-only where the store can be */
    OPEN_BRIEF_WRITER,
    OPEN_MODE_COUNT
} open_mode;

typedef struct {
    open_mode mode;
    size_t data_bytes;     /* of all keys and values, for sizing caches and maps */
    unsigned bits_per_key; /* siftkv only; 0 for its default */
} open_request;

typedef struct {
    const char *name;
    size_t max_key_size;
    double disk_factor;      /* the most disk that a load takes for a byte of data, roughly */
    bool reads_directly;     /* has OPEN_DIRECT */
    bool reads_by_mapping;   /* so the bytes that it reads cannot be counted */
    bool writes_by_mapping;  /* nor those that it writes */
    char *(*describe)(void); /* the version and settings; the caller frees them */

    void *(*open)(const char *path, const open_request *request);
    void (*close)(void *store);
    /* One atomic batch, logged but not synced. */
    void (*write)(void *store, const siftkv_slice *keys, const siftkv_slice *values, size_t count);
    /* Returns when background work has ended. NULL for a store that has none. */
    void (*settle)(void *store);
    /* Whatever makes reads fastest after a load. It is not timed, and may be NULL. */
    void (*prepare_reads)(void *store);

    /* A reader holds what one thread reuses from one lookup to the next. */
    void *(*open_reader)(void *store);
    void (*close_reader)(void *reader);
    /* `*value` lasts until the reader's next call. */
    bool (*get)(void *reader, siftkv_slice key, siftkv_slice *value);
    /* How many of up to LOOKUP_BATCH_KEYS keys are there. NULL for a store with no such call. */
    size_t (*get_many)(void *reader, const siftkv_slice *keys, size_t count);
    void (*scan)(void *reader, scan_tally *tally);
} store_driver;

/* The stores of these two are a `siftkv *` and an `MDB_env *`. */
extern const store_driver driver_siftkv, driver_lmdb;

/* These are linked when the build finds them. */
extern const store_driver driver_rocksdb, driver_leveldb;

#endif
