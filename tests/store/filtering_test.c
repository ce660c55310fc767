/* Fuse filters and prefix filters in a store: where they go, what they take and what they save. */
#include <math.h>

#include "tests/store/fixture.h"

enum { STORED = 30000, PROBES = 200000, MAX_FILE_COUNT = 8 };

/* Names and keys are not valid. */
typedef struct {
    siftkv_file_info files[MAX_FILE_COUNT];
    size_t count;
} listing;

static void note_file(void *context, const siftkv_file_info *file)
{
    listing *const listed = context;
    check(listed->count < MAX_FILE_COUNT);
    listed->files[listed->count++] = *file;
}

static listing list_files(siftkv *db, size_t expected_count)
{
    listing listed = {0};
    check_ok(siftkv_list_files(db, note_file, &listed));
    check_equal(listed.count, expected_count);
    return listed;
}

static siftkv_file_info compact_with(fixture *f, siftkv_options options)
{
    close_store(f);
    options.struct_size = sizeof options;
    options.hash_seed = f->options.hash_seed;
    f->options = options;
    open_store(f);
    check_ok(siftkv_compact(f->db));
    return list_files(f->db, 1).files[0];
}

static fixture *open_filled_store(void **state)
{
    fixture *const f = *state;
    open_store(f);
    put_keys(f->db, scattered_key, 0, STORED, 0);
    check_ok(siftkv_flush(f->db));
    return f;
}

/* ---- Fuse ---- */

static void a_fuse_keeps_within_its_bits_and_wastes_the_reads_that_it_says(void **state)
{
    fixture *const f = open_filled_store(state);
    const double budgets[] = {7, 10, 14};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        siftkv_options options = {.filtering = SIFTKV_FILTER_BLOOM,
                                  .filter_bits_per_key = budgets[i]};
        const double bloom_rate = compact_with(f, options).expected_rate;
        options.filtering = SIFTKV_FILTER_FUSE;
        const siftkv_file_info fuse = compact_with(f, options);
        check(fuse.filtering == SIFTKV_FILTER_FUSE && fuse.probe_count == 4);
        check_range(fuse.filter_bits_per_key, budgets[i] - 1.3, budgets[i]);
        check_equal(stats_of(f->db).filter_bytes, fuse.filter_bytes);
        check_at_most(fuse.expected_rate, budgets[i] < 10 ? bloom_rate : bloom_rate / 2);

        check_equal(count_found(f->db, scattered_key, 0, STORED + PROBES), STORED);
        const double expected = fuse.expected_rate * PROBES;
        check_range(stats_of(f->db).false_positives, expected - 5 * sqrt(expected),
                    expected + 5 * sqrt(expected));
    }
}

static void only_the_oldest_run_has_a_fuse(void **state)
{
    fixture *const f = *state;
    f->options.filtering = SIFTKV_FILTER_FUSE;
    open_filled_store(state);
    put_keys(f->db, scattered_key, STORED, STORED + 3000, 0);
    check_ok(siftkv_flush(f->db));
    load_keys(f->db, scattered_key, STORED + 3000, STORED + 6000, 0);
    const listing listed = list_files(f->db, 3);
    check_equal(listed.files[0].filtering, SIFTKV_FILTER_BLOOM);
    check_equal(listed.files[1].filtering, SIFTKV_FILTER_BLOOM);
    check_equal(listed.files[2].filtering, SIFTKV_FILTER_FUSE);
    check_keys(f->db, scattered_key, 0, STORED + 6000, 0);
}

static void a_table_too_small_for_a_fuse_gets_a_bloom_filter(void **state)
{
    fixture *const f = *state;
    open_store(f);
    put_keys(f->db, scattered_key, 0, 1, 0);
    check_equal(compact_with(f, (siftkv_options){.filtering = SIFTKV_FILTER_FUSE}).filtering,
                SIFTKV_FILTER_BLOOM);
    check_keys(f->db, scattered_key, 0, 1, 0);
}

