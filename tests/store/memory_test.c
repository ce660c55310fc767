/* What stores cost in memory and address space, as the kernel counts them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/store/fixture.h"

/* A field of /proc/self/status that is given in KiB. */
static uint64_t process_bytes(const char *field)
{
    FILE *const status = fopen("/proc/self/status", "r");
    check(status);
    uint64_t bytes = 0;
    for (char line[256]; fgets(line, sizeof line, status);) {
        if (strncmp(line, field, strlen(field)) == 0) {
            bytes = strtoull(line + strlen(field), NULL, 10) * KIB;
        }
    }
    check(fclose(status) == 0 && bytes > 0);
    return bytes;
}

/* Each measurement has a new process, whose peak starts at its present size. */
#define MEASURED_TEST(name)                                                                        \
    static void name##_in_child(void *context);                                                    \
    static void name(void **state)                                                                 \
    {                                                                                              \
        run_in_child(name##_in_child, *state);                                                     \
    }                                                                                              \
    static void name##_in_child(void *context)

MEASURED_TEST(two_hundred_small_stores_fit_in_64_mib)
{
    enum { STORE_COUNT = 200, MORE_KEYS = 500 };
    fixture *const f = context;
    f->background_threads = true;
    siftkv *stores[STORE_COUNT];
    const uint64_t before = process_bytes("VmRSS:");
    for (size_t i = 0; i < STORE_COUNT; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%zu", i);
        const path_name path = path_in(&f->scratch, name);
        check_ok(try_open(f, &path, &f->options, &stores[i]));
        put_keys(stores[i], scattered_key, 0, 1, 100);
        check_equal(count_keys(stores[i]), 1);
    }
    check_at_most(process_bytes("VmHWM:") - before, 16 * MIB);
    /* These would touch a page each of a hash table that was sized for a full buffer. */
    for (size_t i = 0; i < STORE_COUNT; i++) {
        put_keys(stores[i], scattered_key, 0, MORE_KEYS, 100);
        check_keys(stores[i], scattered_key, 0, MORE_KEYS, 100);
    }
    check_at_most(process_bytes("VmHWM:") - before, 64 * MIB);
}

MEASURED_TEST(a_log_made_for_a_huge_buffer_opens_in_little_address_space)
{
    enum { ROUND_COUNT = 20, ROUND_KEYS = 2000 };
    fixture *const f = context;
    const rlim_t cap = process_bytes("VmSize:") + (rlim_t)100 * MIB;
    check(setrlimit(RLIMIT_AS, &(struct rlimit){cap, cap}) == 0);
    f->options.write_buffer_bytes = (size_t)1024 * MIB;
    open_store(f);
    put_keys(f->db, scattered_key, 0, 2, 100);
    reopen_store(f);
    siftkv *const reader = open_reader(f);
    for (uint64_t end = ROUND_KEYS; end <= (uint64_t)ROUND_COUNT * ROUND_KEYS; end += ROUND_KEYS) {
        put_keys(f->db, scattered_key, end - ROUND_KEYS, end, 100);
        check_ok(siftkv_refresh(reader));
        check_equal(count_found(reader, scattered_key, 0, end + 100), end);
    }
    check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
    check_equal(stats_of(f->db).file_count, 0);
}

MEASURED_TEST(a_smaller_buffer_applies_to_the_log_that_is_already_there)
{
    fixture *const f = context;
    f->options.write_buffer_bytes = (size_t)1024 * MIB;
    open_store(f);
    put_keys(f->db, scattered_key, 0, 2, 100);
    f->options.write_buffer_bytes = MIB;
    reopen_store(f);
    const uint64_t before = process_bytes("VmRSS:");
    put_keys(f->db, scattered_key, 0, 100000, 200);
    check_at_most(process_bytes("VmHWM:") - before, 10 * MIB);
}

enum { BUFFER_SIZE = 32 * MIB, HUGE_SIZE = 8 * MIB, HUGE_COUNT = 30 };

/* Two buffers hold three values each, and a merge has at most two in hand. */
MEASURED_TEST(a_writer_makes_no_copies_of_huge_values)
{
    fixture *const f = context;
    const siftkv_slice value = {memset(malloc(HUGE_SIZE), 1, HUGE_SIZE), HUGE_SIZE};
    f->options.write_buffer_bytes = BUFFER_SIZE;
    f->background_threads = true;
    open_store(f);
    const uint64_t before = process_bytes("VmRSS:");
    for (uint64_t i = 0; i < HUGE_COUNT; i++) {
        check_ok(siftkv_put(f->db, KEY(scattered_key, i), value));
    }
    check_ok(siftkv_wait_idle(f->db));
    check_ok(siftkv_compact(f->db));
    check_at_most(process_bytes("VmHWM:") - before, 2 * BUFFER_SIZE + 3 * HUGE_SIZE);
    check_value(f->db, KEY(scattered_key, 0), value);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(two_hundred_small_stores_fit_in_64_mib),
        STORE_TEST(a_log_made_for_a_huge_buffer_opens_in_little_address_space),
        STORE_TEST(a_smaller_buffer_applies_to_the_log_that_is_already_there),
        STORE_TEST(a_writer_makes_no_copies_of_huge_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
