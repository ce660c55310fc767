/* Files whose checksums are right and whose contents are wrong, as a bug or bad memory would leave
 * them. Only verify can find these. */
#include <stdlib.h>

#include "tests/reliability/damage.h"
#include "tests/reliability/faults.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"

typedef struct {
    workload store;
    path_list tables;
    const char *table; /* the first, which has several blocks and a filter */
} sample;

static int set_up(void **state)
{
    static sample made;
    const sample_style style = {1 << 20, 200, SIFTKV_COMPRESSION_NONE, false};
    made.store =
        make_sample(1, style, "open batch*30 compact delete put flush kill open put batch close");
    disk_find(made.store.disk, STORE_PATH, ".table", &made.tables);
    made.table = made.tables.paths[0];
    REQUIRE(made.tables.count == 2 && footer_of(made.store.disk, made.table).block_count > 1,
            "the sample has another shape than these tests need");
    MUST(verify_on(made.store.disk).status);
    *state = &made;
    return 0;
}

static int tear_down(void **state)
{
    workload_free(&((sample *)*state)->store);
    return 0;
}

static void expect_damage(disk *where, const char *path, const char *cause)
{
    describe_case("%s forged, so that: %s", path, cause);
    findings found = verify_on(where);
    EXPECT(SIFTKV_CORRUPT, found.status);
    require_finding(&found, file_name_of(path));
    require_finding(&found, "offset");
    require_finding(&found, cause);
}

static void expect_repair_to_lose_nothing(sample *forged)
{
    contents before = *promise_present(&forged->store.promise);
    check_repair(&forged->store);
    siftkv *db = NULL;
    MUST(open_reader_on(forged->store.disk, STORE_PATH, &db));
    MUST(check_contents(db, &before, SIFTKV_OK));
    MUST(siftkv_close(db));
}

static void a_filter_that_lacks_a_key_is_found_and_rebuilt(void **state)
{
    sample *forged = *state;
    static const uint8_t zeros[BLOCKED_BLOCK_BYTES / 2];
    struct frame filter = find_frame(forged->store.disk, forged->table, FRAME_FILTER);
    forge_bytes(forged->store.disk, forged->table, filter.offset + FRAME_HEADER_SIZE,
                (siftkv_slice){zeros, sizeof zeros});
    expect_damage(forged->store.disk, forged->table, "filter");
    expect_repair_to_lose_nothing(forged);
}

/* Each byte of the count and of the first two records, and then the stub. */
static void a_top_index_that_is_not_that_of_its_index_is_found_and_rebuilt(void **state)
{
    (void)state;
    enum { FORGED_SIZE = 4 + 2 * 24 };
    for (size_t at = 0; at <= FORGED_SIZE; at++) {
        const char *path = NULL;
        sample forged = {.store = make_top_index_sample(1, SIFTKV_FILTER_NONE, &path)};
        const bool is_stub = at == FORGED_SIZE;
        const struct frame frame =
            find_frame(forged.store.disk, path, is_stub ? FRAME_FILTER : FRAME_PADDING);
        const uint8_t byte = ((const uint8_t *)frame.payload.data)[at] ^ 1;
        forge_bytes(forged.store.disk, path, frame.offset + FRAME_HEADER_SIZE + at,
                    (siftkv_slice){&byte, 1});
        expect_damage(forged.store.disk, path, is_stub ? "stub" : "top index");
        expect_repair_to_lose_nothing(&forged);
        workload_free(&forged.store);
    }
}

static const sample_style format_2 = {1 << 20, 4, SIFTKV_COMPRESSION_NONE, true};

static void a_fuse_that_lacks_a_key_is_found_and_rebuilt(void **state)
{
    (void)state;
    static const uint8_t zeros[1024];
    sample forged = {.store = make_sample(1, format_2, "open batch*9 ballast compact close")};
    const char *path = require_fuse(forged.store.disk);
    struct frame filter = find_frame(forged.store.disk, path, FRAME_FILTER);
    forge_bytes(forged.store.disk, path, filter.offset + FRAME_HEADER_SIZE,
                (siftkv_slice){zeros, sizeof zeros});
    expect_damage(forged.store.disk, path, "filter");
    expect_repair_to_lose_nothing(&forged);
    require_fuse(forged.store.disk);
    workload_free(&forged.store);
}

