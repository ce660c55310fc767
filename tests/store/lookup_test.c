/* What lookups cost, counted at the file system and the allocator. */
#include <string.h>
#include <sys/syscall.h>

#include <liburing.h>

#include "sst/base/memory.h"
#include "tests/store/fixture.h"

enum { STORED = 20000, VALUE_SIZE = 20, PROBES = 10000, GROUP = 50 };

static uint64_t table_reads(fixture *f)
{
    return disk_meter(&f->disk, TABLE_FILE, READS);
}

/* Each looks up the GROUP absent keys that it is given. */
typedef void (*miss_fn)(siftkv *db, const siftkv_slice *keys);

static void miss_by_get(siftkv *db, const siftkv_slice *keys)
{
    for (size_t i = 0; i < GROUP; i++) {
        check_status(SIFTKV_NOT_FOUND, siftkv_get(db, keys[i], &(siftkv_buffer){0}));
    }
}

static void miss_by_has(siftkv *db, const siftkv_slice *keys)
{
    for (size_t i = 0; i < GROUP; i++) {
        check(!has(db, keys[i]));
    }
}

static void miss_by_has_many(siftkv *db, const siftkv_slice *keys)
{
    bool found[GROUP];
    check_ok(siftkv_has_many(db, keys, GROUP, found));
    check(!memchr(found, true, GROUP));
}

static void miss_by_get_many(siftkv *db, const siftkv_slice *keys)
{
    bool found[GROUP];
    check_ok(siftkv_get_many(db, keys, GROUP, found, (siftkv_buffer[GROUP]){0}));
    check(!memchr(found, true, GROUP));
}

static void miss_by_put_if_absent(siftkv *db, const siftkv_slice *keys)
{
    for (size_t i = 0; i < GROUP; i++) {
        check_ok(siftkv_put_if_absent(db, keys[i], keys[i]));
    }
}

static void miss_by_put_many_if_absent(siftkv *db, const siftkv_slice *keys)
{
    bool inserted[GROUP];
    check_ok(siftkv_put_many_if_absent(db, keys, NULL, GROUP, inserted));
    check(!memchr(inserted, false, GROUP));
}

static const miss_fn plain_misses[] = {miss_by_get, miss_by_has, miss_by_has_many,
                                       miss_by_get_many};

static void miss_new_keys(siftkv *db, miss_fn miss, uint64_t count)
{
    static uint64_t next_absent = (uint64_t)1 << 40;
    for (uint64_t done = 0; done < count; done += GROUP) {
        numbered_key bytes[GROUP];
        siftkv_slice keys[GROUP];
        for (size_t i = 0; i < GROUP; i++) {
            bytes[i] = scattered_key(next_absent++);
            keys[i] = (siftkv_slice){&bytes[i], sizeof bytes[i]};
        }
        miss(db, keys);
    }
}

static void check_only_false_positives_are_read(fixture *f, siftkv *db, miss_fn miss)
{
    check_ok(siftkv_preload(db));
    const siftkv_stats before = stats_of(db);
    disk_reset_meters(&f->disk);
    miss_new_keys(db, miss, PROBES);
    const siftkv_stats after = stats_of(db);
    const uint64_t false_positives = after.false_positives - before.false_positives;
    const uint64_t probes = after.filter_probes - before.filter_probes;
    check_equal(disk_total(&f->disk, READS), false_positives);
    check_equal(after.block_reads - before.block_reads, false_positives);
    check_equal(after.filter_rejections - before.filter_rejections, probes - false_positives);
    check_equal(after.lookups - before.lookups, PROBES);
    check_range(probes, 0.99 * PROBES, PROBES);
    check_range(false_positives, 0.005 * PROBES, 0.015 * PROBES);
}

static fixture *open_compacted_store(void **state)
{
    fixture *const f = *state;
    open_store(f);
    put_keys(f->db, scattered_key, 0, STORED, VALUE_SIZE);
    check_ok(siftkv_compact(f->db));
    return f;
}

static void every_lookup_call_reads_one_block_for_each_false_positive(void **state)
{
    fixture *const f = open_compacted_store(state);
    siftkv *reader = open_reader(f);
    siftkv *view = NULL;
    check_ok(siftkv_snapshot(f->db, &view));
    for (size_t i = 0; i < COUNT_OF(plain_misses); i++) {
        check_only_false_positives_are_read(f, f->db, plain_misses[i]);
        check_only_false_positives_are_read(f, reader, plain_misses[i]);
        check_only_false_positives_are_read(f, view, plain_misses[i]);
    }
    check_only_false_positives_are_read(f, f->db, miss_by_put_if_absent);
    check_only_false_positives_are_read(f, f->db, miss_by_put_many_if_absent);
    check_ok(siftkv_close(view));
    check_ok(siftkv_close(reader));
}

