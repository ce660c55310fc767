/* The cache of blocks, counted in reads and in bytes. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "sst/base/memory.h"
#include "tests/store/fixture.h"

/* About 5 MB in 1,600 blocks. With ordered keys, the first HOT lie in a fortieth of them. */
enum { STORED = 40000, VALUE_SIZE = 100, HOT = 1000, GROUP = 50 };
enum { SMALL_BUDGET = 512 * KIB, LARGE_BUDGET = 64 * MIB };

static fixture *open_loaded_store(void **state, size_t cache_bytes)
{
    fixture *const f = *state;
    f->options.cache_bytes = cache_bytes;
    open_store(f);
    load_keys(f->db, ordered_key, 0, STORED, VALUE_SIZE);
    check_ok(siftkv_preload(f->db));
    return f;
}

/* Each reads the keys numbered [first, end) in its own way. */
typedef void (*read_fn)(siftkv *db, uint64_t first, uint64_t end);

static void read_by_get(siftkv *db, uint64_t first, uint64_t end)
{
    check_keys(db, ordered_key, first, end, VALUE_SIZE);
}

static void read_by_batch(siftkv *db, uint64_t first, uint64_t end)
{
    for (; first < end; first += GROUP) {
        numbered_key bytes[GROUP];
        siftkv_slice keys[GROUP];
        bool found[GROUP];
        for (size_t i = 0; i < GROUP; i++) {
            bytes[i] = ordered_key(first + i);
            keys[i] = (siftkv_slice){&bytes[i], sizeof bytes[i]};
        }
        check_ok(siftkv_has_many(db, keys, GROUP, found));
        check(!memchr(found, false, GROUP));
    }
}

static void read_by_short_scans(siftkv *db, uint64_t first, uint64_t end)
{
    for (; first < end; first += GROUP) {
        siftkv_cursor *cursor = NULL;
        check_ok(siftkv_cursor_open(db, NULL, NULL, &cursor));
        check_ok(siftkv_cursor_seek(cursor, KEY(ordered_key, first)));
        for (size_t i = 0; i < GROUP; i++) {
            siftkv_slice key;
            check_ok(siftkv_cursor_next(cursor, &key, NULL));
            check_bytes(key, KEY(ordered_key, first + i));
        }
        siftkv_cursor_close(cursor);
    }
}

static const read_fn ways_to_read[] = {read_by_get, read_by_batch, read_by_short_scans};

static uint64_t count_reads(fixture *f, read_fn read_keys, uint64_t first, uint64_t end)
{
    disk_reset_meters(&f->disk);
    read_keys(f->db, first, end);
    return disk_meter(&f->disk, TABLE_FILE, READS);
}

static void a_block_is_read_once_whoever_needs_it(void **state)
{
    fixture *const f = open_loaded_store(state, LARGE_BUDGET);
    for (size_t i = 0; i < 2 * COUNT_OF(ways_to_read); i++) {
        f->options.access = i % 2 ? SIFTKV_ACCESS_DIRECT : SIFTKV_ACCESS_PREAD;
        reopen_store(f);
        check_ok(siftkv_preload(f->db));
        check(count_reads(f, ways_to_read[i / 2], 0, HOT) > 0);
        const siftkv_stats before = stats_of(f->db);
        for (size_t j = 0; j < COUNT_OF(ways_to_read); j++) {
            check_equal(count_reads(f, ways_to_read[j], 0, HOT), 0);
        }
        const siftkv_stats after = stats_of(f->db);
        check_equal(after.block_reads - before.block_reads, 2 * HOT); /* cursors count neither */
        check_equal(after.cache_hits - before.cache_hits, 2 * HOT);
    }
}

static void there_is_no_cache_without_a_budget_or_for_mapped_files(void **state)
{
    fixture *const f = open_loaded_store(state, 0);
    const size_t budgets[] = {0, 1, 10000, LARGE_BUDGET};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        f->options.cache_bytes = budgets[i];
        f->options.access = budgets[i] == LARGE_BUDGET ? SIFTKV_ACCESS_MMAP : SIFTKV_ACCESS_PREAD;
        reopen_store(f);
        read_by_get(f->db, 0, HOT);
        check_equal(stats_of(f->db).cache_bytes, 0);
        check_equal(stats_of(f->db).cache_hits, 0);
    }
}

