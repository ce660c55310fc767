/* Deleting and counting a range, and the end of a prefix. */
#include <errno.h>
#include <string.h>

#include "tests/store/fixture.h"

enum { STORED = 20000, VALUE_SIZE = 50, WRITE_BUFFER = 128 * KIB };

#define AT(number) BOUND(ordered_key, number)

/* One run of some twenty tables, of which nothing has been read yet. */
static fixture *open_loaded_store(void **state)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = WRITE_BUFFER;
    open_store(f);
    load_keys(f->db, ordered_key, 0, STORED, VALUE_SIZE);
    reopen_store(f);
    disk_reset_meters(&f->disk);
    return f;
}

static uint64_t table_bytes_read(fixture *f)
{
    const uint64_t bytes = disk_meter(&f->disk, TABLE_FILE, READ_BYTES);
    disk_reset_meters(&f->disk);
    return bytes;
}

static uint64_t bytes_per_table(fixture *f)
{
    const siftkv_stats stats = stats_of(f->db);
    return stats.disk_bytes / stats.file_count;
}

/* ---- Deleting ---- */

static void a_range_delete_is_synced_and_reads_no_table(void **state)
{
    fixture *const f = open_loaded_store(state);
    put_keys(f->db, ordered_key, 4990, 5010, VALUE_SIZE);
    check_ok(siftkv_delete_range(f->db, AT(5000), AT(15000)));
    check(disk_meter(&f->disk, MANIFEST_FILE, SYNCS) > 0);
    check_at_most(disk_meter(&f->disk, TABLE_FILE, WRITTEN_BYTES), 2 * KIB);
    check_equal(table_bytes_read(f), 0);
    for (int opens = 0; opens < 2; opens++) {
        check_equal(count_found(f->db, ordered_key, 5000, 15000), 0);
        check_keys(f->db, ordered_key, 4900, 5000, VALUE_SIZE);
        check_keys(f->db, ordered_key, 15000, 15100, VALUE_SIZE);
        check_equal(count_keys(f->db), STORED / 2);
        reopen_store(f);
    }
}

static void an_emptied_range_is_scanned_without_a_read(void **state)
{
    fixture *const f = open_loaded_store(state);
    const uint64_t bytes_before = directory_bytes(&f->path);
    check_ok(siftkv_delete_range(f->db, AT(5000), AT(15000)));
    check_at_most(directory_bytes(&f->path), 0.65 * (double)bytes_before);
    siftkv_cursor *cursor = NULL;
    check_ok(siftkv_cursor_open(f->db, AT(5000), AT(15000), &cursor));
    check_status(SIFTKV_END, siftkv_cursor_next(cursor, NULL, NULL));
    check_status(SIFTKV_END, siftkv_cursor_prev(cursor, NULL, NULL));
    siftkv_cursor_close(cursor);
    check_equal(count_range(f->db, AT(5000), AT(15000)), 0);
    check_equal(table_bytes_read(f), 0);
}

static void snapshots_and_readers_keep_what_a_range_delete_takes(void **state)
{
    fixture *const f = open_loaded_store(state);
    put_keys(f->db, ordered_key, STORED, STORED + 10, VALUE_SIZE);
    siftkv *const reader = open_reader(f);
    siftkv *snapshot = NULL;
    check_ok(siftkv_snapshot(f->db, &snapshot));
    check_ok(siftkv_delete_range(f->db, NULL, NULL));
    check_equal(stats_of(f->db).entry_count, 0);
    check_at_most(directory_bytes(&f->path), KIB);
    check_equal(count_keys(snapshot), STORED + 10);
    check_equal(count_keys(reader), STORED + 10);
    check_ok(siftkv_refresh(reader));
    check_equal(count_keys(reader), 0);
    check_ok(siftkv_close(snapshot));
    check_ok(siftkv_close(reader));
}

static void a_load_that_commits_after_a_range_delete_is_whole(void **state)
{
    fixture *const f = open_loaded_store(state);
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_MERGE, &loader));
    check_ok(siftkv_loader_add(loader, *AT(7), *AT(7)));
    check_ok(siftkv_delete_range(f->db, NULL, NULL));
    check_ok(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    check_equal(count_keys(f->db), 1);
}

static void swapped_ends_are_refused_and_an_empty_range_deletes_nothing(void **state)
{
    const siftkv_slice lowest = {NULL, 0};
    fixture *const f = open_loaded_store(state);
    uint64_t count = 7;
    check_failure(SIFTKV_INVALID, "swapped", siftkv_delete_range(f->db, AT(2), AT(1)));
    check_failure(SIFTKV_INVALID, "swapped", siftkv_delete_range(f->db, AT(0), &lowest));
    check_failure(SIFTKV_INVALID, "swapped", siftkv_count(f->db, AT(2), AT(1), &count));
    check_equal(count, 7);
    check_ok(siftkv_delete_range(f->db, AT(1), AT(1)));
    check_ok(siftkv_delete_range(f->db, NULL, &lowest));
    check_equal(disk_total(&f->disk, WRITES), 0);
    check_equal(count_range(f->db, AT(1), AT(1)), 0);
    check_equal(count_range(f->db, NULL, &lowest), 0);
    check_equal(count_range(f->db, &lowest, NULL), STORED);
}

