/* What lookups load of large filters and indexes, and filter_budget_bytes as a bound on that. */
#include "tests/store/workers.h"

enum { STORED = 300000, VALUE_SIZE = 24 };

/* The odd keys are absent, and lie among the stored ones. */
static numbered_key even_key(uint64_t number)
{
    return ordered_key(2 * number);
}

static numbered_key odd_key(uint64_t number)
{
    return ordered_key(2 * (scramble(number) % (STORED - 1)) + 1);
}

/* Five tables of 2 MiB, each with a top index. With 64 bits a key, the store is not a small one. */
static siftkv_stats make_store(fixture *f, siftkv_filtering filtering, double bits_per_key)
{
    f->options.write_buffer_bytes = 4 * MIB;
    f->options.filtering = filtering;
    f->options.filter_bits_per_key = bits_per_key;
    open_store(f);
    load_keys(f->db, even_key, 0, STORED, VALUE_SIZE);
    const siftkv_stats stats = stats_of(f->db);
    close_store(f);
    return stats;
}

static void reopen_with_budget(fixture *f, size_t bytes)
{
    f->options.filter_budget_bytes = bytes;
    if (f->db) {
        close_store(f);
    }
    open_store(f);
    disk_reset_meters(&f->disk);
}

static void miss(siftkv *db, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        check(!has(db, KEY(odd_key, i)));
    }
}

static double block_reads_per_miss(siftkv *db)
{
    enum { COUNT = 20000 };
    miss(db, 1000);
    const uint64_t before = stats_of(db).block_reads;
    check_equal(count_found(db, odd_key, 0, COUNT), 0);
    return (double)(stats_of(db).block_reads - before) / COUNT;
}

/* ---- Renting ---- */

static void a_hundred_misses_load_no_large_filter_or_index(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 64);
    reopen_with_budget(f, 0);
    miss(f->db, 100);
    const siftkv_stats stats = stats_of(f->db);
    check_equal(stats.block_reads, 100);
    check_equal(stats.filter_probes + stats.false_positives, 0);
    check_at_most(stats.loaded_bytes, whole.index_bytes);
    check_at_most(disk_meter(&f->disk, TABLE_FILE, READ_BYTES), whole.filter_bytes / 10.0);
}

static void a_brief_writer_loads_no_large_filter(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 64);
    reopen_with_budget(f, 0);
    for (uint64_t i = 0; i < 20; i++) {
        check_ok(siftkv_put_if_absent(f->db, KEY(odd_key, i), siftkv_text("")));
        check_ok(siftkv_delete(f->db, KEY(even_key, i * (STORED / 20))));
    }
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_wait_idle(f->db));
    close_store(f);
    check_at_most(disk_meter(&f->disk, TABLE_FILE, READ_BYTES), whole.filter_bytes / 10.0);
}

static void misses_that_go_on_buy_every_filter_for_a_few_reads_each(void **state)
{
    enum { COUNT = 20000 };
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 64);
    reopen_with_budget(f, 0);
    miss(f->db, COUNT);
    check_range(stats_of(f->db).loaded_bytes, whole.filter_bytes,
                whole.filter_bytes + whole.index_bytes);
    check_at_most(disk_meter(&f->disk, TABLE_FILE, READS), 100 * whole.file_count);
}

static void hits_load_no_large_filter_and_come_to_take_one_read(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 64);
    reopen_with_budget(f, 0);
    for (int round = 0; round < 2; round++) {
        disk_reset_meters(&f->disk);
        for (uint64_t i = 0; i < STORED; i += 100) {
            check_keys(f->db, even_key, i, i + 1, VALUE_SIZE);
        }
    }
    check_equal(disk_total(&f->disk, READS), STORED / 100);
    check_at_most(stats_of(f->db).loaded_bytes, whole.index_bytes);
}

static void check_step(void *context, const siftkv_step *step)
{
    if (step->outcome == SIFTKV_STEP_OUT_OF_RANGE) {
        return;
    }
    bool passes = true;
    for (uint64_t i = 0; i < step->probe_count; i++) {
        passes &= step->filter_block[step->probe_bits[i] / 8] >> step->probe_bits[i] % 8 & 1;
    }
    check_equal(step->filter_block == NULL, step->outcome == SIFTKV_STEP_ABSENT);
    check_equal(passes, step->outcome != SIFTKV_STEP_REJECTED);
    ((uint64_t *)context)[step->outcome]++;
}

static void explain_and_preload_load_at_once(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 64);
    reopen_with_budget(f, 0);
    uint64_t counts[SIFTKV_STEP_FOUND + 1] = {0};
    check_status(SIFTKV_NOT_FOUND, siftkv_explain(f->db, KEY(odd_key, 0), check_step, counts));
    check_equal(counts[SIFTKV_STEP_REJECTED], 1);
    check_ok(siftkv_preload(f->db));
    check_range(stats_of(f->db).loaded_bytes, whole.filter_bytes + whole.index_bytes / 2.0,
                whole.filter_bytes + whole.index_bytes);
    disk_reset_meters(&f->disk);
    miss(f->db, 1000);
    check_equal(disk_total(&f->disk, READS), stats_of(f->db).false_positives);
}

