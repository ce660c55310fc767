/* A store is in format 2 only while it needs to be, so that its user can go back to siftkv 1.0. */
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "tests/store/fixture.h"

enum { STORED = 2000 };

/* A label is "siftkv", two letters and the format. No key or value here looks like one. */
static int format_of(const char *path)
{
    static char bytes[MIB];
    FILE *const file = fopen(path, "rb");
    check(file);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    check(fclose(file) == 0 && size < sizeof bytes);
    const char *const label = memmem(bytes, size, "siftkv", 6);
    check(label || size == 0);
    return label ? label[8] : 0;
}

/* The manifest is what 1.0 goes by, but its verify and repair read the other files too. */
static void check_format(const path_name *store, int expected)
{
    check_equal(format_of(path_in(store, "siftkv.manifest").text), expected);
    glob_t files;
    check_equal(glob(path_in(store, "*").text, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        if (format_of(files.gl_pathv[i]) > expected) {
            fail_at(__FILE__, __LINE__, "%s is of a newer format than its manifest",
                    files.gl_pathv[i]);
        }
    }
    globfree(&files);
}

static void a_store_that_uses_no_expiry_fuse_or_prefix_stays_in_format_1(void **state)
{
    fixture *const f = *state;
    f->options.cache_bytes = MIB;
    f->options.prefix_size = SIFTKV_PREFIX_NONE;
    f->options.ttl_ms = UINT64_MAX;
    open_store(f);
    load_keys(f->db, ordered_key, 0, STORED, 8);
    check_ok(siftkv_delete_range(f->db, BOUND(ordered_key, 100), BOUND(ordered_key, 200)));
    check_format(&f->path, 1);
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    check_ok(siftkv_batch_expect(batch, KEY(ordered_key, 100), NULL));
    check_ok(siftkv_batch_put_until(batch, KEY(ordered_key, 100), siftkv_text(""), SIFTKV_NEVER));
    check_ok(siftkv_batch_put_until(batch, KEY(ordered_key, 0), siftkv_text(""), START_MS));
    check_ok(siftkv_write(f->db, batch));
    siftkv_batch_free(batch);
    check_ok(siftkv_put_until(f->db, KEY(ordered_key, 1), siftkv_text(""), 1));
    check_format(&f->path, 1);
    f->options.ttl_ms = 1000; /* but it writes nothing that expires */
    reopen_store(f);
    delete_keys(f->db, ordered_key, 2, 10);
    check_status(SIFTKV_EXISTS, siftkv_put_if_absent(f->db, KEY(ordered_key, 10), siftkv_text("")));
    check_format(&f->path, 1);
    check_ok(siftkv_compact(f->db));
    close_store(f);
    check_format(&f->path, 1);
}

static void check_round_trip(fixture *f, siftkv_options newer,
                             void (*write)(siftkv *, key_fn, uint64_t, uint64_t, size_t))
{
    open_store(f);
    put_keys(f->db, ordered_key, 0, STORED, 8);
    close_store(f);
    check_format(&f->path, 1);

    newer.struct_size = sizeof newer;
    check_ok(try_open(f, &f->path, &newer, &f->db));
    write(f->db, ordered_key, STORED, 2 * STORED, 8);
    if (newer.ttl_ms > 0) {
        check_format(&f->path, 2); /* already, for the process may die now */
    }
    reopen_store(f);
    check_format(&f->path, 2);
    check_keys(f->db, ordered_key, 0, 2 * STORED, 8);
    check_ok(siftkv_compact(f->db));
    check_ok(siftkv_delete_range(f->db, NULL, BOUND(ordered_key, 1)));
    close_store(f);
    check_format(&f->path, 2);

    siftkv_options plain = {sizeof plain, .filtering = SIFTKV_FILTER_BLOOM,
                            .prefix_size = SIFTKV_PREFIX_NONE};
    pass_time(f, newer.ttl_ms);
    check_ok(try_open(f, &f->path, &plain, &f->db));
    check_ok(siftkv_compact(f->db));
    const path_name backup = path_in(&f->scratch, "backup");
    check_ok(siftkv_backup(f->db, backup.text));
    check_equal(count_keys(f->db), (newer.ttl_ms > 0 ? STORED : 2 * STORED) - 1);
    close_store(f);
    check_format(&backup, 1);
    check_format(&f->path, 1);
    remove_tree(&backup);
    remove_tree(&f->path);
}

static void each_new_feature_takes_a_store_to_format_2_and_compact_takes_it_back(void **state)
{
    const siftkv_options features[] = {
        {.ttl_ms = 1000}, {.filtering = SIFTKV_FILTER_FUSE}, {.prefix_size = 3}};
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        check_round_trip(*state, features[i], put_keys);
        check_round_trip(*state, features[i], load_keys);
    }
}

static void a_store_whose_only_expiry_is_in_its_log_can_go_back_too(void **state)
{
    fixture *const f = *state;
    open_store(f);
    check_ok(siftkv_put_until(f->db, KEY(ordered_key, 0), siftkv_text(""), START_MS + 1));
    put_keys(f->db, ordered_key, 0, 1, 8);
    check_format(&f->path, 2);
    check_ok(siftkv_compact(f->db));
    close_store(f);
    check_format(&f->path, 1);
}

static void a_read_only_handle_follows_a_store_from_format_to_format(void **state)
{
    fixture *const f = *state;
    open_store(f);
    siftkv *const reader = open_reader(f);
    const uint64_t expiries[] = {SIFTKV_NEVER, START_MS + 1, SIFTKV_NEVER};
    for (size_t i = 0; i < COUNT_OF(expiries); i++) {
        check_ok(siftkv_put_until(f->db, KEY(ordered_key, 0), siftkv_text(""), expiries[i]));
        for (int stage = 0; stage < 2; stage++) {
            check_ok(siftkv_refresh(reader));
            check_equal(get_expiry(reader, KEY(ordered_key, 0)), expiries[i]);
            check_ok(siftkv_compact(f->db));
        }
    }
    check_ok(siftkv_close(reader));
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        TIMED_TEST(a_store_that_uses_no_expiry_fuse_or_prefix_stays_in_format_1),
        TIMED_TEST(each_new_feature_takes_a_store_to_format_2_and_compact_takes_it_back),
        TIMED_TEST(a_store_whose_only_expiry_is_in_its_log_can_go_back_too),
        TIMED_TEST(a_read_only_handle_follows_a_store_from_format_to_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
