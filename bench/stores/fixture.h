/* A store with a workload's keys in it. It is loaded at first use, and shared by every row that
 * asks for the same recipe. */
#ifndef SIFTKV_BENCH_FIXTURE_H
#define SIFTKV_BENCH_FIXTURE_H

#include "bench/data/key_set.h"
#include "bench/stores/driver.h"

typedef struct {
    const store_driver *driver;
    key_set *keys;
    size_t value_size; /* up to MAX_VALUE_BYTES, or ANY_VALUE with `user_path` */
    /* One run, from siftkv's loader or a peer's ascending writes; otherwise random writes. */
    bool compacted;
    store_settings settings;
    unsigned keys_a_second; /* the pace of the load; 0 is as fast as it can go */
    const char *user_path;  /* a siftkv store that has the keys already, and is only read */
} recipe;

typedef struct fixture {
    resource resource;
    recipe recipe;
    char *path; /* NULL until loaded */
    void *handles[OPEN_MODE_COUNT];
    bool warm[OPEN_MODE_COUNT];
    bool reads_files;          /* and not only a cache of its own */
    double next_batch_seconds; /* when a paced load writes again */
    uint64_t touched_ns;       /* when the files were last known to be in the page cache */
    uint64_t count, tag_sum;   /* what a scan must find */
    uint64_t last_word;        /* that of the last key that a full scan saw */
    struct fixture *next;
} fixture;

/* The fixture for a recipe, kept for the row that is being planned. */
fixture *fixture_for(recipe wanted);

/* What a recipe without `user_path` makes, in words. The caller frees them. */
char *recipe_label(const recipe *given);

/* Loads the store anew, until its background work has ended. If `watch` is not NULL it times that,
 * and notes the bytes written and the memory taken. */
void fixture_load(fixture *self, stopwatch *watch);

/* An open handle, which the fixture owns, with warm caches unless the mode is OPEN_DIRECT. A
 * user's store has OPEN_READER in place of OPEN_WRITER. */
void *fixture_handle(fixture *self, open_mode mode);

/* The handle for ordinary lookups. */
void *fixture_store(fixture *self);

/* Leaves the store loaded and cleanly closed. */
void fixture_close(fixture *self);

/* The size of its keys and values, with a little for each entry. */
size_t fixture_data_bytes(const fixture *self);

/* Opens a handle that the caller closes, on a store that is loaded. */
void *fixture_open(const fixture *self, open_mode mode);

/* Writes keys that no lookup asks for, in batches of up to WRITE_BATCH_KEYS. It needs an open
 * writer, and one thread may call it while others look up. */
void fixture_write_more(fixture *self, size_t count);

/* The same for a new value of a stored key. */
void fixture_update(fixture *self, siftkv_slice key, uint8_t version);

/* Waits for the work that writes left behind, the kernel's included. */
void fixture_settle(fixture *self);

/* Scans the whole store, and dies unless it holds just what was written. */
void fixture_scan(fixture *self, void *handle);

#endif