static void a_store_without_filters_reads_its_indexes_in_pieces_too(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_NONE, 0);
    check_equal(whole.filter_bytes, 0);
    check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
    reopen_with_budget(f, 1);
    miss(f->db, 100);
    check_keys(f->db, even_key, 0, 100, VALUE_SIZE);
    check_equal(stats_of(f->db).filter_probes, 0);
    check_at_most(stats_of(f->db).loaded_bytes, whole.index_bytes / 5.0);
}

/* ---- The budget ---- */

static void check_answers(siftkv *db)
{
    check_equal(count_found(db, even_key, 0, STORED / 10), STORED / 10);
    for (uint64_t i = 0; i < STORED; i += 997) {
        check_keys(db, even_key, i, i + 1, VALUE_SIZE);
    }
    check_equal(count_keys(db), STORED);
    check_equal(count_range(db, BOUND(even_key, 1000), BOUND(even_key, 200000)), 199000);
}

/* The last table is too small for a top index, so its index is part of the floor. */
static void check_budgets(fixture *f, siftkv_filtering filtering, double rate_at_six_tenths)
{
    const siftkv_stats whole = make_store(f, filtering, 10);
    const uint64_t all = whole.filter_bytes + whole.index_bytes;
    const uint64_t floor = whole.index_bytes / 5;
    double last_rate = 0;
    for (int tenths = 10; tenths >= 0; tenths -= 2) {
        const size_t budget = all * (uint64_t)tenths / 10 + 1;
        reopen_with_budget(f, budget);
        const double rate = block_reads_per_miss(f->db);
        check_range(rate, last_rate, tenths == 10 ? 0.013 : tenths == 6 ? rate_at_six_tenths : 1);
        check(tenths == 0 || rate < 1 - tenths / 10.0 + 0.013); /* as dropping filters would give */
        last_rate = rate;
        check_answers(f->db);
        check_ok(siftkv_preload(f->db));
        check_range(stats_of(f->db).loaded_bytes, budget * 0.75, budget > floor ? budget : floor);
    }
}

static void bloom_filters_shrink_to_fit_any_budget_and_change_no_answer(void **state)
{
    check_budgets(*state, SIFTKV_FILTER_BLOOM, 0.13);
}

static void fuse_filters_shrink_to_fit_any_budget_and_change_no_answer(void **state)
{
    check_budgets(*state, SIFTKV_FILTER_FUSE, 0.05);
}

/* The indexes would fit too, beside filters of a third of their size. That would waste more reads.
 */
static void a_budget_for_half_of_the_filters_goes_to_those_before_the_indexes(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 10);
    reopen_with_budget(f, whole.filter_bytes * 56 / 100);
    check_range(block_reads_per_miss(f->db), 0.1, 0.13);
}

static void explain_shows_the_filter_that_lookups_have(void **state)
{
    enum { COUNT = 2000 };
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 10);
    for (uint64_t eighths = 0; eighths <= 4; eighths++) {
        reopen_with_budget(f, whole.filter_bytes * eighths / 8 + 1);
        uint64_t counts[SIFTKV_STEP_FOUND + 1] = {0};
        for (uint64_t i = 0; i < COUNT; i++) {
            check_status(SIFTKV_NOT_FOUND,
                         siftkv_explain(f->db, KEY(odd_key, i), check_step, counts));
        }
        miss(f->db, COUNT);
        const siftkv_stats stats = stats_of(f->db);
        check_equal(counts[SIFTKV_STEP_REJECTED], stats.filter_rejections);
        check_equal(counts[SIFTKV_STEP_FALSE_POSITIVE], stats.false_positives);
        check_equal(counts[SIFTKV_STEP_ABSENT], stats.block_reads - stats.false_positives);
    }
}

static void a_small_run_keeps_its_whole_filter_when_the_large_one_cannot(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 10);
    reopen_with_budget(f, whole.filter_bytes * 6 / 10);
    const double alone = block_reads_per_miss(f->db);
    for (uint64_t i = 0; i < STORED; i += 100) {
        put_keys(f->db, even_key, i, i + 1, VALUE_SIZE);
    }
    check_ok(siftkv_flush(f->db));
    check_equal(stats_of(f->db).run_count, 2);
    check_range(block_reads_per_miss(f->db), 0.05, alone + 0.04);
}

