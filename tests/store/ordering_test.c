/* Conditional writes and range deletes each take one place in the order of writes, whatever other
 * threads do meanwhile. */
#include <sched.h>

#include "tests/store/workers.h"

#define AT(number) BOUND(ordered_key, number)

typedef struct {
    atomic_bool is_over;
    _Atomic uint64_t written_count; /* of the writes that have returned */
    siftkv *reader;
} progress;

static void do_chores(worker *self)
{
    const progress *const shared = self->shared;
    siftkv_status (*const chores[])(siftkv *) = {siftkv_flush, siftkv_compact, siftkv_wait_idle};
    for (size_t turn = 0; !shared->is_over; turn++) {
        check_ok(chores[turn % COUNT_OF(chores)](self->f->db));
        sched_yield();
    }
}

static siftkv_status swap(siftkv *db, siftkv_slice key, const siftkv_slice *expected,
                          siftkv_slice value)
{
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    check_ok(siftkv_batch_expect(batch, key, expected));
    check_ok(siftkv_batch_put(batch, key, value));
    const siftkv_status status = siftkv_write(db, batch);
    siftkv_batch_free(batch);
    return status;
}

/* ---- Expectations ---- */

enum { COUNTING_THREAD_COUNT = 8, INCREMENT_COUNT = 400 };

static siftkv_status try_to_increment(siftkv *db, siftkv_buffer *stored)
{
    const siftkv_status status = siftkv_get(db, *AT(0), stored);
    check(status >= 0);
    const siftkv_slice before = slice_of(stored);
    const uint64_t after = 1 + (status == SIFTKV_OK ? number_in(before) : 0);
    sched_yield(); /* so that there are conflicts on one core too */
    return swap(db, *AT(0), status == SIFTKV_OK ? &before : NULL, number_slice(&after));
}

static void increment_often(worker *self)
{
    progress *const shared = self->shared;
    siftkv_buffer stored = {0};
    for (uint64_t done = 0; done < INCREMENT_COUNT * test_rounds();) {
        const siftkv_status status = try_to_increment(self->f->db, &stored);
        check_ok(status == SIFTKV_CONFLICT ? SIFTKV_OK : status);
        done += status == SIFTKV_OK;
        shared->written_count++;
        if (status == SIFTKV_OK && done % 100 == 0) { /* it retires the log under the others */
            check_ok(siftkv_delete_range(self->f->db, AT(1), NULL));
        }
    }
    siftkv_buffer_free(&stored);
}

static void eight_threads_that_increment_one_counter_lose_nothing(void **state)
{
    fixture *const f = open_busy_store(state);
    progress shared = {0};
    worker counters[COUNTING_THREAD_COUNT];
    worker keeper;
    start_workers(&keeper, 1, do_chores, f, &shared);
    start_workers(counters, COUNTING_THREAD_COUNT, increment_often, f, &shared);
    join_workers(counters, COUNTING_THREAD_COUNT);
    shared.is_over = true;
    join_workers(&keeper, 1);
    reopen_store(f);
    const uint64_t total = test_rounds() * COUNTING_THREAD_COUNT * INCREMENT_COUNT;
    check_value(f->db, *AT(0), number_slice(&total));
    check(shared.written_count > total); /* or nothing has raced */
}

/* What may happen to key 0, whose value is empty, while a conditional write is looking it up. */

static void write_another_key(fixture *f)
{
    put_keys(f->db, ordered_key, 1, 2, 8);
}

static void delete_another_range(fixture *f)
{
    check_ok(siftkv_delete_range(f->db, AT(1), NULL));
}

static void overwrite(fixture *f)
{
    put_keys(f->db, ordered_key, 0, 1, 8);
}

static void overwrite_and_flush(fixture *f)
{
    overwrite(f);
    check_ok(siftkv_flush(f->db));
}

static void overwrite_and_fill_the_log(fixture *f)
{
    overwrite(f);
    put_keys(f->db, ordered_key, 1, 50, MAX_NUMBERED_VALUE_SIZE);
}

static void overwrite_by_load(fixture *f)
{
    load_keys(f->db, ordered_key, 0, 1, 8);
}

static void delete_by_key(fixture *f)
{
    delete_keys(f->db, ordered_key, 0, 1);
}

static void delete_by_range(fixture *f)
{
    check_ok(siftkv_delete_range(f->db, NULL, AT(1)));
}

static void let_it_expire(fixture *f)
{
    f->time.wall_ms++;
}

