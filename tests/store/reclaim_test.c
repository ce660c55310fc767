/* Space that comes back unasked, and what that costs: after expiry, after a range delete, and where
 * values differ widely in size. */
#include "engine/tuning.h"
#include "tests/store/fixture.h"

enum { VALUE_SIZE = 50, ENTRY_BYTES = 16 + VALUE_SIZE, HOUR_MS = 3600 * 1000, LARGE = 100000 };

static const char zeros[LARGE];

static fixture *open_with(void **state, size_t write_buffer_bytes, bool background_threads)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = write_buffer_bytes;
    f->background_threads = background_threads;
    open_store(f);
    return f;
}

static uint64_t table_bytes(fixture *f, meter which)
{
    return disk_meter(&f->disk, TABLE_FILE, which);
}

/* After each flush the store waits again to be idle. */
static void stay_idle(fixture *f)
{
    for (int i = 0; i < 3; i++) {
        pass_time(f, IDLE_MS);
    }
}

static void put_until(fixture *f, uint64_t number, uint64_t expires_at_ms)
{
    check_ok(siftkv_put_until(f->db, KEY(scattered_key, number), (siftkv_slice){zeros, VALUE_SIZE},
                              expires_at_ms));
}

static void a_quiet_writer_drops_expired_tables_unread(void **state)
{
    enum { COUNT = 20000 };
    ((fixture *)*state)->options.ttl_ms = HOUR_MS;
    fixture *const f = open_with(state, 256 * KIB, true);
    put_keys(f->db, scattered_key, 0, COUNT, VALUE_SIZE);
    check_ok(siftkv_flush(f->db));
    stay_idle(f);
    check(stats_of(f->db).disk_bytes > COUNT * VALUE_SIZE);
    disk_reset_meters(&f->disk);
    pass_time(f, HOUR_MS);
    check_equal(stats_of(f->db).file_count, 0);
    check_equal(table_bytes(f, READ_BYTES) + table_bytes(f, WRITTEN_BYTES), 0);
}

static void a_quiet_writer_frees_a_log_that_has_expired(void **state)
{
    ((fixture *)*state)->options.ttl_ms = HOUR_MS;
    fixture *const f = open_with(state, 0, true);
    put_keys(f->db, scattered_key, 0, 5000, VALUE_SIZE);
    stay_idle(f);
    check_equal(stats_of(f->db).file_count, 0);
    pass_time(f, HOUR_MS);
    check_at_most(directory_bytes(&f->path), KIB);
}

static void space_follows_expiry_times_among_lasting_keys(void **state)
{
    enum { COUNT = 30000 };
    fixture *const f = open_with(state, 256 * KIB, true);
    const uint64_t expiries[] = {START_MS + HOUR_MS, START_MS + 5 * HOUR_MS, SIFTKV_NEVER};
    for (uint64_t number = 0; number < COUNT; number++) {
        put_until(f, number, expiries[number % 3]);
    }
    check_ok(siftkv_compact(f->db));
    const double full = (double)stats_of(f->db).disk_bytes;
    pass_time(f, HOUR_MS);
    stay_idle(f);
    check_range(stats_of(f->db).disk_bytes, 0.6 * full, 0.7 * full);
    pass_time(f, 4 * HOUR_MS);
    stay_idle(f);
    check_range(stats_of(f->db).disk_bytes, 0.28 * full, 0.34 * full);
    check_equal(count_keys(f->db), COUNT / 3);
}

/* Every so many entries one expires. It is noise, among zeros that take next to no space if they
 * are compressed. The plain cases repeat each 2^n bytes, which a sample at a fixed stride would hit
 * in one place. */
