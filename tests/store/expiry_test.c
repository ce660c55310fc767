/* What expiry promises, on a clock that the test moves. compaction_test.c has the return of space.
 */
#include <time.h>

#include "tests/store/fixture.h"

static const siftkv_slice a_key = {"key", 3};
static const siftkv_slice a_value = {"value", 5};
static const siftkv_slice old_value = {"old", 3};

static fixture *open_with_ttl(void **state, uint64_t ttl_ms)
{
    fixture *const f = *state;
    close_store(f);
    f->options.ttl_ms = ttl_ms;
    open_store(f);
    return f;
}

/* ---- The three calls that name an expiry ---- */

static siftkv_status by_put(siftkv *db, uint64_t expires_at_ms)
{
    return siftkv_put_until(db, a_key, a_value, expires_at_ms);
}

static siftkv_status by_batch(siftkv *db, uint64_t expires_at_ms)
{
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    const siftkv_status status = siftkv_batch_put_until(batch, a_key, a_value, expires_at_ms);
    check_ok(siftkv_write(db, batch));
    siftkv_batch_free(batch);
    return status;
}

static siftkv_status by_load(siftkv *db, uint64_t expires_at_ms)
{
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader));
    const siftkv_status status = siftkv_loader_add_until(loader, a_key, a_value, expires_at_ms);
    check_ok(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    return status;
}

static siftkv_status (*const puts_until[])(siftkv *, uint64_t) = {by_put, by_batch, by_load};

static void note_outcome(void *context, const siftkv_step *step)
{
    *(siftkv_step_outcome *)context = step->outcome;
}

/* The store holds no other key. */
static void check_every_call_says(siftkv *db, bool is_there)
{
    bool found = !is_there;
    siftkv_buffer value = {0};
    siftkv_step_outcome last = SIFTKV_STEP_ABSENT;
    check_equal(has(db, a_key), is_there);
    check_status(is_there ? SIFTKV_OK : SIFTKV_NOT_FOUND, siftkv_get(db, a_key, &value));
    check_ok(siftkv_has_many(db, &a_key, 1, &found));
    check_equal(found, is_there);
    check_ok(siftkv_get_many(db, &a_key, 1, &found, &value));
    check(found == is_there && (value.data != NULL) == is_there);
    check_equal(get_expiry(db, a_key) > 0, is_there);
    check_equal(has_prefix(db, siftkv_text("k")), is_there);
    check_equal(count_keys(db), is_there);
    check_equal(count_range(db, NULL, NULL), is_there);
    check_status(is_there ? SIFTKV_OK : SIFTKV_NOT_FOUND,
                 siftkv_explain(db, a_key, note_outcome, &last));
    check_equal(last, is_there ? SIFTKV_STEP_FOUND : SIFTKV_STEP_DELETED);
    siftkv_buffer_free(&value);
}

static void an_entry_is_absent_for_every_call_from_its_very_millisecond(void **state)
{
    fixture *const f = open_with_ttl(state, 0);
    for (size_t i = 0; i < COUNT_OF(puts_until); i++) {
        check_ok(siftkv_put(f->db, a_key, old_value));
        check_ok(siftkv_compact(f->db));
        check_ok(puts_until[i](f->db, f->time.wall_ms + 50));
        siftkv *const reader = open_reader(f);
        pass_time(f, 49);
        check_every_call_says(f->db, true);
        check_every_call_says(reader, true);
        pass_time(f, 1);
        check_every_call_says(f->db, false);
        check_every_call_says(reader, false);
        check_ok(siftkv_close(reader));
        check_ok(siftkv_put_if_absent(f->db, a_key, a_value));
    }
}

