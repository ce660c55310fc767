/* What every kind promises, and what the counting kind adds. */
#include "support.h"

#include "filter/kind_table.h"

enum { KEY_COUNT = 1500, LONGEST_KEY_SIZE = 300 };

/* Of every size up to the limit, so that each branch of each hash runs. Some repeat. */
static const siftkv_filter_key *random_keys(uint64_t seed)
{
    static uint8_t pool[4096 + LONGEST_KEY_SIZE];
    static siftkv_filter_key keys[KEY_COUNT];
    for (size_t i = 0; i < sizeof pool; i++) {
        pool[i] = (uint8_t)scramble(seed << 32 | i);
    }
    for (size_t i = 0; i < KEY_COUNT; i++) {
        const uint64_t random = scramble(~seed << 32 | i);
        const size_t size = (random >> 32) % (i % 2 == 0 ? 20 : LONGEST_KEY_SIZE);
        keys[i] = (siftkv_filter_key){size > 0 ? pool + random % 4096 : NULL, size};
    }
    return keys;
}

static siftkv_filter *random_filter(siftkv_filter_kind kind, uint64_t seed)
{
    return new_filter(OPTIONS(.kind = kind, .items = 1 + scramble(seed) % (2 * KEY_COUNT),
                              .rate = 0.4 / (double)(1 << seed % 12),
                              .seed = kind == SIFTKV_FILTER_GUAVA ? 0 : seed));
}

static void no_key_is_ever_forgotten(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        const siftkv_filter_key *keys = random_keys(seed);
        FOR_EACH_KIND(kind)
        {
            siftkv_filter *filter = random_filter(kind, seed);
            for (size_t i = 0; i < KEY_COUNT; i++) {
                const bool before = siftkv_filter_may_contain(filter, keys[i].data, keys[i].size);
                assert_int_equal(siftkv_filter_add(filter, keys[i].data, keys[i].size), before);
            }
            for (size_t i = 0; i < KEY_COUNT; i++) {
                if (!siftkv_filter_may_contain(filter, keys[i].data, keys[i].size)) {
                    fail_msg("kind %d forgot key %zu with seed %d", kind, i, (int)seed);
                }
            }
            siftkv_filter_free(filter);
        }
    }
}

static void check_batches(const siftkv_filter_options *options)
{
    const siftkv_filter_key *keys = random_keys(1);
    siftkv_filter *singly = new_filter(options);
    siftkv_filter *batched = new_filter(options);
    bool answers[KEY_COUNT];
    siftkv_filter_add_many(batched, NULL, 0, NULL);
    siftkv_filter_add_many(batched, keys, KEY_COUNT / 2, answers);
    for (size_t i = 0; i < KEY_COUNT / 2; i++) {
        assert_int_equal(answers[i], siftkv_filter_add(singly, keys[i].data, keys[i].size));
    }
    assert_saves_as(batched, save(singly));
    siftkv_filter_may_contain_many(batched, NULL, 0, NULL);
    siftkv_filter_may_contain_many(batched, keys, KEY_COUNT, answers);
    for (size_t i = 0; i < KEY_COUNT; i++) {
        assert_int_equal(answers[i], siftkv_filter_may_contain(singly, keys[i].data, keys[i].size));
    }
    siftkv_filter_free(singly);
    siftkv_filter_free(batched);
}

static void batches_equal_single_calls(void **state)
{
    (void)state;
    FOR_EACH_KIND(kind)
    {
        check_batches(OPTIONS(.kind = kind, .items = 500, .rate = 0.05));
        /* Large enough to be prefetched. */
        check_batches(OPTIONS(.kind = kind, .items = 1800000, .rate = 0.01));
    }
}

