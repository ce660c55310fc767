/* Measured rates against predicted ones. These need millions of keys, so they run optimised. */
#include "support.h"

#include <stdio.h>

enum { MAX_KEY_SIZE = 128, BATCH_COUNT = 250, URL_PREFIX_SIZE = 100 };

/* Writes the key for a number and returns its size. `key` starts filled with 'u'. */
typedef size_t (*key_family)(uint64_t number, uint8_t *key);

static size_t little_endian_counter(uint64_t number, uint8_t *key)
{
    memcpy(key, &number, sizeof number);
    return sizeof number;
}

static size_t big_endian_counter(uint64_t number, uint8_t *key)
{
    return little_endian_counter(__builtin_bswap64(number), key);
}

static size_t write_decimal(uint64_t number, uint8_t *text)
{
    size_t size = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10) {
        size++;
    }
    for (size_t i = size; i > 0; i--, number /= 10) {
        text[i - 1] = (uint8_t)('0' + number % 10);
    }
    return size;
}

static size_t dotted_address(uint64_t number, uint8_t *key)
{
    size_t size = 0;
    for (int shift = 24; shift >= 0; shift -= 8) {
        size += write_decimal((number >> shift) & 255, key + size);
        key[size++] = '.';
    }
    return size - 1;
}

static size_t long_url(uint64_t number, uint8_t *key)
{
    return URL_PREFIX_SIZE + write_decimal(number, key + URL_PREFIX_SIZE);
}

/* Twenty bytes with no structure, as a SHA-1 has. */
static size_t digest(uint64_t number, uint8_t *key)
{
    const uint64_t words[] = {scramble(number), scramble(~number), scramble(number << 32)};
    memcpy(key, words, sizeof words);
    return 20;
}

/* Adds the keys, or else counts those that pass. */
static uint64_t run_keys(siftkv_filter *filter, key_family family, uint64_t first, uint64_t count,
                         bool adding)
{
    uint8_t bytes[BATCH_COUNT][MAX_KEY_SIZE];
    memset(bytes, 'u', sizeof bytes);
    uint64_t passes = 0;
    for (uint64_t done = 0; done < count; done += BATCH_COUNT) {
        siftkv_filter_key keys[BATCH_COUNT];
        bool maybe[BATCH_COUNT];
        for (size_t i = 0; i < BATCH_COUNT; i++) {
            keys[i] = (siftkv_filter_key){bytes[i], family(first + done + i, bytes[i])};
        }
        if (adding) {
            siftkv_filter_add_many(filter, keys, BATCH_COUNT, maybe);
        } else {
            siftkv_filter_may_contain_many(filter, keys, BATCH_COUNT, maybe);
        }
        for (size_t i = 0; i < BATCH_COUNT; i++) {
            passes += maybe[i];
        }
    }
    return passes;
}

/* The queries sample the rate of this very filter, which its fill tells. That in turn strays a
 * little from the prediction, by the luck of the keys. Together they must stay within 10%. */
static void check_rate(const siftkv_filter_options *options, key_family family, uint64_t most)
{
    siftkv_filter *filter = new_filter(options);
    run_keys(filter, family, 0, options->items, true);
    const double predicted = shape_of(filter).rate;
    const double present = fill_of(filter).rate;
    const double wanted_passes = 2000;
    const uint64_t queries =
        (uint64_t)(fmin(wanted_passes / predicted, (double)most) / BATCH_COUNT) * BATCH_COUNT;
    const double passes = (double)run_keys(filter, family, options->items, queries, false);
    print_message("%s, %.0f bits a key: predicted %.3g, from the fill %.3g, measured %.3g\n",
                  siftkv_filter_kind_name(options->kind),
                  (double)options->bit_count / (double)options->items, predicted, present,
                  passes / (double)queries);
    assert_near(present / predicted, 1, 0.06);
    assert_near(passes, present * (double)queries, 4 * sqrt(present * (double)queries));
    if (queries + BATCH_COUNT < most) {
        assert_near(passes / (double)queries / predicted, 1, 0.1);
    }
    siftkv_filter_free(filter);
}

static void rates_match_for_every_family_of_keys(void **state)
{
    (void)state;
    static const key_family families[] = {little_endian_counter, big_endian_counter, dotted_address,
                                          long_url, digest};
    static const uint64_t bits_per_key[] = {6, 10, 16, 24};
    const uint64_t items = 200000;
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        for (size_t i = 0; i < COUNT_OF(bits_per_key); i++) {
            const uint64_t bit_count = bits_per_key[i] * items;
            check_rate(
                OPTIONS(.kind = SIFTKV_FILTER_BLOCKED, .items = items, .bit_count = bit_count),
                families[family], 25000000);
            check_rate(
                OPTIONS(.kind = SIFTKV_FILTER_CLASSIC, .items = items, .bit_count = bit_count),
                families[family], 2000000);
        }
        for (siftkv_filter_kind kind = SIFTKV_FILTER_COUNTING; kind <= SIFTKV_FILTER_BIP37;
             kind++) {
            check_rate(OPTIONS(.kind = kind, .items = 25000, .bit_count = 250000), families[family],
                       2000000);
        }
    }
}