/* Cursors skip a table by its prefixes, and counts and compaction go by its expiries. */
static void wrong_prefixes_and_expiries_are_found(void **state)
{
    (void)state;
    const char *const causes[] = {"filter", "expir", "expir", "expir"};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        sample forged = {.store = make_sample(1, format_2, "open batch*9 compact close")};
        disk_find(forged.store.disk, STORE_PATH, ".table", &forged.tables);
        const char *path = forged.tables.paths[0];
        struct table_info info = footer_of(forged.store.disk, path);
        REQUIRE(info.expiry.earliest_ms + 1 < info.expiry.latest_ms, "too few entries expire");
        info.prefix_size -= i == 0;
        info.expiry.count -= i == 1;
        info.expiry.earliest_ms += i == 2;
        info.expiry.latest_ms -= i == 3;
        forge_table_info(forged.store.disk, path, MANIFEST_PATH, &info);
        expect_damage(forged.store.disk, path, causes[i]);
        expect_repair_to_lose_nothing(&forged);
        workload_free(&forged.store);
    }
}

/* The second block starts with a whole key, which is made lower than those of the first. */
static void keys_out_of_order_are_found(void **state)
{
    sample *forged = *state;
    siftkv_slice file = disk_get(forged->store.disk, forged->table);
    struct frame second = frame_at(file.data, frame_at(file.data, 0).end);
    const char *key = memmem(second.payload.data, second.payload.size, "key-", 4);
    REQUIRE(key, "the second block has no whole key");
    forge_bytes(forged->store.disk, forged->table, (size_t)(key - (const char *)file.data),
                siftkv_text("a"));
    expect_damage(forged->store.disk, forged->table, "order");

    /* Compaction must not pass the disorder on. */
    siftkv *db = NULL;
    MUST(open_on(forged->store.disk, STORE_PATH, &forged->store.options, &db));
    EXPECT(SIFTKV_CORRUPT, siftkv_compact(db));
    siftkv_close(db);
    check_repair(&forged->store);
}

static void wrong_counts_are_found(void **state)
{
    sample *forged = *state;
    struct table_info info = footer_of(forged->store.disk, forged->table);
    info.entry_count++;
    forge_table_info(forged->store.disk, forged->table, MANIFEST_PATH, &info);
    expect_damage(forged->store.disk, forged->table, "count");
    info.entry_count--;
    info.tombstone_count++;
    forge_table_info(forged->store.disk, forged->table, MANIFEST_PATH, &info);
    expect_damage(forged->store.disk, forged->table, "count");
    expect_repair_to_lose_nothing(forged);
}

static void a_key_range_that_leaves_keys_out_is_found(void **state)
{
    sample *forged = *state;
    struct table_info info = footer_of(forged->store.disk, forged->table);
    char *largest = copy_of(info.largest.data, info.largest.size);
    largest[strlen("key-")]--;
    info.largest.data = largest;
    forge_table_info(forged->store.disk, forged->table, MANIFEST_PATH, &info);
    free(largest);
    expect_damage(forged->store.disk, forged->table, "last key");
    check_repair(&forged->store);
}

static void files_of_one_run_that_overlap_are_found(void **state)
{
    (void)state;
    const sample_style style = {.write_buffer_bytes = 512, .value_size = 4};
    workload store = make_sample(1, style, "open batch*20 compact close");
    path_list tables;
    disk_find(store.disk, STORE_PATH, ".table", &tables);
    REQUIRE(tables.count >= 2, "the run has one file");
    struct table_info info = footer_of(store.disk, tables.paths[0]);
    char *largest = copy_of(info.largest.data, info.largest.size);
    largest[0] = 'z';
    info.largest.data = largest;
    forge_table_info(store.disk, tables.paths[0], MANIFEST_PATH, &info);
    free(largest);
    expect_damage(store.disk, MANIFEST_PATH, "malformed");
    workload_free(&store);
}

static void a_log_record_out_of_sequence_is_found(void **state)
{
    sample *forged = *state;
    path_list logs;
    disk_find(forged->store.disk, STORE_PATH, ".wal", &logs);
    struct frame record = find_frame(forged->store.disk, logs.paths[0], FRAME_LOG_RECORD);
    forge_bytes(forged->store.disk, logs.paths[0], record.end + FRAME_HEADER_SIZE,
                (siftkv_slice){record.payload.data, sizeof(uint64_t)});
    expect_damage(forged->store.disk, logs.paths[0], "sequence");
    check_repair(&forged->store);
}

static void every_damaged_file_is_named(void **state)
{
    sample *forged = *state;
    path_list logs;
    disk_find(forged->store.disk, STORE_PATH, ".wal", &logs);
    flip_bit(forged->store.disk, forged->tables.paths[0], 30, 0);
    disk_remove(forged->store.disk, forged->tables.paths[1]);
    flip_bit(forged->store.disk, logs.paths[0], 80, 0);
    findings found = verify_on(forged->store.disk);
    require_finding(&found, file_name_of(forged->tables.paths[0]));
    require_finding(&found, file_name_of(forged->tables.paths[1]));
    require_finding(&found, file_name_of(logs.paths[0]));
}

/* Returns the first failure, or SIFTKV_NOT_FOUND if a lookup or the count disagrees with the scan.
 */