static int64_t held_bytes;
static bool refuses_pages;

static void *counted_map_pages(size_t size, page_use use)
{
    held_bytes += refuses_pages ? 0 : (int64_t)size;
    return refuses_pages ? NULL : siftkv_system_allocator.map_pages(size, use);
}

static void counted_unmap_pages(void *pages, size_t size)
{
    held_bytes -= (int64_t)size;
    siftkv_system_allocator.unmap_pages(pages, size);
}

/* Its memory is the system's, so it may be swapped in at any time. */
static void count_pages(void)
{
    static struct allocator counted;
    counted = siftkv_system_allocator;
    counted.map_pages = counted_map_pages;
    counted.unmap_pages = counted_unmap_pages;
    siftkv_allocator = &counted;
    held_bytes = 0;
}

static int64_t pages_after_reading_all(fixture *f, size_t budget)
{
    close_store(f);
    f->options.cache_bytes = budget;
    count_pages();
    open_store(f);
    read_by_batch(f->db, 0, STORED);
    siftkv_allocator = &siftkv_system_allocator;
    return held_bytes;
}

static void all_memory_is_counted_and_within_the_budget(void **state)
{
    fixture *const f = open_loaded_store(state, 0);
    const int64_t other_bytes = pages_after_reading_all(f, 0);
    for (size_t budget = 20000; budget < 4 * (size_t)MIB; budget *= 5) {
        const int64_t bytes = pages_after_reading_all(f, budget) - other_bytes;
        check_equal(stats_of(f->db).cache_bytes, bytes);
        check_range(bytes, (budget < MIB ? 0.4 : 0.95) * budget, budget);
    }
}

static void memory_is_taken_only_as_it_is_used(void **state)
{
    fixture *const f = open_loaded_store(state, LARGE_BUDGET);
    check_at_most(stats_of(f->db).cache_bytes, LARGE_BUDGET / 60.0);
    read_by_batch(f->db, 0, STORED);
    const siftkv_stats stats = stats_of(f->db);
    check_range(stats.cache_bytes, stats.disk_bytes, 1.1 * stats.disk_bytes + 3 * MIB);
    f->options.cache_bytes = SIZE_MAX;
    reopen_store(f);
    read_by_get(f->db, 0, HOT);
    check_equal(count_reads(f, read_by_get, 0, HOT), 0);
}

static void a_cache_that_gets_no_memory_fails_no_lookup(void **state)
{
    fixture *const f = open_loaded_store(state, LARGE_BUDGET);
    count_pages();
    refuses_pages = true;
    const uint64_t reads = count_reads(f, read_by_get, 0, HOT);
    refuses_pages = false;
    siftkv_allocator = &siftkv_system_allocator;
    check_equal(reads, HOT);
    read_by_get(f->db, 0, HOT);
    check_equal(count_reads(f, read_by_get, 0, HOT), 0);
}

static void long_scans_leave_the_cache_alone(void **state)
{
    fixture *const f = open_loaded_store(state, SMALL_BUDGET);
    read_by_get(f->db, STORED / 2, STORED / 2 + HOT);
    const uint64_t bytes = stats_of(f->db).cache_bytes;
    for (int i = 0; i < 3; i++) {
        check_equal(count_keys(f->db), STORED);
    }
    check_at_most(stats_of(f->db).cache_bytes - bytes, 32 * KIB);
    check_equal(count_reads(f, read_by_get, STORED / 2, STORED / 2 + HOT), 0);
}

/* No block has as many as this, so each key read is in a block of its own. */
enum { KEYS_APART = 40 };

/* Reads one key in every `step`, twice so that each is a hit at least once, and returns how many
 * blocks the first pass had to read. */
static uint64_t read_scattered(fixture *f, uint64_t first, uint64_t end, uint64_t step)
{
    uint64_t reads = 0;
    for (uint64_t number = first; number < end; number += step) {
        reads += count_reads(f, read_by_get, number, number + 1);
        read_by_get(f->db, number, number + 1);
    }
    return reads;
}

/* Replaces every table, and moves the boundaries of the blocks. */
static void rewrite_store(fixture *f, size_t round)
{
    delete_keys(f->db, ordered_key, 0, 7 * (round + 1));
    check_ok(siftkv_compact(f->db));
    check_ok(siftkv_preload(f->db));
}