static void the_kind_of_filter_and_the_prefix_size_are_remembered(void **state)
{
    const struct {
        siftkv_options given;
        siftkv_filtering filtering;
        uint64_t prefix_size;
    } opens[] = {
        {{.filtering = SIFTKV_FILTER_FUSE, .prefix_size = 4}, SIFTKV_FILTER_FUSE, 4},
        {{0}, SIFTKV_FILTER_FUSE, 4},
        {{.filter_bits_per_key = 12}, SIFTKV_FILTER_FUSE, 4},
        {{.prefix_size = SIFTKV_MAX_KEY_SIZE}, SIFTKV_FILTER_FUSE, SIFTKV_MAX_KEY_SIZE},
        {{.filtering = SIFTKV_FILTER_NONE, .prefix_size = 5}, SIFTKV_FILTER_NONE, 0},
        {{.filtering = SIFTKV_FILTER_BLOOM}, SIFTKV_FILTER_BLOOM, 5},
        {{.prefix_size = SIFTKV_PREFIX_NONE}, SIFTKV_FILTER_BLOOM, 0},
        {{0}, SIFTKV_FILTER_BLOOM, 0},
    };
    fixture *const f = *state;
    open_store(f);
    put_keys(f->db, scattered_key, 0, 3000, 0);
    for (size_t i = 0; i < COUNT_OF(opens); i++) {
        const siftkv_file_info file = compact_with(f, opens[i].given);
        check_equal(file.filtering, opens[i].filtering);
        check_equal(file.prefix_size, opens[i].prefix_size);
    }
}

/* ---- Prefixes ---- */

enum { KEYS_PER_PREFIX = 4, PREFIX_SIZE = 8, ABSENT_PREFIX_COUNT = 4000 };

static numbered_key grouped_key(uint64_t number)
{
    return (numbered_key){{scramble(number / KEYS_PER_PREFIX + 1), number}};
}

static bool cursor_finds(siftkv *db, siftkv_slice prefix)
{
    siftkv_buffer end = {0};
    siftkv_cursor *cursor = NULL;
    check_ok(siftkv_prefix_end(prefix, &end));
    check_ok(siftkv_cursor_open(db, &prefix, &(siftkv_slice){end.data, end.size}, &cursor));
    const siftkv_status status = siftkv_cursor_next(cursor, NULL, NULL);
    check(status >= 0);
    siftkv_cursor_close(cursor);
    siftkv_buffer_free(&end);
    return status == SIFTKV_OK;
}

static bool count_finds(siftkv *db, siftkv_slice prefix)
{
    siftkv_buffer end = {0};
    check_ok(siftkv_prefix_end(prefix, &end));
    const uint64_t count = count_range(db, &prefix, &(siftkv_slice){end.data, end.size});
    siftkv_buffer_free(&end);
    return count > 0;
}

static double reads_per_absent_prefix(fixture *f, bool (*finds)(siftkv *, siftkv_slice),
                                      size_t size)
{
    check_ok(siftkv_preload(f->db));
    disk_reset_meters(&f->disk);
    for (uint64_t i = 0; i < ABSENT_PREFIX_COUNT; i++) {
        const numbered_key key = grouped_key(STORED + i * KEYS_PER_PREFIX);
        check(!finds(f->db, (siftkv_slice){&key, size}));
    }
    return (double)disk_meter(&f->disk, TABLE_FILE, READS) / ABSENT_PREFIX_COUNT;
}

static void an_absent_prefix_is_read_as_seldom_as_an_absent_key(void **state)
{
    bool (*const calls[])(siftkv *, siftkv_slice) = {has_prefix, cursor_finds, count_finds};
    fixture *const f = *state;
    open_store(f);
    put_keys(f->db, grouped_key, 0, STORED, 0);
    for (siftkv_filtering kind = SIFTKV_FILTER_BLOOM; kind <= SIFTKV_FILTER_FUSE; kind++) {
        const siftkv_file_info file =
            compact_with(f, (siftkv_options){.filtering = kind, .prefix_size = PREFIX_SIZE});
        const double bits_per_hash = file.filter_bits_per_key / (1 + 1.0 / KEYS_PER_PREFIX);
        check_range(bits_per_hash, 8.7, 10.02);
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            check_at_most(reads_per_absent_prefix(f, calls[i], PREFIX_SIZE), 0.02);
            check_at_most(reads_per_absent_prefix(f, calls[i], PREFIX_SIZE + 3), 0.02);
        }
        check_range(reads_per_absent_prefix(f, has_prefix, PREFIX_SIZE - 1), 0.99, 1.1);
        check_ok(siftkv_use_filters(f->db, false));
        check_range(reads_per_absent_prefix(f, has_prefix, PREFIX_SIZE), 0.99, 1.1);
    }
}

