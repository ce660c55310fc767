/* Assertions, seeds and child processes. */
#ifndef SIFTKV_TESTS_STORE_CHECKS_H
#define SIFTKV_TESTS_STORE_CHECKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>
#include <siftkv/types.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Unlike cmocka's own assertions, these are safe on any thread and in a child process: there a
 * failure ends the process. */
#define check(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "%s", #condition))
#define check_status(expected, call) check_status_at(__FILE__, __LINE__, #call, expected, call)
#define check_ok(call) check_status_at(__FILE__, __LINE__, #call, SIFTKV_OK, call)
#define check_range(value, low, high)                                                              \
    check_range_at(__FILE__, __LINE__, #value, (double)(value), (double)(low), (double)(high))
#define check_equal(value, expected)                                                               \
    check_equal_at(__FILE__, __LINE__, #value, (int64_t)(value), (int64_t)(expected))
#define check_at_most(value, limit) check_range(value, 0, limit)
#define check_bytes(actual, expected) check_bytes_at(__FILE__, __LINE__, actual, expected)
/* The call fails with this status, and siftkv_last_error() contains `words`. */
#define check_failure(expected, words, call)                                                       \
    (check_status_at(__FILE__, __LINE__, #call, expected, call),                                   \
     check_message_at(__FILE__, __LINE__, words))

__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line,
                                                             const char *format, ...);
void check_status_at(const char *file, int line, const char *call, siftkv_status expected,
                     siftkv_status actual);
void check_range_at(const char *file, int line, const char *name, double value, double low,
                    double high);
void check_equal_at(const char *file, int line, const char *name, int64_t value, int64_t expected);
void check_bytes_at(const char *file, int line, siftkv_slice actual, siftkv_slice expected);
void check_message_at(const char *file, int line, const char *words);

/* Call it first in main. It prints the seed, and an argument selects tests by a * pattern. */
void start_tests(int argument_count, char **arguments);

/* SIFTKV_TEST_SEED, and SIFTKV_TEST_ROUNDS, which multiplies the work. Both are 1 unless set. */
uint64_t test_seed(void);
uint64_t test_rounds(void);

/* A bijection that spreads neighbouring numbers over the whole range. */
uint64_t scramble(uint64_t number);

/* The next number below `limit` from the generator whose state is `*random`. */
uint64_t random_below(uint64_t *random, uint64_t limit);
void random_bytes(uint64_t *random, void *bytes, size_t size);

/* Runs `body` in a forked child. finish_child fails the test unless `body` returned. */
pid_t start_child(void (*body)(void *context), void *context);
void finish_child(pid_t child);
void run_in_child(void (*body)(void *context), void *context);

/* As a container's profile does, makes the call fail with EPERM. That cannot be undone, so it is
 * for a child. */
void refuse_system_call(uint32_t number);

#endif
