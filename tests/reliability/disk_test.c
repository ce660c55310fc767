/* The crash tests prove nothing unless the simulated disk really loses things. */
#include <errno.h>
#include <string.h>

#include "tests/reliability/disk.h"
#include "tests/reliability/harness.h"

enum { CUT_COUNT = 400, FILE_SIZE = 2048 };

typedef struct {
    disk *disk;
    struct file_system *fs;
    int root, file;
    char bytes[FILE_SIZE];
} scene;

/* A file whose name and first half are synced, and whose second half is not. */
static int set_up(void **state)
{
    static scene made;
    made.disk = disk_new();
    struct file_system *fs = made.fs = disk_file_system(made.disk);
    made.root = fs->open(fs, WORKING_DIRECTORY, ".", OPEN_DIRECTORY);
    made.file = fs->open(fs, made.root, "file", OPEN_CREATE);
    memset(made.bytes, 'x', FILE_SIZE);
    assert_int_equal(fs->write(fs, made.file, made.bytes, FILE_SIZE / 2, 0), FILE_SIZE / 2);
    assert_int_equal(fs->sync(fs, made.file), 0);
    assert_int_equal(fs->sync(fs, made.root), 0);
    assert_int_equal(fs->write(fs, made.file, made.bytes, FILE_SIZE / 2, FILE_SIZE / 2),
                     FILE_SIZE / 2);
    *state = &made;
    return 0;
}

static int tear_down(void **state)
{
    scene *at = *state;
    at->fs->close(at->fs, at->file);
    at->fs->close(at->fs, at->root);
    disk_free(at->disk);
    return 0;
}

static void unsynced_sectors_land_in_any_order_and_synced_ones_stay(void **state)
{
    scene *at = *state;
    uint64_t random = test_seed();
    bool saw_whole = false;
    bool saw_short = false;
    bool saw_hole = false;
    for (size_t i = 0; i < CUT_COUNT; i++) {
        disk *cut = disk_after_power_cut(at->disk, &random);
        siftkv_slice file = disk_get(cut, "file");
        const char *bytes = file.data;
        assert_in_range(file.size, FILE_SIZE / 2, FILE_SIZE);
        assert_memory_equal(bytes, at->bytes, FILE_SIZE / 2);
        saw_whole |= slices_equal(file, (siftkv_slice){at->bytes, FILE_SIZE});
        saw_short |= file.size < FILE_SIZE;
        saw_hole |= file.size == FILE_SIZE && !bytes[FILE_SIZE / 2] && bytes[FILE_SIZE - 1] == 'x';
        disk_free(cut);
    }
    assert_true(saw_whole && saw_short && saw_hole);
}

static void unsynced_names_land_in_any_subset_and_a_rename_is_atomic(void **state)
{
    scene *at = *state;
    struct file_system *fs = at->fs;
    int other = fs->open(fs, at->root, "other", OPEN_CREATE);
    assert_int_equal(fs->sync(fs, other), 0);
    fs->close(fs, other);
    assert_int_equal(fs->rename(fs, at->root, "file", "renamed"), 0);
    uint64_t random = test_seed();
    unsigned seen = 0;
    for (size_t i = 0; i < CUT_COUNT; i++) {
        disk *cut = disk_after_power_cut(at->disk, &random);
        assert_true(disk_has(cut, "file") != disk_has(cut, "renamed"));
        seen |= 1U << (2 * disk_has(cut, "other") + disk_has(cut, "renamed"));
        disk_free(cut);
    }
    assert_int_equal(seen, 0xF);
}

static void a_dead_process_leaves_its_writes_unsynced(void **state)
{
    scene *at = *state;
    disk *after_death = disk_after_process_death(at->disk);
    disk *after_cut = disk_after_power_cut(after_death, NULL);
    assert_int_equal(disk_hash(after_death), disk_hash(at->disk));
    assert_int_not_equal(disk_hash(after_cut), disk_hash(at->disk));
    assert_int_equal(disk_get(after_cut, "file").size, FILE_SIZE / 2);
    disk_free(after_death);
    disk_free(after_cut);
}

static int fail_every_call(void *context, disk_call call, const char *name)
{
    (void)context;
    (void)call;
    (void)name;
    return EIO;
}

static void a_failed_sync_drops_its_pages_even_if_the_next_one_succeeds(void **state)
{
    scene *at = *state;
    disk_set_hook(at->disk, fail_every_call, NULL);
    assert_int_equal(at->fs->sync(at->fs, at->file), -EIO);
    disk_set_hook(at->disk, NULL, NULL);
    assert_int_equal(at->fs->sync(at->fs, at->file), 0);
    assert_memory_equal(disk_get(at->disk, "file").data, at->bytes, FILE_SIZE);
    disk *cut = disk_after_power_cut(at->disk, NULL);
    memset(at->bytes + FILE_SIZE / 2, 0, FILE_SIZE / 2);
    assert_true(slices_equal(disk_get(cut, "file"), (siftkv_slice){at->bytes, FILE_SIZE}));
    disk_free(cut);
}

static void a_file_takes_room_until_it_is_unlinked_and_closed(void **state)
{
    scene *at = *state;
    struct file_system *fs = at->fs;
    assert_int_equal(fs->room(fs, at->root), INT64_MAX);
    disk_set_capacity(at->disk, FILE_SIZE + 100);
    int other = fs->open(fs, at->root, "other", OPEN_CREATE);
    assert_int_equal(fs->write(fs, other, at->bytes, 150, 0), 100);
    assert_int_equal(fs->write(fs, other, at->bytes, 50, 100), -ENOSPC);
    assert_int_equal(fs->write(fs, other, at->bytes, 100, 0), 100);
    assert_int_equal(fs->unlink(fs, at->root, "other"), 0);
    assert_int_equal(fs->room(fs, at->root), 0);
    fs->close(fs, other);
    assert_int_equal(fs->room(fs, at->root), 100);
}

#define DISK_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(unsynced_sectors_land_in_any_order_and_synced_ones_stay),
        DISK_TEST(unsynced_names_land_in_any_subset_and_a_rename_is_atomic),
        DISK_TEST(a_dead_process_leaves_its_writes_unsynced),
        DISK_TEST(a_failed_sync_drops_its_pages_even_if_the_next_one_succeeds),
        DISK_TEST(a_file_takes_room_until_it_is_unlinked_and_closed),
    };
    return RUN_TESTS(tests);
}