static void hot_keys_stay_through_compactions_and_bring_no_others(void **state)
{
    enum { STEP = 10 * KEYS_APART };
    fixture *const f = open_loaded_store(state, 4 * (size_t)MIB);
    for (size_t i = 0; i < COUNT_OF(ways_to_read); i++) {
        reopen_store(f);
        read_scattered(f, STEP, STORED, STEP);
        ways_to_read[i](f->db, HOT, 2 * HOT);
        ways_to_read[i](f->db, HOT, 2 * HOT);
        const uint64_t bytes = stats_of(f->db).cache_bytes;
        for (size_t round = 0; round < 4; round++) {
            rewrite_store(f, round);
        }
        check_at_most(stats_of(f->db).cache_bytes, bytes + 256 * (uint64_t)KIB);
        check_equal(read_scattered(f, STEP, STORED, STEP), 0);
        check_equal(count_reads(f, ways_to_read[i], HOT, 2 * HOT), 0);
    }
}

static uint64_t reads_of_flushed_keys(fixture *f, uint64_t first)
{
    put_keys(f->db, ordered_key, first, first + HOT, VALUE_SIZE);
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_preload(f->db));
    return count_reads(f, read_by_get, first, first + HOT);
}

static void only_a_cache_that_holds_most_of_the_store_takes_new_runs(void **state)
{
    fixture *const f = open_loaded_store(state, LARGE_BUDGET);
    read_by_batch(f->db, 0, STORED / 4);
    check(reads_of_flushed_keys(f, STORED) > 0);
    read_by_batch(f->db, 0, 3 * STORED / 4);
    check_equal(reads_of_flushed_keys(f, STORED + HOT), 0);
    rewrite_store(f, 0);
    check_equal(count_reads(f, read_by_batch, HOT, STORED + 2 * HOT), 0);
}

static void a_snapshot_keeps_its_blocks_while_there_is_room(void **state)
{
    fixture *const f = open_loaded_store(state, LARGE_BUDGET);
    read_by_get(f->db, HOT, 2 * HOT);
    siftkv *snapshot = NULL;
    check_ok(siftkv_snapshot(f->db, &snapshot));
    rewrite_store(f, 0);
    disk_reset_meters(&f->disk);
    read_by_get(snapshot, HOT, 2 * HOT);
    check_equal(disk_meter(&f->disk, TABLE_FILE, READS), 0);
    check_ok(siftkv_close(snapshot));
}

/* The snapshot stands for any reader that is slow to let the old tables go. */
static void a_full_cache_keeps_its_hot_keys_beside_a_snapshot(void **state)
{
    enum { STEP = 10 * KEYS_APART };
    fixture *const f = open_loaded_store(state, SMALL_BUDGET);
    read_scattered(f, STEP, STORED, STEP);
    for (uint64_t number = STEP / 2; number < STORED; number += STEP) { /* cold, and they fill it */
        read_by_get(f->db, number, number + 1);
    }
    check(stats_of(f->db).cache_bytes > 0.9 * SMALL_BUDGET);
    siftkv *snapshot = NULL;
    check_ok(siftkv_snapshot(f->db, &snapshot));
    rewrite_store(f, 0);
    check_equal(read_scattered(f, STEP, STORED, STEP), 0);
    check_ok(siftkv_close(snapshot));
}

/* In every segment, the blocks that stay lie among three times as many that go. */
static void dropping_a_table_leaves_the_blocks_of_others(void **state)
{
    enum { STEP = 25 * KEYS_APART };
    fixture *const f = open_loaded_store(state, SMALL_BUDGET);
    load_keys(f->db, ordered_key, STORED, 2 * STORED, VALUE_SIZE);
    check_ok(siftkv_preload(f->db));
    enum { END = 25 * STEP };
    for (uint64_t number = 0; number < END; number += STEP) {
        read_scattered(f, number, number + 1, 1);
        read_scattered(f, STORED + number, STORED + number + 3 * KEYS_APART, KEYS_APART);
    }
    const siftkv_slice from = KEY(ordered_key, STORED);
    check_ok(siftkv_delete_range(f->db, &from, NULL));
    check_ok(siftkv_wait_idle(f->db));
    check_equal(stats_of(f->db).file_count, 1);
    check_equal(read_scattered(f, 0, END, STEP), 0);
    /* The holes take as many blocks again, and nothing is evicted for them. */
    check_equal(read_scattered(f, END, END + 75 * KEYS_APART, KEYS_APART), 75);
    check_equal(read_scattered(f, END, END + 75 * KEYS_APART, KEYS_APART), 0);
    check_equal(read_scattered(f, 0, END, STEP), 0);
}

