/* The binary fuse filter's arithmetic. Key number n has the hash scramble(n). */
#include "filter/blocked.h"
#include "filter/fuse.h"
#include "support.h"

#define SALT UINT64_C(0x0123456789ABCDEF)

static uint64_t *hashes_of(size_t count)
{
    uint64_t *const hashes = malloc(count * sizeof *hashes);
    for (size_t i = 0; i < count; i++) {
        hashes[i] = scramble(i); /* the first is zero */
    }
    return hashes;
}

static bool passes(const fuse_shape *shape, const uint8_t *bytes, uint64_t hash)
{
    return fuse_test(shape, bytes, fuse_locate(shape, hash));
}

/* Builds in memory with not a byte to spare, and checks that every hash passes. NULL on failure. */
static uint8_t *build(fuse_shape *shape, const uint64_t *hashes, size_t count)
{
    uint8_t *const bytes = malloc(siftkv_fuse_size(shape));
    void *const scratch = malloc(siftkv_fuse_scratch_size(shape));
    const bool built = siftkv_fuse_build(shape, bytes, hashes, count, scratch);
    free(scratch);
    if (!built) {
        free(bytes);
        return NULL;
    }
    assert_true(siftkv_fuse_is_sane(shape));
    size_t pass_count = 0;
    for (size_t i = 0; i < count; i++) {
        pass_count += passes(shape, bytes, hashes[i]);
    }
    assert_int_equal(pass_count, count);
    return bytes;
}

static fuse_shape shape_for(size_t count, double bits_per_key)
{
    fuse_shape shape;
    assert_true(siftkv_fuse_choose_shape(count, bits_per_key, SALT, &shape));
    return shape;
}

static void assert_builds(fuse_shape shape, const uint64_t *hashes, size_t count)
{
    uint8_t *const bytes = build(&shape, hashes, count);
    assert_non_null(bytes);
    free(bytes);
}

static void every_width_keeps_its_keys_and_its_rate(void **state)
{
    (void)state;
    enum { COUNT = 5000, QUERY_COUNT = 200000 };
    uint64_t *const hashes = hashes_of(COUNT);
    fuse_shape shape = shape_for(COUNT, 10);
    for (uint32_t width = 1; width <= FUSE_MAX_FINGERPRINT_BITS; width++) {
        shape.fingerprint_bits = width;
        uint8_t *const bytes = build(&shape, hashes, COUNT);
        assert_non_null(bytes);
        double pass_count = 0;
        for (uint64_t absent = COUNT; absent < COUNT + QUERY_COUNT; absent++) {
            pass_count += passes(&shape, bytes, scramble(absent));
        }
        const double expected = QUERY_COUNT * siftkv_fuse_rate(&shape);
        assert_near(pass_count, expected, 4 * sqrt(expected) + 1);
        free(bytes);
    }
    free(hashes);
}

static void a_full_table_gets_nine_bits_out_of_ten(void **state)
{
    (void)state;
    for (size_t count = 180000; count < 3000000; count += 997) {
        assert_int_equal(shape_for(count, 10).fingerprint_bits, 9);
    }
    enum { COUNT = 262144, QUERY_COUNT = 2000000 };
    uint64_t *const hashes = hashes_of(COUNT);
    fuse_shape shape = shape_for(COUNT, 10);
    uint8_t *const bytes = build(&shape, hashes, COUNT);
    assert_non_null(bytes);
    double pass_count = 0;
    for (uint64_t absent = COUNT; absent < COUNT + QUERY_COUNT; absent++) {
        pass_count += passes(&shape, bytes, scramble(absent));
    }
    assert_near(pass_count / QUERY_COUNT, 1.0 / 512, 0.00013);
    free(bytes);
    free(hashes);
}

static void a_chosen_shape_is_the_widest_in_budget_and_beats_bloom(void **state)
{
    (void)state;
    for (size_t count = 0; count < 100000000; count += count / 3 + 1) {
        for (uint32_t bits = 0; bits <= 40; bits++) {
            fuse_shape shape;
            if (!siftkv_fuse_choose_shape(count, bits, count, &shape)) {
                assert_true(count < 2000 || bits < 10);
                continue;
            }
            assert_true(siftkv_fuse_is_sane(&shape));
            assert_true(8 * siftkv_fuse_size(&shape) <= count * bits);
            assert_true(siftkv_fuse_rate(&shape) <
                        siftkv_blocked_rate(bits, siftkv_blocked_best_probe_count(bits)));
            shape.fingerprint_bits++;
            assert_true(!siftkv_fuse_is_sane(&shape) ||
                        8 * siftkv_fuse_size(&shape) > count * bits);
        }
    }
    fuse_shape shape;
    assert_false(siftkv_fuse_choose_shape(300, 10, SALT, &shape));
    assert_false(siftkv_fuse_choose_shape(UINT32_MAX, 10, SALT, &shape));
    assert_false(siftkv_fuse_choose_shape(SIZE_MAX, 10, SALT, &shape));
}

/* A build is hardest with the last count before the array gains a segment, and above all just after
 * the segments have doubled in length. Every such count is built, and every small count. */
static void no_size_fails_to_build(void **state)
{
    (void)state;
    enum { SMALL_COUNT = 1000, END = 32000 };
    uint64_t *const hashes = hashes_of(END);
    fuse_shape shape = shape_for(100, 32);
    for (size_t count = 100; count < END; count++) {
        const fuse_shape next = shape_for(count + 1, 32);
        if (count < SMALL_COUNT || next.segment_count != shape.segment_count) {
            assert_builds(shape, hashes, count);
        }
        shape = next;
    }
    free(hashes);
}

