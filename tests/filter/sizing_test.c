/* Sizes and predicted rates, with no filter built. */
#include "filter/contract.h"
#include "support.h"

#include "filter/blocked.h"

static siftkv_filter_status try_size(const siftkv_filter_options *options)
{
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    return siftkv_filter_size(options, &shape);
}

static void one_percent_costs_under_ten_bits_a_key(void **state)
{
    (void)state;
    for (uint64_t items = 10000; items <= 1000000000000; items *= 100) {
        for (siftkv_filter_kind kind = SIFTKV_FILTER_ANY; kind <= SIFTKV_FILTER_CLASSIC; kind++) {
            const siftkv_filter_shape shape =
                size_of(OPTIONS(.kind = kind, .items = items, .rate = 0.01));
            assert_in_range(shape.bit_count, items * 95 / 10, items * 10 - 1);
            assert_null(shape.advice);
        }
    }
}

/* Counts every way in which the probes of the keys and of one query can fall. */
static double rate_by_enumeration(unsigned bit_count, unsigned items, unsigned probe_count)
{
    const unsigned stored = items * probe_count;
    const unsigned ways = (unsigned)lround(pow(bit_count, stored + probe_count));
    unsigned passes = 0;
    for (unsigned way = 0; way < ways; way++) {
        unsigned set = 0, tested = 0;
        for (unsigned probe = 0, rest = way; probe < stored + probe_count; probe++) {
            *(probe < stored ? &set : &tested) |= 1U << rest % bit_count;
            rest /= bit_count;
        }
        passes += (tested & ~set) == 0;
    }
    return (double)passes / ways;
}

