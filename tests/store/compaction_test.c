/* What compaction achieves without being asked, and what it costs. */
#include <errno.h>
#include <string.h>

#include "engine/tuning.h"
#include "tests/store/fixture.h"

enum { VALUE_SIZE = 50, ENTRY_BYTES = 16 + VALUE_SIZE, WRITE_BUFFER = 64 * KIB };
enum { MOST_DESCRIPTORS = 500 };

static fixture *open_small_store(void **state)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = WRITE_BUFFER;
    open_store(f);
    return f;
}

static void keys_written_in_order_are_moved_and_not_rewritten(void **state)
{
    enum { COUNT = 40000 };
    fixture *const f = open_small_store(state);
    put_keys(f->db, ordered_key, 0, COUNT, VALUE_SIZE);
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_wait_idle(f->db));
    const siftkv_stats stats = stats_of(f->db);
    check_at_most(disk_meter(&f->disk, TABLE_FILE, WRITTEN_BYTES), 1.2 * (double)stats.disk_bytes);
    check_at_most(stats.run_count, 4);
    check_equal(stats.bytes_written, disk_total(&f->disk, WRITTEN_BYTES));
    check_equal(count_found(f->db, ordered_key, 0, COUNT + 1), COUNT);
}

static void a_change_to_one_range_rewrites_little_of_the_rest(void **state)
{
    enum { COUNT = 40000, HOT = 2000 };
    fixture *const f = open_small_store(state);
    load_keys(f->db, ordered_key, 0, COUNT, VALUE_SIZE);
    disk_reset_meters(&f->disk);
    put_keys(f->db, ordered_key, COUNT / 2, COUNT / 2 + HOT, VALUE_SIZE);
    check_ok(siftkv_flush(f->db));
    put_keys(f->db, ordered_key, COUNT, COUNT + COUNT / 2, VALUE_SIZE);
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_wait_idle(f->db));
    /* The old versions are gone, so the new keys have been merged with the loaded ones. */
    check_equal(stats_of(f->db).entry_count, COUNT + COUNT / 2);
    check_at_most(disk_meter(&f->disk, TABLE_FILE, WRITTEN_BYTES), 0.75 * COUNT * ENTRY_BYTES);
}

static void deleted_keys_stay_deleted(void **state)
{
    enum { COUNT = 20000, DELETED = 500 };
    fixture *const f = open_small_store(state);
    load_keys(f->db, scattered_key, 0, COUNT, VALUE_SIZE);
    delete_keys(f->db, scattered_key, 0, DELETED);
    check_ok(siftkv_flush(f->db));
    /* These merge with the file of deletions while the values still lie below. */
    for (uint64_t flush = 0; flush < 8; flush++) {
        put_keys(f->db, scattered_key, COUNT + flush * 100, COUNT + flush * 100 + 100, VALUE_SIZE);
        check_ok(siftkv_flush(f->db));
        check_ok(siftkv_wait_idle(f->db));
        check_equal(count_found(f->db, scattered_key, 0, DELETED + 1), 1);
    }
    reopen_store(f);
    check_equal(count_found(f->db, scattered_key, 0, DELETED + 1), 1);
    check_ok(siftkv_compact(f->db));
    reopen_store(f);
    check_equal(count_found(f->db, scattered_key, 0, DELETED + 1), 1);
    check_equal(stats_of(f->db).entry_count, COUNT - DELETED + 800);
}

/* The bytes read to find the first key in [from, to), which is `expected` unless that is `to`. */
static uint64_t seek_cost(fixture *f, uint64_t from, uint64_t to, uint64_t expected)
{
    const siftkv_slice bounds[] = {KEY(ordered_key, from), KEY(ordered_key, to)};
    siftkv_cursor *cursor = NULL;
    siftkv_slice key = bounds[1];
    check_ok(siftkv_preload(f->db));
    disk_reset_meters(&f->disk);
    check_ok(siftkv_cursor_open(f->db, &bounds[0], &bounds[1], &cursor));
    check_status(expected == to ? SIFTKV_END : SIFTKV_OK, siftkv_cursor_next(cursor, &key, NULL));
    check_bytes(expected == to ? bounds[1] : key, KEY(ordered_key, expected));
    siftkv_cursor_close(cursor);
    return disk_meter(&f->disk, TABLE_FILE, READ_BYTES);
}

static void seeks_and_space_recover_after_deletes(void **state)
{
    enum { COUNT = 100000 };
    fixture *const f = *state;
    f->options.write_buffer_bytes = MIB;
    open_store(f);
    put_keys(f->db, ordered_key, 0, COUNT + 1, VALUE_SIZE);
    delete_keys(f->db, ordered_key, 0, COUNT);
    check_at_most(seek_cost(f, 5000, 5010, 5010), 256 * KIB);
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_wait_idle(f->db));
    check_at_most(seek_cost(f, 0, COUNT + 1, COUNT), 16 * KIB);
    check_at_most(directory_bytes(&f->path), 0.01 * COUNT * ENTRY_BYTES);
}

