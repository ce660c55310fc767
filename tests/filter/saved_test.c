/* The saved forms: fixed bytes, views, and damage. */
#include "support.h"

#include "filter/bytes.h"
#include "filter/hash.h"

#include <stdio.h>
#include <sys/mman.h>

enum { GOLDEN_KEY_COUNT = 256, LONGEST_KEY_SIZE = GOLDEN_KEY_COUNT };

/* Key n is the n + 1 bytes 255 - n to 255 when n is odd, and 0 to n when it is even. So there is
 * every size, and bytes that a signed char would spoil come both first and last. */
static size_t golden_key(size_t number, uint8_t *key)
{
    for (size_t i = 0; i <= number; i++) {
        key[i] = (uint8_t)(number % 2 == 1 ? 255 - number + i : i);
    }
    return number + 1;
}

static siftkv_filter *build_golden(siftkv_filter_kind kind)
{
    siftkv_filter *filter =
        new_filter(OPTIONS(.kind = kind, .items = GOLDEN_KEY_COUNT, .rate = 0.01,
                           .seed = kind == SIFTKV_FILTER_GUAVA ? 0 : 1970));
    uint8_t key[LONGEST_KEY_SIZE];
    for (size_t i = 0; i < GOLDEN_KEY_COUNT; i++) {
        siftkv_filter_add(filter, key, golden_key(i, key));
    }
    return filter;
}

static void assert_holds_golden_keys(const siftkv_filter *filter)
{
    uint8_t key[LONGEST_KEY_SIZE];
    for (size_t i = 0; i < GOLDEN_KEY_COUNT; i++) {
        assert_true(siftkv_filter_may_contain(filter, key, golden_key(i, key)));
    }
    assert_in_range(count_passes(filter, 0, 1000), 1, 30);
}

static saved_form read_golden(siftkv_filter_kind kind)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.filter", GOLDEN_FOLDER, siftkv_filter_kind_name(kind));
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    saved_form saved = {malloc(4096), 0};
    saved.size = fread(saved.bytes, 1, 4096, file);
    fclose(file);
    return saved;
}

/* Loads from an allocation of exactly this size, so that reading past it is caught. */
static siftkv_filter_status try_load(siftkv_filter_kind kind, const void *bytes, size_t size)
{
    void *copy = size > 0 ? memcpy(malloc(size), bytes, size) : NULL;
    siftkv_filter *filter = NULL;
    const siftkv_filter_status status = siftkv_filter_load(kind, copy, size, &filter);
    assert_int_equal(filter != NULL, status == SIFTKV_FILTER_OK);
    if (filter != NULL) {
        siftkv_filter_add(filter, "key", 3);
        assert_true(siftkv_filter_may_contain(filter, "key", 3));
    }
    siftkv_filter_free(filter);
    free(copy);
    return status;
}

static void golden_files_load_and_are_still_what_we_write(void **state)
{
    (void)state;
    FOR_EACH_KIND(kind)
    {
        const saved_form golden = read_golden(kind);
        siftkv_filter *loaded = NULL;
        assert_int_equal(siftkv_filter_load(kind, golden.bytes, golden.size, &loaded),
                         SIFTKV_FILTER_OK);
        siftkv_filter *built = build_golden(kind);
        assert_saves_as(built, golden);
        assert_holds_golden_keys(loaded);
        assert_saves_as(loaded, save(built));
        siftkv_filter_free(loaded);
        siftkv_filter_free(built);
    }
}

static void a_view_works_in_read_only_memory_at_any_alignment(void **state)
{
    (void)state;
    FOR_EACH_KIND(kind)
    {
        for (size_t offset = 0; offset < 4; offset++) {
            const saved_form golden = read_golden(kind);
            uint8_t *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(page + offset, golden.bytes, golden.size);
            assert_int_equal(mprotect(page, 4096, PROT_READ), 0);
            const siftkv_filter *view = NULL;
            assert_int_equal(siftkv_filter_view(kind, page + offset, golden.size, &view),
                             SIFTKV_FILTER_OK);
            assert_holds_golden_keys(view);
            assert_near(fill_of(view).estimated_items, GOLDEN_KEY_COUNT, 15);
            assert_saves_as(view, golden);
            siftkv_filter_free(view);
            munmap(page, 4096);
        }
    }
}

static void every_flipped_bit_is_caught_in_our_own_form(void **state)
{
    (void)state;
    FOR_EACH_KIND(kind)
    {
        const saved_form saved = read_golden(kind);
        const bool foreign = kind >= SIFTKV_FILTER_GUAVA;
        for (size_t bit = 0; bit < 8 * saved.size; bit++) {
            saved.bytes[bit / 8] ^= 1U << bit % 8;
            const siftkv_filter_status status = try_load(kind, saved.bytes, saved.size);
            assert_true(status == SIFTKV_FILTER_CORRUPT || (foreign && status == SIFTKV_FILTER_OK));
            saved.bytes[bit / 8] ^= 1U << bit % 8;
        }
        free(saved.bytes);
    }
}

static void every_wrong_length_is_caught(void **state)
{
    (void)state;
    FOR_EACH_KIND(kind)
    {
        const saved_form saved = read_golden(kind);
        for (size_t size = 0; size < saved.size; size++) {
            assert_refused(try_load(kind, saved.bytes, size), SIFTKV_FILTER_CORRUPT,
                           size >= 8 ? "cut short" : "filter");
        }
        saved.bytes[saved.size] = '\n';
        assert_refused(try_load(kind, saved.bytes, saved.size + 1), SIFTKV_FILTER_CORRUPT,
                       "too long");
        free(saved.bytes);
    }
}