static void bounds_may_be_longer_than_any_key(void **state)
{
    enum { LONGEST = SIFTKV_MAX_KEY_SIZE };
    static char bytes[2 * LONGEST];
    memset(bytes, 'm', sizeof bytes);
    const siftkv_slice longest_key = {bytes, LONGEST};
    const siftkv_slice above = {bytes, LONGEST + 1};
    const siftkv_slice far_above = {bytes, sizeof bytes};
    const struct {
        const siftkv_slice *from, *to;
        uint64_t count;
    } ranges[] = {{&above, &far_above, 0},
                  {&longest_key, &far_above, 1},
                  {&far_above, NULL, 1},
                  {NULL, &far_above, 2}};
    fixture *const f = *state;
    open_store(f);
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        check_ok(siftkv_put(f->db, siftkv_text("a"), siftkv_text("")));
        check_ok(siftkv_put(f->db, longest_key, siftkv_text("")));
        check_ok(siftkv_put(f->db, siftkv_text("z"), siftkv_text("")));
        check_equal(count_range(f->db, ranges[i].from, ranges[i].to), ranges[i].count);
        check_ok(siftkv_delete_range(f->db, ranges[i].from, ranges[i].to));
        reopen_store(f);
        check_equal(count_keys(f->db), 3 - ranges[i].count);
        check(!has_prefix(f->db, above));
        check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
    }
}

static void a_small_range_delete_costs_the_same_however_many_came_before(void **state)
{
    enum { ROUND_COUNT = 10, CALLS_EACH = 1000, KEY_COUNT = 100000 };
    fixture *const f = *state;
    open_store(f);
    load_keys(f->db, ordered_key, 0, KEY_COUNT, VALUE_SIZE);
    check_ok(siftkv_preload(f->db));
    siftkv *const reader = open_reader(f);
    for (uint64_t round = 0; round < ROUND_COUNT; round++) {
        disk_reset_meters(&f->disk);
        for (uint64_t first = round * ROUND_COUNT; first < KEY_COUNT;
             first += KEY_COUNT / CALLS_EACH) {
            check_ok(siftkv_delete_range(f->db, AT(first), AT(first + 3)));
        }
        check_at_most(disk_total(&f->disk, WRITTEN_BYTES), CALLS_EACH * 200);
        check_at_most(disk_total(&f->disk, READ_BYTES), CALLS_EACH * 8 * KIB);
        check_equal(disk_total(&f->disk, SYNCS), CALLS_EACH);
        disk_reset_meters(&f->disk);
        check_ok(siftkv_refresh(reader));
        check_at_most(disk_total(&f->disk, READ_BYTES), CALLS_EACH * 300);
    }
    check_equal(count_keys(reader), KEY_COUNT - 3 * ROUND_COUNT * CALLS_EACH);
    check_ok(siftkv_close(reader));
}

static void a_small_range_delete_is_one_synced_write_that_expiry_cannot_undo(void **state)
{
    fixture *const f = open_loaded_store(state);
    check_ok(siftkv_put_until(f->db, *AT(101), *AT(0), START_MS + 10));
    check_ok(siftkv_delete(f->db, *AT(102)));
    pass_time(f, 10);
    disk_reset_meters(&f->disk);
    check_ok(siftkv_delete_range(f->db, AT(100), AT(110)));
    check_equal(disk_total(&f->disk, WRITES), 1);
    check_equal(disk_meter(&f->disk, LOG_FILE, SYNCS), 1);
    f->time.wall_ms = START_MS;
    check_equal(count_found(f->db, ordered_key, 99, 111), 2);
    /* Now there is nothing to delete, but what came before is synced as by any range delete. */
    put_keys(f->db, ordered_key, 0, 1, VALUE_SIZE);
    disk_reset_meters(&f->disk);
    check_ok(siftkv_delete_range(f->db, AT(100), AT(110)));
    check_equal(disk_total(&f->disk, WRITES), 0);
    check_equal(disk_meter(&f->disk, LOG_FILE, SYNCS), 1);
}

static int64_t fail_to_read(struct file_system *fs, int file, void *data, size_t size,
                            uint64_t offset)
{
    const bool is_table = ((watched_disk *)fs)->kinds[file] == TABLE_FILE;
    return is_table ? -EIO : siftkv_posix_file_system()->read(fs, file, data, size, offset);
}

static void a_range_that_cannot_be_read_is_deleted_all_the_same(void **state)
{
    fixture *const f = open_loaded_store(state);
    const struct file_system sound = f->disk.fs;
    f->disk.fs.read = fail_to_read;
    check_ok(siftkv_delete_range(f->db, AT(100), AT(110)));
    f->disk.fs = sound;
    check_equal(count_found(f->db, ordered_key, 99, 111), 2);
}

