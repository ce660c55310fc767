/* Damages small stores in every way at every place. Each time the store must answer rightly or
 * with SIFTKV_CORRUPT, verify must name the file, and repair must own up to what is gone. */
#include <stdlib.h>
#include <string.h>

#include "tests/reliability/damage.h"
#include "tests/reliability/faults.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"

/* A log that a clean close has synced. The kill keeps that close from merging the runs. */
#define CLOSED_LOG " kill open put delete put close"
#define LAYERED "open batch*4 compact delete*3 flush batch delete flush" CLOSED_LOG
#define CUT_AND_EXPIRING                                                                           \
    "open batch*4 delete-range put-briefly*2 flush tick kill open put-briefly put close"
#define LOADED "open batch load commit delete*2 flush" CLOSED_LOG

static const sample_style tiny = {4096, SMALLEST_VALUE_SIZE, SIFTKV_COMPRESSION_NONE, false};
static const sample_style compressed = {4096, 40, SIFTKV_COMPRESSION_LZ4, false};
static const sample_style format_2 = {1 << 20, SMALLEST_VALUE_SIZE, SIFTKV_COMPRESSION_NONE, true};
static const sample_style many_blocks = {.write_buffer_bytes = 65536, .value_size = 400};

static size_t damage_count;

static void check_and_free(workload *damaged, const char *path, bool names_offset)
{
    check_never_wrong(damaged);
    findings found = verify_on(damaged->disk);
    EXPECT(SIFTKV_CORRUPT, found.status);
    require_finding(&found, file_name_of(path));
    if (names_offset) {
        require_finding(&found, "offset");
    }

    siftkv_slice bytes = {0};
    if (disk_has(damaged->disk, path)) {
        bytes = disk_get(damaged->disk, path);
    }
    check_repair(damaged);
    REQUIRE(!bytes.data || is_set_aside(damaged->disk, bytes), "repair did not keep %s", path);
    workload_free(damaged);
    REQUIRE(faults_live_allocation_count() == 0, "memory leaked");
    damage_count++;
}

static void check_replaced(const workload *sample, const char *path, siftkv_slice bytes)
{
    if (!slices_equal(bytes, disk_get(sample->disk, path))) {
        workload damaged = workload_after_process_death(sample);
        disk_put(damaged.disk, path, bytes);
        check_and_free(&damaged, path, false);
    }
}

typedef void (*damage_fn)(workload *sample, const char *path, size_t stride);

static void damage_each_file(sample_style style, const char *script, damage_fn damage,
                             size_t stride)
{
    static uint64_t sample_count;
    for (size_t round = 0; round < test_rounds(); round++) {
        workload sample = make_sample(test_seed() + sample_count++, style, script);
        path_list files;
        disk_find(sample.disk, STORE_PATH, "", &files);
        for (size_t i = 0; i < files.count; i++) {
            if (disk_get(sample.disk, files.paths[i]).size > 0) {
                damage(&sample, files.paths[i], stride);
            }
        }
        workload_free(&sample);
    }
}

static void flip_bits(workload *sample, const char *path, size_t stride)
{
    size_t size = disk_get(sample->disk, path).size;
    for (size_t offset = random_below(&sample->random, stride); offset < size; offset += stride) {
        unsigned bit = (unsigned)random_below(&sample->random, 8);
        describe_case("%s with bit %u of byte %zu flipped", path, bit, offset);
        workload damaged = workload_after_process_death(sample);
        flip_bit(damaged.disk, path, offset, bit);
        check_and_free(&damaged, path, true);
    }
}

static void cut_short(workload *sample, const char *path, size_t stride)
{
    siftkv_slice whole = disk_get(sample->disk, path);
    for (size_t size = 0; size < whole.size; size += stride) {
        describe_case("%s cut to %zu bytes", path, size);
        check_replaced(sample, path, (siftkv_slice){whole.data, size});
    }
}