static void expiry_is_weighed_as_stored_whatever_the_pattern(void **state)
{
    const struct {
        siftkv_compression compression;
        size_t period, lasting_size, expiring_size;
    } cases[] = {{SIFTKV_COMPRESSION_LZ4, 4, 4000, 3000},
                 {SIFTKV_COMPRESSION_LZ4, 6, 300, 200},
                 {SIFTKV_COMPRESSION_NONE, 2, 47, 943},
                 {SIFTKV_COMPRESSION_NONE, 2, 2031, 2031}};
    fixture *const f = *state;
    uint64_t random = test_seed();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        f->options.compression = cases[i].compression;
        reopen_store(f);
        check_ok(siftkv_delete_range(f->db, NULL, NULL));
        const uint64_t expiry_ms = f->time.wall_ms + HOUR_MS;
        for (uint64_t number = 0; number < 3000; number++) {
            char noise[3000];
            random_bytes(&random, noise, cases[i].expiring_size);
            const bool expires = (number + 1) % cases[i].period == 0;
            check_ok(siftkv_put_until(f->db, KEY(ordered_key, number),
                                      expires ? (siftkv_slice){noise, cases[i].expiring_size}
                                              : (siftkv_slice){zeros, cases[i].lasting_size},
                                      expires ? expiry_ms : SIFTKV_NEVER));
        }
        check_ok(siftkv_compact(f->db));
        pass_time(f, HOUR_MS);
        check_ok(siftkv_wait_idle(f->db));
        check_equal(stats_of(f->db).entry_count, 3000 - 3000 / cases[i].period);
    }
}

static void an_expired_entry_takes_the_version_under_it_along(void **state)
{
    enum { COUNT = 20000, OVERWRITTEN = COUNT / 12 };
    fixture *const f = open_with(state, 256 * KIB, true);
    load_keys(f->db, scattered_key, 0, COUNT, VALUE_SIZE);
    for (uint64_t number = 0; number < OVERWRITTEN; number++) {
        put_until(f, number, START_MS + HOUR_MS);
    }
    check_ok(siftkv_flush(f->db));
    stay_idle(f);
    check_equal(stats_of(f->db).run_count, 2);
    pass_time(f, HOUR_MS);
    stay_idle(f);
    check_equal(count_found(f->db, scattered_key, 0, COUNT), COUNT - OVERWRITTEN);
    check_equal(stats_of(f->db).entry_count, COUNT - OVERWRITTEN);
}

static void a_store_that_is_only_opened_briefly_sheds_what_has_expired(void **state)
{
    enum { OPENS = 40, KEYS_EACH = 1500, ALIVE_OPENS = 5 };
    fixture *const f = *state;
    f->options.ttl_ms = (uint64_t)ALIVE_OPENS * HOUR_MS;
    for (uint64_t opens = 0; opens < OPENS; opens++) {
        open_store(f);
        put_keys(f->db, scattered_key, opens * KEYS_EACH, (opens + 1) * KEYS_EACH, VALUE_SIZE);
        close_store(f);
        check_at_most(directory_bytes(&f->path), 2 * ALIVE_OPENS * KEYS_EACH * ENTRY_BYTES);
        pass_time(f, HOUR_MS);
    }
    pass_time(f, f->options.ttl_ms);
    open_store(f);
    close_store(f);
    check_at_most(directory_bytes(&f->path), 4 * KIB);
}

/* The window is some thirty write buffers, so runs are merged before they expire. */
static void an_endless_stream_levels_off_within_twice_its_window(void **state)
{
    enum { WINDOW = 20000, PER_TICK = 500, TICK_MS = 100, WRITE_BUFFER = 64 * KIB };
    ((fixture *)*state)->options.ttl_ms = WINDOW / PER_TICK * TICK_MS;
    fixture *const f = open_with(state, WRITE_BUFFER, true);
    for (uint64_t first = 0; first < 6 * WINDOW; first += PER_TICK) {
        put_keys(f->db, scattered_key, first, first + PER_TICK, VALUE_SIZE);
        pass_time(f, TICK_MS);
        check_at_most(stats_of(f->db).disk_bytes,
                      2 * WINDOW * (ENTRY_BYTES + sizeof(uint64_t)) + 2 * WRITE_BUFFER);
    }
    check_at_most(table_bytes(f, WRITTEN_BYTES), 6.0 * 6 * WINDOW * ENTRY_BYTES);
    check_equal(count_keys(f->db), WINDOW - PER_TICK);
}

