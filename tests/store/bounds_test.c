/* Draws shapes of data and options, and holds the store to each bound of memory and space that
 * docs/embedding.md gives. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "engine/tuning.h"
#include "sst/base/bytes.h"
#include "tests/store/fixture.h"

enum { HOUR_MS = 3600 * 1000, LARGEST_VALUE = 100000, ENTRY_OVERHEAD = 32 };

/* ---- Shapes ---- */

/* Entries are of two kinds, which can differ in everything. The second is the one that goes. */
typedef struct {
    size_t key_size, value_size;
    size_t noise_percent; /* the rest of the value is zeros */
} entry_kind;

typedef struct {
    uint64_t random;
    entry_kind kinds[2];
    uint64_t period, phase; /* one entry of each `period` is of the second kind, ... */
    uint64_t streak;        /* ... or this many in a row */
    bool is_ordered;
    uint64_t count;
} shape;

#define DRAW(from, ...)                                                                            \
    ((const size_t[]){                                                                             \
        __VA_ARGS__})[random_below(&(from)->random, COUNT_OF(((const size_t[]){__VA_ARGS__})))]

static uint64_t charge_of(entry_kind kind)
{
    return kind.key_size + kind.value_size + ENTRY_OVERHEAD;
}

/* Draws the entries of about `bytes` of write buffer, and the options of a new store for them. */
static shape draw_shape(fixture *f, uint64_t round, uint64_t bytes)
{
    shape drawn = {.random = scramble(test_seed()) + scramble(round)};
    for (size_t i = 0; i < 2; i++) {
        drawn.kinds[i].key_size = DRAW(&drawn, 8, 8, 16, 16, 40, 300, 5000, SIFTKV_MAX_KEY_SIZE);
        drawn.kinds[i].value_size = DRAW(&drawn, 0, 0, 8, 100, 1000, 4000, 20000, LARGEST_VALUE);
        drawn.kinds[i].noise_percent = DRAW(&drawn, 0, 20, 100);
    }
    drawn.period = DRAW(&drawn, 2, 2, 3, 4, 8, 64);
    drawn.phase = random_below(&drawn.random, drawn.period);
    drawn.streak = DRAW(&drawn, 1, 1, 1, 4, 32);
    drawn.is_ordered = DRAW(&drawn, false, true);
    drawn.count = bytes * drawn.period /
                  ((drawn.period - 1) * charge_of(drawn.kinds[0]) + charge_of(drawn.kinds[1]));

    f->options = (siftkv_options)SIFTKV_OPTIONS_INIT;
    f->options.write_buffer_bytes = DRAW(&drawn, 256 * KIB, 512 * KIB, MIB);
    f->options.compression = DRAW(&drawn, SIFTKV_COMPRESSION_NONE, SIFTKV_COMPRESSION_LZ4);
    f->options.filtering =
        DRAW(&drawn, SIFTKV_FILTER_BLOOM, SIFTKV_FILTER_FUSE, SIFTKV_FILTER_NONE);
    f->options.filter_bits_per_key = (double)DRAW(&drawn, 4, 10, 10, 24, 64);
    f->options.prefix_size = DRAW(&drawn, 0, 0, 7);
    f->options.cache_bytes = DRAW(&drawn, 0, 2 * MIB);
    f->options.hash_seed = drawn.random | 1;
    print_message(
        "round %d: keys %zu/%zu, values %zu/%zu, noise %zu/%zu, 1 in %d by %d, ordered %d, "
        "buffer %zu, compression %d, filter %d of %.0f\n",
        (int)round, drawn.kinds[0].key_size, drawn.kinds[1].key_size, drawn.kinds[0].value_size,
        drawn.kinds[1].value_size, drawn.kinds[0].noise_percent, drawn.kinds[1].noise_percent,
        (int)drawn.period, (int)drawn.streak, drawn.is_ordered, f->options.write_buffer_bytes,
        f->options.compression, f->options.filtering, f->options.filter_bits_per_key);
    if (f->db) {
        close_store(f);
        remove_tree(&f->path);
    }
    return drawn;
}

