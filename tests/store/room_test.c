/* A store on a disk that it fills. */
#include <errno.h>

#include "engine/tuning.h"
#include "tests/store/fixture.h"

enum { CAPACITY = 4 * MIB, VALUE_SIZE = 100, ENTRY_BYTES = 16 + VALUE_SIZE };

static const fixture *measured;
static _Atomic uint64_t capacity;

static int64_t room_left(struct file_system *fs, int directory)
{
    (void)fs;
    (void)directory;
    return (int64_t)(capacity - directory_bytes(&measured->path));
}

static int (*watched_sync)(struct file_system *fs, int file);

/* Every file is synced when it is at its largest. */
static int sync_within_capacity(struct file_system *fs, int file)
{
    check_at_most(directory_bytes(&measured->path), capacity);
    return watched_sync(fs, file);
}

static fixture *open_on_small_disk(void **state, size_t write_buffer_bytes)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = write_buffer_bytes;
    open_store(f);
    measured = f;
    capacity = CAPACITY;
    watched_sync = f->disk.fs.sync;
    f->disk.fs.room = room_left;
    f->disk.fs.sync = sync_within_capacity;
    return f;
}

/* Gives the number of the first key that was refused. */
static uint64_t fill(fixture *f, key_fn make, uint64_t first, size_t value_size)
{
    static const char zeros[VALUE_SIZE];
    siftkv_status status = SIFTKV_OK;
    uint64_t number = first;
    while ((status = siftkv_put(f->db, KEY(make, number), (siftkv_slice){zeros, value_size})) ==
           SIFTKV_OK) {
        number++;
    }
    check_failure(SIFTKV_NO_SPACE, "the disk is full", status);
    check(!has(f->db, KEY(make, number)));
    return number;
}

static void a_full_store_refuses_puts_and_can_be_shrunk_by_deletes(void **state)
{
    fixture *const f = open_on_small_disk(state, 512 * KIB);
    const uint64_t count = fill(f, scattered_key, 0, VALUE_SIZE);
    check(count * ENTRY_BYTES > CAPACITY * 2 / 3);
    check_ok(siftkv_sync(f->db));
    reopen_store(f);
    check_equal(count_keys(f->db), count);
    delete_keys(f->db, scattered_key, 0, count / 10);
    check(fill(f, scattered_key, count, VALUE_SIZE) > count + count / 20);
    check_ok(siftkv_compact(f->db));
    check_equal(stats_of(f->db).run_count, 1);
}

/* The tombstones are as large as what they hide, and far more than the headroom holds. */
static void deleting_every_key_of_a_full_store_frees_the_disk(void **state)
{
    fixture *const f = open_on_small_disk(state, 256 * KIB);
    const uint64_t count = fill(f, scattered_key, 0, 0);
    delete_keys(f->db, scattered_key, 0, count);
    check_ok(siftkv_compact(f->db));
    check_at_most(directory_bytes(&f->path), 4 * KIB);
}

static void a_range_delete_is_the_way_out_when_others_have_taken_the_headroom(void **state)
{
    fixture *const f = open_on_small_disk(state, 256 * KIB);
    const uint64_t count = fill(f, ordered_key, 0, VALUE_SIZE);
    reopen_store(f);
    capacity = directory_bytes(&f->path) + 100 * KIB;
    check_failure(SIFTKV_NO_SPACE, "deleting a range", siftkv_delete(f->db, KEY(ordered_key, 0)));
    check_failure(SIFTKV_NO_SPACE, "no room to compact", siftkv_compact(f->db));
    check_ok(siftkv_delete_range(f->db, NULL, &KEY(ordered_key, count / 2)));
    check(fill(f, ordered_key, count, VALUE_SIZE) > count + count / 8);
}