/* One tiny filter says little, so this averages many. The textbook formula fails here. */
static void tiny_filters_meet_their_rate(void **state)
{
    (void)state;
    enum { FILTER_COUNT = 4000, QUERY_COUNT = 100 };
    static const uint64_t item_counts[] = {1, 2, 5, 20, 50, 100};
    for (siftkv_filter_kind kind = SIFTKV_FILTER_BLOCKED; kind <= SIFTKV_FILTER_CLASSIC; kind++) {
        for (size_t i = 0; i < COUNT_OF(item_counts); i++) {
            const siftkv_filter_shape shape =
                size_of(OPTIONS(.kind = kind, .items = item_counts[i], .rate = 0.01));
            double sum = 0, squares = 0;
            for (uint64_t run = 0; run < FILTER_COUNT; run++) {
                siftkv_filter *filter =
                    new_filter(OPTIONS(.kind = kind, .bit_count = shape.bit_count,
                                       .probe_count = shape.probe_count));
                const uint64_t absent = run * 1000 + shape.items;
                add_numbers(filter, run * 1000, absent);
                const double passes = (double)count_passes(filter, absent, absent + QUERY_COUNT);
                sum += passes;
                squares += passes * passes;
                siftkv_filter_free(filter);
            }
            assert_true(shape.rate <= 0.01);
            assert_near(sum, shape.rate * FILTER_COUNT * QUERY_COUNT,
                        4 * sqrt(squares - sum * sum / FILTER_COUNT + 1));
        }
    }
}

/* Its double hashing errs up to hundreds of times more than independent probes would. */
static void small_guava_filters_own_up_to_their_rate(void **state)
{
    (void)state;
    enum { FILTER_COUNT = 200, QUERY_COUNT = 3000 };
    for (uint64_t items = 3; items < 300; items = 3 * items + 1) {
        const siftkv_filter_options *options =
            OPTIONS(.kind = SIFTKV_FILTER_GUAVA, .items = items, .rate = 1e-4);
        double passes = 0, from_fill = 0;
        for (uint64_t run = 0; run < FILTER_COUNT; run++) {
            siftkv_filter *filter = new_filter(options);
            const uint64_t absent = (run << 32) + items;
            add_numbers(filter, run << 32, absent);
            passes += (double)count_passes(filter, absent, absent + QUERY_COUNT);
            from_fill += fill_of(filter).rate * QUERY_COUNT;
            siftkv_filter_free(filter);
        }
        const siftkv_filter_shape shape = size_of(options);
        assert_near(log(passes / (shape.rate * FILTER_COUNT * QUERY_COUNT)), 0, log(3));
        assert_near(log(passes / from_fill), 0, log(3));
        assert_non_null(shape.advice);
    }
}

enum { PART_COUNT = 5 };

static bool count_in_parts(void *context, const void *bytes, size_t size)
{
    uint64_t *const counts = context;
    const size_t word_count = size / sizeof(uint64_t);
    for (size_t part = 0; size > 1000 && part < PART_COUNT; part++) { /* not the header */
        const uint64_t *const words = (const uint64_t *)bytes + word_count / PART_COUNT * part;
        for (size_t i = 0; i < word_count / PART_COUNT; i++) {
            counts[part] += words[i] != 0 ? (uint64_t)__builtin_popcountll(words[i]) : 0;
        }
    }
    return true;
}

static void keys_spread_evenly_past_four_billion_bits(void **state)
{
    (void)state;
    static const siftkv_filter_kind kinds[] = {SIFTKV_FILTER_BLOCKED, SIFTKV_FILTER_CLASSIC,
                                               SIFTKV_FILTER_GUAVA};
    const uint64_t items = 100000;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        siftkv_filter *filter =
            new_filter(OPTIONS(.kind = kinds[i], .bit_count = UINT64_C(5) << 30, .probe_count = 2));
        add_numbers(filter, 0, items);
        assert_int_equal(count_passes(filter, 0, 2 * items), items);
        uint64_t counts[PART_COUNT] = {0};
        assert_int_equal(siftkv_filter_write(filter, count_in_parts, counts), SIFTKV_FILTER_OK);
        for (size_t part = 0; part < PART_COUNT; part++) {
            assert_near((double)counts[part], 2.0 * (double)items / PART_COUNT, 1200);
        }
        siftkv_filter_free(filter);
    }
}

/* Here, because AddressSanitizer aborts on such a request. */
static void a_filter_larger_than_memory_is_an_error(void **state)
{
    (void)state;
    siftkv_filter *filter = NULL;
    assert_refused(siftkv_filter_new(OPTIONS(.kind = SIFTKV_FILTER_COUNTING, .probe_count = 1,
                                             .bit_count = UINT64_C(1) << 50),
                                     &filter),
                   SIFTKV_FILTER_NO_MEMORY, "out of memory");
    assert_null(filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rates_match_for_every_family_of_keys),
        cmocka_unit_test(tiny_filters_meet_their_rate),
        cmocka_unit_test(small_guava_filters_own_up_to_their_rate),
        cmocka_unit_test(keys_spread_evenly_past_four_billion_bits),
        cmocka_unit_test(a_filter_larger_than_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
