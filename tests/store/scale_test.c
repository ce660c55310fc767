/* Promises about large stores: reads, memory and the cost of opening. These run in the shipped
 * build, because sanitizers change the memory and take too long. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/store/fixture.h"

enum { MILLION = 1000000, DEFAULT_WRITE_BUFFER = 64 * MIB, OTHER_MEMORY = 32 * MIB };

/* Memory is measured in a child, whose peak starts anew. */
static void run_measured(void (*body)(void *), fixture *f)
{
    malloc_trim(0);
    f->background_threads = true;
    run_in_child(body, f);
}

static void check_peak_memory(const char *what, uint64_t limit)
{
    struct rusage usage;
    check_equal(getrusage(RUSAGE_SELF, &usage), 0);
    printf("%s: at most %.1f MiB resident, of %.1f allowed\n", what, (double)usage.ru_maxrss / KIB,
           (double)limit / MIB);
    check_at_most((uint64_t)usage.ru_maxrss * KIB, limit);
}

static void check_peak_memory_by_formula(const char *what, const fixture *f)
{
    const siftkv_stats stats = stats_of(f->db);
    check_peak_memory(what, 2 * f->options.write_buffer_bytes + stats.filter_bytes +
                                stats.index_bytes + OTHER_MEMORY);
}

static void check_open_get_close_is_cheap(fixture *f)
{
    for (int read_only = 0; read_only < 2; read_only++) {
        f->options.read_only = read_only;
        disk_reset_meters(&f->disk);
        open_store(f);
        check(has(f->db, KEY(scattered_key, 0)));
        close_store(f);
        printf("open, get and close read %.0f KiB\n",
               (double)disk_total(&f->disk, READ_BYTES) / KIB);
        check_at_most(disk_total(&f->disk, READ_BYTES), 4 * MIB);
        check_equal(disk_meter(&f->disk, TABLE_FILE, WRITES), 0);
    }
}

static double reads_per_miss(fixture *f, uint64_t count)
{
    const uint64_t first_absent = (uint64_t)1 << 40;
    check_ok(siftkv_preload(f->db));
    const siftkv_stats before = stats_of(f->db);
    disk_reset_meters(&f->disk);
    check_equal(count_found(f->db, scattered_key, first_absent, first_absent + count), 0);
    const siftkv_stats after = stats_of(f->db);
    const uint64_t reads = disk_total(&f->disk, READS);
    printf("%d runs, %.2f bits an entry: %.5f reads a miss\n", (int)after.run_count,
           8.0 * (double)after.filter_bytes / (double)after.entry_count,
           (double)reads / (double)count);
    check_equal(reads, after.false_positives - before.false_positives);
    check(after.filter_probes - before.filter_probes >= count * 99 / 100);
    return (double)reads / (double)count;
}

static void load_ten_million_keys(void *context)
{
    fixture *const f = context;
    open_store(f);
    load_keys(f->db, scattered_key, 0, 10 * MILLION, 0);
    check_equal(stats_of(f->db).run_count, 1);
    close_store(f);
    check_peak_memory("a load of 10 million keys", 2 * DEFAULT_WRITE_BUFFER + OTHER_MEMORY);
}

/* Empty values put the most keys in a file, and so the most filter in the way of a first get. */
static void ten_million_keys_load_in_bounded_memory_and_open_cheaply(void **state)
{
    fixture *const f = *state;
    run_measured(load_ten_million_keys, f);
    check_open_get_close_is_cheap(f);
}

static void ten_bits_a_key_pass_at_most_one_percent_of_ten_million_absent_keys(void **state)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = 8 * MIB;
    open_store(f);
    load_keys(f->db, scattered_key, 0, MILLION, 0);
    check_ok(siftkv_compact(f->db));
    const siftkv_stats stats = stats_of(f->db);
    check_range(8.0 * (double)stats.filter_bytes / MILLION, 10, 10.01);
    check_equal(count_found(f->db, scattered_key, 0, MILLION), MILLION);
    check_range(reads_per_miss(f, 10 * MILLION), 0.009, 0.01);
}

/* A tenth of 10 million keys through a tenth of the default write buffer makes the same runs.
 * SIFTKV_TEST_ROUNDS=10 gives the full size. */
static void write_in_random_order(void *context)
{
    fixture *const f = context;
    const uint64_t tenths = test_rounds() < 10 ? test_rounds() : 10;
    const uint64_t count = tenths * MILLION;
    f->options.write_buffer_bytes = tenths * DEFAULT_WRITE_BUFFER / 10;
    open_store(f);
    /* One size alone could happen to end as a single run. */
    for (uint64_t first = 0, end = count * 8 / 10; end <= count; first = end, end += count / 20) {
        put_keys(f->db, scattered_key, first, end, 100);
        check_ok(siftkv_wait_idle(f->db));
        check_at_most(reads_per_miss(f, MILLION / 4), 0.02);
        const siftkv_stats stats = stats_of(f->db);
        check_equal(stats.entry_count, end);
        check_at_most(8.0 * (double)stats.filter_bytes / (double)end, 10.5);
        check_at_most((double)(stats.filter_bytes + stats.index_bytes) / (double)end, 2.5);
        check_at_most(stats.memtable_bytes, 2 * f->options.write_buffer_bytes);
    }
    check_peak_memory_by_formula("random writes", f);
    close_store(f);
    check_open_get_close_is_cheap(f);
}

static void random_writes_leave_cheap_misses_within_the_memory_formula(void **state)
{
    run_measured(write_in_random_order, *state);
}