static void a_merge_without_room_is_put_off(void **state)
{
    enum { COUNT = 5000 };
    fixture *const f = open_on_small_disk(state, 4 * MIB);
    capacity = UINT32_MAX;
    for (int run = 0; run < 3; run++) {
        put_keys(f->db, scattered_key, 0, COUNT, VALUE_SIZE);
        check_ok(siftkv_flush(f->db));
    }
    capacity = directory_bytes(&f->path) + COUNT * ENTRY_BYTES;
    check_ok(siftkv_wait_idle(f->db));
    reopen_store(f);
    check_equal(stats_of(f->db).run_count, 3);
    /* Room for two of the runs at a time. */
    capacity += 2 * COUNT * ENTRY_BYTES;
    check_ok(siftkv_wait_idle(f->db));
    check_equal(stats_of(f->db).entry_count, COUNT);
}

static void a_quiet_writer_merges_once_others_have_freed_room(void **state)
{
    enum { COUNT = 5000 };
    ((fixture *)*state)->background_threads = true;
    fixture *const f = open_on_small_disk(state, 4 * MIB);
    capacity = UINT32_MAX;
    for (int run = 0; run < 2; run++) {
        put_keys(f->db, scattered_key, 0, COUNT, VALUE_SIZE);
        check_ok(siftkv_flush(f->db));
    }
    capacity = directory_bytes(&f->path) + COUNT * ENTRY_BYTES;
    pass_time(f, IDLE_MS);
    check_equal(stats_of(f->db).run_count, 2);
    capacity = UINT32_MAX;
    pass_time(f, LONGEST_ALARM_DELAY_MS);
    check_equal(stats_of(f->db).run_count, 1);
}

/* The store fills the disk with lean tables, and is then told to write fat ones. */
static void tables_that_would_outgrow_the_disk_leave_it_able_to_shrink(void **state)
{
    const struct {
        siftkv_options lean, fat;
        size_t value_size;
    } cases[] = {{{.compression = SIFTKV_COMPRESSION_LZ4},
                  {.compression = SIFTKV_COMPRESSION_NONE},
                  VALUE_SIZE},
                 {{.filter_bits_per_key = 1}, {.filter_bits_per_key = 64}, 0}};
    fixture *const f = open_on_small_disk(state, 512 * KIB);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        close_store(f);
        remove_tree(&f->path);
        f->options.compression = cases[i].lean.compression;
        f->options.filter_bits_per_key = cases[i].lean.filter_bits_per_key;
        open_store(f);
        capacity = CAPACITY / 2;
        const uint64_t count = fill(f, scattered_key, 0, cases[i].value_size);
        f->options.compression = cases[i].fat.compression;
        f->options.filter_bits_per_key = cases[i].fat.filter_bits_per_key;
        reopen_store(f);
        check_failure(SIFTKV_NO_SPACE, "no room to compact", siftkv_compact(f->db));
        delete_keys(f->db, scattered_key, 0, count / 10 * 9);
        check_ok(siftkv_compact(f->db));
        check_equal(stats_of(f->db).entry_count, count - count / 10 * 9);
        check(fill(f, scattered_key, count, cases[i].value_size) > count + count / 100);
    }
}

static int64_t (*watched_write)(struct file_system *fs, int file, const void *data, size_t size,
                                uint64_t offset);
static atomic_int refused_count;

static int64_t refuse_tables(struct file_system *fs, int file, const void *data, size_t size,
                             uint64_t offset)
{
    const bool is_table = ((watched_disk *)fs)->kinds[file] == TABLE_FILE;
    refused_count += is_table;
    return is_table ? -EDQUOT : watched_write(fs, file, data, size, offset);
}

/* The system says that there is room, and then refuses the write. */
static void a_merge_that_hits_a_quota_waits_and_writing_goes_on(void **state)
{
    fixture *const f = *state;
    f->background_threads = true;
    open_store(f);
    for (int run = 0; run < 2; run++) {
        put_keys(f->db, scattered_key, 0, 1000, VALUE_SIZE);
        check_ok(siftkv_flush(f->db));
    }
    pass_time(f, 0);
    watched_write = f->disk.fs.write;
    f->disk.fs.write = refuse_tables;
    pass_time(f, IDLE_MS);
    const int first_refused_count = refused_count;
    check_range(first_refused_count, 1, 4);
    put_keys(f->db, scattered_key, 1000, 1001, VALUE_SIZE);
    check_ok(siftkv_wait_idle(f->db));
    check_equal(refused_count, first_refused_count);
    check_equal(stats_of(f->db).run_count, 2);
    f->disk.fs.write = watched_write;
    pass_time(f, LONGEST_ALARM_DELAY_MS);
    check_equal(stats_of(f->db).run_count, 1);
    check_keys(f->db, scattered_key, 0, 1001, VALUE_SIZE);
}