static void open_with_tables_of(fixture *f, uint64_t least_bytes)
{
    const struct environment where = {.fs = &f->disk.fs, .smallest_table_limit = least_bytes};
    check_ok(siftkv_open_in(where, f->path.text, &f->options, &f->db));
}

static bool is_of_second_kind(const shape *of, uint64_t number)
{
    return number / of->streak % of->period == of->phase;
}

/* Neighbours in order differ only in their last byte, which makes an index as large as it gets. The
 * key lasts until the next call. */
static siftkv_slice key_of(const shape *of, uint64_t number)
{
    static uint8_t bytes[SIFTKV_MAX_KEY_SIZE];
    const size_t size = of->kinds[is_of_second_kind(of, number)].key_size;
    uint64_t pair = number / 2;
    const uint64_t head = __builtin_bswap64(of->is_ordered ? pair << 8 : scramble(pair));
    memcpy(bytes, &head, sizeof head);
    random_bytes(&pair, bytes + sizeof head, size - sizeof head);
    bytes[size - 1] = (uint8_t)(number % 2);
    return (siftkv_slice){bytes, size};
}

static siftkv_slice value_of(const shape *of, uint64_t number)
{
    static uint8_t bytes[LARGEST_VALUE];
    const entry_kind kind = of->kinds[is_of_second_kind(of, number)];
    memset(bytes, 0, kind.value_size);
    random_bytes(&(uint64_t){scramble(number)}, bytes, kind.value_size * kind.noise_percent / 100);
    return (siftkv_slice){bytes, kind.value_size};
}

/* Only the second kind expires. */
static siftkv_status put_entry(fixture *f, const shape *of, uint64_t number, uint64_t expiry_ms)
{
    return siftkv_put_until(f->db, key_of(of, number), value_of(of, number),
                            is_of_second_kind(of, number) ? expiry_ms : SIFTKV_NEVER);
}

static void put_all(fixture *f, const shape *of, uint64_t expiry_ms)
{
    for (uint64_t number = 0; number < of->count; number++) {
        check_ok(put_entry(f, of, number, expiry_ms));
    }
}

/* ---- Memory ---- */

static uint64_t peak_resident_bytes(void)
{
    struct rusage usage;
    check(getrusage(RUSAGE_SELF, &usage) == 0);
    return (uint64_t)usage.ru_maxrss * KIB;
}

typedef struct {
    fixture *f;
    shape drawn;
    uint64_t start_bytes, most_loaded_bytes;
} memory_round;

static void check_memory(memory_round *round, uint64_t loader_bytes)
{
    fixture *const f = round->f;
    const shape *const of = &round->drawn;
    const siftkv_stats stats = stats_of(f->db);
    check_at_most(stats.memtable_bytes, 2 * f->options.write_buffer_bytes);
    check_at_most(stats.loaded_bytes, stats.filter_bytes + stats.index_bytes);
    round->most_loaded_bytes = MAX(round->most_loaded_bytes, stats.loaded_bytes);
    check_at_most(stats.cache_bytes, f->options.cache_bytes);
    check_at_most(peak_resident_bytes() - round->start_bytes,
                  2 * f->options.write_buffer_bytes + round->most_loaded_bytes +
                      f->options.cache_bytes + 32 * MIB + loader_bytes);
    /* A filter is rounded up to 64 bytes, and each of its keys may bring a prefix. */
    const double hash_count = (double)stats.entry_count * (f->options.prefix_size > 0 ? 2 : 1);
    check_at_most(stats.filter_bytes, hash_count * f->options.filter_bits_per_key / 8 *
                                              (1 + 0.04 * (double)stats.run_count) +
                                          64.0 * (double)stats.file_count);
    if (charge_of(of->kinds[0]) < 100 && charge_of(of->kinds[1]) < 100) {
        check_at_most(stats.index_bytes, stats.entry_count / 2.0 + KIB * stats.file_count);
    }
}