static void the_classic_curve_is_exact_for_tiny_filters(void **state)
{
    (void)state;
    static const unsigned cases[][3] = {{1, 1, 1}, {2, 1, 2}, {2, 1, 4}, {3, 2, 3},
                                        {5, 2, 2}, {7, 1, 3}, {9, 4, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const siftkv_filter_shape shape =
            size_of(OPTIONS(.kind = SIFTKV_FILTER_CLASSIC, .bit_count = cases[i][0],
                            .items = cases[i][1], .probe_count = cases[i][2]));
        assert_near(shape.rate, rate_by_enumeration(cases[i][0], cases[i][1], cases[i][2]), 1e-12);
    }
}

static void the_curves_meet_their_known_limits(void **state)
{
    (void)state;
    const uint64_t items = 512000000;
    for (uint64_t bits = 2; bits <= 32; bits += 6) {
        const siftkv_filter_shape classic = size_of(
            OPTIONS(.kind = SIFTKV_FILTER_CLASSIC, .items = items, .bit_count = bits * items));
        const double probes = (double)classic.probe_count;
        assert_near(probes, (double)bits * M_LN2, 1);
        assert_near(classic.rate / pow(-expm1(-probes / (double)bits), probes), 1, 1e-3);

        const siftkv_filter_shape blocked =
            size_of(OPTIONS(.items = items, .bit_count = bits * items));
        assert_near(blocked.rate / siftkv_blocked_rate((double)bits, (uint32_t)blocked.probe_count),
                    1, 1e-3);

        /* A single block is a classic filter, though the two curves share no formula. */
        const siftkv_filter_shape one = size_of(OPTIONS(.items = 512 / bits, .bit_count = 512));
        assert_near(one.rate,
                    size_of(OPTIONS(.kind = SIFTKV_FILTER_CLASSIC, .items = one.items,
                                    .bit_count = 512, .probe_count = one.probe_count))
                        .rate,
                    1e-7);
    }
    assert_near(size_of(OPTIONS(.items = items, .bit_count = 10 * items)).rate, 0.00967, 0.00001);
}

static void the_size_is_the_least_that_meets_the_rate(void **state)
{
    (void)state;
    static const double rates[] = {0.9, 0.5, 0.1, 0.01, 1e-4, 1e-7};
    for (siftkv_filter_kind kind = SIFTKV_FILTER_BLOCKED; kind <= SIFTKV_FILTER_CLASSIC; kind++) {
        const uint64_t step = kind == SIFTKV_FILTER_BLOCKED ? 512 : 1;
        for (size_t i = 0; i < COUNT_OF(rates); i++) {
            for (uint64_t items = 1; items < 100000; items = items * 3 + 1) {
                const siftkv_filter_shape shape =
                    size_of(OPTIONS(.kind = kind, .items = items, .rate = rates[i]));
                assert_true(shape.rate <= rates[i]);
                assert_true(shape.bit_count == step ||
                            size_of(OPTIONS(.kind = kind, .items = items,
                                            .bit_count = shape.bit_count - step))
                                    .rate > rates[i]);
            }
        }
    }
}

static void the_size_never_shrinks_as_items_grow(void **state)
{
    (void)state;
    FOR_EACH_KIND(kind)
    {
        uint64_t last = 0;
        for (unsigned step = 0; step < 40 + 3 * 37; step++) {
            /* 0 to 39, then each power of two from 2^28 with its neighbours, up to 2^64 - 1. */
            const unsigned power = step < 40 ? 0 : 28 + (step - 40) / 3;
            const uint64_t items = step < 40    ? step
                                   : power < 64 ? (UINT64_C(1) << power) - 1 + (step - 40) % 3
                                                : UINT64_MAX;
            siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
            const siftkv_filter_status status =
                siftkv_filter_size(OPTIONS(.kind = kind, .items = items, .rate = 0.01), &shape);
            if (status == SIFTKV_FILTER_OK) {
                assert_true(shape.bit_count >= last && shape.saved_bytes > shape.memory_bytes);
                assert_true(kind == SIFTKV_FILTER_BIP37 || shape.memory_bytes >= items);
                last = shape.bit_count;
            } else {
                assert_refused(status, SIFTKV_FILTER_TOO_BIG, "items");
                assert_true(power > (kind >= SIFTKV_FILTER_GUAVA ? 31 : 40));
                last = UINT64_MAX;
            }
        }
        assert_true(last == UINT64_MAX);
    }
}

static void impossible_requests_fail(void **state)
{
    (void)state;
    const double rates[] = {0, 1, -1, 2, NAN, INFINITY};
    FOR_EACH_KIND(kind)
    {
        for (size_t i = 0; i < COUNT_OF(rates); i++) {
            assert_refused(try_size(OPTIONS(.kind = kind, .items = 9, .rate = rates[i])),
                           SIFTKV_FILTER_INVALID, "rate");
        }
        if (kind != SIFTKV_FILTER_BIP37) { /* which caps its size, and says so below */
            assert_refused(try_size(OPTIONS(.kind = kind, .items = 9, .rate = 1e-300)),
                           SIFTKV_FILTER_TOO_BIG, "1e-300");
        }
        assert_refused(try_size(OPTIONS(.kind = kind, .items = 1, .bit_count = UINT64_MAX)),
                       SIFTKV_FILTER_TOO_BIG, "at most");
        assert_refused(try_size(OPTIONS(.kind = kind, .bit_count = 512, .probe_count = 256)),
                       SIFTKV_FILTER_INVALID, "probe count");
    }
    assert_refused(try_size(OPTIONS(.kind = 6, .rate = 0.1)), SIFTKV_FILTER_INVALID, "kind");
    assert_refused(try_size(OPTIONS(.bit_count = 9)), SIFTKV_FILTER_INVALID, "needs items");
    assert_refused(try_size(OPTIONS(.bit_count = 9, .rate = 0.1)), SIFTKV_FILTER_INVALID, "both");
    assert_refused(try_size(OPTIONS(.rate = 0.1, .flags = 1)), SIFTKV_FILTER_INVALID, "flags");
    assert_refused(try_size(OPTIONS(.kind = SIFTKV_FILTER_GUAVA, .rate = 0.1, .seed = 1)),
                   SIFTKV_FILTER_INVALID, "no seed");
    assert_refused(try_size(OPTIONS(.kind = SIFTKV_FILTER_BIP37, .rate = 0.1, .seed = 1ULL << 32)),
                   SIFTKV_FILTER_INVALID, "seed");
}

static void a_poor_choice_of_kind_gets_advice(void **state)
{
    (void)state;
    for (int digits = 1; digits <= 9; digits++) {
        const double rate = pow(10, -digits);
        const siftkv_filter_shape blocked = size_of(OPTIONS(.items = 1000000, .rate = rate));
        const siftkv_filter_shape classic =
            size_of(OPTIONS(.kind = SIFTKV_FILTER_CLASSIC, .items = 1000000, .rate = rate));
        assert_int_equal(blocked.advice != NULL, 4 * blocked.bit_count > 5 * classic.bit_count);
        assert_null(classic.advice);
    }
    const siftkv_filter_shape capped =
        size_of(OPTIONS(.kind = SIFTKV_FILTER_BIP37, .items = 100000, .rate = 0.001));
    assert_int_equal(capped.memory_bytes, 36000);
    assert_true(capped.rate > 0.2 && capped.advice != NULL);
    assert_non_null(size_of(OPTIONS(.kind = SIFTKV_FILTER_BIP37, .rate = 1e-300)).advice);
}

static void structs_may_grow(void **state)
{
    (void)state;
    struct {
        siftkv_filter_options known;
        uint64_t later;
    } options = {{.struct_size = sizeof options, .items = 100, .rate = 0.1}, 0};
    struct {
        siftkv_filter_shape known;
        uint64_t later;
    } shape = {{.struct_size = sizeof shape}, 7};
    assert_int_equal(siftkv_filter_size(&options.known, &shape.known), SIFTKV_FILTER_OK);
    assert_true(shape.known.struct_size == sizeof shape && shape.known.items == 100);
    assert_int_equal(shape.later, 0);
    options.later = 1;
    assert_refused(try_size(&options.known), SIFTKV_FILTER_INVALID, "does not know");
    assert_refused(try_size(&(siftkv_filter_options){.rate = 0.1}), SIFTKV_FILTER_INVALID, "INIT");
}

/* As version 1.0 declared them. They never change. */
typedef struct {
    size_t struct_size;
    uint32_t kind, flags;
    uint64_t items;
    double rate;
    uint64_t bit_count, probe_count, seed;
} options_1_0;

typedef struct {
    size_t struct_size;
    uint32_t kind, flags;
    uint64_t items;
    double rate;
    uint64_t bit_count, probe_count, seed, memory_bytes, saved_bytes;
    const char *advice;
} shape_1_0;

typedef struct {
    size_t struct_size;
    uint64_t set_count;
    double share, estimated_items, rate;
} fill_1_0;

static void structs_of_version_1_0_are_accepted_and_not_overrun(void **state)
{
    (void)state;
    options_1_0 options = {.struct_size = sizeof options,
                           .kind = SIFTKV_FILTER_CLASSIC,
                           .bit_count = 64,
                           .probe_count = 1,
                           .seed = 5};
    shape_1_0 shapes[2] = {{.struct_size = sizeof *shapes}, {.struct_size = 7}};
    fill_1_0 fills[2] = {{.struct_size = sizeof *fills}, {.struct_size = 7}};
    siftkv_filter *const filter = new_filter((void *)&options);
    siftkv_filter_add(filter, "a", 1);
    assert_int_equal(siftkv_filter_read_shape(filter, (void *)shapes), SIFTKV_FILTER_OK);
    assert_int_equal(siftkv_filter_read_fill(filter, (void *)fills), SIFTKV_FILTER_OK);
    assert_true(shapes[0].seed == 5 && shapes[0].saved_bytes == 72 && shapes[1].struct_size == 7);
    assert_true(fills[0].set_count == 1 && fills[0].rate == 1.0 / 64 && fills[1].struct_size == 7);

    options.struct_size--;
    shapes[0].struct_size--;
    fills[0].struct_size--;
    assert_refused(try_size((void *)&options), SIFTKV_FILTER_INVALID, "INIT");
    assert_refused(siftkv_filter_read_shape(filter, (void *)shapes), SIFTKV_FILTER_INVALID, "INIT");
    assert_refused(siftkv_filter_read_fill(filter, (void *)fills), SIFTKV_FILTER_INVALID, "INIT");
    siftkv_filter_free(filter);
}

static void a_library_with_one_more_field_serves_an_old_caller(void **state)
{
    (void)state;
    enum { OLD_SIZE = 2 * sizeof(size_t) };
    size_t theirs[] = {OLD_SIZE, 1, 2}; /* the last is not part of the struct */
    size_t ours[] = {9, 9, 9};
    assert_int_equal(siftkv_filter_take_struct(ours, sizeof ours, OLD_SIZE, theirs), 0);
    assert_true(ours[1] == 1 && ours[2] == 0);
    ours[1] = ours[2] = 9;
    assert_int_equal(siftkv_filter_give_struct(ours, sizeof ours, OLD_SIZE, theirs), 0);
    assert_true(theirs[0] == OLD_SIZE && theirs[1] == 9 && theirs[2] == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_percent_costs_under_ten_bits_a_key),
        cmocka_unit_test(the_classic_curve_is_exact_for_tiny_filters),
        cmocka_unit_test(the_curves_meet_their_known_limits),
        cmocka_unit_test(the_size_is_the_least_that_meets_the_rate),
        cmocka_unit_test(the_size_never_shrinks_as_items_grow),
        cmocka_unit_test(impossible_requests_fail),
        cmocka_unit_test(a_poor_choice_of_kind_gets_advice),
        cmocka_unit_test(structs_may_grow),
        cmocka_unit_test(structs_of_version_1_0_are_accepted_and_not_overrun),
        cmocka_unit_test(a_library_with_one_more_field_serves_an_old_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
