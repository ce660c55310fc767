/* Bulk loads whose keys ascend, wholly or in part. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/store/fixture.h"

enum { COUNT = 100000, VALUE_SIZE = 40 };

/* The loader's memory holds about 6,000 entries, and a table half as many. */
static siftkv_loader *start_load(fixture *f, siftkv_load_mode mode)
{
    f->options.write_buffer_bytes = 256 * KIB;
    if (!f->db) {
        open_store(f);
    }
    disk_reset_meters(&f->disk);
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, mode, &loader));
    return loader;
}

static siftkv_status add(siftkv_loader *loader, uint64_t number, uint64_t version)
{
    const uint64_t value[VALUE_SIZE / 8] = {version};
    return siftkv_loader_add(loader, KEY(ordered_key, number), (siftkv_slice){value, VALUE_SIZE});
}

static void add_in_order(siftkv_loader *loader, uint64_t end)
{
    for (uint64_t number = 0; number < end; number++) {
        check_ok(add(loader, number, 1));
    }
}

/* Returns the bytes written to tables, over the size of the store. */
static double finish_load(fixture *f, siftkv_loader *loader, uint64_t key_count)
{
    check_ok(siftkv_loader_commit(loader));
    check_equal(siftkv_loader_key_count(loader), key_count);
    siftkv_loader_close(loader);
    check_ok(siftkv_wait_idle(f->db));
    const uint64_t size = stats_of(f->db).disk_bytes;
    check_range(directory_bytes(&f->path), size, size + 64 * KIB);
    check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
    return (double)disk_meter(&f->disk, TABLE_FILE, WRITTEN_BYTES) / (double)size;
}

static void ascending_keys_are_written_once_even_if_each_repeats(void **state)
{
    fixture *const f = *state;
    siftkv_loader *const loader = start_load(f, SIFTKV_LOAD_MERGE);
    for (uint64_t number = 0; number < COUNT; number++) {
        for (uint64_t version = 0; version <= number % 3; version++) {
            check_ok(add(loader, number, version));
        }
    }
    check_equal(count_keys(f->db), 0);
    check_range(finish_load(f, loader, COUNT), 0.99, 1.01);
    for (uint64_t number = 0; number < COUNT; number += 7) {
        const uint64_t value[VALUE_SIZE / 8] = {number % 3};
        check_value(f->db, KEY(ordered_key, number), (siftkv_slice){value, VALUE_SIZE});
    }
}

static void tables_grow_with_a_load_so_that_they_stay_few(void **state)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = 16 * KIB;
    open_store(f);
    siftkv_loader *const loader = start_load(f, SIFTKV_LOAD_MERGE);
    add_in_order(loader, COUNT);
    check_ok(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    check_range(stats_of(f->db).file_count, 64, 255); /* at 8 KiB each there would be 600 */
}

static void one_late_key_rewrites_only_the_table_that_it_falls_into(void **state)
{
    fixture *const f = *state;
    siftkv_loader *const loader = start_load(f, SIFTKV_LOAD_MERGE);
    add_in_order(loader, COUNT);
    check_ok(add(loader, 5000, 2));
    check_range(finish_load(f, loader, COUNT), 1.01, 1.05);
    const uint64_t value[VALUE_SIZE / 8] = {2};
    check_value(f->db, KEY(ordered_key, 5000), (siftkv_slice){value, VALUE_SIZE});
}

static void check_versions(siftkv *db, const uint64_t *versions, uint64_t end)
{
    siftkv_cursor *cursor = NULL;
    check_ok(siftkv_cursor_open(db, NULL, NULL, &cursor));
    for (uint64_t number = 0; number < end; number++) {
        const uint64_t expected[VALUE_SIZE / 8] = {versions[number]};
        siftkv_slice key, value;
        if (versions[number] > 0) {
            check_ok(siftkv_cursor_next(cursor, &key, &value));
            check_bytes(key, KEY(ordered_key, number));
            check_bytes(value, ((siftkv_slice){expected, VALUE_SIZE}));
        }
    }
    check_status(SIFTKV_END, siftkv_cursor_next(cursor, NULL, NULL));
    siftkv_cursor_close(cursor);
}