static void write_long_keys(void *context)
{
    enum { COUNT = 500000, KEY_SIZE = 1000 };
    fixture *const f = context;
    f->options.write_buffer_bytes = 16 * MIB;
    open_store(f);
    char bytes[KEY_SIZE] = {0};
    const siftkv_slice key = {bytes, KEY_SIZE};
    for (uint64_t number = 0; number < COUNT; number++) {
        memcpy(bytes + KEY_SIZE - sizeof number, &number, sizeof number);
        check_ok(siftkv_put(f->db, key, siftkv_text("")));
    }
    check_ok(siftkv_compact(f->db));
    check_ok(siftkv_preload(f->db));
    check(has(f->db, key));
    check_equal(count_keys(f->db), COUNT);
    /* The formula would excuse an index that held a copy of every key. */
    check_at_most(stats_of(f->db).index_bytes, 0.05 * COUNT * KEY_SIZE);
    check_peak_memory_by_formula("keys of 1,000 bytes", f);
}

static void long_keys_stay_within_the_memory_formula(void **state)
{
    run_measured(write_long_keys, *state);
}

/* A table of these would hold millions of keys before it reached its size in bytes. */
static void write_tiny_entries(void *context)
{
    fixture *const f = context;
    f->options.write_buffer_bytes = 4 * MIB;
    f->options.compression = SIFTKV_COMPRESSION_LZ4;
    check_ok(siftkv_open(f->path.text, &f->options, &f->db)); /* with tables of the usual size */
    put_keys(f->db, ordered_key, 0, 4 * MILLION, 0);
    put_keys(f->db, ordered_key, 0, 1, 0);
    check_ok(siftkv_compact(f->db));
    check_peak_memory_by_formula("tiny entries", f);
}

static void tiny_entries_stay_within_the_memory_formula_with_any_filter(void **state)
{
    fixture *const f = *state;
    for (int kind = 0; kind < 3; kind++) {
        f->options.filtering = kind == 0 ? SIFTKV_FILTER_BLOOM : SIFTKV_FILTER_FUSE;
        f->options.prefix_size = kind == 2 ? sizeof(numbered_key) : 0;
        run_measured(write_tiny_entries, f);
        remove_tree(&f->path);
    }
}

static void load_large_values(void *context)
{
    enum { COUNT = 150 };
    static const char value[MIB];
    fixture *const f = context;
    f->options.write_buffer_bytes = MIB;
    open_store(f);
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_MERGE, &loader));
    for (uint64_t number = 0; number < COUNT; number++) {
        check_ok(siftkv_loader_add(loader, KEY(scattered_key, number), (siftkv_slice){value, MIB}));
    }
    check_ok(siftkv_loader_commit(loader));
    check_equal(siftkv_loader_key_count(loader), COUNT);
    siftkv_loader_close(loader);
    check_peak_memory_by_formula("a load of large values", f);
}

static void a_load_of_large_values_holds_few_at_a_time(void **state)
{
    run_measured(load_large_values, *state);
}

static siftkv_slice huge_value;

static void put_huge_value_and_die(void *context)
{
    fixture *const f = context;
    open_store(f);
    check_ok(siftkv_put(f->db, siftkv_text("huge"), huge_value));
}

static void a_value_of_100_megabytes_is_recovered_from_the_log(void **state)
{
    fixture *const f = *state;
    const size_t size = 100 * MILLION;
    char *const bytes = malloc(size);
    check(bytes);
    random_bytes(&(uint64_t){test_seed()}, bytes, size);
    huge_value = (siftkv_slice){bytes, size};
    run_in_child(put_huge_value_and_die, f);
    open_store(f);
    check_value(f->db, siftkv_text("huge"), huge_value);
    check_ok(siftkv_compact(f->db));
    check_value(f->db, siftkv_text("huge"), huge_value);
    free(bytes);
}

static void expectations_count_toward_the_batchs_size_until_it_is_cleared(void **state)
{
    (void)state;
    const siftkv_slice a_key = siftkv_text("key");
    /* Only sizes are at issue, so the pages are the system's one page of zeros. */
    void *const zeros =
        mmap(NULL, SIFTKV_MAX_VALUE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(zeros != MAP_FAILED);
    const siftkv_slice largest = {zeros, SIFTKV_MAX_VALUE_SIZE};
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    for (int i = 0; i < 3; i++) {
        check_ok(siftkv_batch_expect(batch, a_key, &largest));
    }
    check_failure(SIFTKV_TOO_BIG, "batch", siftkv_batch_expect(batch, a_key, &largest));
    check_failure(SIFTKV_TOO_BIG, "batch", siftkv_batch_put(batch, a_key, largest));
    siftkv_batch_clear(batch);
    check_ok(siftkv_batch_expect(batch, a_key, &largest));
    siftkv_batch_free(batch);
    munmap(zeros, SIFTKV_MAX_VALUE_SIZE);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(ten_million_keys_load_in_bounded_memory_and_open_cheaply),
        STORE_TEST(ten_bits_a_key_pass_at_most_one_percent_of_ten_million_absent_keys),
        STORE_TEST(random_writes_leave_cheap_misses_within_the_memory_formula),
        STORE_TEST(tiny_entries_stay_within_the_memory_formula_with_any_filter),
        STORE_TEST(a_load_of_large_values_holds_few_at_a_time),
        STORE_TEST(long_keys_stay_within_the_memory_formula),
        STORE_TEST(a_value_of_100_megabytes_is_recovered_from_the_log),
        cmocka_unit_test(expectations_count_toward_the_batchs_size_until_it_is_cleared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