static void a_table_that_is_mostly_cut_away_is_rewritten(void **state)
{
    enum { COUNT = 20000, KEPT = 2000 };
    fixture *const f = open_with(state, 0, true);
    load_keys(f->db, ordered_key, 0, COUNT, VALUE_SIZE);
    const uint64_t full = stats_of(f->db).disk_bytes;
    check_ok(siftkv_delete_range(f->db, &KEY(ordered_key, KEPT), &KEY(ordered_key, 2 * KEPT)));
    stay_idle(f);
    check_equal(stats_of(f->db).disk_bytes, full);
    check_ok(siftkv_delete_range(f->db, &KEY(ordered_key, KEPT), &KEY(ordered_key, COUNT - KEPT)));
    stay_idle(f);
    check_equal(stats_of(f->db).entry_count, 2 * KEPT);
    check_keys(f->db, ordered_key, 0, KEPT, VALUE_SIZE);
    check_keys(f->db, ordered_key, COUNT - KEPT, COUNT, VALUE_SIZE);
}

/* Each is large enough to be a cut, and the store is never left alone for IDLE_MS. */
static void range_deletes_that_keep_coming_do_not_keep_garbage(void **state)
{
    enum { COUNT = 60000, STRIDE = 3000 };
    fixture *const f = open_with(state, 128 * KIB, true);
    load_keys(f->db, ordered_key, 0, COUNT, VALUE_SIZE);
    for (uint64_t first = 0; first < COUNT / 2; first += 500) {
        check_ok(
            siftkv_delete_range(f->db, BOUND(ordered_key, first), BOUND(ordered_key, first + 450)));
        pass_time(f, 1);
    }
    check_at_most(stats_of(f->db).entry_count, COUNT / 2.0 + COUNT / 20.0 * 2);
    delete_keys(f->db, ordered_key, COUNT / 2, COUNT / 2 + 1000);
    check_ok(siftkv_flush(f->db));
    for (uint64_t first = COUNT - STRIDE; first > COUNT - 5 * STRIDE; first -= STRIDE) {
        check_ok(siftkv_delete_range(f->db, BOUND(ordered_key, first), NULL));
        pass_time(f, IDLE_MS / 2);
    }
    check_equal(stats_of(f->db).run_count, 1);
}

static void many_small_range_deletes_do_not_swell_the_manifest(void **state)
{
    enum { COUNT = 100000, CUTS = 300 };
    fixture *const f = open_with(state, 0, true);
    load_keys(f->db, ordered_key, 0, COUNT, 0);
    for (uint64_t cut = 0; cut < CUTS; cut++) {
        check_ok(
            siftkv_delete_range(f->db, &KEY(ordered_key, 2 * cut), &KEY(ordered_key, 2 * cut + 1)));
        pass_time(f, 1);
    }
    check_at_most(directory_bytes(&f->path) - stats_of(f->db).disk_bytes, 32 * KIB);
    check_equal(count_keys(f->db), COUNT - CUTS);
}

/* ---- Values of mixed sizes ---- */

enum { LARGE_COUNT = 200, TINY_COUNT = 250, FIRST_TINY = 1 << 20 };

static fixture *open_with_large_values(void **state)
{
    fixture *const f = open_with(state, 4 * MIB, false);
    for (uint64_t number = 0; number < LARGE_COUNT; number++) {
        check_ok(siftkv_put(f->db, KEY(scattered_key, number), (siftkv_slice){zeros, LARGE}));
    }
    return f;
}

static void flush_and_wait(fixture *f)
{
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_wait_idle(f->db));
}