static void a_header_with_a_good_checksum_is_still_not_trusted(void **state)
{
    (void)state;
    static const struct {
        size_t offset, size;
        uint64_t value;
        siftkv_filter_status status;
        const char *cause;
    } cases[] = {
        {8, 4, 2, SIFTKV_FILTER_NEWER_FORMAT, "version 2"},
        {12, 4, 9, SIFTKV_FILTER_NEWER_FORMAT, "kind 9"},
        {12, 4, SIFTKV_FILTER_GUAVA, SIFTKV_FILTER_NEWER_FORMAT, "kind 4"},
        {28, 4, 2, SIFTKV_FILTER_NEWER_FORMAT, "hash 2"},
        {16, 8, UINT64_C(1) << 45, SIFTKV_FILTER_CORRUPT, "cut short"},
        {16, 8, UINT64_MAX - 511, SIFTKV_FILTER_CORRUPT, "bits"},
        {16, 8, 2559, SIFTKV_FILTER_CORRUPT, "2559 bits"},
        {16, 8, 0, SIFTKV_FILTER_CORRUPT, "0 bits"},
        {24, 4, 0, SIFTKV_FILTER_CORRUPT, "0 probes"},
        {24, 4, 9, SIFTKV_FILTER_CORRUPT, "9 probes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const saved_form saved = read_golden(SIFTKV_FILTER_BLOCKED);
        write_little_endian(saved.bytes + cases[i].offset, cases[i].size, cases[i].value);
        write_little_endian(saved.bytes + 56, 8, XXH3_64bits(saved.bytes, 56));
        assert_refused(try_load(SIFTKV_FILTER_ANY, saved.bytes, saved.size), cases[i].status,
                       cases[i].cause);
        free(saved.bytes);
    }
}

static void foreign_headers_are_not_trusted(void **state)
{
    (void)state;
    static const struct {
        siftkv_filter_kind kind;
        uint8_t bytes[16];
        size_t size;
        const char *cause;
    } cases[] = {
        {SIFTKV_FILTER_GUAVA, {1, 7, 0x7F, 0xFF, 0xFF, 0xFF}, 14, "cut short"},
        {SIFTKV_FILTER_GUAVA, {1, 7, 0xFF, 0xFF, 0xFF, 0xFF}, 14, "words"},
        {SIFTKV_FILTER_GUAVA, {1, 7, 0, 0, 0, 0}, 6, "0 words"},
        {SIFTKV_FILTER_GUAVA, {1, 0, 0, 0, 0, 1}, 14, "0 probes"},
        {SIFTKV_FILTER_GUAVA, {0, 7, 0, 0, 0, 1}, 14, "strategy is 0"},
        {SIFTKV_FILTER_BIP37, {0xFF, 1, 1, 1, 1, 1, 1, 1, 1}, 16, "36000 bytes"},
        {SIFTKV_FILTER_BIP37, {0xFD, 0xA1, 0x8C}, 16, "36000 bytes"},
        {SIFTKV_FILTER_BIP37, {0xFD, 1, 0}, 13, "canonical"},
        {SIFTKV_FILTER_BIP37, {1, 0, 51}, 11, "50 probes"},
        {SIFTKV_FILTER_ANY, {1, 7, 0, 0, 0, 1}, 14, "name the kind"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(try_load(cases[i].kind, cases[i].bytes, cases[i].size),
                       SIFTKV_FILTER_CORRUPT, cases[i].cause);
    }
    const saved_form own = read_golden(SIFTKV_FILTER_CLASSIC);
    assert_refused(try_load(SIFTKV_FILTER_GUAVA, own.bytes, own.size), SIFTKV_FILTER_MISMATCH,
                   "this is a classic filter");
    free(own.bytes);
}

static void a_bip37_filter_without_bits_matches_everything(void **state)
{
    (void)state;
    static const uint8_t empty[10] = {0, 5};
    siftkv_filter *filter = NULL;
    assert_int_equal(siftkv_filter_load(SIFTKV_FILTER_BIP37, empty, sizeof empty, &filter),
                     SIFTKV_FILTER_OK);
    assert_true(siftkv_filter_add(filter, "a", 1));
    assert_int_equal(count_passes(filter, 0, 100), 100);
    assert_true(fill_of(filter).rate == 1 && shape_of(filter).saved_bytes == sizeof empty);
    siftkv_filter_free(filter);
}

static bool refuse(void *context, const void *bytes, size_t size)
{
    (void)context, (void)bytes, (void)size;
    return false;
}

static void saving_without_room_fails(void **state)
{
    (void)state;
    siftkv_filter *filter = new_filter(OPTIONS(.items = 1, .rate = 0.5));
    uint8_t bytes[127];
    assert_refused(siftkv_filter_save(filter, bytes, sizeof bytes), SIFTKV_FILTER_INVALID, "128");
    assert_refused(siftkv_filter_write(filter, refuse, NULL), SIFTKV_FILTER_WRITE_FAILED,
                   "written");
    siftkv_filter_free(filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(golden_files_load_and_are_still_what_we_write),
        cmocka_unit_test(a_view_works_in_read_only_memory_at_any_alignment),
        cmocka_unit_test(every_flipped_bit_is_caught_in_our_own_form),
        cmocka_unit_test(every_wrong_length_is_caught),
        cmocka_unit_test(a_header_with_a_good_checksum_is_still_not_trusted),
        cmocka_unit_test(foreign_headers_are_not_trusted),
        cmocka_unit_test(a_bip37_filter_without_bits_matches_everything),
        cmocka_unit_test(saving_without_room_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