static void expect_it_empty(worker *self)
{
    *(siftkv_status *)self->shared =
        swap(self->f->db, *AT(0), &(siftkv_slice){0}, siftkv_text("swapped"));
}

static void expect_it_absent(worker *self)
{
    *(siftkv_status *)self->shared = swap(self->f->db, *AT(0), NULL, siftkv_text("swapped"));
}

static void put_it_if_absent(worker *self)
{
    *(siftkv_status *)self->shared =
        siftkv_put_if_absent(self->f->db, *AT(0), siftkv_text("swapped"));
}

/* If the lookup held the writers' lock, this would hang until the test's time limit. */
static siftkv_status run_with_a_slow_lookup(fixture *f, void (*call)(worker *),
                                            void (*meanwhile)(fixture *))
{
    open_store(f);
    put_keys(f->db, ordered_key, 1, 20, 0);
    check_ok(siftkv_put_until(f->db, *AT(0), siftkv_text(""), f->time.wall_ms + 1));
    check_ok(siftkv_compact(f->db));
    siftkv_status status = SIFTKV_INVALID;
    worker slow;
    disk_hold(&f->disk, TABLE_FILE, READS);
    start_workers(&slow, 1, call, f, &status);
    disk_wait_until_held(&f->disk);
    meanwhile(f);
    disk_release(&f->disk);
    join_workers(&slow, 1);
    if (status == SIFTKV_OK) {
        check_value(f->db, *AT(0), siftkv_text("swapped"));
    }
    close_store(f);
    remove_tree(&f->path);
    return status;
}

static void a_condition_is_read_outside_the_lock_and_judged_at_the_write(void **state)
{
    const struct {
        void (*meanwhile)(fixture *);
        enum { SAME, CHANGED, GONE } outcome;
    } cases[] = {
        {write_another_key, SAME},
        {delete_another_range, SAME},
        {overwrite, CHANGED},
        {overwrite_and_flush, CHANGED},
        {overwrite_and_fill_the_log, CHANGED},
        {overwrite_by_load, CHANGED},
        {delete_by_key, GONE},
        {delete_by_range, GONE},
        {let_it_expire, GONE},
    };
    fixture *const f = *state;
    f->options.write_buffer_bytes = 16 * KIB;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        check_status(cases[i].outcome == SAME ? SIFTKV_OK : SIFTKV_CONFLICT,
                     run_with_a_slow_lookup(f, expect_it_empty, cases[i].meanwhile));
        check_status(cases[i].outcome == GONE ? SIFTKV_OK : SIFTKV_CONFLICT,
                     run_with_a_slow_lookup(f, expect_it_absent, cases[i].meanwhile));
        check_status(cases[i].outcome == GONE ? SIFTKV_OK : SIFTKV_EXISTS,
                     run_with_a_slow_lookup(f, put_it_if_absent, cases[i].meanwhile));
    }
}

static void a_conflict_returns_only_once_what_it_saw_is_synced(void **state)
{
    fixture *const f = *state;
    f->options.sync_writes = true;
    open_busy_store(state);
    write_another_key(f);
    siftkv_status won = SIFTKV_INVALID;
    siftkv_status lost = SIFTKV_INVALID;
    worker winner;
    worker loser;
    disk_hold(&f->disk, LOG_FILE, SYNCS);
    start_workers(&winner, 1, expect_it_absent, f, &won);
    disk_wait_until_held(&f->disk);
    start_workers(&loser, 1, expect_it_absent, f, &lost);
    wait_until_stuck(&loser, 1);
    const bool returned_early = winner.finished || loser.finished;
    disk_release(&f->disk);
    join_workers(&winner, 1);
    join_workers(&loser, 1);
    check(!returned_early);
    check(won == SIFTKV_OK && lost == SIFTKV_CONFLICT);
}

/* ---- Range deletes ---- */

/* The keys in [FIRST, END) come and go together, and those on both sides stay. */
enum { FIRST = 100, END = 300, STORED = 400 };

static void watch_the_range(worker *self)
{
    const progress *const shared = self->shared;
    siftkv *const db = self->index % 2 ? shared->reader : self->f->db;
    while (!shared->is_over) {
        check_ok(siftkv_refresh(db));
        const uint64_t counts[] = {count_found(db, ordered_key, FIRST - 10, END + 10) - 20,
                                   count_range(db, NULL, NULL) - (STORED - (END - FIRST)),
                                   count_keys(db) - (STORED - (END - FIRST))};
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            check(counts[i] == 0 || counts[i] == END - FIRST);
        }
        sched_yield();
    }
}