static void cuts_at_long_bounds_do_not_fill_the_disk_with_the_manifest(void **state)
{
    static numbered_key bounds[2][SIFTKV_MAX_KEY_SIZE / sizeof(numbered_key)];
    fixture *const f = open_on_small_disk(state, 256 * KIB);
    const uint64_t count = fill(f, ordered_key, 0, VALUE_SIZE);
    siftkv_status status = SIFTKV_OK;
    for (uint64_t first = 0; first < count && status == SIFTKV_OK; first += 400) {
        bounds[0][0] = ordered_key(first);
        bounds[1][0] = ordered_key(first + 100);
        status = siftkv_delete_range(f->db, &(siftkv_slice){bounds[0], sizeof bounds[0]},
                                     &(siftkv_slice){bounds[1], sizeof bounds[1]});
    }
    check_failure(SIFTKV_NO_SPACE, "larger manifest", status);
    reopen_store(f);
    check_ok(siftkv_delete_range(f->db, NULL, BOUND(ordered_key, count / 2)));
    check(fill(f, ordered_key, count, VALUE_SIZE) > count + count / 8);
}

static void the_stats_tell_what_is_due_and_how_much_room_is_left(void **state)
{
    enum { COUNT = 4000 };
    fixture *const f = open_on_small_disk(state, 256 * KIB);
    load_keys(f->db, scattered_key, 0, COUNT, VALUE_SIZE);
    check_equal(stats_of(f->db).compaction_due_bytes, 0);
    load_keys(f->db, scattered_key, COUNT, 2 * COUNT, VALUE_SIZE);
    const siftkv_stats before = stats_of(f->db);
    check_range(before.compaction_due_bytes, 0.95 * (double)before.disk_bytes, before.disk_bytes);
    check_ok(siftkv_wait_idle(f->db));
    check_equal(stats_of(f->db).compaction_due_bytes, 0);
    fill(f, scattered_key, 2 * COUNT, VALUE_SIZE);
    const siftkv_stats full = stats_of(f->db);
    check_range(full.disk_bytes - before.disk_bytes, 0.9 * (double)before.room_bytes,
                1.1 * (double)before.room_bytes);
    check_at_most(full.room_bytes, 64 * KIB);
}

static void a_load_that_would_use_the_headroom_changes_nothing(void **state)
{
    static const char zeros[VALUE_SIZE];
    fixture *const f = open_on_small_disk(state, 4 * MIB);
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_MERGE, &loader));
    for (uint64_t number = 0; number < CAPACITY * 2 / 3 / ENTRY_BYTES; number++) {
        check_ok(siftkv_loader_add(loader, KEY(scattered_key, number),
                                   (siftkv_slice){zeros, VALUE_SIZE}));
    }
    check_failure(SIFTKV_NO_SPACE, "the disk is full", siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    check_at_most(directory_bytes(&f->path), KIB);
    put_keys(f->db, scattered_key, 0, 1, VALUE_SIZE);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_full_store_refuses_puts_and_can_be_shrunk_by_deletes),
        STORE_TEST(deleting_every_key_of_a_full_store_frees_the_disk),
        STORE_TEST(a_range_delete_is_the_way_out_when_others_have_taken_the_headroom),
        STORE_TEST(a_merge_without_room_is_put_off),
        TIMED_TEST(a_quiet_writer_merges_once_others_have_freed_room),
        STORE_TEST(tables_that_would_outgrow_the_disk_leave_it_able_to_shrink),
        TIMED_TEST(a_merge_that_hits_a_quota_waits_and_writing_goes_on),
        STORE_TEST(cuts_at_long_bounds_do_not_fill_the_disk_with_the_manifest),
        STORE_TEST(the_stats_tell_what_is_due_and_how_much_room_is_left),
        STORE_TEST(a_load_that_would_use_the_headroom_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