static void zero_stretches(workload *sample, const char *path, size_t stride)
{
    siftkv_slice whole = disk_get(sample->disk, path);
    for (size_t start = 0; start < whole.size; start += stride) {
        const size_t left = whole.size - start;
        const size_t sizes[] = {stride < left ? stride : left, left};
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            describe_case("%s with %zu zeros from %zu", path, sizes[i], start);
            char *bytes = copy_of(whole.data, whole.size);
            memset(bytes + start, 0, sizes[i]);
            check_replaced(sample, path, (siftkv_slice){bytes, whole.size});
            free(bytes);
        }
    }
}

static void delete_file(workload *sample, const char *path, size_t stride)
{
    (void)stride;
    describe_case("%s deleted", path);
    workload damaged = workload_after_process_death(sample);
    disk_remove(damaged.disk, path);
    check_and_free(&damaged, path, false);
}

static void swap_with_each_other_file(workload *sample, const char *path, size_t stride)
{
    (void)stride;
    path_list files;
    disk_find(sample->disk, STORE_PATH, "", &files);
    for (size_t i = 0; i < files.count; i++) {
        const char *other = files.paths[i];
        describe_case("%s overwritten by %s", path, other);
        check_replaced(sample, path, disk_get(sample->disk, other));
        if (strcmp(path, other) < 0 && disk_get(sample->disk, other).size > 0) {
            describe_case("%s and %s swapped", path, other);
            workload damaged = workload_after_process_death(sample);
            disk_put(damaged.disk, path, disk_get(sample->disk, other));
            disk_put(damaged.disk, other, disk_get(sample->disk, path));
            /* Without a manifest, verify cannot know what the other file should be. */
            check_and_free(&damaged, strcmp(other, MANIFEST_PATH) == 0 ? other : path, false);
        }
    }
}

static void a_flipped_bit_is_found_in_every_byte(void **state)
{
    (void)state;
    damage_each_file(tiny, LAYERED, flip_bits, 1);
    damage_each_file(compressed, LOADED, flip_bits, 3);
    damage_each_file(many_blocks, "open batch*12 compact batch*4 flush close", flip_bits, 211);
}

static void flip_bits_if_it_has_a_fuse(workload *sample, const char *path, size_t stride)
{
    if (strcmp(path, require_fuse(sample->disk)) == 0) {
        flip_bits(sample, path, stride);
    }
}

static void a_flipped_bit_is_found_in_format_2(void **state)
{
    (void)state;
    damage_each_file(format_2, CUT_AND_EXPIRING, flip_bits, 1);
    damage_each_file(format_2, "open batch*4 ballast compact close", flip_bits_if_it_has_a_fuse,
                     499);
}

static void a_flipped_bit_is_found_in_a_top_index_and_its_pieces_and_loses_nothing(void **state)
{
    (void)state;
    const siftkv_filtering kinds[] = {SIFTKV_FILTER_BLOOM, SIFTKV_FILTER_NONE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *path = NULL;
        workload sample = make_top_index_sample(test_seed(), kinds[i], &path);
        const struct table_info info = footer_of(sample.disk, path);
        const uint64_t end = find_frame(sample.disk, path, FRAME_FILTER).end;
        for (uint64_t offset = info.index_offset + i; offset < end; offset += COUNT_OF(kinds)) {
            describe_case("%s with byte %" PRIu64 " flipped", path, offset);
            workload damaged = workload_after_process_death(&sample);
            flip_bit(damaged.disk, path, offset, (unsigned)random_below(&sample.random, 8));
            disk *const repaired = disk_after_process_death(damaged.disk);
            REQUIRE(repair_on(repaired).counts[SIFTKV_FINDING_MAY_BE_LOST] == 0, "a loss");
            disk_free(repaired);
            check_and_free(&damaged, path, true);
        }
        workload_free(&sample);
    }
}

