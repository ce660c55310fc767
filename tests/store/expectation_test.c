/* Batches that apply only if their expectations hold. ordering_test.c has them in races. */
#include "tests/store/fixture.h"

static const siftkv_slice nothing = {NULL, 0};
static const siftkv_slice a_key = {"key", 3};
static const siftkv_slice a_value = {"value", 5};
static const siftkv_slice witness = {"witness", 7};

static siftkv_batch *new_batch(void)
{
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    return batch;
}

/* Whether a batch with this expectation went through. */
static bool holds(siftkv *db, siftkv_slice key, const siftkv_slice *value)
{
    siftkv_batch *const batch = new_batch();
    check_ok(siftkv_delete(db, witness));
    check_ok(siftkv_batch_put(batch, witness, nothing));
    check_ok(siftkv_batch_expect(batch, key, value));
    const siftkv_status status = siftkv_write(db, batch);
    siftkv_batch_free(batch);
    check_status(has(db, witness) ? SIFTKV_OK : SIFTKV_CONFLICT, status);
    return status == SIFTKV_OK;
}

static void an_empty_value_a_like_value_and_absence_are_all_told_apart(void **state)
{
    const siftkv_slice values[] = {nothing, {"\0", 1},    {"value", 4},
                                   a_value, {"value", 6}, {"valuf", 5}};
    fixture *const f = *state;
    open_store(f);
    for (size_t stored = 0; stored <= COUNT_OF(values); stored++) {
        check_ok(stored < COUNT_OF(values) ? siftkv_put(f->db, nothing, values[stored])
                                           : siftkv_delete(f->db, nothing));
        for (int stage = 0; stage < 2; stage++) {
            for (size_t i = 0; i <= COUNT_OF(values); i++) {
                check_equal(holds(f->db, nothing, i < COUNT_OF(values) ? &values[i] : NULL),
                            i == stored);
            }
            check_ok(siftkv_flush(f->db));
        }
    }
}

static void an_expired_key_is_absent(void **state)
{
    fixture *const f = *state;
    open_store(f);
    check_ok(siftkv_put_until(f->db, a_key, a_value, START_MS + 1));
    check(holds(f->db, a_key, &a_value) && !holds(f->db, a_key, NULL));
    pass_time(f, 1);
    check(!holds(f->db, a_key, &a_value) && holds(f->db, a_key, NULL));
}

static void all_expectations_see_the_state_before_the_batch(void **state)
{
    fixture *const f = *state;
    open_store(f);
    siftkv_batch *const batch = new_batch();
    check_ok(siftkv_batch_put(batch, a_key, a_value));
    check_ok(siftkv_batch_expect(batch, a_key, NULL));
    check_ok(siftkv_write(f->db, batch));
    check_status(SIFTKV_CONFLICT, siftkv_write(f->db, batch));

    siftkv_batch_clear(batch);
    check_ok(siftkv_batch_expect(batch, a_key, &a_value));
    check_ok(siftkv_batch_delete(batch, a_key));
    check_ok(siftkv_batch_expect(batch, a_key, NULL));
    check_failure(SIFTKV_CONFLICT, "expectation 2 of 2", siftkv_write(f->db, batch));
    check_value(f->db, a_key, a_value);
    siftkv_batch_free(batch);
}

static void a_conflict_or_a_bare_expectation_writes_nothing(void **state)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = 256; /* the batch would need a new log */
    f->options.ttl_ms = 1000;
    open_store(f);
    siftkv_batch *const batch = new_batch();
    disk_reset_meters(&f->disk);
    check_ok(siftkv_batch_expect(batch, a_key, NULL));
    check_ok(siftkv_write(f->db, batch));
    check_ok(siftkv_batch_expect(batch, witness, &a_value));
    check_status(SIFTKV_CONFLICT, siftkv_write(f->db, batch));
    check_ok(siftkv_batch_put(batch, a_key, (siftkv_slice){(char[KIB]){0}, KIB}));
    check_status(SIFTKV_CONFLICT, siftkv_write(f->db, batch));
    check_equal(disk_total(&f->disk, WRITES), 0);

    check_ok(siftkv_put(f->db, witness, a_value));
    check_ok(siftkv_write(f->db, batch));
    reopen_store(f);
    check_equal(count_keys(f->db), 2);
    siftkv_batch_free(batch);
}

static void a_refused_expectation_leaves_the_batch_as_it_was(void **state)
{
    fixture *const f = *state;
    open_store(f);
    siftkv_batch *const batch = new_batch();
    check_ok(siftkv_batch_put(batch, a_key, a_value));
    check_failure(
        SIFTKV_TOO_BIG, "key",
        siftkv_batch_expect(batch, (siftkv_slice){"", SIFTKV_MAX_KEY_SIZE + 1}, &a_value));
    check_failure(
        SIFTKV_TOO_BIG, "value",
        siftkv_batch_expect(batch, a_key, &(siftkv_slice){"", SIFTKV_MAX_VALUE_SIZE + 1}));
    check_status(SIFTKV_INVALID, siftkv_batch_expect(batch, (siftkv_slice){NULL, 1}, &a_value));
    check_status(SIFTKV_INVALID, siftkv_batch_expect(batch, a_key, &(siftkv_slice){NULL, 1}));
    check_ok(siftkv_write(f->db, batch));
    check_value(f->db, a_key, a_value);
    siftkv_batch_free(batch);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        TIMED_TEST(an_empty_value_a_like_value_and_absence_are_all_told_apart),
        TIMED_TEST(an_expired_key_is_absent),
        TIMED_TEST(all_expectations_see_the_state_before_the_batch),
        TIMED_TEST(a_conflict_or_a_bare_expectation_writes_nothing),
        TIMED_TEST(a_refused_expectation_leaves_the_batch_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
