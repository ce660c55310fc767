/* Keys and filters for the tests. Everything follows from fixed seeds. */
#ifndef SIFTKV_TESTS_FILTER_SUPPORT_H
#define SIFTKV_TESTS_FILTER_SUPPORT_H

#include <siftkv/filter.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH_KIND(kind)                                                                        \
    for (siftkv_filter_kind kind = SIFTKV_FILTER_BLOCKED; (kind) <= SIFTKV_FILTER_BIP37; (kind)++)

/* Where the filter library takes a siftkv_filter_options pointer. */
#define OPTIONS(...)                                                                               \
    (&(siftkv_filter_options){.struct_size = sizeof(siftkv_filter_options), __VA_ARGS__})

/* A bijection, so distinct numbers give distinct random words. */
static inline uint64_t scramble(uint64_t number)
{
    number = (number ^ number >> 33) * UINT64_C(0xFF51AFD7ED558CCD);
    number = (number ^ number >> 33) * UINT64_C(0xC4CEB9FE1A85EC53);
    return number ^ number >> 33;
}

static inline siftkv_filter *new_filter(const siftkv_filter_options *options)
{
    siftkv_filter *filter = NULL;
    assert_int_equal(siftkv_filter_new(options, &filter), SIFTKV_FILTER_OK);
    return filter;
}

static inline siftkv_filter_shape size_of(const siftkv_filter_options *options)
{
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    assert_int_equal(siftkv_filter_size(options, &shape), SIFTKV_FILTER_OK);
    return shape;
}

static inline siftkv_filter_shape shape_of(const siftkv_filter *filter)
{
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    assert_int_equal(siftkv_filter_read_shape(filter, &shape), SIFTKV_FILTER_OK);
    return shape;
}

static inline siftkv_filter_fill fill_of(const siftkv_filter *filter)
{
    siftkv_filter_fill fill = SIFTKV_FILTER_FILL_INIT;
    assert_int_equal(siftkv_filter_read_fill(filter, &fill), SIFTKV_FILTER_OK);
    return fill;
}

/* Adds, or counts the passes among, the 64-bit numbers from `first` up to `end`. */
static inline void add_numbers(siftkv_filter *filter, uint64_t first, uint64_t end)
{
    for (uint64_t number = first; number < end; number++) {
        siftkv_filter_add(filter, &number, sizeof number);
    }
}

static inline uint64_t count_passes(const siftkv_filter *filter, uint64_t first, uint64_t end)
{
    uint64_t count = 0;
    for (uint64_t number = first; number < end; number++) {
        count += siftkv_filter_may_contain(filter, &number, sizeof number);
    }
    return count;
}

typedef struct {
    uint8_t *bytes; /* from malloc, with not a byte to spare */
    size_t size;
} saved_form;

static inline saved_form save(const siftkv_filter *filter)
{
    const size_t size = shape_of(filter).saved_bytes;
    const saved_form saved = {malloc(size), size};
    assert_int_equal(siftkv_filter_save(filter, saved.bytes, size), SIFTKV_FILTER_OK);
    return saved;
}

/* Frees the saved form. */
static inline void assert_saves_as(const siftkv_filter *filter, saved_form expected)
{
    const saved_form saved = save(filter);
    assert_int_equal(saved.size, expected.size);
    assert_memory_equal(saved.bytes, expected.bytes, saved.size);
    free(saved.bytes);
    free(expected.bytes);
}

static inline void assert_near(double value, double expected, double tolerance)
{
    if (!(fabs(value - expected) <= tolerance)) {
        fail_msg("%.9g is not within %.3g of %.9g", value, tolerance, expected);
    }
}

static inline void assert_refused(siftkv_filter_status status, siftkv_filter_status expected,
                                  const char *cause)
{
    if (status != expected || strstr(siftkv_filter_last_error(), cause) == NULL) {
        fail_msg("got %d (%s), expected %d (%s)", status, siftkv_filter_last_error(), expected,
                 cause);
    }
}

#endif