static double reads_per_miss(fixture *f, miss_fn miss, uint64_t count)
{
    check_ok(siftkv_preload(f->db));
    disk_reset_meters(&f->disk);
    miss_new_keys(f->db, miss, count);
    return (double)table_reads(f) / (double)count;
}

static void without_filters_every_miss_reads_a_block(void **state)
{
    fixture *const f = open_compacted_store(state);
    check_ok(siftkv_use_filters(f->db, false));
    for (size_t i = 0; i < COUNT_OF(plain_misses); i++) {
        check_range(reads_per_miss(f, plain_misses[i], 1000), 0.99, 1);
    }
    check_equal(stats_of(f->db).filter_probes, 0);
}

static void a_hit_reads_one_block(void **state)
{
    fixture *const f = open_compacted_store(state);
    check_ok(siftkv_preload(f->db));
    disk_reset_meters(&f->disk);
    check_keys(f->db, scattered_key, 0, 1000, VALUE_SIZE);
    check_equal(table_reads(f), 1000);
    check_at_most(disk_total(&f->disk, READ_BYTES), 1000 * 4.2 * KIB);
}

static uint64_t allocation_count, mapped_bytes;

static void *counted_reallocate(void *memory, size_t size)
{
    allocation_count++;
    return siftkv_system_allocator.reallocate(memory, size);
}

static void *counted_map_pages(size_t size, page_use use)
{
    allocation_count++;
    mapped_bytes += size;
    return siftkv_system_allocator.map_pages(size, use);
}

static void a_filtered_miss_allocates_nothing(void **state)
{
    static struct allocator counted;
    counted = siftkv_system_allocator;
    counted.reallocate = counted_reallocate;
    counted.map_pages = counted_map_pages;
    siftkv_allocator = &counted; /* its memory is the system's, so it may be swapped at any time */
    fixture *const f = *state;
    f->options.filter_bits_per_key = 64;
    open_compacted_store(state);
    put_keys(f->db, scattered_key, 0, 100, VALUE_SIZE);
    check_ok(siftkv_preload(f->db));
    check(allocation_count > 0);
    for (size_t i = 0; i < COUNT_OF(plain_misses); i++) {
        miss_new_keys(f->db, plain_misses[i], GROUP);
        allocation_count = 0;
        check_at_most(reads_per_miss(f, plain_misses[i], 1000), 0);
        check_equal(allocation_count, 0);
    }
    siftkv_allocator = &siftkv_system_allocator;
}

static void a_hit_allocates_nothing(void **state)
{
    static struct allocator counted;
    counted = siftkv_system_allocator;
    counted.reallocate = counted_reallocate;
    counted.map_pages = counted_map_pages;
    fixture *const f = *state;
    siftkv_buffer values[2] = {0};
    for (unsigned choice = 0; choice < 6; choice++) {
        f->options.compression = choice % 2 ? SIFTKV_COMPRESSION_LZ4 : SIFTKV_COMPRESSION_NONE;
        f->options.access = choice / 2 == 1 ? SIFTKV_ACCESS_MMAP : SIFTKV_ACCESS_PREAD;
        f->options.cache_bytes = choice / 2 == 2 ? 8 * MIB : 0;
        open_compacted_store(state);
        for (int pass = 0; pass < 2; pass++) { /* the first loads, and fills the cache */
            allocation_count = 0;
            siftkv_allocator = &counted;
            for (uint64_t number = 0; number < 2000; number++) {
                const siftkv_slice keys[] = {KEY(scattered_key, number),
                                             KEY(scattered_key, number + 1)};
                check_ok(siftkv_get(f->db, keys[0], values));
                check_ok(siftkv_get_many(f->db, keys, 2, (bool[2]){0}, values));
            }
            siftkv_allocator = &siftkv_system_allocator;
            check_equal(allocation_count > 0, pass == 0);
        }
        close_store(f);
        remove_tree(&f->path);
    }
    siftkv_buffer_free(&values[0]);
    siftkv_buffer_free(&values[1]);
}

