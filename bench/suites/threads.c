/* Misses beside another thread: one that also misses, and one that writes. */
#include "bench/harness/process.h"
#include "bench/suites/workload.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    KEYS_A_SHARE = 512,
    /* LMDB cannot reuse pages while an old read transaction lives. */
    LOOKUPS_A_READER = 1024
};

typedef struct {
    fixture *loaded;
    void *store;
    key_span span;
    atomic_size_t taken_count;
} shared_work;

/* Keys are taken as they are needed. With fixed halves, the faster core would idle at the end. */
static void *miss_while_keys_last(void *context)
{
    shared_work *const all = context;
    session own = session_open(all->loaded, all->store);
    for (size_t first;
         (first = atomic_fetch_add(&all->taken_count, KEYS_A_SHARE)) < all->span.count;) {
        miss_singly(&own, span_part(all->span, first, KEYS_A_SHARE));
    }
    session_close(&own);
    return NULL;
}

static void miss_on_two_threads(void *context, key_span span)
{
    const session *const access = context;
    shared_work all = {.loaded = access->loaded, .store = access->store, .span = span};
    const pthread_t thread = process_start_thread(miss_while_keys_last, &all);
    miss_while_keys_last(&all);
    pthread_join(thread, NULL);
}

void run_two_threads(const trial *self, stopwatch *watch)
{
    const key_span pool = span_of(key_set_absent(work.keys));
    time_lookups(self, watch, pool, miss_on_two_threads, NULL);
}

typedef struct {
    fixture *store;
    pthread_barrier_t writing;
    atomic_bool stop;
} busy_writer;

static void *write_flat_out(void *context)
{
    busy_writer *const writer = context;
    fixture_write_more(writer->store, WRITE_BATCH_KEYS);
    pthread_barrier_wait(&writer->writing);
    while (!atomic_load(&writer->stop)) {
        fixture_write_more(writer->store, WRITE_BATCH_KEYS);
    }
    return NULL;
}

/* Returns how many misses it timed. Each latency includes one reading of the clock. */
static size_t time_each_miss(fixture *loaded, void *store, key_span pool, double *latencies)
{
    const uint64_t end = process_now_ns() + (uint64_t)(LONG_TURN * work.options.seconds * 1e9);
    size_t count = 0;
    do {
        const key_span part = span_part(pool, count, LOOKUPS_A_READER);
        session access = session_open(loaded, store);
        uint64_t before = process_now_ns();
        for (size_t i = 0; i < part.count; i++) {
            expect_absent(&access, part.keys[i]);
            const uint64_t now = process_now_ns();
            latencies[count++] = (double)(now - before);
            before = now;
        }
        session_close(&access);
    } while (count < pool.count && process_now_ns() < end);
    return count;
}

void run_beside_writer(const trial *self, stopwatch *watch)
{
    const key_span pool = span_of(key_set_absent(work.keys));
    void *const store = fixture_store(self->store);
    double *const latencies = reallocate(NULL, pool.count, sizeof *latencies);
    memset(latencies, 1, pool.count * sizeof *latencies); /* takes the page faults now */
    const uint64_t earlier_count = self->store->count;
    busy_writer writer = {.store = self->store};
    pthread_barrier_init(&writer.writing, NULL, 2);
    const pthread_t thread = process_start_thread(write_flat_out, &writer);
    pthread_barrier_wait(&writer.writing);

    stopwatch_start(watch, 1);
    const size_t count = time_each_miss(self->store, store, pool, latencies);
    stopwatch_stop(watch);

    atomic_store(&writer.stop, true);
    pthread_join(thread, NULL);
    pthread_barrier_destroy(&writer.writing);
    fixture_settle(self->store);
    sort_doubles(latencies, count);
    stopwatch_note(watch, "median_ns", quantile(latencies, count, 0.5));
    stopwatch_note(watch, "p99_ns", quantile(latencies, count, 0.99));
    stopwatch_note(watch, "p999_ns", quantile(latencies, count, 0.999));
    stopwatch_note(watch, "misses", (double)count);
    stopwatch_note(watch, "writes", (double)(self->store->count - earlier_count));
    free(latencies);
}