static void a_full_cache_takes_only_blocks_that_come_back(void **state)
{
    fixture *const f = open_loaded_store(state, SMALL_BUDGET);
    read_by_get(f->db, 0, HOT);
    for (uint64_t number = HOT; number < STORED; number += KEYS_APART) {
        read_by_get(f->db, number, number + 1);
    }
    check_equal(count_reads(f, read_by_get, 0, HOT), 0);

    check(count_reads(f, read_by_get, STORED - HOT, STORED) > 0);
    check_equal(count_reads(f, read_by_get, STORED - HOT, STORED), 0);
}

static void the_memory_of_a_retired_table_comes_back(void **state)
{
    fixture *const f = open_loaded_store(state, LARGE_BUDGET);
    const uint64_t empty_bytes = stats_of(f->db).cache_bytes;
    read_by_batch(f->db, 0, STORED);
    check(stats_of(f->db).cache_bytes > empty_bytes + 4 * (uint64_t)MIB);
    const uint64_t full_bytes = stats_of(f->db).cache_bytes;
    for (int i = 0; i < 3; i++) {
        put_keys(f->db, ordered_key, 0, STORED, VALUE_SIZE + 1);
        check_ok(siftkv_compact(f->db));
        check_at_most(stats_of(f->db).cache_bytes, full_bytes + 2 * (uint64_t)MIB);
    }
    check_keys(f->db, ordered_key, 0, STORED, VALUE_SIZE + 1);
    check_ok(siftkv_delete_range(f->db, NULL, NULL));
    check_ok(siftkv_wait_idle(f->db));
    check_equal(stats_of(f->db).cache_bytes, empty_bytes);
}

static void a_cursor_keeps_its_block_while_the_cache_turns_over(void **state)
{
    fixture *const f = open_loaded_store(state, SMALL_BUDGET);
    siftkv_buffer expected = {0};
    check_ok(siftkv_get(f->db, KEY(ordered_key, 0), &expected));
    siftkv_cursor *cursor = NULL;
    siftkv_slice value;
    check_ok(siftkv_cursor_open(f->db, NULL, NULL, &cursor));
    disk_reset_meters(&f->disk);
    check_ok(siftkv_cursor_next(cursor, NULL, &value));
    check_equal(disk_meter(&f->disk, TABLE_FILE, READS), 0);
    read_by_get(f->db, 0, STORED);
    check_equal(count_reads(f, read_by_get, STORED - HOT, STORED), 0);
    check_bytes(value, slice_of(&expected));
    siftkv_cursor_close(cursor);
    siftkv_buffer_free(&expected);
}

static void damage_first_block(void *context, const siftkv_file_info *file)
{
    const path_name path = path_in(context, file->name);
    const int descriptor = open(path.text, O_WRONLY | O_CLOEXEC);
    check_equal(pwrite(descriptor, "damage", 6, 100), 6);
    close(descriptor);
}

static void damage_is_never_cached_and_never_hidden_from_verify(void **state)
{
    fixture *const f = open_loaded_store(state, LARGE_BUDGET);
    read_by_get(f->db, 0, 1);
    check_ok(siftkv_list_files(f->db, damage_first_block, &f->path));
    read_by_get(f->db, 0, 1);
    check_status(SIFTKV_CORRUPT, siftkv_verify_in(&f->disk.fs, f->path.text, NULL, NULL, NULL));
    reopen_store(f);
    for (int i = 0; i < 3; i++) {
        check_status(SIFTKV_CORRUPT, siftkv_has(f->db, KEY(ordered_key, 0), &(bool){false}));
    }
}

/* ---- Threads ---- */

enum { READER_COUNT = 3, CHURNED = 4000 };