static void equal_hashes_count_once(void **state)
{
    (void)state;
    enum { COUNT = 4000 };
    static const size_t distinct_counts[] = {1, 2, 7, COUNT / 2, COUNT - 1};
    uint64_t hashes[COUNT];
    for (size_t row = 0; row < COUNT_OF(distinct_counts); row++) {
        for (size_t i = 0; i < COUNT; i++) {
            hashes[i] = scramble(i % distinct_counts[row]);
        }
        assert_builds(shape_for(COUNT, 10), hashes, COUNT);
    }
    assert_builds(shape_for(COUNT, 10), hashes, 0);
}

static void a_stalled_build_tries_another_salt(void **state)
{
    (void)state;
    enum { COUNT = 4000 };
    uint64_t *const hashes = hashes_of(COUNT);
    fuse_shape shape = shape_for(COUNT, 10);
    shape.salt = 1;
    /* Unmixed, these differ only in bits that choose no slot: first two of them, then so many that
     * a slot's count overflows. */
    static const size_t twin_counts[] = {2, 256, 257};
    for (size_t row = 0; row < COUNT_OF(twin_counts); row++) {
        for (size_t i = 0; i < twin_counts[row]; i++) {
            hashes[i] = (uint64_t)i << 42;
        }
        fuse_shape tried = shape;
        uint8_t *const bytes = build(&tried, hashes, COUNT);
        assert_non_null(bytes);
        assert_int_not_equal(tried.salt, 1);
        free(bytes);
    }
    free(hashes);
}

static void a_build_without_room_gives_up(void **state)
{
    (void)state;
    uint64_t *const hashes = hashes_of(3000);
    fuse_shape shape = {
        .salt = SALT, .segment_bits = 5, .segment_count = 32, .fingerprint_bits = 8};
    assert_null(build(&shape, hashes, 1024));
    assert_null(build(&shape, hashes, 3000));
    assert_int_equal(shape.salt, SALT);
    free(hashes);
}

static void only_shapes_whose_probes_stay_inside_are_sane(void **state)
{
    (void)state;
    static const fuse_shape insane[] = {{2, 4, 8, 8}, {1, 15, 8, 8},       {1, 64, 8, 8},
                                        {1, 4, 3, 8}, {1, 14, 1 << 18, 8}, {1, 4, 8, 0},
                                        {1, 4, 8, 33}};
    for (size_t i = 0; i < COUNT_OF(insane); i++) {
        assert_false(siftkv_fuse_is_sane(&insane[i]));
    }
    static const fuse_shape sane[] = {
        {1, 0, 4, 1}, {1, 3, 5, 7}, {1, 0, UINT32_MAX, 32}, {1, 14, (1 << 18) - 1, 32}};
    for (size_t i = 0; i < COUNT_OF(sane); i++) {
        assert_true(siftkv_fuse_is_sane(&sane[i]));
        for (uint64_t number = 0; number < 1000; number++) {
            const fuse_spot spot = fuse_locate(&sane[i], ~scramble(number));
            assert_true(spot.slots[0] < spot.slots[1] && spot.slots[1] < spot.slots[2] &&
                        spot.slots[2] < spot.slots[3]);
            assert_true(fuse_first_bit(&sane[i], spot.slots[3]) / 8 + 8 <=
                        siftkv_fuse_size(&sane[i]));
        }
    }
}

/* These answers were worked out from the description of the format, without this code. */
static void the_format_does_not_change(void **state)
{
    (void)state;
    const uint64_t hash = UINT64_C(0xFEDCBA9876543211);
    static const uint32_t usual[] = {39028, 41643, 44702, 45544},
                          largest[] = {593099421, 593109058, 593124471, 593134337};
    assert_memory_equal(fuse_locate(&(fuse_shape){SALT, 11, 141, 9}, hash).slots, usual,
                        sizeof usual);
    assert_memory_equal(fuse_locate(&(fuse_shape){SALT, 14, 262143, 9}, hash).slots, largest,
                        sizeof largest);

    enum { STORED_COUNT = 12 };
    const fuse_shape shape = {
        .salt = SALT, .segment_bits = 2, .segment_count = 6, .fingerprint_bits = 9};
    static const uint8_t bytes[] = {0x44, 0x46, 0xC6, 0xD6, 0x7C, 0xB8, 0x0B, 0x08, 0x41,
                                    0x3C, 0xFA, 0x91, 0xF2, 0x23, 0x02, 0x90, 0x09, 0xBB,
                                    0xC0, 0x87, 0x17, 0x8E, 0x61, 0xEE, 0x6B, 0xBC, 0x69,
                                    0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00};
    static const uint64_t false_positives[] = {93, 527, 783, 859, 1975};
    assert_int_equal(siftkv_fuse_size(&shape), sizeof bytes);
    for (uint64_t number = 1; number < 2000; number++) {
        bool expected = number <= STORED_COUNT;
        for (size_t i = 0; i < COUNT_OF(false_positives); i++) {
            expected |= number == false_positives[i];
        }
        assert_int_equal(passes(&shape, bytes, scramble(number)), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_width_keeps_its_keys_and_its_rate),
        cmocka_unit_test(a_full_table_gets_nine_bits_out_of_ten),
        cmocka_unit_test(a_chosen_shape_is_the_widest_in_budget_and_beats_bloom),
        cmocka_unit_test(no_size_fails_to_build),
        cmocka_unit_test(equal_hashes_count_once),
        cmocka_unit_test(a_stalled_build_tries_another_salt),
        cmocka_unit_test(a_build_without_room_gives_up),
        cmocka_unit_test(only_shapes_whose_probes_stay_inside_are_sane),
        cmocka_unit_test(the_format_does_not_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