/* Were a tombstone's prefix left out of its table's filter, the older key would show. */
static void a_prefix_whose_keys_are_deleted_is_absent_whatever_sizes_the_files_have(void **state)
{
    const size_t sizes[] = {SIFTKV_PREFIX_NONE, 1, 2, 3, 4};
    const siftkv_slice gone = {"\xFF\xFF\xFF", 3};
    fixture *const f = *state;
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(sizes); i++) {
        f->options.prefix_size = sizes[i / COUNT_OF(sizes)];
        open_store(f);
        put_keys(f->db, ordered_key, 0, 500, 0);
        check_ok(siftkv_put(f->db, gone, gone));
        check_ok(siftkv_put(f->db, siftkv_text("a"), gone));
        check_ok(siftkv_compact(f->db));
        check_ok(siftkv_put(f->db, siftkv_text("log"), gone));
        f->options.prefix_size = sizes[i % COUNT_OF(sizes)];
        reopen_store(f);
        check_ok(siftkv_delete(f->db, gone));
        for (int stage = 0; stage < 2; stage++) {
            for (size_t size = 1; size <= 3; size++) {
                check(!has_prefix(f->db, (siftkv_slice){gone.data, size}));
                check(has_prefix(f->db, (siftkv_slice){"log", size}));
                check_equal(has_prefix(f->db, (siftkv_slice){"a\0\0", size}), size == 1);
            }
            check_ok(siftkv_flush(f->db));
        }
        close_store(f);
        remove_tree(&f->path);
    }
}

/* ---- Explain ---- */

typedef struct {
    siftkv_step step; /* the last */
    bool has_block, has_all_bits_set;
} drawing;

static void draw_step(void *context, const siftkv_step *step)
{
    drawing *const drawn = context;
    *drawn = (drawing){*step, step->filter_block != NULL, true};
    check(step->probe_count <= COUNT_OF(step->probe_bits));
    check_equal(step->probe_count > 0, drawn->has_block);
    for (size_t i = 0; step->filter_block && i < step->probe_count; i++) {
        const unsigned bit = step->probe_bits[i];
        check(bit < 512);
        drawn->has_all_bits_set &= step->filter_block[bit / 8] >> bit % 8 & 1;
    }
}

static drawing explain(siftkv *db, uint64_t number)
{
    drawing drawn = {0};
    check(siftkv_explain(db, KEY(scattered_key, number), draw_step, &drawn) >= 0);
    return drawn;
}

static void the_bits_that_explain_shows_decide_the_filters_answer(void **state)
{
    fixture *const f = open_filled_store(state);
    const double budgets[] = {2, 10, 64};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        const siftkv_file_info file =
            compact_with(f, (siftkv_options){.filter_bits_per_key = budgets[i]});
        uint64_t rejection_count = 0;
        for (uint64_t number = STORED - 1000; number < STORED + 1000; number++) {
            const drawing drawn = explain(f->db, number);
            if (drawn.step.outcome != SIFTKV_STEP_OUT_OF_RANGE) {
                check(drawn.step.filtering == SIFTKV_FILTER_BLOOM &&
                      drawn.step.probe_count == file.probe_count);
                check_equal(drawn.has_all_bits_set, drawn.step.outcome != SIFTKV_STEP_REJECTED);
                rejection_count += !drawn.has_all_bits_set;
            }
        }
        check_range(rejection_count, 500, 1000);
    }
}

static void explain_shows_no_bits_where_no_bloom_filter_was_asked(void **state)
{
    fixture *const f = open_filled_store(state);
    check_ok(siftkv_use_filters(f->db, false));
    check(!explain(f->db, 0).has_block);
    const siftkv_filtering kinds[] = {SIFTKV_FILTER_NONE, SIFTKV_FILTER_FUSE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        compact_with(f, (siftkv_options){.filtering = kinds[i]});
        const drawing drawn = explain(f->db, 0);
        check(drawn.step.filtering == kinds[i] && !drawn.has_block);
    }
    put_keys(f->db, scattered_key, 0, 1, 0);
    const drawing drawn = explain(f->db, 0);
    check(drawn.step.in_memtable && drawn.step.filtering == SIFTKV_FILTER_NONE && !drawn.has_block);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        TIMED_TEST(a_fuse_keeps_within_its_bits_and_wastes_the_reads_that_it_says),
        TIMED_TEST(only_the_oldest_run_has_a_fuse),
        TIMED_TEST(a_table_too_small_for_a_fuse_gets_a_bloom_filter),
        TIMED_TEST(the_kind_of_filter_and_the_prefix_size_are_remembered),
        TIMED_TEST(an_absent_prefix_is_read_as_seldom_as_an_absent_key),
        TIMED_TEST(a_prefix_whose_keys_are_deleted_is_absent_whatever_sizes_the_files_have),
        TIMED_TEST(the_bits_that_explain_shows_decide_the_filters_answer),
        TIMED_TEST(explain_shows_no_bits_where_no_bloom_filter_was_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