/* In a new process, whose peak starts at its present size. */
static void measure_memory(void *context)
{
    memory_round *const round = context;
    fixture *const f = round->f;
    const shape drawn = round->drawn;
    round->start_bytes = peak_resident_bytes();
    open_with_tables_of(f, SMALLEST_TABLE_LIMIT);
    put_all(f, &drawn, SIFTKV_NEVER);
    for (uint64_t number = 0; number < drawn.count; number += 1 + drawn.count / 5000) {
        check(has(f->db, key_of(&drawn, number)));
    }
    check_memory(round, 0);
    check_ok(siftkv_compact(f->db));
    check_equal(count_keys(f->db), drawn.count);
    check_memory(round, 0);
    check_at_most(f->disk.peak_open_count, 32);

    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_REPLACE, &loader));
    for (uint64_t number = 0; number < drawn.count; number++) {
        check_ok(siftkv_loader_add(loader, key_of(&drawn, number), value_of(&drawn, number)));
    }
    check_ok(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    check_memory(round, MAX(2 * f->options.write_buffer_bytes, (size_t)16 * MIB));
    close_store(f);
    remove_tree(&f->path);
}

static void memory_and_descriptors_stay_within_their_bounds(void **state)
{
    fixture *const f = *state;
    for (uint64_t round = 0; round < 8 * test_rounds(); round++) {
        memory_round drawn = {f, draw_shape(f, round, 40 * MIB), 0, 0};
        f->options.write_buffer_bytes *= 4;
        run_in_child(measure_memory, &drawn);
    }
}

/* ---- Space that comes back ---- */

/* What an idle store holds is at most `factor` times what siftkv_compact leaves of it. */
static void check_garbage(fixture *f, double factor)
{
    check_ok(siftkv_wait_idle(f->db));
    const siftkv_stats idle = stats_of(f->db);
    check_equal(idle.compaction_due_bytes, 0);
    check_ok(siftkv_compact(f->db));
    check_at_most(idle.disk_bytes, factor * (double)stats_of(f->db).disk_bytes + 64 * KIB);
}

static void expired_entries_give_their_space_back(void **state)
{
    fixture *const f = *state;
    for (uint64_t round = 0; round < 24 * test_rounds(); round++) {
        const shape drawn = draw_shape(f, round, 3 * MIB);
        open_store(f);
        put_all(f, &drawn, f->time.wall_ms + HOUR_MS);
        check_ok(siftkv_compact(f->db));
        pass_time(f, HOUR_MS);
        check_garbage(f, 1.5); /* a quarter, by a sample that may take a third for that */
    }
}

static void deleted_ranges_give_their_space_back(void **state)
{
    fixture *const f = *state;
    for (uint64_t round = 0; round < 16 * test_rounds(); round++) {
        shape drawn = draw_shape(f, round, 3 * MIB);
        drawn.is_ordered = true;
        open_store(f);
        put_all(f, &drawn, SIFTKV_NEVER);
        check_ok(siftkv_compact(f->db));
        const uint64_t range_count = DRAW(&drawn, 3, 20, 100);
        const uint64_t percent = DRAW(&drawn, 30, 60, 95);
        const uint64_t stride = MAX(drawn.count / range_count / 2 * 2, 4);
        const uint64_t width = MAX(stride * percent / 200 * 2, 2);
        for (uint64_t first = 0; first < drawn.count; first += stride) {
            const uint64_t bounds[] = {__builtin_bswap64(first / 2 << 8),
                                       __builtin_bswap64((first + width) / 2 << 8)};
            check_ok(siftkv_delete_range(f->db, &(siftkv_slice){&bounds[0], 7},
                                         &(siftkv_slice){&bounds[1], 7}));
        }
        check_ok(siftkv_flush(f->db));
        check_garbage(f, 2);
    }
}