static siftkv_status compare_lookups_with_scan(siftkv *db)
{
    siftkv_cursor *cursor = NULL;
    siftkv_buffer found = {0};
    siftkv_slice key;
    siftkv_slice value;
    uint64_t scanned_count = 0;
    siftkv_status status = siftkv_cursor_open(db, NULL, NULL, &cursor);
    while (status == SIFTKV_OK && (status = siftkv_cursor_next(cursor, &key, &value)) == 0) {
        status = siftkv_get(db, key, &found);
        bool has_prefix = false;
        if (status == SIFTKV_OK) {
            status = siftkv_has_prefix(db, key, &has_prefix);
        }
        if (status == SIFTKV_OK && (!has_prefix || !slices_equal(value, buffer_slice(&found)))) {
            status = SIFTKV_NOT_FOUND;
        }
        scanned_count++;
    }
    uint64_t count = 0;
    if (status == SIFTKV_END && (status = siftkv_count(db, NULL, NULL, &count)) == SIFTKV_OK) {
        status = count == scanned_count ? SIFTKV_OK : SIFTKV_NOT_FOUND;
    }
    siftkv_cursor_close(cursor);
    siftkv_buffer_free(&found);
    return end_is_ok(status);
}

/* A forged value is just another value. But a store that passes verify must agree with itself, and
 * one that does not must be repairable. */
static void check_forged(disk *where, const siftkv_options *options)
{
    siftkv_status verdict = verify_on(where).status;
    siftkv *db = NULL;
    siftkv_status status = open_reader_on(where, STORE_PATH, &db);
    status = status == SIFTKV_OK ? compare_lookups_with_scan(db) : status;
    MUST(siftkv_close(db));
    if (verdict == SIFTKV_NEWER_FORMAT) {
        return;
    }
    if (verdict != SIFTKV_OK) {
        EXPECT(SIFTKV_CORRUPT, verdict);
        MUST(repair_on(where).status);
        findings after = verify_on(where);
        REQUIRE(after.status == SIFTKV_OK, "after a repair, verify says:\n%s", after.text);
    } else {
        MUST(status);
    }
    MUST(open_on(where, STORE_PATH, options, &db));
    MUST(siftkv_put(db, key_at(1), key_at(1)));
    MUST(siftkv_compact(db));
    MUST(compare_lookups_with_scan(db));
    MUST(siftkv_close(db));
    MUST(verify_on(where).status);
}

static void forge_each_payload_byte(workload *store, const char *path)
{
    siftkv_slice file = disk_get(store->disk, path);
    for (struct frame each = {0}; each.end < file.size;) {
        each = frame_at(file.data, each.end);
        for (size_t i = 0; i < each.payload.size; i++) {
            size_t offset = each.offset + FRAME_HEADER_SIZE + i;
            uint8_t byte = ((const uint8_t *)file.data)[offset];
            byte ^= 1U << random_below(&store->random, 8);
            describe_case("%s forged with %u at offset %zu", path, byte, offset);
            disk *copy = disk_after_process_death(store->disk);
            forge_bytes(copy, path, offset, (siftkv_slice){&byte, 1});
            check_forged(copy, &store->options);
            disk_free(copy);
        }
    }
}

static void a_forged_store_that_passes_verify_is_consistent(void **state)
{
    (void)state;
    for (size_t round = 0; round < 2 * test_rounds(); round++) {
        const sample_style style = {
            .write_buffer_bytes = 4096, .value_size = 4, .uses_format_2 = round % 2};
        workload store =
            make_sample(test_seed() + round, style,
                        "open batch*2 compact delete put flush kill open put delete close");
        path_list files;
        disk_find(store.disk, STORE_PATH, "", &files);
        for (size_t i = 0; i < files.count; i++) {
            forge_each_payload_byte(&store, files.paths[i]);
        }
        workload_free(&store);
    }
}

#define SAMPLE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    faults_watch_memory();
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(a_filter_that_lacks_a_key_is_found_and_rebuilt),
        cmocka_unit_test(a_top_index_that_is_not_that_of_its_index_is_found_and_rebuilt),
        cmocka_unit_test(a_fuse_that_lacks_a_key_is_found_and_rebuilt),
        cmocka_unit_test(wrong_prefixes_and_expiries_are_found),
        SAMPLE_TEST(keys_out_of_order_are_found),
        SAMPLE_TEST(wrong_counts_are_found),
        SAMPLE_TEST(a_key_range_that_leaves_keys_out_is_found),
        cmocka_unit_test(files_of_one_run_that_overlap_are_found),
        SAMPLE_TEST(a_log_record_out_of_sequence_is_found),
        SAMPLE_TEST(every_damaged_file_is_named),
        cmocka_unit_test(a_forged_store_that_passes_verify_is_consistent),
    };
    return RUN_TESTS(tests);
}
