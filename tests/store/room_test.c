/* A store on a disk that it fills. */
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
        STORE_TEST(a_load_that_would_use_the_headroom_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