/* Each cut adds a part, and the manifest lists them all. */
static void many_small_range_deletes_leave_a_small_manifest(void **state)
{
    enum { CUT_COUNT = 500, STRIDE = STORED / CUT_COUNT };
    fixture *const f = open_loaded_store(state);
    for (uint64_t number = 0; number < STORED; number += STRIDE) {
        check_ok(siftkv_delete_range(f->db, AT(number + 1), AT(number + 2)));
    }
    check_ok(siftkv_wait_idle(f->db));
    reopen_store(f);
    check_equal(count_range(f->db, NULL, NULL), STORED - CUT_COUNT);
    check_equal(count_found(f->db, ordered_key, 0, STORED), STORED - CUT_COUNT);
    disk_reset_meters(&f->disk);
    check_ok(siftkv_put(f->db, *AT(1), *AT(1)));
    check_ok(siftkv_flush(f->db));
    check_at_most(disk_meter(&f->disk, MANIFEST_FILE, WRITTEN_BYTES), 200 * KIB);
}

/* ---- Counting ---- */

static void a_count_reads_only_the_tables_at_its_ends(void **state)
{
    fixture *const f = open_loaded_store(state);
    check_equal(count_range(f->db, NULL, NULL), STORED);
    check_equal(table_bytes_read(f), 0);
    check_equal(count_range(f->db, AT(1234), AT(18765)), 18765 - 1234);
    /* Parts of two, and what is read ahead. */
    check_range(table_bytes_read(f), 1, 2.5 * (double)bytes_per_table(f));
}

static void a_count_reads_only_the_table_that_something_overlaps(void **state)
{
    fixture *const f = open_loaded_store(state);
    delete_keys(f->db, ordered_key, 9000, 9001);
    put_keys(f->db, ordered_key, 9001, 9002, VALUE_SIZE);
    for (int stage = 0; stage < 2; stage++) {
        check_equal(count_range(f->db, NULL, NULL), STORED - 1);
        check_range(table_bytes_read(f), 1, 1.5 * WRITE_BUFFER / 2);
        check_ok(siftkv_flush(f->db));
    }
}

static void a_count_reads_a_table_with_expiry_only_once_something_has_expired(void **state)
{
    fixture *const f = *state;
    f->options.ttl_ms = 1000;
    open_loaded_store(state);
    check_ok(siftkv_put_until(f->db, *AT(9000), *AT(0), START_MS + 10));
    check_ok(siftkv_compact(f->db));
    pass_time(f, 9);
    disk_reset_meters(&f->disk);
    check_equal(count_range(f->db, NULL, NULL), STORED);
    check_equal(table_bytes_read(f), 0);
    pass_time(f, 1);
    check_equal(count_range(f->db, NULL, NULL), STORED - 1);
    check_range(table_bytes_read(f), 1, 1.5 * WRITE_BUFFER / 2);
    pass_time(f, 990);
    check_equal(count_range(f->db, NULL, NULL), 0);
}

/* ---- Prefixes ---- */

static void the_end_of_a_prefix_is_the_lowest_key_above_all_that_have_it(void **state)
{
    (void)state;
    const siftkv_slice cases[][2] = {
        {{"user/", 5}, {"user0", 5}},           {{"\0", 1}, {"\1", 1}},
        {{"a\x7F", 2}, {"a\x80", 2}},           {{"a\xFF\xFF", 3}, {"b", 1}},
        {{"\xFF\xFE\xFF", 3}, {"\xFF\xFF", 2}},
    };
    siftkv_buffer end = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        check_ok(siftkv_prefix_end(cases[i][0], &end));
        check_bytes(slice_of(&end), cases[i][1]);
    }
    check_status(SIFTKV_END, siftkv_prefix_end(siftkv_text(NULL), &end));
    check_status(SIFTKV_END, siftkv_prefix_end(siftkv_text("\xFF\xFF"), &end));

    check_ok(siftkv_prefix_end(siftkv_text("a"), &end));
    check_ok(siftkv_prefix_end(slice_of(&end), &end)); /* to step from prefix to prefix */
    check_bytes(slice_of(&end), siftkv_text("c"));
    siftkv_buffer_free(&end);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        TIMED_TEST(a_range_delete_is_synced_and_reads_no_table),
        TIMED_TEST(an_emptied_range_is_scanned_without_a_read),
        TIMED_TEST(snapshots_and_readers_keep_what_a_range_delete_takes),
        TIMED_TEST(a_load_that_commits_after_a_range_delete_is_whole),
        TIMED_TEST(swapped_ends_are_refused_and_an_empty_range_deletes_nothing),
        TIMED_TEST(bounds_may_be_longer_than_any_key),
        TIMED_TEST(a_small_range_delete_costs_the_same_however_many_came_before),
        TIMED_TEST(a_small_range_delete_is_one_synced_write_that_expiry_cannot_undo),
        TIMED_TEST(a_range_that_cannot_be_read_is_deleted_all_the_same),
        TIMED_TEST(many_small_range_deletes_leave_a_small_manifest),
        TIMED_TEST(a_count_reads_only_the_tables_at_its_ends),
        TIMED_TEST(a_count_reads_only_the_table_that_something_overlaps),
        TIMED_TEST(a_count_reads_a_table_with_expiry_only_once_something_has_expired),
        TIMED_TEST(the_end_of_a_prefix_is_the_lowest_key_above_all_that_have_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