static void vector_and_portable_probes_agree(void **state)
{
    (void)state;
    const siftkv_filter_key *keys = random_keys(2);
    const filter_queries portable = siftkv_filter_find_kind(SIFTKV_FILTER_BLOCKED)->queries;
    for (uint64_t probe_count = 1; probe_count <= 8; probe_count++) {
        /* Crowded, so that both answers are common. */
        siftkv_filter *filter = new_filter(OPTIONS(.bit_count = 4096, .probe_count = probe_count));
        add_numbers(filter, 0, 1100);
        bool chosen[KEY_COUNT], plain[KEY_COUNT];
        siftkv_filter_may_contain_many(filter, keys, KEY_COUNT, chosen);
        portable.many(filter, keys, KEY_COUNT, plain);
        assert_memory_equal(chosen, plain, sizeof plain);
        size_t passes = 0;
        for (size_t i = 0; i < KEY_COUNT; i++) {
            assert_int_equal(portable.one(filter, keys[i].data, keys[i].size), plain[i]);
            assert_int_equal(siftkv_filter_may_contain(filter, keys[i].data, keys[i].size),
                             plain[i]);
            passes += plain[i];
        }
        assert_in_range(passes, KEY_COUNT / 10, KEY_COUNT * 9 / 10);
        siftkv_filter_free(filter);
    }
}

static void removing_keys_never_loses_the_others(void **state)
{
    (void)state;
    enum { UNIVERSE = 400 };
    for (uint64_t seed = 0; seed < 12; seed++) {
        /* The smallest of these saturate most of their counters. */
        siftkv_filter *filter = new_filter(OPTIONS(.kind = SIFTKV_FILTER_COUNTING,
                                                   .items = 2 << seed, .rate = 0.02, .seed = seed));
        unsigned held[UNIVERSE] = {0};
        for (uint64_t step = 1; step <= 4000; step++) {
            const uint64_t random = scramble(seed << 32 | step);
            const uint64_t key = random % UNIVERSE;
            if (held[key] > 0 && (random >> 32) % 3 != 0) {
                assert_int_equal(siftkv_filter_remove(filter, &key, sizeof key), SIFTKV_FILTER_OK);
                held[key]--;
            } else {
                siftkv_filter_add(filter, &key, sizeof key);
                held[key]++;
            }
            for (uint64_t other = 0; step % 250 == 0 && other < UNIVERSE; other++) {
                if (held[other] > 0 && count_passes(filter, other, other + 1) == 0) {
                    fail_msg("a key is lost by step %d with seed %d", (int)step, (int)seed);
                }
            }
        }
        siftkv_filter_free(filter);
    }
}

static void remove_undoes_add_until_a_counter_saturates(void **state)
{
    (void)state;
    siftkv_filter *filter =
        new_filter(OPTIONS(.kind = SIFTKV_FILTER_COUNTING, .items = 1000, .rate = 0.01));
    add_numbers(filter, 0, 500);
    const saved_form before = save(filter);
    add_numbers(filter, 500, 1000);
    for (uint64_t key = 500; key < 1000; key++) {
        assert_int_equal(siftkv_filter_remove(filter, &key, sizeof key), SIFTKV_FILTER_OK);
    }
    assert_int_equal(siftkv_filter_remove(filter, "never", 5), SIFTKV_FILTER_NOT_FOUND);
    assert_saves_as(filter, before);

    for (int i = 0; i < 16; i++) {
        siftkv_filter_add(filter, "often", 5);
    }
    for (int i = 0; i < 40; i++) {
        assert_int_equal(siftkv_filter_remove(filter, "often", 5), SIFTKV_FILTER_OK);
    }
    assert_int_equal(count_passes(filter, 0, 500), 500);
    siftkv_filter_free(filter);

    filter = new_filter(OPTIONS(.items = 10, .rate = 0.01));
    assert_refused(siftkv_filter_remove(filter, "a", 1), SIFTKV_FILTER_INVALID, "counting");
    siftkv_filter_free(filter);
}

static void a_merge_equals_adding_both_sets(void **state)
{
    (void)state;
    /* With 20 items the counters saturate. */
    for (uint64_t items = 20; items <= 2000; items *= 100) {
        FOR_EACH_KIND(kind)
        {
            const siftkv_filter_options *options =
                OPTIONS(.kind = kind, .items = items, .rate = 0.01);
            siftkv_filter *left = new_filter(options);
            siftkv_filter *right = new_filter(options);
            siftkv_filter *both = new_filter(options);
            add_numbers(left, 0, 200);
            add_numbers(right, 200, 400);
            add_numbers(both, 0, 400);
            assert_int_equal(siftkv_filter_merge(left, right), SIFTKV_FILTER_OK);
            assert_saves_as(left, save(both));
            siftkv_filter_free(left);
            siftkv_filter_free(right);
            siftkv_filter_free(both);
        }
    }
}