/* The deletions are tiny beside the values that they hide, so sizes alone call for no merge. */
static void deleting_large_values_gives_their_space_back(void **state)
{
    enum { COUNT = 200 };
    static const char large[20 * KIB];
    fixture *const f = open_small_store(state);
    f->background_threads = true;
    reopen_store(f);
    for (uint64_t number = 0; number < COUNT; number++) {
        check_ok(
            siftkv_put(f->db, KEY(scattered_key, number), (siftkv_slice){large, sizeof large}));
    }
    check_ok(siftkv_compact(f->db));
    delete_keys(f->db, scattered_key, 0, COUNT * 9 / 10);
    /* Nobody asks: the background thread must get there alone. */
    pass_time(f, IDLE_MS);
    check_at_most(stats_of(f->db).disk_bytes, COUNT * sizeof large / 4.0);
    check_equal(count_keys(f->db), COUNT / 10);
}

/* There are no threads, which is the worst case: only a writer that is held back compacts. */
static void check_churn_levels_off(fixture *f, key_fn make)
{
    enum { LIVE = 4000, STEP = 200 };
    put_keys(f->db, make, 0, LIVE, VALUE_SIZE);
    uint64_t oldest = 0;
    for (; oldest < 25 * LIVE * test_rounds(); oldest += STEP) {
        put_keys(f->db, make, oldest + LIVE, oldest + LIVE + STEP, VALUE_SIZE);
        delete_keys(f->db, make, oldest, oldest + STEP);
        check_at_most(directory_bytes(&f->path),
                      2 * LIVE * ENTRY_BYTES + STALL_RUN_COUNT * WRITE_BUFFER);
    }
    check_at_most(f->disk.peak_open_count, 4 * STALL_RUN_COUNT);
    check_ok(siftkv_wait_idle(f->db));
    check_at_most(directory_bytes(&f->path), 2 * LIVE * ENTRY_BYTES);
    check_equal(count_found(f->db, make, oldest - LIVE, oldest + LIVE), LIVE);
    check_equal(count_keys(f->db), LIVE);
}

static void disk_use_levels_off_under_scattered_inserts_and_deletes(void **state)
{
    check_churn_levels_off(open_small_store(state), scattered_key);
}

static void disk_use_levels_off_in_a_queue(void **state)
{
    check_churn_levels_off(open_small_store(state), ordered_key);
}

static void disk_use_levels_off_when_few_keys_are_overwritten(void **state)
{
    fixture *const f = open_small_store(state);
    for (int pass = 0; pass < 1000; pass++) {
        put_keys(f->db, scattered_key, 0, 20, VALUE_SIZE);
    }
    check_at_most(directory_bytes(&f->path), 3 * WRITE_BUFFER);
}

static void compaction_keeps_up_when_the_store_is_only_opened_briefly(void **state)
{
    enum { OPENS = 60, KEYS_EACH = 400, LARGE_VALUE = 200 };
    fixture *const f = *state;
    f->background_threads = true;
    for (uint64_t opens = 0; opens < OPENS; opens++) {
        open_store(f);
        check_at_most(stats_of(f->db).run_count, 5);
        put_keys(f->db, scattered_key, opens * KEYS_EACH, (opens + 1) * KEYS_EACH, LARGE_VALUE);
        close_store(f);
    }
    open_store(f);
    check_equal(count_keys(f->db), OPENS * KEYS_EACH);
}

/* A writer dies with six large runs unmerged. Those who follow add a hundredth as much each. */
enum { DEBT_RUN_COUNT = 6, DEBT_RUN_KEYS = 5000, DEBT_KEYS = DEBT_RUN_COUNT * DEBT_RUN_KEYS };

static void leave_runs_unmerged(void *context)
{
    fixture *const f = context;
    open_store(f);
    for (uint64_t first = 0; first < DEBT_KEYS; first += DEBT_RUN_KEYS) {
        load_keys(f->db, scattered_key, first, first + DEBT_RUN_KEYS, 200);
    }
}

