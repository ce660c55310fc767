/* A huge value is read only by those who ask for it, and one at a time. */
#include <malloc.h>
#include <string.h>

#include "sst/base/memory.h"
#include "tests/store/fixture.h"

/* Small values have the even numbers. In a newer run, huge ones have the odd numbers after each
 * multiple of SPACING, and some small ones lie between them. */
enum { END = 4000, SPACING = 200, HUGE_COUNT = END / SPACING, HUGE_SIZE = 2 * MIB, STEPS = 10 };

static fixture *open_store_with_huge_values(void **state)
{
    static char value[HUGE_SIZE];
    fixture *const f = *state;
    f->options.write_buffer_bytes = 128 * (size_t)MIB;
    f->options.cache_bytes = 256 * (size_t)MIB;
    open_store(f);
    for (uint64_t number = 0; number < END; number += 2) {
        put_keys(f->db, ordered_key, number, number + 1, 20);
    }
    check_ok(siftkv_flush(f->db));
    for (uint64_t number = 1; number < END; number += SPACING) {
        check_ok(siftkv_put(f->db, KEY(ordered_key, number), (siftkv_slice){value, sizeof value}));
        if (number % (3 * (uint64_t)SPACING) == 1) {
            put_keys(f->db, ordered_key, number + 99, number + 100, 20);
        }
    }
    check_ok(siftkv_flush(f->db));
    check_equal(stats_of(f->db).run_count, 2);
    disk_reset_meters(&f->disk);
    return f;
}

/* Rounded down, for small blocks are read too. */
static uint64_t huge_values_read(fixture *f)
{
    const uint64_t bytes = disk_meter(&f->disk, TABLE_FILE, READ_BYTES);
    disk_reset_meters(&f->disk);
    return bytes / HUGE_SIZE;
}

static void a_cursor_reads_only_the_huge_values_that_it_reaches(void **state)
{
    fixture *const f = open_store_with_huge_values(state);
    uint64_t reached_total = 0;
    for (uint64_t start = 2 * (uint64_t)STEPS; start < END - 2 * STEPS; start += 13) {
        for (int is_forward = 0; is_forward < 2; is_forward++) {
            siftkv_cursor *cursor = NULL;
            check_ok(siftkv_cursor_open(f->db, NULL, NULL, &cursor));
            check_ok(siftkv_cursor_seek(cursor, KEY(ordered_key, start)));
            uint64_t reached_count = 0;
            uint64_t number = start - is_forward;
            for (uint64_t step = 0; step < STEPS; step++) {
                do {
                    number += is_forward ? 1 : -1;
                } while (number % 2 == 1 && number % SPACING != 1);
                siftkv_slice key;
                siftkv_slice value;
                check_ok(
                    (is_forward ? siftkv_cursor_next : siftkv_cursor_prev)(cursor, &key, &value));
                check_bytes(key, KEY(ordered_key, number));
                reached_count += value.size == HUGE_SIZE;
            }
            siftkv_cursor_close(cursor);
            /* The index shows only how the huge entry's key starts. So it might be just below the
             * next number, where a cursor that goes backward cannot rule it out. */
            const bool is_adjacent = !is_forward && number % SPACING == 2;
            check_range(huge_values_read(f), reached_count, reached_count + is_adjacent);
            reached_total += reached_count;
        }
    }
    check(reached_total >= HUGE_COUNT);
}

/* Read-only and beside the writer, which would compact as it closes. */
static siftkv *open_reader_with(fixture *f, siftkv_access access)
{
    siftkv_options options = f->options;
    options.read_only = true;
    options.access = access;
    siftkv *reader = NULL;
    check_ok(try_open(f, &f->path, &options, &reader));
    return reader;
}

static void an_absent_key_never_reads_a_huge_value(void **state)
{
    fixture *const f = open_store_with_huge_values(state);
    for (int is_direct = 0; is_direct < 2; is_direct++) {
        siftkv *const reader =
            open_reader_with(f, is_direct ? SIFTKV_ACCESS_DIRECT : SIFTKV_ACCESS_PREAD);
        check_ok(siftkv_use_filters(reader, false));
        for (uint64_t number = 3; number < END; number += SPACING) {
            const siftkv_slice keys[] = {KEY(ordered_key, number), KEY(ordered_key, number + 196)};
            bool found[2];
            check(!has(reader, keys[0]) && !has(reader, keys[1]));
            check_ok(siftkv_has_many(reader, keys, 2, found));
            check(!found[0] && !found[1]);
            check_equal(huge_values_read(f), 0);
        }
        check_ok(siftkv_close(reader));
    }
}

static int64_t held_bytes, peak_bytes;

static void *counted_reallocate(void *memory, size_t size)
{
    held_bytes -= (int64_t)malloc_usable_size(memory);
    memory = siftkv_system_allocator.reallocate(memory, size);
    held_bytes += (int64_t)malloc_usable_size(memory);
    peak_bytes = held_bytes > peak_bytes ? held_bytes : peak_bytes;
    return memory;
}

static void counted_release(void *memory)
{
    held_bytes -= (int64_t)malloc_usable_size(memory);
    siftkv_system_allocator.release(memory);
}

static void a_direct_batch_holds_one_huge_value_at_a_time(void **state)
{
    fixture *const f = open_store_with_huge_values(state);
    siftkv *const reader = open_reader_with(f, SIFTKV_ACCESS_DIRECT);
    numbered_key bytes[HUGE_COUNT];
    siftkv_slice keys[HUGE_COUNT];
    bool found[HUGE_COUNT];
    for (size_t i = 0; i < HUGE_COUNT; i++) {
        bytes[i] = ordered_key(i * SPACING + 1);
        keys[i] = (siftkv_slice){&bytes[i], sizeof bytes[i]};
    }
    const uint64_t cache_bytes = stats_of(reader).cache_bytes;
    static struct allocator counted;
    counted = siftkv_system_allocator;
    counted.reallocate = counted_reallocate;
    counted.release = counted_release;
    siftkv_allocator = &counted;
    check_ok(siftkv_has_many(reader, keys, HUGE_COUNT, found));
    siftkv_allocator = &siftkv_system_allocator;
    check(!memchr(found, false, HUGE_COUNT));
    check_equal(huge_values_read(f), HUGE_COUNT);
    check_range(peak_bytes, HUGE_SIZE, 2.5 * HUGE_SIZE); /* an aligned copy too */
    check_equal(stats_of(reader).cache_bytes, cache_bytes);
    check_ok(siftkv_close(reader));
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_cursor_reads_only_the_huge_values_that_it_reaches),
        STORE_TEST(an_absent_key_never_reads_a_huge_value),
        STORE_TEST(a_direct_batch_holds_one_huge_value_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
