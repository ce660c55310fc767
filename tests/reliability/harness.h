/* What all reliability tests share: seeds, failure reports that name the case, and counts. */
#ifndef SIFTKV_TESTS_RELIABILITY_HARNESS_H
#define SIFTKV_TESTS_RELIABILITY_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <siftkv/siftkv.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* SIFTKV_TEST_SEED and SIFTKV_TEST_ROUNDS; both are 1 unless set. */
uint64_t test_seed(void);
size_t test_rounds(void);

/* Runs the tests, or only those that the pattern in SIFTKV_TEST_NAME matches. */
#define RUN_TESTS(tests) (select_tests(), cmocka_run_group_tests(tests, NULL, NULL))
void select_tests(void);

uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t bound);

/* Names the case under test, for the report of a violation. */
void describe_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints the message, the case and the seed, and ends the program: a store that broke a promise
 * may hold locks or threads, so later tests would mean nothing. Safe from any thread. */
_Noreturn void violation(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__FILE__, __LINE__, __VA_ARGS__))
#define EXPECT(wanted, call) expect_status(wanted, call, #call, __FILE__, __LINE__)
#define MUST(call) EXPECT(SIFTKV_OK, call)

void expect_status(siftkv_status wanted, siftkv_status status, const char *call, const char *file,
                   int line);

/* realloc and a copy that never return NULL. */
void *resized(void *memory, size_t size);
void *copy_of(const void *memory, size_t size);

bool slices_equal(siftkv_slice one, siftkv_slice other);

/* Whole files on the real file system. The caller frees what is read. */
siftkv_slice read_real_file(const char *path);
void write_real_file(const char *path, siftkv_slice bytes);

/* Prints "<count> <what>", and appends it to the file that SIFTKV_TEST_SUMMARY names, if any. */
void report_count(size_t count, const char *what);

/* A set of hashes. It starts as {0}. */
typedef struct {
    uint64_t *slots;
    size_t count, capacity;
} hash_set;

/* Whether the hash was new. */
bool hash_set_add(hash_set *set, uint64_t hash);
void hash_set_free(hash_set *set);

#endif