static void closing_compacts_in_proportion_to_what_the_handle_wrote(void **state)
{
    enum { KEYS_EACH = 50, TABLE_BYTES = 256 * KIB, OPENS = 50 };
    fixture *const f = *state;
    f->options.write_buffer_bytes = 2 * TABLE_BYTES;
    run_in_child(leave_runs_unmerged, f);
    open_store(f);
    check_equal(stats_of(f->db).run_count, DEBT_RUN_COUNT);
    close_store(f);
    check_equal(disk_meter(&f->disk, TABLE_FILE, WRITTEN_BYTES), 0);
    for (uint64_t first = DEBT_KEYS; first < DEBT_KEYS + OPENS * KEYS_EACH; first += KEYS_EACH) {
        open_store(f);
        put_keys(f->db, scattered_key, first, first + KEYS_EACH, 200);
        check_ok(siftkv_flush(f->db));
        disk_reset_meters(&f->disk);
        close_store(f);
        check_at_most(disk_meter(&f->disk, TABLE_FILE, WRITTEN_BYTES), 2.1 * TABLE_BYTES);
    }
    open_store(f);
    check_at_most(stats_of(f->db).run_count, 4);
    check_keys(f->db, scattered_key, 0, DEBT_KEYS + OPENS * KEYS_EACH, 200);
}

static void one_key_for_each_open_leaves_few_files(void **state)
{
    fixture *const f = *state;
    for (uint64_t number = 0; number < 300; number++) {
        reopen_store(f);
        put_keys(f->db, ordered_key, number, number + 1, VALUE_SIZE);
    }
    check_at_most(f->disk.peak_open_count, 16);
    check_keys(f->db, ordered_key, 0, 300, VALUE_SIZE);
}

/* Files that overlap nothing could be moved for ever, each keeping a descriptor. There are no
 * threads, as when they have fallen behind. */
static void tiny_flushes_and_loads_in_key_order_do_not_pile_up_files(void **state)
{
    enum { COUNT = 600 };
    fixture *const f = *state;
    open_store(f);
    for (uint64_t number = 0; number < COUNT; number++) {
        (number % 4 ? put_keys : load_keys)(f->db, ordered_key, number, number + 1, VALUE_SIZE);
        check_ok(siftkv_flush(f->db));
    }
    check_at_most(f->disk.peak_open_count, MOST_DESCRIPTORS);
    check_ok(siftkv_wait_idle(f->db));
    check_at_most(f->disk.open_count, 32);
    check_keys(f->db, ordered_key, 0, COUNT, VALUE_SIZE);
}

/* Here the store is over 1,000 write buffers, as 64 GiB is under the default options. */
static void descriptors_stay_in_the_hundreds_as_the_store_grows(void **state)
{
    enum { COUNT = 20000 };
    fixture *const f = *state;
    f->options.write_buffer_bytes = 4 * KIB;
    f->background_threads = true;
    open_store(f);
    put_keys(f->db, ordered_key, 0, COUNT, 200);
    check_at_most(f->disk.peak_open_count, MOST_DESCRIPTORS);
    close_store(f);
    remove_tree(&f->path);
    open_store(f);
    load_keys(f->db, scattered_key, 0, COUNT, 200);
    check_at_most(f->disk.peak_open_count, MOST_DESCRIPTORS);
    check_equal(stats_of(f->db).run_count, 1);
}

/* With the tables' sizes of a real open, and a write buffer that fills a thousand times. */
static void a_small_store_needs_few_descriptors_under_any_options(void **state)
{
    enum { COUNT = 40000, LARGE_VALUE = 250, SMALL_STORE_DESCRIPTORS = 32 };
    fixture *const f = *state;
    const struct environment where = {.fs = &f->disk.fs,
                                      .smallest_table_limit = SMALLEST_TABLE_LIMIT};
    const struct {
        void (*write)(siftkv *db, key_fn make, uint64_t first, uint64_t end, size_t value_size);
        key_fn make;
    } cases[] = {{put_keys, ordered_key}, {put_keys, scattered_key}, {load_keys, scattered_key}};
    f->options.write_buffer_bytes = 16 * KIB;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        disk_reset_meters(&f->disk);
        check_ok(siftkv_open_in(where, f->path.text, &f->options, &f->db));
        cases[i].write(f->db, cases[i].make, 0, COUNT, LARGE_VALUE);
        check_at_most(f->disk.peak_open_count, SMALL_STORE_DESCRIPTORS);
        check_at_most(disk_meter(&f->disk, TABLE_FILE, WRITTEN_BYTES), 20.0 * COUNT * LARGE_VALUE);
        check_equal(count_keys(f->db), COUNT);
        close_store(f);
        remove_tree(&f->path);
    }
}

static void a_snapshot_keeps_its_files_until_it_is_closed(void **state)
{
    fixture *const f = open_small_store(state);
    put_keys(f->db, scattered_key, 0, 5000, VALUE_SIZE);
    siftkv *view = NULL;
    check_ok(siftkv_snapshot(f->db, &view));
    delete_keys(f->db, scattered_key, 0, 5000);
    check_ok(siftkv_compact(f->db));
    check_equal(stats_of(f->db).file_count, 0);
    check_keys(view, scattered_key, 0, 5000, VALUE_SIZE);
    check_ok(siftkv_close(view));
    check_at_most(f->disk.open_count, 4);
    check_at_most(directory_bytes(&f->path), 4 * KIB);
}

