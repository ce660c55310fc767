#include "tests/reliability/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char present_case[256];

static uint64_t number_from_environment(const char *name)
{
    const char *text = getenv(name);
    if (!text || !*text) {
        return 1;
    }
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 0);
    REQUIRE(*end == '\0', "%s must be a number, not \"%s\"", name, text);
    return number;
}

uint64_t test_seed(void)
{
    static bool printed;
    uint64_t seed = number_from_environment("SIFTKV_TEST_SEED");
    if (!printed) {
        printed = true;
        print_message("SIFTKV_TEST_SEED=%" PRIu64 "\n", seed);
    }
    return random_next(&seed);
}

size_t test_rounds(void)
{
    size_t rounds = number_from_environment("SIFTKV_TEST_ROUNDS");
    REQUIRE(rounds > 0, "SIFTKV_TEST_ROUNDS must be at least 1");
    return rounds;
}

void select_tests(void)
{
    cmocka_set_test_filter(getenv("SIFTKV_TEST_NAME"));
}

/* SplitMix64. */
uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

size_t random_below(uint64_t *state, size_t bound)
{
    REQUIRE(bound > 0, "there is no number below 0");
    return random_next(state) % bound;
}

void describe_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(present_case, sizeof present_case, format, arguments);
    va_end(arguments);
}

void violation(const char *file, int line, const char *format, ...)
{
    const char *seed = getenv("SIFTKV_TEST_SEED");
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "%s:%d: VIOLATION: ", file, line);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n  case: %s\n  last error: %s\n  SIFTKV_TEST_SEED=%s\n", present_case,
            siftkv_last_error(), seed ? seed : "1");
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

void expect_status(siftkv_status wanted, siftkv_status status, const char *call, const char *file,
                   int line)
{
    if (status != wanted) {
        violation(file, line, "%s gave %s, not %s", call, siftkv_status_name(status),
                  siftkv_status_name(wanted));
    }
}

void *resized(void *memory, size_t size)
{
    void *moved = realloc(memory, size > 0 ? size : 1);
    REQUIRE(moved, "the test ran out of memory");
    return moved;
}

void *copy_of(const void *memory, size_t size)
{
    void *copy = resized(NULL, size);
    return size > 0 ? memcpy(copy, memory, size) : copy;
}

bool slices_equal(siftkv_slice one, siftkv_slice other)
{
    return one.size == other.size && (one.size == 0 || memcmp(one.data, other.data, one.size) == 0);
}

siftkv_slice read_real_file(const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fstat(fileno(file), &status) == 0, "cannot open %s", path);
    size_t size = (size_t)status.st_size;
    void *data = resized(NULL, size);
    REQUIRE(fread(data, 1, size, file) == size && fclose(file) == 0, "cannot read %s", path);
    return (siftkv_slice){data, size};
}

void write_real_file(const char *path, siftkv_slice bytes)
{
    FILE *file = fopen(path, "wb");
    REQUIRE(file && (bytes.size == 0 || fwrite(bytes.data, bytes.size, 1, file) == 1) &&
                fclose(file) == 0,
            "cannot write %s", path);
}

void report_count(size_t count, const char *what)
{
    print_message("%zu %s\n", count, what);
    const char *path = getenv("SIFTKV_TEST_SUMMARY");
    if (path && *path) {
        FILE *summary = fopen(path, "a");
        REQUIRE(summary, "cannot append to %s", path);
        fprintf(summary, "%zu %s\n", count, what);
        REQUIRE(fclose(summary) == 0, "cannot append to %s", path);
    }
}

/* Zero marks a free slot, so the lowest bit of every hash is set. */
static bool insert(hash_set *set, uint64_t hash)
{
    REQUIRE(set->count < set->capacity, "the set is full");
    size_t slot = (hash >> 1) % set->capacity;
    while (set->slots[slot] != 0 && set->slots[slot] != hash) {
        slot = (slot + 1) % set->capacity;
    }
    bool is_new = set->slots[slot] == 0;
    set->slots[slot] = hash;
    set->count += is_new;
    return is_new;
}

bool hash_set_add(hash_set *set, uint64_t hash)
{
    if (set->count >= set->capacity / 2) {
        hash_set larger = {.capacity = set->capacity * 2 + 1024};
        larger.slots = calloc(larger.capacity, sizeof *larger.slots);
        REQUIRE(larger.slots, "the test ran out of memory");
        for (size_t slot = 0; slot < set->capacity; slot++) {
            if (set->slots[slot] != 0) {
                insert(&larger, set->slots[slot]);
            }
        }
        free(set->slots);
        *set = larger;
    }
    return insert(set, hash | 1);
}

void hash_set_free(hash_set *set)
{
    free(set->slots);
    *set = (hash_set){0};
}
