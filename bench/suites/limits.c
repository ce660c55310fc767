/* Uses far from the reference work, where a store may fall off a cliff. The counts here are those
 * for FULL_SIZE_KEYS, and shrink with --keys. */
#include "bench/harness/process.h"
#include "bench/harness/scratch.h"
#include "bench/suites/lookups.h"
#include "bench/suites/suites.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FULL_SIZE_KEYS = 10 * 1000 * 1000, HUGE_BYTES = 16 << 20, HUGE_COUNT = 32 };

/* A new store, which the probe may close and open again. */
typedef struct {
    const store_driver *driver;
    fixture stand_in; /* for sessions */
    char *path;
    void *store;
    char *filler; /* HUGE_BYTES of one letter */
    atomic_bool done;
} subject;

static uint64_t scaled(uint64_t count)
{
    return larger(count * smaller(work.keys->count, FULL_SIZE_KEYS) / FULL_SIZE_KEYS, 2);
}

static double ms_since(uint64_t start)
{
    return (double)(process_now_ns() - start) / 1e6;
}

static void shut(subject *self)
{
    if (self->store != NULL) {
        self->driver->close(self->store);
    }
    self->store = NULL;
}

static void discard(subject *self)
{
    shut(self);
    scratch_remove(self->path);
    free(self->path);
}

static void reopen(subject *self, open_mode mode, size_t write_buffer_bytes)
{
    shut(self);
    self->stand_in.recipe = (recipe){.driver = self->driver, .value_size = VALUE_BYTES};
    self->store = self->driver->open(
        self->path, &(open_request){.mode = mode, .write_buffer_bytes = write_buffer_bytes});
}

/* Writes one key. A value of VALUE_BYTES is one that lookups can check. */
static void put(const subject *self, uint64_t number, size_t value_size)
{
    key_space key_bytes;
    char value_bytes[VALUE_BYTES];
    const siftkv_slice key = generate_key(KEYS_RANDOM, number, &key_bytes);
    const siftkv_slice value = value_size == VALUE_BYTES
                                   ? make_value(key, 0, VALUE_BYTES, value_bytes)
                                   : (siftkv_slice){self->filler, value_size};
    self->driver->write(self->store, &key, &value, 1);
}

static void put_many(const subject *self, uint64_t count, size_t value_size)
{
    for (uint64_t number = 0; number < count; number++) {
        put(self, number, value_size);
    }
}

static void erase(const subject *self, uint64_t number)
{
    key_space space;
    const siftkv_slice key = generate_key(KEYS_RANDOM, number, &space);
    self->driver->write(self->store, &key, NULL, 1);
}

static session open_access(subject *self)
{
    return session_open(&self->stand_in, self->store);
}

static void expect_count(subject *self, uint64_t limit, uint64_t count)
{
    session access = open_access(self);
    scan_tally tally = {0};
    self->driver->scan(access.reader, siftkv_text(""), limit, &tally);
    session_close(&access);
    if (tally.count != count) {
        die_of_wrong_answer(self->driver->name, tally.count < count);
    }
}

static void *miss_until_done(void *context)
{
    subject *const self = context;
    session access = open_access(self);
    for (uint64_t number = FIRST_SPARE_KEY; !atomic_load(&self->done); number++) {
        key_space space;
        expect_absent(&access, generate_key(KEYS_RANDOM, number, &space));
    }
    session_close(&access);
    return NULL;
}

/* The small buffer makes the puts pass through several flushes. */
static double put_beside_readers(subject *self)
{
    reopen(self, OPEN_WRITER, 1 << 20);
    put_many(self, scaled(100000), VALUE_BYTES);
    self->driver->settle(self->store);
    pthread_t readers[64];
    const size_t reader_count = scaled(COUNT_OF(readers));
    for (size_t i = 0; i < reader_count; i++) {
        readers[i] = process_start_thread(miss_until_done, self);
    }
    double longest_ms = 0;
    for (uint64_t number = 0; number < scaled(100); number++) {
        const uint64_t start = process_now_ns();
        put(self, number, 50000);
        longest_ms = fmax(longest_ms, ms_since(start));
    }
    atomic_store(&self->done, true);
    for (size_t i = 0; i < reader_count; i++) {
        pthread_join(readers[i], NULL);
    }
    return longest_ms;
}

static uint64_t store_large_values(const subject *self)
{
    put_many(self, scaled(2000), 100000);
    self->driver->compact(self->store);
    self->driver->settle(self->store);
    return scaled(2000);
}

/* Waiting for background work does at once what a few quiet seconds would. */
static double tiny_writes_beside_large_values(subject *self)
{
    const uint64_t count = store_large_values(self);
    const io_counts start = process_io();
    for (uint64_t pair = 1; pair <= scaled(4000); pair++) {
        put(self, count + pair, 1);
        erase(self, count + pair);
        if (pair % 400 == 0) {
            self->driver->settle(self->store);
        }
    }
    const double written_mib = process_io_since(start).written_bytes / MIB;
    expect_count(self, UINT64_MAX, count);
    return written_mib;
}