static void a_file_cut_at_any_length_is_found(void **state)
{
    (void)state;
    damage_each_file(tiny, "open batch*2 flush delete flush" CLOSED_LOG, cut_short, 1);
}

static void zeroed_sectors_are_found(void **state)
{
    (void)state;
    damage_each_file(tiny, LAYERED, zero_stretches, 32);
    damage_each_file(format_2, CUT_AND_EXPIRING, zero_stretches, 32);
    damage_each_file(many_blocks, "open batch*12 flush put close", zero_stretches, 512);
}

static void a_deleted_file_is_found(void **state)
{
    (void)state;
    damage_each_file(tiny, LAYERED, delete_file, 1);
    damage_each_file(tiny, "open batch flush put sync", delete_file, 1);
    damage_each_file(tiny, "open put close", delete_file, 1);
}

static void swapped_files_are_found(void **state)
{
    (void)state;
    damage_each_file(tiny, LAYERED, swap_with_each_other_file, 1);
}

/* Each entry fills a block, and all blocks have one size. */
static void flush_equal_blocks(workload *store)
{
    for (size_t key = 1; key <= 3; key++) {
        char storage[VALUE_CAPACITY];
        uint32_t version = make_version(++store->write_count, 3000);
        store->promise.states[0].versions[key] = version;
        MUST(siftkv_put(store->db, key_at(key), value_of(key, version, storage)));
    }
    workload_run(store, "flush");
}

/* As from a disk that writes to the wrong place. */
static void a_sound_block_in_the_wrong_place_is_found(void **state)
{
    (void)state;
    workload store = workload_new(test_seed());
    store.options.write_buffer_bytes = 1 << 16;
    store.options.compression = SIFTKV_COMPRESSION_NONE;
    workload_run(&store, "open");
    flush_equal_blocks(&store);
    flush_equal_blocks(&store);
    workload_run(&store, "kill");

    path_list tables;
    disk_find(store.disk, STORE_PATH, ".table", &tables);
    const char *older = disk_get(store.disk, tables.paths[0]).data;
    siftkv_slice file = disk_get(store.disk, tables.paths[1]);
    size_t size = frame_at(file.data, 0).end;
    REQUIRE(frame_at(file.data, size).end == 2 * size, "the blocks differ in size");
    const void *strays[] = {file.data, older + size};
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        describe_case("a block from another %s", i == 0 ? "offset" : "file");
        char *bytes = copy_of(file.data, file.size);
        memcpy(bytes + size, strays[i], size);
        check_replaced(&store, tables.paths[1], (siftkv_slice){bytes, file.size});
        free(bytes);
    }
    workload_free(&store);
}

/* The twin has the same history and options, so its files differ only in the store they are of. */
static void a_file_of_another_store_is_found(void **state)
{
    (void)state;
    workload sample = make_sample(test_seed(), tiny, LAYERED);
    workload twin = make_sample(test_seed(), tiny, LAYERED);
    path_list files;
    disk_find(twin.disk, STORE_PATH, "", &files);
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.paths[i];
        describe_case("%s taken from another store", path);
        workload damaged = workload_after_process_death(&sample);
        disk_put(damaged.disk, path, disk_get(twin.disk, path));
        check_never_wrong(&damaged);
        if (disk_get(twin.disk, path).size > 0) {
            EXPECT(SIFTKV_CORRUPT, verify_on(damaged.disk).status);
        }
        check_repair(&damaged);
        workload_free(&damaged);
        damage_count++;
    }
    workload_free(&sample);
    workload_free(&twin);
}

typedef struct {
    siftkv_slice manifests[256];
    size_t count;
} manifest_history;