static uint64_t compacted_bytes(fixture *f, siftkv_compression compression)
{
    f->options.compression = compression;
    reopen_store(f);
    check_ok(siftkv_compact(f->db));
    return stats_of(f->db).disk_bytes;
}

static void lz4_is_kept_only_where_it_shrinks(void **state)
{
    fixture *const f = open_small_store(state);
    put_keys(f->db, scattered_key, 0, 1000, MAX_NUMBERED_VALUE_SIZE);
    const uint64_t noise_bytes = compacted_bytes(f, SIFTKV_COMPRESSION_NONE);
    check_at_most(compacted_bytes(f, SIFTKV_COMPRESSION_LZ4), noise_bytes);

    static const char zeros[MAX_NUMBERED_VALUE_SIZE];
    for (uint64_t number = 0; number < 1000; number++) {
        check_ok(
            siftkv_put(f->db, KEY(scattered_key, number), (siftkv_slice){zeros, sizeof zeros}));
    }
    check_at_most(compacted_bytes(f, SIFTKV_COMPRESSION_DEFAULT), 0.25 * (double)noise_bytes);
    check(compacted_bytes(f, SIFTKV_COMPRESSION_NONE) > noise_bytes * 9 / 10);
}

static void large_values_that_shrink_are_not_compacted_for_ever(void **state)
{
    enum { COUNT = 40, MOST_STEPS = 10 };
    static const char zeros[WRITE_BUFFER];
    ((fixture *)*state)->options.compression = SIFTKV_COMPRESSION_LZ4;
    fixture *const f = open_small_store(state);
    for (uint64_t number = 0; number < COUNT; number++) {
        check_ok(siftkv_put(f->db, KEY(ordered_key, number), (siftkv_slice){zeros, sizeof zeros}));
    }
    check_ok(siftkv_compact(f->db));
    bool was_due = true;
    for (size_t steps = 0; was_due; steps += was_due) {
        check_ok(siftkv_run_compaction_step(f->db, &was_due));
        check_at_most(was_due ? steps : 0, MOST_STEPS);
    }
    check_at_most(stats_of(f->db).file_count, 2);
    check_equal(count_keys(f->db), COUNT);
}

static int64_t refuse_table_writes(struct file_system *fs, int file, const void *data, size_t size,
                                   uint64_t offset)
{
    const bool is_table = ((watched_disk *)fs)->kinds[file] == TABLE_FILE;
    return is_table ? -EIO : siftkv_posix_file_system()->write(fs, file, data, size, offset);
}

static void close_syncs_the_log_after_a_failed_compaction(void **state)
{
    fixture *const f = open_small_store(state);
    for (int run = 0; run < 2; run++) {
        put_keys(f->db, scattered_key, 0, 100, VALUE_SIZE);
        check_ok(siftkv_flush(f->db));
    }
    put_keys(f->db, scattered_key, 100, 101, VALUE_SIZE);
    f->disk.fs.write = refuse_table_writes;
    check_status(SIFTKV_IO_ERROR, siftkv_run_compaction_step(f->db, &(bool){false}));
    disk_reset_meters(&f->disk);
    siftkv *const closed = f->db;
    f->db = NULL;
    check_status(SIFTKV_IO_ERROR, siftkv_close(closed));
    check_equal(disk_meter(&f->disk, LOG_FILE, SYNCS), 1);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(keys_written_in_order_are_moved_and_not_rewritten),
        STORE_TEST(a_change_to_one_range_rewrites_little_of_the_rest),
        STORE_TEST(deleted_keys_stay_deleted),
        STORE_TEST(seeks_and_space_recover_after_deletes),
        TIMED_TEST(deleting_large_values_gives_their_space_back),
        STORE_TEST(disk_use_levels_off_under_scattered_inserts_and_deletes),
        STORE_TEST(disk_use_levels_off_in_a_queue),
        STORE_TEST(disk_use_levels_off_when_few_keys_are_overwritten),
        STORE_TEST(compaction_keeps_up_when_the_store_is_only_opened_briefly),
        TIMED_TEST(closing_compacts_in_proportion_to_what_the_handle_wrote),
        STORE_TEST(one_key_for_each_open_leaves_few_files),
        STORE_TEST(tiny_flushes_and_loads_in_key_order_do_not_pile_up_files),
        STORE_TEST(descriptors_stay_in_the_hundreds_as_the_store_grows),
        STORE_TEST(a_small_store_needs_few_descriptors_under_any_options),
        STORE_TEST(a_snapshot_keeps_its_files_until_it_is_closed),
        STORE_TEST(lz4_is_kept_only_where_it_shrinks),
        STORE_TEST(large_values_that_shrink_are_not_compacted_for_ever),
        STORE_TEST(close_syncs_the_log_after_a_failed_compaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
