/* Several processes on one store, as the workers of a server that refuses replayed tokens. Each
 * writer makes put-if-absent calls, of which one key in ten is stored already. A turn starts from a
 * fresh copy of the loaded store, and its time runs until the last process has closed it, so that
 * it includes the flushes and compactions. */
#include "bench/harness/process.h"
#include "bench/harness/scratch.h"
#include "bench/suites/lookups.h"
#include "bench/suites/suites.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEY_DIVISOR = 2, /* 5 million keys by default */
    TOKEN_VALUE_BYTES = 32,
    KEYS_A_REPEAT = 10,
    BATCH_KEYS = 100,
    STORED_KEYS_AN_OFFER = 5,    /* a turn offers this share of new keys, ... */
    LONGEST_TURN = 40,           /* ... or ends after this many usual turns */
    STORED_KEYS_A_WARM_UP = 500, /* lookups, by which each process maps or loads what it needs */
    CALLS_A_MEMORY_SAMPLE = 4096,
    MOST_PROCESSES = 16
};

static const struct setup {
    const char *row, *entrants;
    unsigned writer_count;
    bool syncs, in_batches;
    bool has_reader; /* one more process, whose misses are what is timed */
} setups[] = {
#define SHARING "siftkv-shared lmdb sqlite"
    {"shared-1", "siftkv " SHARING, .writer_count = 1},
    {"shared-4", SHARING, .writer_count = 4},
    {"shared-16", SHARING, .writer_count = MOST_PROCESSES},
    {"shared-batch", SHARING, .writer_count = 4, .in_batches = true},
    {"shared-sync-4", SHARING, .writer_count = 4, .syncs = true},
    {"shared-sync-16", SHARING, .writer_count = MOST_PROCESSES, .syncs = true},
    {"shared-miss-0", SHARING, .writer_count = 0, .has_reader = true},
    {"shared-miss-1", SHARING, .writer_count = 1, .has_reader = true},
    {"shared-miss-4", SHARING, .writer_count = 4, .has_reader = true},
};

/* One turn, in memory that all its processes share. */
typedef struct {
    const struct setup *setup;
    fixture copy;
    open_request request;
    key_span absent;
    uint64_t offer_limit, deadline_ns;
    int gate[2]; /* a pipe, whose closing starts them all */
    atomic_uint ready_count;
    double private_bytes[MOST_PROCESSES]; /* the most that each was seen to have added */
    size_t miss_count;
    _Alignas(64) _Atomic uint64_t taken_count; /* of offers; those below the limit are all made */
    _Alignas(64) double latencies[];           /* of the calls that are timed, in ns */
} turn;

static bool is_repeat(uint64_t offer)
{
    return offer % KEYS_A_REPEAT == 0;
}

static siftkv_slice key_of(const turn *self, uint64_t offer, key_space *space)
{
    const key_set *const keys = self->copy.recipe.keys;
    return is_repeat(offer) ? key_set_stored(keys, scramble(offer) % keys->count, space)
                            : generate_key(KEYS_RANDOM, FIRST_SPARE_KEY + offer, space);
}

static size_t keys_a_call(const turn *self)
{
    return self->setup->in_batches ? BATCH_KEYS : 1;
}

/* Makes the call that begins with this offer. */
static void offer_keys(const turn *self, void *store, uint64_t first)
{
    static key_space key_spaces[BATCH_KEYS];
    static char value_spaces[BATCH_KEYS][TOKEN_VALUE_BYTES];
    siftkv_slice keys[BATCH_KEYS], values[BATCH_KEYS];
    bool inserted[BATCH_KEYS];
    const store_driver *const driver = self->copy.recipe.driver;
    const size_t count = keys_a_call(self);
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(self, first + i, &key_spaces[i]);
        values[i] = make_value(keys[i], 0, TOKEN_VALUE_BYTES, value_spaces[i]);
    }
    driver->put_if_absent(store, keys, values, count, inserted);
    for (size_t i = 0; i < count; i++) {
        if (inserted[i] == is_repeat(first + i)) {
            die_of_wrong_answer(driver->name, inserted[i]);
        }
    }
}

/* Offers are taken as they are needed, so that an unfair lock leaves no process to finish alone.
 * Returns the most private memory that the process had. */
static double write_while_offers_last(turn *self, void *store)
{
    const size_t step = keys_a_call(self), take = larger(step, KEYS_A_REPEAT);
    double most_bytes = 0;
    uint64_t call_count = 0, before = process_now_ns();
    do {
        const uint64_t first = atomic_fetch_add(&self->taken_count, take);
        if (first >= self->offer_limit) {
            break;
        }
        for (uint64_t offer = first; offer < first + take; offer += step) {
            offer_keys(self, store, offer);
            const uint64_t now = process_now_ns();
            if (!self->setup->has_reader) {
                self->latencies[offer / step] = (double)(now - before);
            }
            before = now;
            if (++call_count * step % CALLS_A_MEMORY_SAMPLE < step) {
                most_bytes = fmax(most_bytes, process_private_bytes());
                before = process_now_ns();
            }
        }
    } while (before < self->deadline_ns);
    return fmax(most_bytes, process_private_bytes());
}