/* A snapshot and a cursor from before each compaction must neither break the bound nor fail. */
static void the_budget_holds_while_the_store_grows_compacts_and_is_refreshed(void **state)
{
    enum { STEP = STORED / 6, BUDGET = 240 * KIB };
    fixture *const f = *state;
    f->options.write_buffer_bytes = 4 * MIB;
    reopen_with_budget(f, BUDGET);
    siftkv_options options = f->options;
    options.read_only = true;
    siftkv *reader = NULL;
    check_ok(try_open(f, &f->path, &options, &reader));
    for (uint64_t end = STEP; end <= STORED; end += STEP) {
        siftkv *snapshot = NULL;
        check_ok(siftkv_snapshot(f->db, &snapshot));
        put_keys(f->db, even_key, end - STEP, end, VALUE_SIZE);
        put_keys(f->db, even_key, 0, 1, VALUE_SIZE);
        check_ok(siftkv_compact(f->db));
        check_ok(siftkv_refresh(reader));
        check_equal(count_found(snapshot, even_key, end - STEP - (end > STEP) * 1000, end),
                    (end > STEP) * 1000);
        siftkv *const handles[] = {f->db, reader, NULL};
        for (size_t i = 0; handles[i]; i++) {
            check_ok(siftkv_preload(handles[i]));
            check_at_most(block_reads_per_miss(handles[i]), 0.14);
            check_range(stats_of(handles[i]).loaded_bytes, STEP, BUDGET);
        }
        check_ok(siftkv_close(snapshot));
    }
    check_answers(reader);
    check_ok(siftkv_close(reader));
}

static void an_old_snapshot_leaves_the_budget_to_a_store_that_has_grown(void **state)
{
    enum { FIRST = STORED / 3, BUDGET = 240 * KIB };
    fixture *const f = *state;
    f->options.write_buffer_bytes = 4 * MIB;
    reopen_with_budget(f, BUDGET);
    load_keys(f->db, even_key, 0, FIRST, VALUE_SIZE);
    check_ok(siftkv_preload(f->db));
    siftkv *snapshot = NULL;
    check_ok(siftkv_snapshot(f->db, &snapshot));
    check_ok(siftkv_delete_range(f->db, NULL, NULL));
    load_keys(f->db, even_key, 0, STORED, VALUE_SIZE);
    check_ok(siftkv_preload(f->db));
    check_at_most(block_reads_per_miss(f->db), 0.14);
    check_at_most(stats_of(f->db).loaded_bytes, BUDGET);
    check_equal(count_found(snapshot, even_key, FIRST - 100, FIRST + 100), 100);
    check_ok(siftkv_close(snapshot));
}

static void a_backup_keeps_the_top_indexes(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 10);
    reopen_with_budget(f, 1);
    f->path = path_in(&f->scratch, "backup");
    check_ok(siftkv_backup(f->db, f->path.text));
    check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
    reopen_with_budget(f, 1);
    check_answers(f->db);
    check_at_most(stats_of(f->db).loaded_bytes, whole.index_bytes / 5.0);
}

static void look_up_for_ever(worker *self)
{
    siftkv *const db = self->f->db;
    for (uint64_t i = self->index; !*(_Atomic bool *)self->shared; i += 7919) {
        const uint64_t number = i % (STORED - 64);
        check(has(db, KEY(even_key, number)));
        check(has_prefix(db, KEY(even_key, number)));
        check_equal(count_found(db, even_key, number, number + 16), 16);
        check_at_most(count_found(db, odd_key, i, i + 16), 0);
        check_at_most(stats_of(db).loaded_bytes, self->f->options.filter_budget_bytes);
    }
}

/* Each flush and merge changes the shares, so filters are evicted under the readers' feet. */
static void readers_get_right_answers_while_filters_are_evicted(void **state)
{
    fixture *const f = *state;
    const siftkv_stats whole = make_store(f, SIFTKV_FILTER_BLOOM, 10);
    f->background_threads = true;
    reopen_with_budget(f, whole.filter_bytes);
    _Atomic bool is_done = false;
    worker workers[3];
    start_workers(workers, COUNT_OF(workers), look_up_for_ever, f, &is_done);
    for (uint64_t round = 0; round < 12; round++) {
        put_keys(f->db, even_key, STORED, STORED + 40000, 0);
        check_ok(siftkv_flush(f->db));
        check_ok(siftkv_preload(f->db));
        check_ok(siftkv_delete_range(f->db, BOUND(even_key, STORED), NULL));
        check_ok(siftkv_preload(f->db));
    }
    is_done = true;
    join_workers(workers, COUNT_OF(workers));
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_hundred_misses_load_no_large_filter_or_index),
        STORE_TEST(a_brief_writer_loads_no_large_filter),
        STORE_TEST(misses_that_go_on_buy_every_filter_for_a_few_reads_each),
        STORE_TEST(hits_load_no_large_filter_and_come_to_take_one_read),
        STORE_TEST(explain_and_preload_load_at_once),
        STORE_TEST(a_store_without_filters_reads_its_indexes_in_pieces_too),
        STORE_TEST(bloom_filters_shrink_to_fit_any_budget_and_change_no_answer),
        STORE_TEST(fuse_filters_shrink_to_fit_any_budget_and_change_no_answer),
        STORE_TEST(a_budget_for_half_of_the_filters_goes_to_those_before_the_indexes),
        STORE_TEST(explain_shows_the_filter_that_lookups_have),
        STORE_TEST(a_small_run_keeps_its_whole_filter_when_the_large_one_cannot),
        STORE_TEST(the_budget_holds_while_the_store_grows_compacts_and_is_refreshed),
        STORE_TEST(an_old_snapshot_leaves_the_budget_to_a_store_that_has_grown),
        STORE_TEST(a_backup_keeps_the_top_indexes),
        STORE_TEST(readers_get_right_answers_while_filters_are_evicted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