static double space_after_deleting_large_values(subject *self)
{
    const uint64_t count = store_large_values(self);
    for (uint64_t number = count / 10; number < count; number++) {
        erase(self, number);
    }
    self->driver->settle(self->store);
    const double disk_mib = disk_used_bytes(self->path) / MIB;
    expect_count(self, UINT64_MAX, count / 10);
    return disk_mib;
}

static double seeks(subject *self, size_t last_value_size)
{
    const uint64_t count = scaled(300000);
    put_many(self, count, VALUE_BYTES);
    self->driver->compact(self->store);
    const siftkv_slice ends[] = {{"\0", 1}, {"\xff\xff\xff\xff\xff\xff", 6}};
    const siftkv_slice values[] = {{self->filler, 1}, {self->filler, last_value_size}};
    self->driver->write(self->store, ends, values, COUNT_OF(ends));
    self->driver->flush(self->store);
    self->driver->settle(self->store);
    expect_count(self, UINT64_MAX, count + COUNT_OF(ends));
    const uint64_t start = process_now_ns();
    for (uint64_t number = 0; number < scaled(10000); number++) {
        key_space space;
        session access = open_access(self);
        expect_entries(&access, generate_key(KEYS_RANDOM, number, &space), 1);
        session_close(&access);
    }
    return 1000 * ms_since(start) / (double)scaled(10000);
}

static double seeks_below_a_small_value(subject *self)
{
    return seeks(self, 1);
}

static double seeks_below_a_huge_value(subject *self)
{
    return seeks(self, 8 << 20);
}

static double get_in_an_old_snapshot(subject *self)
{
    put(self, 0, VALUE_BYTES);
    session access = open_access(self);
    self->driver->take_snapshot(access.reader);
    for (uint64_t i = 0; i < scaled(1000000); i++) {
        put(self, 0, 1);
    }
    self->driver->settle(self->store);
    key_space space;
    const uint64_t start = process_now_ns();
    for (uint64_t i = 0; i < scaled(100); i++) {
        expect_present(&access, generate_key(KEYS_RANDOM, 0, &space));
    }
    const double microseconds = 1000 * ms_since(start) / (double)scaled(100);
    session_close(&access);
    return microseconds;
}

static double nested_keys(subject *self)
{
    const uint64_t start = process_now_ns();
    for (size_t size = 1; size <= scaled(6000); size++) {
        self->driver->write(self->store, &(siftkv_slice){self->filler, size},
                            &(siftkv_slice){"", 0}, 1);
    }
    expect_count(self, UINT64_MAX, scaled(6000));
    return ms_since(start);
}

static void *open_first_cursor(void *context)
{
    subject *const self = context;
    expect_count(self, 1, 1);
    atomic_store(&self->done, true);
    return NULL;
}

static double fork_beside_a_sort(subject *self)
{
    put_many(self, scaled(800000), 0);
    const pthread_t thread = process_start_thread(open_first_cursor, self);
    double longest_ms = 0;
    do {
        const uint64_t start = process_now_ns();
        const pid_t child = fork();
        if (child == 0) {
            _exit(EXIT_SUCCESS);
        }
        longest_ms = fmax(longest_ms, ms_since(start));
        if (child < 0 || waitpid(child, NULL, 0) != child) {
            die("cannot fork");
        }
    } while (!atomic_load(&self->done));
    pthread_join(thread, NULL);
    return longest_ms;
}

static double memory_to_write_huge_values(subject *self)
{
    const double start = process_reset_peak();
    put_many(self, scaled(HUGE_COUNT), HUGE_BYTES);
    self->driver->settle(self->store);
    const double peak_mib = (process_peak_bytes() - start) / MIB;
    expect_count(self, UINT64_MAX, scaled(HUGE_COUNT));
    return peak_mib;
}

static double memory_to_find_huge_values(subject *self)
{
    key_space spaces[HUGE_COUNT];
    siftkv_slice keys[COUNT_OF(spaces)];
    bool found[COUNT_OF(spaces)];
    const size_t count = scaled(COUNT_OF(spaces));
    for (size_t i = 0; i < count; i++) {
        keys[i] = generate_key(KEYS_RANDOM, i, &spaces[i]);
    }
    put_many(self, count, HUGE_BYTES);
    self->driver->flush(self->store);
    reopen(self, disk_is_memory(self->path) ? OPEN_READER : OPEN_DIRECT, 0);
    const double start = process_reset_peak();
    must(siftkv_has_many(self->store, keys, count, found));
    if (memchr(found, false, count) != NULL) {
        die_of_wrong_answer("siftkv", true);
    }
    return (process_peak_bytes() - start) / MIB;
}

