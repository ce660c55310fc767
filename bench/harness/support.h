/* Messages and memory. A benchmark cannot go on after a failure, so none of these returns one. */
#ifndef SIFTKV_BENCH_SUPPORT_H
#define SIFTKV_BENCH_SUPPORT_H

#include <siftkv/siftkv.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIB (1024.0 * 1024.0)

enum { EXIT_TROUBLE = 2 };

/* Prints the message and ends the process with EXIT_TROUBLE, from any thread. */
PRINTF_LIKE _Noreturn void die(const char *format, ...);

/* Dies with siftkv's own message if `status` is a failure, and otherwise returns it. */
static inline siftkv_status must(siftkv_status status)
{
    if (status < 0) {
        die("siftkv: %s", siftkv_last_error());
    }
    return status;
}

/* A line on standard error. */
PRINTF_LIKE void say(const char *format, ...);

/* A line that the next one replaces, shown only on a terminal. */
PRINTF_LIKE void show_progress(const char *format, ...);
void clear_progress(void);

/* The caller frees the results. Only `allocate` zeroes its memory. */
void *allocate(size_t count, size_t size);
void *reallocate(void *memory, size_t count, size_t size);
PRINTF_LIKE char *text_of(const char *format, ...);

/* Returns an array of `count` elements with room for one more. It must have begun as NULL. */
void *make_room(void *array, size_t count, size_t size);

void sort_doubles(double *values, size_t count);

/* The median, and other quantiles, of at least one sorted value. */
double quantile(const double *values, size_t count, double fraction);

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline double share(uint64_t part, uint64_t whole)
{
    return (double)part / (double)whole;
}

#endif