static void fill_the_range(siftkv *db)
{
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    for (uint64_t number = FIRST; number < END; number++) {
        check_ok(siftkv_batch_expect(batch, *AT(number), NULL));
        check_ok(siftkv_batch_put(batch, *AT(number), *AT(number)));
    }
    check_ok(siftkv_write(db, batch));
    siftkv_batch_free(batch);
}

static void readers_see_a_range_delete_whole_and_compaction_undoes_none(void **state)
{
    fixture *const f = open_busy_store(state);
    put_keys(f->db, ordered_key, 0, STORED, 40);
    progress shared = {.reader = open_reader(f)};
    worker watchers[2];
    worker keeper;
    start_workers(watchers, COUNT_OF(watchers), watch_the_range, f, &shared);
    start_workers(&keeper, 1, do_chores, f, &shared);
    for (uint64_t round = 0; round < 100 * test_rounds(); round++) {
        check_ok(siftkv_delete_range(f->db, AT(FIRST), AT(END)));
        sched_yield();
        fill_the_range(f->db);
        sched_yield();
    }
    shared.is_over = true;
    join_workers(watchers, COUNT_OF(watchers));
    join_workers(&keeper, 1);
    check_ok(siftkv_close(shared.reader));
}

static void append_keys(worker *self)
{
    progress *const shared = self->shared;
    for (uint64_t number = 0; !shared->is_over; number++) {
        put_keys(self->f->db, ordered_key, number, number + 1, 8);
        shared->written_count = number + 1;
        if (number % 64 == 0) {
            sched_yield();
        }
    }
}

static void a_range_delete_takes_all_earlier_writes_and_no_later_one(void **state)
{
    fixture *const f = open_busy_store(state);
    progress shared = {0};
    worker workers[2];
    start_workers(&workers[0], 1, append_keys, f, &shared);
    start_workers(&workers[1], 1, do_chores, f, &shared);
    for (uint64_t round = 0; round < 50 * test_rounds(); round++) {
        const uint64_t before = shared.written_count;
        /* With no bound at all, the memtable is dropped and not flushed. */
        check_ok(siftkv_delete_range(f->db, round % 2 ? AT(0) : NULL, NULL));
        const uint64_t after = shared.written_count + 1; /* one more may be under way */
        while (shared.written_count <= after) {
            sched_yield();
        }
        const uint64_t end = shared.written_count;
        const uint64_t first = end - count_range(f->db, NULL, AT(end));
        check_range(first, before, after);
        check_equal(count_found(f->db, ordered_key, first, end), end - first);
    }
    shared.is_over = true;
    join_workers(workers, COUNT_OF(workers));
}

static void call_compact(worker *self)
{
    check_ok(siftkv_compact(self->f->db));
}

static void call_flush(worker *self)
{
    check_ok(siftkv_flush(self->f->db));
}

static void delete_the_range(worker *self)
{
    check_ok(siftkv_delete_range(self->f->db, AT(FIRST), AT(END)));
}

static void a_table_that_was_being_written_brings_no_deleted_key_back(void **state)
{
    void (*const calls[])(worker *) = {call_flush, call_compact};
    fixture *const f = *state;
    open_store(f);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        put_keys(f->db, ordered_key, 0, STORED, 8);
        if (calls[i] == call_compact) {
            check_ok(siftkv_flush(f->db));
        }
        worker workers[2];
        disk_hold(&f->disk, TABLE_FILE, SYNCS);
        start_workers(&workers[0], 1, calls[i], f, NULL);
        disk_wait_until_held(&f->disk);
        start_workers(&workers[1], 1, delete_the_range, f, NULL);
        wait_until_stuck(&workers[1], 1);
        disk_release(&f->disk);
        join_workers(workers, COUNT_OF(workers));
        check_equal(count_found(f->db, ordered_key, FIRST, END), 0);
        check_equal(count_keys(f->db), STORED - (END - FIRST));
    }
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        TIMED_TEST(eight_threads_that_increment_one_counter_lose_nothing),
        TIMED_TEST(a_condition_is_read_outside_the_lock_and_judged_at_the_write),
        TIMED_TEST(a_conflict_returns_only_once_what_it_saw_is_synced),
        TIMED_TEST(readers_see_a_range_delete_whole_and_compaction_undoes_none),
        TIMED_TEST(a_range_delete_takes_all_earlier_writes_and_no_later_one),
        TIMED_TEST(a_table_that_was_being_written_brings_no_deleted_key_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