static void tiny_writes_do_not_rewrite_the_large_values_beside_them(void **state)
{
    fixture *const f = open_with_large_values(state);
    put_keys(f->db, scattered_key, FIRST_TINY, FIRST_TINY + 4 * TINY_COUNT, 1);
    check_ok(siftkv_compact(f->db));
    disk_reset_meters(&f->disk);
    for (uint64_t first = FIRST_TINY; first < FIRST_TINY + 8 * TINY_COUNT; first += TINY_COUNT) {
        put_keys(f->db, scattered_key, first, first + TINY_COUNT, 1);
        flush_and_wait(f);
        delete_keys(f->db, scattered_key, first, first + TINY_COUNT);
        flush_and_wait(f);
    }
    check_at_most(table_bytes(f, WRITTEN_BYTES), LARGE_COUNT * LARGE / 20.0);
    check_equal(count_keys(f->db), LARGE_COUNT);
}

static void deleting_a_few_large_values_among_many_tiny_ones_frees_them(void **state)
{
    enum { MANY = 50000, DELETED = LARGE_COUNT / 8 };
    fixture *const f = open_with_large_values(state);
    load_keys(f->db, scattered_key, FIRST_TINY, FIRST_TINY + MANY, 1);
    check_ok(siftkv_compact(f->db));
    const uint64_t full = stats_of(f->db).disk_bytes;
    delete_keys(f->db, scattered_key, 0, DELETED);
    flush_and_wait(f);
    check_at_most(stats_of(f->db).disk_bytes, full - DELETED * LARGE);
}

static void deleted_values_of_a_few_kilobytes_are_not_taken_for_average_ones(void **state)
{
    enum { MANY = 50000, FEW = 200, SIZE = 3000 };
    fixture *const f = open_with(state, 4 * MIB, false);
    load_keys(f->db, scattered_key, FIRST_TINY, FIRST_TINY + MANY, 1);
    for (uint64_t number = 0; number < FEW; number++) {
        check_ok(siftkv_put(f->db, KEY(scattered_key, number), (siftkv_slice){zeros, SIZE}));
    }
    check_ok(siftkv_compact(f->db));
    delete_keys(f->db, scattered_key, 0, FEW);
    flush_and_wait(f);
    check_equal(stats_of(f->db).entry_count, MANY);
}

/* What a table hides is not on disk, so each open has to find it out again. */
static void overwriting_large_values_with_tiny_ones_frees_them_across_opens(void **state)
{
    enum { EACH = LARGE_COUNT / 40 };
    fixture *const f = open_with_large_values(state);
    check_ok(siftkv_compact(f->db));
    for (uint64_t first = 0; first < LARGE_COUNT / 2; first += EACH) {
        put_keys(f->db, scattered_key, first, first + EACH, 1);
        check_ok(siftkv_flush(f->db));
        reopen_store(f);
    }
    check_at_most(stats_of(f->db).disk_bytes, 0.6 * LARGE_COUNT * LARGE);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        TIMED_TEST(a_quiet_writer_drops_expired_tables_unread),
        TIMED_TEST(a_quiet_writer_frees_a_log_that_has_expired),
        TIMED_TEST(space_follows_expiry_times_among_lasting_keys),
        TIMED_TEST(expiry_is_weighed_as_stored_whatever_the_pattern),
        TIMED_TEST(an_expired_entry_takes_the_version_under_it_along),
        TIMED_TEST(a_store_that_is_only_opened_briefly_sheds_what_has_expired),
        TIMED_TEST(an_endless_stream_levels_off_within_twice_its_window),
        TIMED_TEST(a_table_that_is_mostly_cut_away_is_rewritten),
        TIMED_TEST(range_deletes_that_keep_coming_do_not_keep_garbage),
        TIMED_TEST(many_small_range_deletes_do_not_swell_the_manifest),
        STORE_TEST(tiny_writes_do_not_rewrite_the_large_values_beside_them),
        STORE_TEST(deleting_a_few_large_values_among_many_tiny_ones_frees_them),
        STORE_TEST(deleted_values_of_a_few_kilobytes_are_not_taken_for_average_ones),
        STORE_TEST(overwriting_large_values_with_tiny_ones_frees_them_across_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