static void an_index_takes_under_half_a_byte_a_key(void **state)
{
    enum { COUNT = 100000 };
    fixture *const f = *state;
    open_store(f);
    load_keys(f->db, scattered_key, 0, COUNT, 100);
    static struct allocator counted;
    counted = siftkv_system_allocator;
    counted.map_pages = counted_map_pages;
    reopen_store(f);
    mapped_bytes = 0;
    siftkv_allocator = &counted;
    check_equal(count_keys(f->db), COUNT); /* loads no filter */
    siftkv_allocator = &siftkv_system_allocator;
    check_range(mapped_bytes, 0.2 * COUNT, 0.5 * COUNT);
    check_range(stats_of(f->db).index_bytes, 0.95 * mapped_bytes, 1.05 * mapped_bytes);
}

static void lookups_never_cause_writes(void **state)
{
    fixture *const f = open_compacted_store(state);
    put_keys(f->db, scattered_key, 0, 100, VALUE_SIZE);
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_use_filters(f->db, false));
    check(reads_per_miss(f, miss_by_has, PROBES) > 1.9);
    check_ok(siftkv_wait_idle(f->db));
    check_equal(disk_total(&f->disk, WRITES), 0);
}

/* ---- Filters follow the options ---- */

static double bits_per_entry(siftkv *db)
{
    const siftkv_stats stats = stats_of(db);
    return 8.0 * (double)stats.filter_bytes / (double)stats.entry_count;
}

static void compaction_gives_a_store_the_filters_that_are_now_asked_for(void **state)
{
    fixture *const f = *state;
    f->options.filtering = SIFTKV_FILTER_NONE;
    open_compacted_store(state);
    f->options.filtering = SIFTKV_FILTER_DEFAULT;
    reopen_store(f);
    check_ok(siftkv_compact(f->db));
    check_equal(stats_of(f->db).filter_bytes, 0);
    check_range(reads_per_miss(f, miss_by_has, 1000), 0.99, 1);

    f->options.filter_bits_per_key = 16;
    reopen_store(f);
    f->options = (siftkv_options)SIFTKV_OPTIONS_INIT;
    reopen_store(f);
    check_ok(siftkv_compact(f->db));
    check_range(bits_per_entry(f->db), 16, 16.1);
    check_at_most(reads_per_miss(f, miss_by_has, PROBES), 0.0025);
    check_equal(count_found(f->db, scattered_key, 0, STORED), STORED);

    f->options.filtering = SIFTKV_FILTER_NONE;
    f->options.filter_bits_per_key = 12;
    reopen_store(f);
    check_ok(siftkv_compact(f->db));
    check_equal(stats_of(f->db).filter_bytes, 0);

    f->options.filtering = SIFTKV_FILTER_BLOOM;
    f->options.filter_bits_per_key = 0;
    reopen_store(f);
    check_ok(siftkv_compact(f->db));
    check_range(bits_per_entry(f->db), 12, 12.1);
}

typedef struct {
    double bits[8], rates[8]; /* by run */
} run_filters;

static void note_filter(void *context, const siftkv_file_info *file)
{
    run_filters *const runs = context;
    check(file->run < COUNT_OF(runs->bits));
    runs->bits[file->run] = file->filter_bits_per_key;
    runs->rates[file->run] = file->expected_rate;
}

static void small_runs_get_more_filter_bits_within_the_same_total(void **state)
{
    enum { LARGEST = 100000, MISSES = 100000 };
    fixture *const f = *state;
    open_store(f);
    load_keys(f->db, scattered_key, 0, LARGEST, 0);
    uint64_t first = LARGEST;
    for (uint64_t count = LARGEST / 20; count > 100; first += count, count /= 5) {
        put_keys(f->db, scattered_key, first, first + count, 0);
        check_ok(siftkv_flush(f->db));
    }
    check_equal(stats_of(f->db).run_count, 4);
    run_filters runs = {0};
    check_ok(siftkv_list_files(f->db, note_filter, &runs));
    for (size_t run = 0; run < 3; run++) {

        check_range(runs.bits[run], runs.bits[3] + 2, 64);
    }
    check_at_most(bits_per_entry(f->db), 10.5);
    /* With 10 bits in each of the four runs it would be 0.039. */
    const double expected = runs.rates[0] + runs.rates[1] + runs.rates[2] + runs.rates[3];
    check_at_most(expected, 0.015);
    check_range(reads_per_miss(f, miss_by_has_many, MISSES), 0.8 * expected, 1.2 * expected);
}

static void note_outcome(void *context, const siftkv_step *step)
{
    char *const trace = context;
    trace[strlen(trace)] = (char)(step->in_memtable ? "orpadf" : "ORPADF")[step->outcome];
    check_equal(step->file == NULL, step->outcome == SIFTKV_STEP_OUT_OF_RANGE);
}