/* A sixteenth, by an estimate that leaves out what the keys take in filters and indexes. */
static void deleted_keys_give_their_space_back(void **state)
{
    fixture *const f = *state;
    for (uint64_t round = 0; round < 16 * test_rounds(); round++) {
        const shape drawn = draw_shape(f, round, 3 * MIB);
        open_store(f);
        put_all(f, &drawn, SIFTKV_NEVER);
        check_ok(siftkv_compact(f->db));
        for (uint64_t number = 0; number < drawn.count; number++) {
            if (is_of_second_kind(&drawn, number)) {
                check_ok(siftkv_delete(f->db, key_of(&drawn, number)));
            }
        }
        check_ok(siftkv_flush(f->db));
        check_garbage(f, 1.25);
    }
}

/* ---- The headroom ---- */

static const fixture *measured;
static uint64_t capacity;
static int64_t (*watched_write)(struct file_system *fs, int file, const void *data, size_t size,
                                uint64_t offset);

static int64_t room_left(struct file_system *fs, int directory)
{
    (void)fs, (void)directory;
    return (int64_t)(capacity - directory_bytes(&measured->path));
}

/* A log is looked at when the next file is written. */
static int64_t write_within_capacity(struct file_system *fs, int file, const void *data,
                                     size_t size, uint64_t offset)
{
    if (((watched_disk *)fs)->kinds[file] != LOG_FILE) {
        check_at_most(directory_bytes(&measured->path) + size, capacity);
    }
    return watched_write(fs, file, data, size, offset);
}

static void a_store_that_fills_its_disk_never_overruns_it_and_can_be_emptied(void **state)
{
    fixture *const f = *state;
    measured = f;
    watched_write = f->disk.fs.write;
    f->disk.fs.room = room_left;
    f->disk.fs.write = write_within_capacity;
    for (uint64_t round = 0; round < 12 * test_rounds(); round++) {
        shape drawn = draw_shape(f, round, 0);
        for (size_t i = 0; i < 2; i++) { /* or it would take too long to fill */
            drawn.kinds[i].noise_percent = MAX(drawn.kinds[i].noise_percent, 20);
            drawn.kinds[i].value_size = MAX(drawn.kinds[i].value_size, 100);
        }
        const size_t key_size = MAX(drawn.kinds[0].key_size, drawn.kinds[1].key_size);
        /* Small tables make a small disk behave as a large one. But the longest keys would be most
         * of such a table's footer, so those get the tables of a real open. */
        const bool is_real = key_size > 5000 || DRAW(&drawn, false, false, true);
        capacity = key_size > 5000 ? DRAW(&drawn, 8, 96) * MIB : 4 * MIB;
        open_with_tables_of(f, is_real ? SMALLEST_TABLE_LIMIT : 0);
        const uint64_t room_bytes = stats_of(f->db).room_bytes;
        siftkv_status status = SIFTKV_OK;
        while ((status = put_entry(f, &drawn, drawn.count, SIFTKV_NEVER)) == SIFTKV_OK) {
            drawn.count++;
        }
        check_failure(SIFTKV_NO_SPACE, "the disk", status);
        if (key_size <= 300) { /* longer ones add to the headroom */
            check_range(directory_bytes(&f->path), 0.7 * (double)room_bytes,
                        1.1 * (double)room_bytes);
            check_at_most(stats_of(f->db).room_bytes, capacity / 8.0);
        }
        if (DRAW(&drawn, false, true)) {
            f->options.compression = SIFTKV_COMPRESSION_NONE;
            f->options.filtering = SIFTKV_FILTER_BLOOM;
            f->options.filter_bits_per_key = 64;
        }
        close_store(f);
        open_with_tables_of(f, is_real ? SMALLEST_TABLE_LIMIT : 0);
        for (uint64_t number = 0; number < drawn.count; number++) {
            check_ok(siftkv_delete(f->db, key_of(&drawn, number)));
        }
        check_ok(siftkv_compact(f->db));
        check_equal(stats_of(f->db).file_count, 0);
    }
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(memory_and_descriptors_stay_within_their_bounds),
        TIMED_TEST(expired_entries_give_their_space_back),
        TIMED_TEST(deleted_ranges_give_their_space_back),
        TIMED_TEST(deleted_keys_give_their_space_back),
        TIMED_TEST(a_store_that_fills_its_disk_never_overruns_it_and_can_be_emptied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
