/* What the store has promised so far, and so what it may hold after a crash. */
#ifndef SIFTKV_TESTS_RELIABILITY_PROMISE_H
#define SIFTKV_TESTS_RELIABILITY_PROMISE_H

#include "tests/reliability/disk.h"
#include "tests/reliability/model.h"

#define STORE_PATH "store"

enum { PROMISE_CAPACITY = 48 };

typedef struct {
    /* The contents after each write, from the last one that is known to be synced. Those past
     * `returned` belong to writes that are under way or have failed. */
    contents states[PROMISE_CAPACITY];
    size_t count, returned;
    bool store_exists;

    char backup_path[NAME_CAPACITY]; /* of the latest backup that was begun, or empty */
    contents backup;
    bool backup_exists;
    bool backup_fills_directory; /* that was there before, so only its manifest shows it whole */
} promise;

#define PROMISE_INIT ((promise){.count = 1})

const contents *promise_present(const promise *made);

/* A write begins. Returns the contents that it will leave, for the caller to change. */
contents *promise_begin_write(promise *made);
void promise_write_returned(promise *made);
void promise_synced(promise *made);

/* Whether `found` is the present state or a later one. If so, it is the present state from now. */
bool promise_settle(promise *made, const contents *found);

void promise_expire(promise *made, uint32_t now_ms);

/* Opens a store on a simulated disk, without threads. */
siftkv_status open_on(disk *where, const char *path, const siftkv_options *options, siftkv **db);
siftkv_status open_reader_on(disk *where, const char *path, siftkv **db);

/* Checks, without writing, that the store and its backup keep the promise, and settles it. */
void promise_check(promise *made, disk *where);

/* The same for what a power cut would leave of `where`; `random` is as in disk_after_power_cut. */
void promise_check_after_power_cut(const promise *made, disk *where, uint64_t *random);

#endif