static void an_expiry_of_zero_is_refused_and_any_other_past_time_deletes(void **state)
{
    fixture *const f = open_with_ttl(state, 0);
    const uint64_t past_times[] = {1, START_MS - 1, START_MS};
    for (size_t i = 0; i < COUNT_OF(puts_until); i++) {
        for (size_t j = 0; j < COUNT_OF(past_times); j++) {
            check_ok(siftkv_put(f->db, a_key, old_value));
            check_failure(SIFTKV_INVALID, "SIFTKV_NEVER", puts_until[i](f->db, 0));
            check_value(f->db, a_key, old_value);
            check_ok(puts_until[i](f->db, past_times[j]));
            check(!has(f->db, a_key));
            f->time.wall_ms = START_MS - 2; /* no jump undoes a delete */
            check(!has(f->db, a_key));
            f->time.wall_ms = START_MS;
        }
    }
}

static void a_named_expiry_overrides_the_handles_and_is_kept_exactly(void **state)
{
    fixture *const f = open_with_ttl(state, 10);
    const uint64_t times[] = {START_MS + 1, UINT64_C(1) << 63, SIFTKV_NEVER - 1, SIFTKV_NEVER};
    for (size_t i = 0; i < COUNT_OF(puts_until); i++) {
        for (size_t j = 0; j < COUNT_OF(times); j++) {
            check_ok(puts_until[i](f->db, times[j]));
            check_equal(get_expiry(f->db, a_key), times[j]);
            reopen_store(f);
            check_equal(get_expiry(f->db, a_key), times[j]);
            check_ok(siftkv_compact(f->db));
            check_equal(get_expiry(f->db, a_key), times[j]);
        }
    }
}

/* ---- The handle's lifetime ---- */

static void the_lifetime_counts_from_the_write_or_the_loaders_add(void **state)
{
    fixture *const f = open_with_ttl(state, 1000);
    siftkv_batch *batch = NULL;
    siftkv_loader *loader = NULL;
    check_ok(siftkv_batch_new(&batch));
    check_ok(siftkv_batch_put(batch, siftkv_text("batch"), a_value));
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_MERGE, &loader));
    pass_time(f, 1);
    check_ok(siftkv_loader_add(loader, siftkv_text("load"), a_value));
    pass_time(f, 1);
    check_ok(siftkv_loader_commit(loader));
    check_ok(siftkv_write(f->db, batch));
    check_ok(siftkv_put(f->db, siftkv_text("put"), a_value));
    check_ok(siftkv_put_if_absent(f->db, siftkv_text("claim"), a_value));
    check_equal(get_expiry(f->db, siftkv_text("load")), START_MS + 1001);
    check_equal(get_expiry(f->db, siftkv_text("batch")), START_MS + 1002);
    check_equal(get_expiry(f->db, siftkv_text("put")), START_MS + 1002);
    check_equal(get_expiry(f->db, siftkv_text("claim")), START_MS + 1002);
    pass_time(f, 1);
    check_ok(siftkv_write(f->db, batch)); /* the first write has not marked it */
    check_equal(get_expiry(f->db, siftkv_text("batch")), START_MS + 1003);
    siftkv_batch_clear(batch);
    check_ok(siftkv_write(f->db, batch));
    siftkv_loader_close(loader);
    siftkv_batch_free(batch);
}

static void a_lifetime_saturates_at_never(void **state)
{
    const uint64_t longest_ms = SIFTKV_NEVER - 1 - START_MS;
    const uint64_t lifetimes[] = {longest_ms, longest_ms + 1, longest_ms + 2, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(lifetimes); i++) {
        fixture *const f = open_with_ttl(state, lifetimes[i]);
        check_ok(siftkv_put(f->db, a_key, a_value));
        check_equal(get_expiry(f->db, a_key), i == 0 ? SIFTKV_NEVER - 1 : SIFTKV_NEVER);
    }
}

static void the_lifetime_is_not_remembered_and_a_write_replaces_the_expiry(void **state)
{
    fixture *const f = open_with_ttl(state, 1000);
    check_ok(siftkv_put(f->db, a_key, old_value));
    open_with_ttl(state, 0);
    check_equal(get_expiry(f->db, a_key), START_MS + 1000);
    check_ok(siftkv_put(f->db, a_key, a_value));
    pass_time(f, 1000);
    check_equal(get_expiry(f->db, a_key), SIFTKV_NEVER);
}