/* Each lookup must see every write that has returned, so LMDB renews its transaction each time. */
static void miss_while_writers_last(turn *self, void *store)
{
    session access = session_open(&self->copy, store);
    uint64_t before = process_now_ns();
    size_t count = 0;
    do {
        if (access.driver->refresh != NULL) {
            access.driver->refresh(access.reader);
        }
        expect_absent(&access, self->absent.keys[count]);
        const uint64_t now = process_now_ns();
        self->latencies[count++] = (double)(now - before);
        before = now;
    } while (count < self->absent.count && before < self->deadline_ns);
    self->miss_count = count;
    session_close(&access);
}

static _Noreturn void be_worker(turn *self, unsigned number)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(self->gate[1]);
    const double inherited_bytes = process_private_bytes();
    const recipe *const given = &self->copy.recipe;
    void *const store = given->driver->open(self->copy.path, &self->request);
    session access = session_open(&self->copy, store);
    for (uint64_t i = 0; i < given->keys->count; i += STORED_KEYS_A_WARM_UP) {
        key_space space;
        expect_present(&access, key_set_stored(given->keys, i, &space));
    }
    session_close(&access);
    atomic_fetch_add(&self->ready_count, 1);
    if (read(self->gate[0], &(char){0}, 1) != 0) {
        die("a worker cannot wait for the others: %s", strerror(errno));
    }
    if (number < self->setup->writer_count) {
        self->private_bytes[number] = write_while_offers_last(self, store) - inherited_bytes;
    } else {
        miss_while_writers_last(self, store);
    }
    given->driver->close(store);
    _exit(EXIT_SUCCESS);
}

/* False if there was none to wait for. A worker that fails has said why. */
static bool reap_worker(int flags)
{
    int status = 0;
    const pid_t ended = waitpid(-1, &status, flags);
    if (ended > 0 && status != 0) {
        die("a worker ended: %s", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed");
    }
    return ended > 0;
}

static void start_workers(turn *self)
{
    if (pipe(self->gate) != 0) {
        die("cannot make a pipe: %s", strerror(errno));
    }
    process_reset_peak(); /* so that no worker finds freed memory to reuse */
    const unsigned count = self->setup->writer_count + self->setup->has_reader;
    for (unsigned number = 0; number < count; number++) {
        const pid_t worker = fork();
        if (worker == 0) {
            be_worker(self, number);
        } else if (worker < 0) {
            die("cannot fork: %s", strerror(errno));
        }
    }
    while (atomic_load(&self->ready_count) < count) {
        reap_worker(WNOHANG);
        process_sleep(0.001);
    }
    close(self->gate[0]);
}

static void check_nothing_is_lost(turn *self, uint64_t offer_count)
{
    for (uint64_t offer = 0; offer < offer_count; offer++) {
        key_space space;
        if (!is_repeat(offer)) {
            self->copy.count++;
            self->copy.tag_sum += key_tag(key_of(self, offer, &space));
        }
    }
    void *const store = self->copy.recipe.driver->open(self->copy.path, &self->request);
    fixture_scan(&self->copy, store);
    self->copy.recipe.driver->close(store);
}

static void note_figures(turn *self, stopwatch *watch, uint64_t offer_count, uint64_t elapsed_ns)
{
    const struct setup *const setup = self->setup;
    const size_t count = setup->has_reader ? self->miss_count : offer_count / keys_a_call(self);
    double total_ns = 0, most_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        total_ns += self->latencies[i];
    }
    for (size_t i = 0; i < setup->writer_count; i++) {
        most_bytes = fmax(most_bytes, self->private_bytes[i]);
    }
    sort_doubles(self->latencies, count);
    stopwatch_note(watch, "key_ns", share(elapsed_ns, offer_count));
    stopwatch_note(watch, "thousands_a_second", 1e6 * share(offer_count, elapsed_ns));
    stopwatch_note(watch, "keys", (double)offer_count);
    stopwatch_note(watch, "mean_ns", total_ns / (double)count);
    stopwatch_note(watch, "median_ns", quantile(self->latencies, count, 0.5));
    stopwatch_note(watch, "p99_ns", quantile(self->latencies, count, 0.99));
    stopwatch_note(watch, "p99_us", quantile(self->latencies, count, 0.99) / 1e3);
    stopwatch_note(watch, "longest_ms", self->latencies[count - 1] / 1e6);
    stopwatch_note(watch, "private_mib", most_bytes / MIB);
}