static void put_back_each_older_manifest(workload *running, const char *word)
{
    enum { MANIFESTS_TRIED = 4 };
    manifest_history *history = running->context;
    siftkv_slice present = disk_get(running->disk, MANIFEST_PATH);
    if (history->count == 0 || !slices_equal(present, history->manifests[history->count - 1])) {
        REQUIRE(history->count < COUNT_OF(history->manifests), "too many manifests");
        present.data = copy_of(present.data, present.size);
        history->manifests[history->count++] = present;
    }
    for (size_t age = 1; age < history->count && age <= MANIFESTS_TRIED; age++) {
        describe_case("manifest %zu of %zu put back after \"%s\"", history->count - age,
                      history->count, word);
        workload damaged = workload_after_process_death(running);
        disk_put(damaged.disk, MANIFEST_PATH, history->manifests[history->count - 1 - age]);
        check_never_wrong(&damaged);
        check_repair(&damaged);
        workload_free(&damaged);
        damage_count++;
    }
}

static void an_older_manifest_never_hides_later_writes(void **state)
{
    (void)state;
    for (size_t round = 0; round < 2 * test_rounds(); round++) {
        manifest_history history = {0};
        workload running = workload_new(test_seed() + round);
        running.options.sync_writes = true;
        running.after_step = put_back_each_older_manifest;
        running.context = &history;
        workload_run(&running,
                     "open put reopen batch*5 flush-step delete flush load commit put "
                     "load-replacing commit batch delete-range tick compact delete close");
        workload_free(&running);
        for (size_t i = 0; i < history.count; i++) {
            free((void *)history.manifests[i].data);
        }
    }
}

/* After a crash, only a later record can show that an earlier one had been synced. So damage to
 * the last record looks like a torn write, and costs that record alone. */
static void damage_to_a_synced_record_is_not_taken_for_a_torn_tail(void **state)
{
    (void)state;
    workload running = workload_new(test_seed());
    running.options.write_buffer_bytes = 65536;
    running.options.sync_writes = true;
    workload_choose_format(&running, false); /* a first expiry would start a new log */
    running.largest_value_size = 24;
    workload_run(&running, "open put batch delete put");
    path_list logs;
    disk_find(running.disk, STORE_PATH, ".wal", &logs);
    REQUIRE(logs.count == 1, "there are %zu logs", logs.count);
    const char *log = logs.paths[0];
    size_t last_record = disk_get(running.disk, log).size;
    contents before_last = *promise_present(&running.promise);
    workload_run(&running, "put");
    workload sample = workload_after_power_cut(&running, NULL);
    workload_free(&running);

    for (size_t offset = 0; offset < disk_get(sample.disk, log).size; offset++) {
        describe_case("the log of a crashed store with a bit of byte %zu flipped", offset);
        workload damaged = workload_after_process_death(&sample);
        flip_bit(damaged.disk, log, offset, offset % 8);
        if (offset < last_record) {
            check_and_free(&damaged, log, true);
        } else {
            contents held = contents_on(damaged.disk);
            REQUIRE(contents_equal(&held, &before_last), "more than the last record is lost");
            workload_free(&damaged);
        }
    }
    workload_free(&sample);
}

int main(void)
{
    faults_watch_memory();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flipped_bit_is_found_in_every_byte),
        cmocka_unit_test(a_flipped_bit_is_found_in_format_2),
        cmocka_unit_test(a_flipped_bit_is_found_in_a_top_index_and_its_pieces_and_loses_nothing),
        cmocka_unit_test(a_file_cut_at_any_length_is_found),
        cmocka_unit_test(zeroed_sectors_are_found),
        cmocka_unit_test(a_deleted_file_is_found),
        cmocka_unit_test(swapped_files_are_found),
        cmocka_unit_test(a_sound_block_in_the_wrong_place_is_found),
        cmocka_unit_test(a_file_of_another_store_is_found),
        cmocka_unit_test(an_older_manifest_never_hides_later_writes),
        cmocka_unit_test(damage_to_a_synced_record_is_not_taken_for_a_torn_tail),
    };
    int failed = RUN_TESTS(tests);
    report_count(damage_count, "damaged stores checked and repaired");
    return failed;
}