static void a_repeat_of_put_if_absent_does_not_extend_a_life(void **state)
{
    fixture *const f = open_with_ttl(state, 100);
    check_ok(siftkv_put_if_absent(f->db, a_key, old_value));
    pass_time(f, 99);
    check_status(SIFTKV_EXISTS, siftkv_put_if_absent(f->db, a_key, a_value));
    pass_time(f, 1);
    bool inserted[2];
    check_ok(siftkv_put_many_if_absent(f->db, (siftkv_slice[]){a_key, a_key}, NULL, 2, inserted));
    check(inserted[0] && !inserted[1]);
    check_equal(get_expiry(f->db, a_key), START_MS + 200);
}

/* ---- The clock ---- */

static void cursors_and_snapshots_judge_by_the_time_of_their_moment(void **state)
{
    fixture *const f = open_with_ttl(state, 100);
    siftkv *snapshot = NULL;
    siftkv *nested = NULL;
    siftkv_cursor *cursor = NULL;
    check_ok(siftkv_put(f->db, a_key, a_value));
    check_ok(siftkv_snapshot(f->db, &snapshot));
    check_ok(siftkv_cursor_open(f->db, NULL, NULL, &cursor));
    pass_time(f, 100);
    check_ok(siftkv_compact(f->db));
    check_equal(stats_of(f->db).entry_count, 0);

    check_ok(siftkv_snapshot(snapshot, &nested));
    check_every_call_says(snapshot, true);
    check_every_call_says(nested, true);
    check_equal(siftkv_cursor_expiry(cursor), SIFTKV_NEVER);
    check_ok(siftkv_cursor_next(cursor, NULL, NULL));
    check_equal(siftkv_cursor_expiry(cursor), START_MS + 100);
    siftkv_cursor_close(cursor);
    check_ok(siftkv_close(nested));
    check_ok(siftkv_close(snapshot));
}

static uint64_t take_clock_reads(fixture *f)
{
    return atomic_exchange(&f->time.wall_read_count, 0);
}

#define check_clock_reads(f, count, statement)                                                     \
    (take_clock_reads(f), (void)(statement), check_equal(take_clock_reads(f), count))

static void only_finding_an_entry_with_an_expiry_reads_the_clock(void **state)
{
    fixture *const f = open_with_ttl(state, 0);
    f->options.filter_bits_per_key = 1; /* so that many misses get past the filter */
    check_clock_reads(f, 0, put_keys(f->db, scattered_key, 0, 1000, 8));
    check_clock_reads(f, 0, check_ok(siftkv_put_if_absent(f->db, a_key, a_value)));
    open_with_ttl(state, 1000);
    put_keys(f->db, scattered_key, 1000, 2000, 8);
    for (int stage = 0; stage < 2; stage++) {
        check_clock_reads(f, 0, check_keys(f->db, scattered_key, 0, 1000, 8));
        check_clock_reads(f, 0, check_equal(count_found(f->db, scattered_key, 2000, 4000), 0));
        for (uint64_t absent = 2000; absent < 4000; absent++) {
            check_clock_reads(f, 0, check(!has(f->db, KEY(scattered_key, absent))));
        }
        check_clock_reads(f, 1, check(has(f->db, KEY(scattered_key, 1000))));
        check_ok(siftkv_compact(f->db));
    }
    check(stats_of(f->db).false_positives > 1000);
}