typedef struct {
    siftkv *db;
    atomic_bool is_over;
    _Atomic uint64_t started_count, round_count;
    pthread_t threads[READER_COUNT];
} crowd;

static void *read_at_random(void *context)
{
    crowd *const readers = context;
    uint64_t random = test_seed() + readers->started_count++;
    while (!readers->is_over) {
        const uint64_t first = random_below(&random, CHURNED - GROUP);
        ways_to_read[random_below(&random, COUNT_OF(ways_to_read))](readers->db, first,
                                                                    first + GROUP);
        readers->round_count++;
    }
    return NULL;
}

static void start_readers(crowd *readers)
{
    for (size_t i = 0; i < READER_COUNT; i++) {
        check_equal(pthread_create(&readers->threads[i], NULL, read_at_random, readers), 0);
    }
}

static void stop_readers(crowd *readers)
{
    readers->is_over = true;
    for (size_t i = 0; i < READER_COUNT; i++) {
        pthread_join(readers->threads[i], NULL);
    }
}

static void readers_get_right_answers_while_segments_and_tables_go(void **state)
{
    enum { BUDGET = 128 * KIB };
    fixture *const f = *state;
    f->options.cache_bytes = BUDGET;
    open_store(f);
    load_keys(f->db, ordered_key, 0, CHURNED, VALUE_SIZE);
    crowd readers = {.db = f->db};
    start_readers(&readers);
    for (uint64_t round = 0; round < 10 || readers.round_count < 3000 * test_rounds(); round++) {
        put_keys(f->db, ordered_key, 0, CHURNED, VALUE_SIZE);
        check_ok(siftkv_compact(f->db));
        check_at_most(stats_of(f->db).cache_bytes, BUDGET);
    }
    stop_readers(&readers);
    check(stats_of(f->db).cache_hits > 0);
}

/* It reads keys that the parent never did. It must not allocate, for AddressSanitizer's own locks
 * are not safe across a fork. */
static void use_cache(void *context)
{
    siftkv *const db = context;
    const uint64_t hits = stats_of(db).cache_hits;
    check_equal(count_found(db, ordered_key, STORED - HOT, STORED), HOT);
    check_range(stats_of(db).cache_hits - hits, HOT / 2.0, HOT);
}

/* The cursors of other threads would keep a child from closing. */
static void use_cache_and_close(void *context)
{
    use_cache(context);
    check_ok(siftkv_close(context));
}

static void a_forked_child_goes_on_with_the_cache(void **state)
{
    fixture *const f = open_loaded_store(state, 128 * (size_t)KIB);
    f->options.read_only = true;
    reopen_store(f);
    check_ok(siftkv_preload(f->db));
    crowd readers = {.db = f->db};
    start_readers(&readers);
    for (int i = 0; i < 10; i++) {
        read_by_get(f->db, 0, CHURNED);
        run_in_child(use_cache, f->db);
    }
    stop_readers(&readers);
    run_in_child(use_cache_and_close, f->db);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_block_is_read_once_whoever_needs_it),
        STORE_TEST(there_is_no_cache_without_a_budget_or_for_mapped_files),
        STORE_TEST(all_memory_is_counted_and_within_the_budget),
        STORE_TEST(memory_is_taken_only_as_it_is_used),
        STORE_TEST(a_cache_that_gets_no_memory_fails_no_lookup),
        STORE_TEST(long_scans_leave_the_cache_alone),
        STORE_TEST(hot_keys_stay_through_compactions_and_bring_no_others),
        STORE_TEST(only_a_cache_that_holds_most_of_the_store_takes_new_runs),
        STORE_TEST(a_snapshot_keeps_its_blocks_while_there_is_room),
        STORE_TEST(a_full_cache_keeps_its_hot_keys_beside_a_snapshot),
        STORE_TEST(dropping_a_table_leaves_the_blocks_of_others),
        STORE_TEST(a_full_cache_takes_only_blocks_that_come_back),
        STORE_TEST(the_memory_of_a_retired_table_comes_back),
        STORE_TEST(a_cursor_keeps_its_block_while_the_cache_turns_over),
        STORE_TEST(damage_is_never_cached_and_never_hidden_from_verify),
        STORE_TEST(readers_get_right_answers_while_segments_and_tables_go),
        STORE_TEST(a_forked_child_goes_on_with_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
