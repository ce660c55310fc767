/* Threads that work on a fixture's store. */
#ifndef SIFTKV_TESTS_STORE_WORKERS_H
#define SIFTKV_TESTS_STORE_WORKERS_H

#include "tests/store/fixture.h"

typedef struct worker worker;
struct worker {
    void (*body)(worker *self);
    fixture *f;
    void *shared;
    uint64_t index;
    pthread_t thread;
    _Atomic pid_t id;
    _Atomic bool finished;
};

void start_workers(worker *workers, size_t count, void (*body)(worker *), fixture *f, void *shared);
void join_workers(worker *workers, size_t count);

/* Returns once every worker has gone as far as it can without help. */
void wait_until_stuck(worker *workers, size_t count);

/* Opens the store with its own threads and a small write buffer, so that they have much to do. */
fixture *open_busy_store(void **state);

siftkv_slice number_slice(const uint64_t *number);
uint64_t number_in(siftkv_slice value);

#endif