static void a_call_reads_the_clock_once_for_all_of_its_keys(void **state)
{
    enum { COUNT = 200 };
    fixture *const f = open_with_ttl(state, 1000);
    put_keys(f->db, scattered_key, 0, COUNT / 4, 0);
    check_ok(siftkv_flush(f->db));
    put_keys(f->db, scattered_key, COUNT / 4, COUNT / 2, 0);
    numbered_key bytes[COUNT];
    siftkv_slice keys[COUNT];
    bool inserted[COUNT];
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    for (size_t i = 0; i < COUNT; i++) {
        bytes[i] = scattered_key(i);
        keys[i] = (siftkv_slice){&bytes[i], sizeof bytes[i]};
        check_ok(siftkv_batch_expect(batch, keys[i], &(siftkv_slice){0}));
        check_ok(siftkv_batch_put(batch, keys[i], a_value));
    }
    check_clock_reads(f, 1,
                      check_ok(siftkv_put_many_if_absent(f->db, keys, NULL, COUNT, inserted)));
    check_clock_reads(f, 1, check_equal(count_found(f->db, scattered_key, 0, COUNT), COUNT));
    check_clock_reads(f, 1, check_equal(count_keys(f->db), COUNT));
    check_clock_reads(f, 1, check_equal(count_range(f->db, NULL, NULL), COUNT));
    check_clock_reads(f, 1, check(has_prefix(f->db, keys[0])));
    check_clock_reads(f, 1, check_ok(siftkv_write(f->db, batch)));
    check_clock_reads(f, 1, check_ok(siftkv_put(f->db, a_key, a_value)));
    siftkv_batch_free(batch);
}

static fixture *renewing;
static uint64_t (*plain_wall_ms)(struct clock *clock);

/* As if the caller had stalled just before it read the clock, until its entry's expiry had passed,
 * and another thread had renewed the key in time. */
static uint64_t renew_then_tell_time(struct clock *clock)
{
    clock->wall_ms = plain_wall_ms;
    check_ok(siftkv_put_until(renewing->db, a_key, a_value, renewing->time.wall_ms + 2));
    return ++renewing->time.wall_ms;
}

static bool is_in_snapshot(siftkv *db)
{
    siftkv *snapshot = NULL;
    check_ok(siftkv_snapshot(db, &snapshot));
    const bool found = has(snapshot, a_key);
    check_ok(siftkv_close(snapshot));
    return found;
}

static bool is_in_batch(siftkv *db)
{
    bool found = false;
    check_ok(siftkv_has_many(db, &a_key, 1, &found));
    return found;
}

#define check_despite_renewal(f, is_found)                                                         \
    ((f)->time.clock.wall_ms = renew_then_tell_time, check(is_found))

static void a_key_that_is_renewed_in_time_is_never_absent(void **state)
{
    fixture *const f = renewing = open_with_ttl(state, 0);
    plain_wall_ms = f->time.clock.wall_ms;
    check_ok(by_put(f->db, START_MS + 1));
    check_despite_renewal(f, has(f->db, a_key));
    check_despite_renewal(f, get_expiry(f->db, a_key) > 0);
    check_despite_renewal(f, is_in_batch(f->db));
    check_despite_renewal(f, has_prefix(f->db, a_key));
    check_despite_renewal(f, count_keys(f->db) == 1);
    check_despite_renewal(f, count_range(f->db, NULL, NULL) == 1);
    check_despite_renewal(f, is_in_snapshot(f->db));
    check_equal(f->time.wall_ms, START_MS + 7);
}

static void a_jump_back_can_revive_an_entry_but_never_an_older_version(void **state)
{
    siftkv_status (*const reclaimers[])(siftkv *) = {siftkv_sync, siftkv_flush, siftkv_wait_idle,
                                                     siftkv_compact};
    fixture *const f = open_with_ttl(state, 0);
    for (size_t i = 0; i < COUNT_OF(puts_until) * COUNT_OF(reclaimers); i++) {
        put_keys(f->db, scattered_key, 0, 1000, 8); /* too many to rewrite for one key's sake */
        check_ok(siftkv_put(f->db, a_key, old_value));
        check_ok(siftkv_compact(f->db));
        check_ok(puts_until[i / COUNT_OF(reclaimers)](f->db, START_MS + 1));
        f->time.wall_ms = START_MS + 1;
        check(!has(f->db, a_key));
        siftkv_status (*const reclaim)(siftkv *) = reclaimers[i % COUNT_OF(reclaimers)];
        check_ok(reclaim(f->db));
        check(!has(f->db, a_key));
        f->time.wall_ms = START_MS;
        reopen_store(f);
        if (reclaim == siftkv_sync || has(f->db, a_key)) {
            check(reclaim != siftkv_compact);
            check_value(f->db, a_key, a_value);
        }
    }
}