static void unlike_filters_do_not_merge(void **state)
{
    (void)state;
    const struct {
        const siftkv_filter_options *options;
        const char *cause;
    } cases[] = {
        {OPTIONS(.bit_count = 2048, .probe_count = 4), "bit counts"},
        {OPTIONS(.bit_count = 1024, .probe_count = 5), "probe counts"},
        {OPTIONS(.bit_count = 1024, .probe_count = 4, .seed = 1), "seeds"},
        {OPTIONS(.bit_count = 1024, .probe_count = 4, .kind = SIFTKV_FILTER_CLASSIC), "classic"},
    };
    siftkv_filter *filter = new_filter(OPTIONS(.bit_count = 1024, .probe_count = 4));
    add_numbers(filter, 0, 50);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        siftkv_filter *other = new_filter(cases[i].options);
        add_numbers(other, 50, 100);
        const saved_form before = save(filter);
        assert_refused(siftkv_filter_merge(filter, other), SIFTKV_FILTER_MISMATCH, cases[i].cause);
        assert_saves_as(filter, before);
        siftkv_filter_free(other);
    }
    siftkv_filter_free(filter);
}

static void the_fill_tells_count_and_rate_even_when_overfull(void **state)
{
    (void)state;
    FOR_EACH_KIND(kind)
    {
        siftkv_filter *filter = new_filter(OPTIONS(.kind = kind, .items = 3000, .rate = 0.01));
        siftkv_filter_fill fill = fill_of(filter);
        assert_true(fill.set_count == 0 && fill.estimated_items == 0 && fill.rate == 0);
        for (uint64_t count = 3000; count <= 9000; count += 3000) {
            add_numbers(filter, count - 3000, count);
            fill = fill_of(filter);
            assert_near(fill.estimated_items, (double)count, 0.03 * (double)count);
            assert_near((double)count_passes(filter, 100000, 110000), fill.rate * 10000,
                        4 * sqrt(fill.rate * 10000));
        }
        add_numbers(filter, 9000, 60000);
        fill = fill_of(filter);
        assert_true(fill.share > 0.999 && fill.rate > 0.99 && fill.estimated_items > 30000);
        siftkv_filter_free(filter);
    }
}

static void null_is_refused_where_there_is_a_status(void **state)
{
    (void)state;
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    siftkv_filter_fill fill = SIFTKV_FILTER_FILL_INIT;
    siftkv_filter *filter = NULL;
    const siftkv_filter_status statuses[] = {
        siftkv_filter_new(NULL, &filter),
        siftkv_filter_new(OPTIONS(.rate = 0.1), NULL),
        siftkv_filter_size(OPTIONS(.rate = 0.1), NULL),
        siftkv_filter_read_shape(NULL, &shape),
        siftkv_filter_read_fill(NULL, &fill),
        siftkv_filter_merge(NULL, NULL),
        siftkv_filter_remove(NULL, "", 0),
        siftkv_filter_save(NULL, &shape, sizeof shape),
        siftkv_filter_write(NULL, NULL, NULL),
        siftkv_filter_load(SIFTKV_FILTER_ANY, NULL, 100, &filter),
        siftkv_filter_load(SIFTKV_FILTER_ANY, "x", 1, NULL),
        siftkv_filter_view(SIFTKV_FILTER_ANY, "x", 1, NULL),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        assert_int_equal(statuses[i], SIFTKV_FILTER_INVALID);
    }
    siftkv_filter_free(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_key_is_ever_forgotten),
        cmocka_unit_test(batches_equal_single_calls),
        cmocka_unit_test(vector_and_portable_probes_agree),
        cmocka_unit_test(removing_keys_never_loses_the_others),
        cmocka_unit_test(remove_undoes_add_until_a_counter_saturates),
        cmocka_unit_test(a_merge_equals_adding_both_sets),
        cmocka_unit_test(unlike_filters_do_not_merge),
        cmocka_unit_test(the_fill_tells_count_and_rate_even_when_overfull),
        cmocka_unit_test(null_is_refused_where_there_is_a_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