/* Stretches of ascending keys, with gaps and repeats, each of which starts anywhere. */
static void the_last_duplicate_wins_wherever_the_order_breaks(void **state)
{
    enum { END = 60000 };
    fixture *const f = *state;
    uint64_t random = test_seed();
    for (uint64_t trial = 0; trial < 20 * test_rounds(); trial++) {
        uint64_t *const versions = calloc(END, sizeof *versions);
        uint64_t version = 0, key_count = 0;
        siftkv_loader *const loader = start_load(f, SIFTKV_LOAD_REPLACE);
        for (uint64_t stretch = 0, last = random_below(&random, 6); stretch <= last; stretch++) {
            uint64_t number = random_below(&random, stretch == 0 ? END / 4 : END);
            uint64_t left = 1 + random_below(&random, stretch == 0 || trial % 2 ? END / 2 : 3);
            for (; left > 0 && number < END; left--, number += random_below(&random, 4)) {
                key_count += versions[number] == 0;
                versions[number] = ++version;
                check_ok(add(loader, number, version));
            }
        }
        finish_load(f, loader, key_count);
        check_versions(f->db, versions, END);
        free(versions);
    }
}

static bool give_up(void *context, uint64_t done, uint64_t total)
{
    (void)context, (void)done, (void)total;
    return false;
}

static void a_dropped_or_cancelled_load_leaves_none_of_its_tables(void **state)
{
    fixture *const f = *state;
    for (int cancels = 0; cancels < 2; cancels++) {
        siftkv_loader *const loader = start_load(f, SIFTKV_LOAD_MERGE);
        const uint64_t before = directory_bytes(&f->path);
        add_in_order(loader, COUNT / 4);
        check(directory_bytes(&f->path) > before + 512 * KIB);
        if (cancels) {
            check_ok(add(loader, 0, 2));
            check_ok(siftkv_set_progress(f->db, give_up, NULL));
            check_status(SIFTKV_CANCELLED, siftkv_loader_commit(loader));
        }
        siftkv_loader_close(loader);
        check_equal(directory_bytes(&f->path), before);
        check_equal(count_keys(f->db), 0);
    }
}

static void close_loader(void *context)
{
    siftkv_loader_close(context);
}

static void a_forked_child_leaves_the_tables_of_its_parents_load_alone(void **state)
{
    fixture *const f = *state;
    siftkv_loader *const loader = start_load(f, SIFTKV_LOAD_MERGE);
    add_in_order(loader, COUNT / 4);
    run_in_child(close_loader, loader);
    finish_load(f, loader, COUNT / 4);
    reopen_store(f);
    check_equal(count_keys(f->db), COUNT / 4);
}

static void a_load_follows_the_writes_that_were_made_while_it_streamed(void **state)
{
    fixture *const f = *state;
    siftkv_loader *const loader = start_load(f, SIFTKV_LOAD_MERGE);
    add_in_order(loader, COUNT / 4);
    put_keys(f->db, ordered_key, 0, COUNT / 2, 8);
    check_ok(siftkv_compact(f->db));
    finish_load(f, loader, COUNT / 4);
    close_store(f);
    check(remove(path_in(&f->path, "siftkv.manifest").text) == 0);
    check_ok(siftkv_repair(f->path.text, NULL, NULL, NULL));
    open_store(f);
    const uint64_t value[VALUE_SIZE / 8] = {1};
    check_value(f->db, KEY(ordered_key, 0), (siftkv_slice){value, VALUE_SIZE});
    check_keys(f->db, ordered_key, COUNT / 4, COUNT / 2, 8);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(ascending_keys_are_written_once_even_if_each_repeats),
        STORE_TEST(tables_grow_with_a_load_so_that_they_stay_few),
        STORE_TEST(one_late_key_rewrites_only_the_table_that_it_falls_into),
        STORE_TEST(the_last_duplicate_wins_wherever_the_order_breaks),
        STORE_TEST(a_dropped_or_cancelled_load_leaves_none_of_its_tables),
        STORE_TEST(a_forked_child_leaves_the_tables_of_its_parents_load_alone),
        STORE_TEST(a_load_follows_the_writes_that_were_made_while_it_streamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