static void run_turn(const trial *self, stopwatch *watch)
{
    const struct setup *const setup = &setups[self->parameter];
    key_set *const keys = self->store->recipe.keys;
    fixture_close(self->store);
    const key_span absent = setup->has_reader ? span_of(key_set_absent(keys)) : (key_span){0};
    const uint64_t offer_limit = (keys->count / STORED_KEYS_AN_OFFER / BATCH_KEYS + 1) * BATCH_KEYS;
    const size_t size = sizeof(turn) + larger(offer_limit, absent.count) * sizeof(double);
    turn *const all =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (all == MAP_FAILED) {
        die("out of memory; try fewer --keys");
    }
    all->setup = setup;
    all->copy = *self->store;
    all->copy.path = scratch_copy(self->store->path);
    all->request =
        (open_request){.mode = strcmp(self->entrant, "siftkv") == 0 ? OPEN_WRITER : OPEN_SHARED,
                       .data_bytes = fixture_data_bytes(self->store),
                       .settings = self->store->recipe.settings,
                       .syncs = setup->syncs};
    all->absent = absent;
    all->offer_limit = setup->has_reader ? UINT64_MAX : offer_limit; /* or the deadline */
    scratch_sync();
    start_workers(all);

    const unsigned turns = setup->syncs || setup->has_reader ? LONG_TURN : LONGEST_TURN;
    const uint64_t start = process_now_ns();
    all->deadline_ns = start + (uint64_t)(1e9 * turns * work.options.seconds);
    stopwatch_start(watch, 1);
    close(all->gate[1]);
    while (reap_worker(0)) {
    }
    stopwatch_stop(watch);
    const uint64_t elapsed_ns = process_now_ns() - start;

    const uint64_t offer_count = smaller(all->taken_count, all->offer_limit);
    note_figures(all, watch, offer_count, elapsed_ns);
    check_nothing_is_lost(all, offer_count);
    scratch_remove(all->copy.path);
    free(all->copy.path);
    munmap(all, size);
}

static void plan_shared(void)
{
    recipe base = as_written(fewer_keys(KEY_DIVISOR));
    base.value_size = TOKEN_VALUE_BYTES;
    for (unsigned i = 0; i < COUNT_OF(setups); i++) {
        plan_disk(4.0 * (double)base.keys->count * (RANDOM_KEY_BYTES + TOKEN_VALUE_BYTES));
        enter((trial){.row = setups[i].row, .run = run_turn, .parameter = i}, base,
              setups[i].entrants);
        plan_rounds(long_rounds());
    }
}

/* clang-format off */
#define RATE(heading, row) \
    {heading, row, "thousands_a_second", 1}, {"lmdb", row, "key_ns", SPEED_UP}
#define MISS(writers, row) \
    {writers ": mean", row, "mean_ns", 0}, {"median", row, "median_ns", 0}, \
    {"99th percentile", row, "p99_ns", 0}
/* clang-format on */

static void report_shared(void)
{
    print_table_sideways("Put-if-absent from several processes, in thousands of keys a second",
                         (const column[]){RATE("1 process", "shared-1"),
                                          RATE("4 processes", "shared-4"),
                                          {"sqlite", "shared-4", "key_ns", SPEED_UP},
                                          RATE("16 processes", "shared-16"),
                                          {"sqlite", "shared-16", "key_ns", SPEED_UP},
                                          RATE("4 processes, batches of 100", "shared-batch"),
                                          RATE("4 processes, synced", "shared-sync-4"),
                                          RATE("16 processes, synced", "shared-sync-16"),
                                          {0}});
    print_table_sideways(
        "The latency of a single put-if-absent, and the memory of a process",
        (const column[]){{"99th percentile, microseconds, 1 process", "shared-1", "p99_us", 1},
                         {"4 processes", "shared-4", "p99_us", 1},
                         {"16 processes", "shared-16", "p99_us", 1},
                         {"longest call, ms, 4 processes", "shared-4", "longest_ms", 0},
                         {"16 processes", "shared-16", "longest_ms", 0},
                         {"private MiB a process, 1 process", "shared-1", "private_mib", 1},
                         {"16 processes", "shared-16", "private_mib", 1},
                         {0}});
    print_table_sideways("ns a miss that sees every write, while other processes write flat out",
                         (const column[]){MISS("no writer", "shared-miss-0"),
                                          MISS("1 writer", "shared-miss-1"),
                                          {"its thousands of keys a second", "shared-miss-1",
                                           "thousands_a_second", 0},
                                          MISS("4 writers", "shared-miss-4"),
                                          {0}});
}

const suite shared_suite = {.name = "shared",
                            .summary = "put-if-absent and misses from 1, 4 and 16 processes",
                            .takes = TAKES_BITS,
                            .plan = plan_shared,
                            .report = report_shared};