/* A letter for each sorted run: Out of range, Rejected, Absent, Deleted or Found. */
static void check_trace(siftkv *db, uint64_t number, const char *expected)
{
    char trace[16] = "";
    check_status(strchr(expected, 'F') ? SIFTKV_OK : SIFTKV_NOT_FOUND,
                 siftkv_explain(db, KEY(ordered_key, number), note_outcome, trace));
    assert_string_equal(trace + strspn(trace, "ra"), expected);
}

static void explain_tells_what_each_run_said(void **state)
{
    fixture *const f = *state;
    f->options.filter_bits_per_key = 64;
    open_store(f);
    load_keys(f->db, ordered_key, 0, 1000, 0);
    delete_keys(f->db, ordered_key, 10, 11);
    put_keys(f->db, ordered_key, 2000, 2001, 0);
    check_ok(siftkv_flush(f->db));
    check_trace(f->db, 2000, "F");
    check_trace(f->db, 10, "D");
    check_trace(f->db, 5, "OF");
    check_trace(f->db, 20, "RF");
    check_trace(f->db, 1500, "RO");
    check_ok(siftkv_use_filters(f->db, false));
    check_trace(f->db, 20, "AF");
    const siftkv_stats stats = stats_of(f->db);
    check_equal(stats.lookups + stats.filter_probes + stats.block_reads, 0);
}

/* ---- Direct reads ---- */

static bool io_uring_works(void)
{
    struct io_uring ring;
    const bool works = io_uring_queue_init(1, &ring, 0) == 0;
    if (works) {
        io_uring_queue_exit(&ring);
    }
    return works;
}

/* Looks up stored keys in batches, and returns how many of their reads went out together. */
static uint64_t batched_reads_of_hits(fixture *f, siftkv *db)
{
    check_ok(siftkv_preload(db));
    disk_reset_meters(&f->disk);
    check_equal(count_found(db, scattered_key, 0, 512), 512);
    check_equal(table_reads(f), 512);
    return disk_meter(&f->disk, TABLE_FILE, BATCHED_READS);
}

static void check_reads_go_out_together(void *context)
{
    fixture *const f = context;
    check_equal(batched_reads_of_hits(f, f->db), 512);
}

static fixture *open_direct_reader(void **state)
{
    fixture *const f = open_compacted_store(state);
    f->options.access = SIFTKV_ACCESS_DIRECT;
    f->options.read_only = true;
    reopen_store(f);
    return f;
}

static void direct_batches_read_together_in_parent_and_child_alike(void **state)
{
    if (!io_uring_works()) {
        skip();
    }
    fixture *const f = open_direct_reader(state);
    check_reads_go_out_together(f);
    const pid_t child = start_child(check_reads_go_out_together, f);
    check_reads_go_out_together(f);
    finish_child(child);
}

typedef struct {
    fixture *f;
    uint32_t system_call;
} refusal;

static void look_up_with_a_call_refused(void *context)
{
    const refusal *const refused = context;
    refuse_system_call(refused->system_call);
    check_equal(batched_reads_of_hits(refused->f, refused->f->db), 0);
}

static void direct_batches_fall_back_where_io_uring_is_refused(void **state)
{
    fixture *const f = open_direct_reader(state);
    run_in_child(look_up_with_a_call_refused, &(refusal){f, SYS_io_uring_setup});
    run_in_child(look_up_with_a_call_refused, &(refusal){f, SYS_io_uring_enter});
}

static void mapped_files_are_searched_without_reads(void **state)
{
    fixture *const f = *state;
    f->options.access = SIFTKV_ACCESS_MMAP;
    open_compacted_store(state);
    check_ok(siftkv_preload(f->db));
    disk_reset_meters(&f->disk);
    check_keys(f->db, scattered_key, 0, 1000, VALUE_SIZE);
    check_equal(table_reads(f), 0);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(every_lookup_call_reads_one_block_for_each_false_positive),
        STORE_TEST(without_filters_every_miss_reads_a_block),
        STORE_TEST(a_hit_reads_one_block),
        STORE_TEST(a_filtered_miss_allocates_nothing),
        STORE_TEST(a_hit_allocates_nothing),
        STORE_TEST(an_index_takes_under_half_a_byte_a_key),
        STORE_TEST(lookups_never_cause_writes),
        STORE_TEST(compaction_gives_a_store_the_filters_that_are_now_asked_for),
        STORE_TEST(small_runs_get_more_filter_bits_within_the_same_total),
        STORE_TEST(explain_tells_what_each_run_said),
        STORE_TEST(direct_batches_read_together_in_parent_and_child_alike),
        STORE_TEST(direct_batches_fall_back_where_io_uring_is_refused),
        STORE_TEST(mapped_files_are_searched_without_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