static double address_space_after_a_huge_buffer(subject *self)
{
    shut(self);
    scratch_remove(self->path);
    reopen(self, OPEN_WRITER, 1 << 30);
    put_many(self, 2, VALUE_BYTES);
    shut(self);
    const double start = process_mapped_bytes();
    reopen(self, OPEN_WRITER, 1 << 20);
    expect_count(self, UINT64_MAX, 2);
    return (process_mapped_bytes() - start) / MIB;
}

static double memory_of_many_stores(subject *self)
{
    static subject stores[200];
    const double start = process_reset_peak();
    for (size_t i = 0; i < scaled(COUNT_OF(stores)); i++) {
        stores[i] = (subject){.driver = self->driver, .path = scratch_new_path()};
        reopen(&stores[i], OPEN_WRITER, 0);
        put(&stores[i], 0, VALUE_BYTES);
        expect_count(&stores[i], UINT64_MAX, 1);
    }
    const double peak_mib = (process_peak_bytes() - start) / MIB;
    for (size_t i = 0; i < scaled(COUNT_OF(stores)); i++) {
        discard(&stores[i]);
    }
    return peak_mib;
}

static double descriptors_of_a_small_store(subject *self)
{
    shut(self);
    const size_t start = process_descriptor_count();
    reopen(self, OPEN_WRITER, 64 << 10);
    size_t most = start;
    for (uint64_t number = 0; number < scaled(90000); number++) {
        put(self, number, VALUE_BYTES);
        if (number % 100 == 0) {
            most = larger(most, process_descriptor_count());
        }
    }
    expect_count(self, UINT64_MAX, scaled(90000));
    return (double)(most - start);
}

static const struct {
    const char *row, *heading;
    double (*measure)(subject *self);
    int decimals;
} probes[] = {
    {"limits-readers", "Longest put beside many busy readers, ms", put_beside_readers, 0},
    {"limits-rewrite", "Tiny puts and deletes beside large values, MiB written",
     tiny_writes_beside_large_values, 1},
    {"limits-reclaim", "Nine in ten large values deleted, MiB left",
     space_after_deleting_large_values, 0},
    {"limits-seek", "A seek, microseconds", seeks_below_a_small_value, 1},
    {"limits-blob", "The same below one 8 MiB value", seeks_below_a_huge_value, 1},
    {"limits-snapshot", "A snapshot's get of a much overwritten key, microseconds",
     get_in_an_old_snapshot, 2},
    {"limits-nested", "Writing and scanning the keys a, aa, aaa and so on, ms", nested_keys, 0},
    {"limits-fork", "Longest fork while a cursor opens, ms", fork_beside_a_sort, 1},
    {"limits-writer", "Writing 16 MiB values, peak MiB", memory_to_write_huge_values, 0},
    {"limits-batch", "Finding them in one direct batch, peak MiB", memory_to_find_huge_values, 0},
    {"limits-reopen", "Opening two keys that once had a 1 GiB buffer, MiB mapped",
     address_space_after_a_huge_buffer, 0},
    {"limits-stores", "Many open stores of one key, peak MiB", memory_of_many_stores, 0},
    {"limits-files", "Writing a small store through a 64 KiB buffer, most descriptors",
     descriptors_of_a_small_store, 0},
};

static void run_probe(const trial *self, stopwatch *watch)
{
    subject tried = {.driver = self->driver,
                     .path = scratch_new_path(),
                     .filler = memset(allocate(HUGE_BYTES, 1), 'a', HUGE_BYTES)};
    scratch_sync();
    reopen(&tried, OPEN_WRITER, 0);
    stopwatch_start(watch, 1);
    const double figure = probes[self->parameter].measure(&tried);
    stopwatch_stop(watch);
    stopwatch_note(watch, "figure", figure);
    discard(&tried);
    free(tried.filler);
}

static void plan_limits(void)
{
    plan_disk(2.0 * HUGE_BYTES * (double)scaled(HUGE_COUNT));
    for (unsigned i = 0; i < COUNT_OF(probes); i++) {
        const bool needs_batches = probes[i].measure == memory_to_find_huge_values;
        enter((trial){.row = probes[i].row, .run = run_probe, .parameter = i}, (recipe){0},
              needs_batches ? "siftkv" : "siftkv leveldb");
    }
    plan_rounds(work.options.load_rounds);
}

static void report_limits(void)
{
    column lines[COUNT_OF(probes) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        lines[i] = (column){probes[i].heading, probes[i].row, "figure", probes[i].decimals};
    }
    print_table_sideways("Limits, on data of their own (lower is better)", lines);
}

const suite limits_suite = {.name = "limits",
                            .summary = "busy hosts, huge values, hot keys and tiny stores",
                            .plan = plan_limits,
                            .report = report_limits};