static void a_clock_at_either_end_of_time_spares_entries_without_expiry(void **state)
{
    fixture *const f = open_with_ttl(state, 0);
    const uint64_t times[] = {0, SIFTKV_NEVER - 1};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        f->time.wall_ms = times[i];
        put_keys(f->db, scattered_key, 0, 100, 8);
        delete_keys(f->db, scattered_key, 50, 100);
        check_equal(count_range(f->db, NULL, NULL), 50);
        check_ok(siftkv_compact(f->db));
        check_equal(stats_of(f->db).entry_count, 50);
        check_keys(f->db, scattered_key, 0, 50, 8);
    }
}

static void a_store_goes_by_the_systems_clock(void **state)
{
    fixture *const f = open_with_ttl(state, 1000000);
    const uint64_t before_ms = siftkv_now_ms();
    check_range(before_ms, 1000 * (time(NULL) - 60), 1000 * (time(NULL) + 2));
    check_ok(siftkv_put(f->db, a_key, a_value));
    check_range(get_expiry(f->db, a_key) - 1000000, before_ms, siftkv_now_ms());
}

/* ---- Cost ---- */

/* The bytes that 3000 plain entries add to the log and then to a table. */
static void measure_plain_entries(fixture *f, uint64_t first_expiry_ms, uint64_t bytes[2])
{
    open_store(f);
    check_ok(siftkv_put_until(f->db, siftkv_text(""), a_value, first_expiry_ms));
    disk_reset_meters(&f->disk);
    put_keys(f->db, ordered_key, 0, 3000, 8);
    bytes[0] = disk_meter(&f->disk, LOG_FILE, WRITTEN_BYTES);
    check_ok(siftkv_flush(f->db));
    bytes[1] = disk_meter(&f->disk, TABLE_FILE, WRITTEN_BYTES);
    close_store(f);
    remove_tree(&f->path);
}

static void an_entry_without_expiry_costs_no_byte_more_beside_one_with(void **state)
{
    enum { FOOTER_ALLOWANCE = 256 };
    uint64_t alone[2];
    uint64_t beside[2];
    measure_plain_entries(*state, SIFTKV_NEVER, alone);
    measure_plain_entries(*state, START_MS + 1, beside);
    check_equal(beside[0], alone[0]);
    check_range(beside[1], alone[1], alone[1] + FOOTER_ALLOWANCE);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        TIMED_TEST(an_entry_is_absent_for_every_call_from_its_very_millisecond),
        TIMED_TEST(an_expiry_of_zero_is_refused_and_any_other_past_time_deletes),
        TIMED_TEST(a_named_expiry_overrides_the_handles_and_is_kept_exactly),
        TIMED_TEST(the_lifetime_counts_from_the_write_or_the_loaders_add),
        TIMED_TEST(a_lifetime_saturates_at_never),
        TIMED_TEST(the_lifetime_is_not_remembered_and_a_write_replaces_the_expiry),
        TIMED_TEST(a_repeat_of_put_if_absent_does_not_extend_a_life),
        TIMED_TEST(cursors_and_snapshots_judge_by_the_time_of_their_moment),
        TIMED_TEST(only_finding_an_entry_with_an_expiry_reads_the_clock),
        TIMED_TEST(a_call_reads_the_clock_once_for_all_of_its_keys),
        TIMED_TEST(a_key_that_is_renewed_in_time_is_never_absent),
        TIMED_TEST(a_jump_back_can_revive_an_entry_but_never_an_older_version),
        TIMED_TEST(a_clock_at_either_end_of_time_spares_entries_without_expiry),
        STORE_TEST(a_store_goes_by_the_systems_clock),
        TIMED_TEST(an_entry_without_expiry_costs_no_byte_more_beside_one_with),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
