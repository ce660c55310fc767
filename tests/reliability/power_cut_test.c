/* Cuts the power, or kills the process, before every call that changes the disk. Each state that
 * this leaves must keep the promise, pass verify, and take more writes. Some are crashed again,
 * at every call of their recovery. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tests/reliability/damage.h"
#include "tests/reliability/faults.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"
#include "tests/reliability/workload.h"

enum {
    REQUIRED_STATE_COUNT = 10000,
    RANDOM_CUTS_AT_EACH_CALL = 3,
    STATES_PER_SECOND_CRASH = 64 /* one state in this many has its recovery crashed too */
};

static hash_set distinct_states, checked_cases;
static size_t crash_point_count, second_crash_count;
static bool parent_is_unlistable;
static uint64_t flags; /* of the workloads that `explore` makes */

/* A crash is caught inside a call of the store, so it is checked once that call has returned. */
typedef struct {
    workload *running;
    uint64_t random;
    bool crashes_once; /* and not again in recovery, as when this run is itself a recovery */
    workload *caught;
    size_t caught_count;
} crash_catcher;

static void crash_everywhere(workload *running, const char *script, bool crashes_once);

static void keep_if_new(crash_catcher *catcher, workload crashed, bool lost_power)
{
    /* The same bytes are a new case once more has been promised, or if some are unsynced. */
    const promise *made = &crashed.promise;
    uint64_t state = disk_hash(crashed.disk);
    uint64_t identity = state + lost_power + 2U * made->store_exists + 4U * made->backup_exists;
    for (size_t key = 0; key < KEY_COUNT; key++) {
        identity = random_next(&identity) + promise_present(made)->versions[key];
    }
    hash_set_add(&distinct_states, state);
    if (!hash_set_add(&checked_cases, identity)) {
        workload_free(&crashed);
        return;
    }
    catcher->caught = resized(catcher->caught, (catcher->caught_count + 1) * sizeof crashed);
    catcher->caught[catcher->caught_count++] = crashed;
}

static void catch_crashes(crash_catcher *catcher)
{
    crash_point_count++;
    keep_if_new(catcher, workload_after_process_death(catcher->running), false);
    keep_if_new(catcher, workload_after_power_cut(catcher->running, NULL), true);
    for (size_t i = 0; i < RANDOM_CUTS_AT_EACH_CALL; i++) {
        keep_if_new(catcher, workload_after_power_cut(catcher->running, &catcher->random), true);
    }
}

/* A cut before a call that only reads leaves what a cut before the next change does. */
static int before_call(void *context, disk_call call, const char *name)
{
    if (parent_is_unlistable && call == CALL_OPEN && strcmp(name, "..") == 0) {
        return EACCES;
    }
    if (call != CALL_OPEN && call != CALL_SIZE && call != CALL_READ && call != CALL_MAP &&
        call != CALL_LIST) {
        catch_crashes(context);
    }
    return 0;
}

static void check_nothing_is_left_over(const workload *recovered)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    MUST(siftkv_read_stats(recovered->db, &stats));
    path_list tables;
    disk_find(recovered->disk, STORE_PATH, ".table", &tables);
    REQUIRE(tables.count == stats.file_count, "%zu sorted files are on disk, and %zu in use",
            tables.count, (size_t)stats.file_count);
}

/* siftkv 1.0 must refuse a store by its manifest, or else be able to read all that is listed.
 * Verify has seen to it that no file holds more than its own label admits. */
static void check_formats(const workload *crashed)
{
    if (!disk_has(crashed->disk, MANIFEST_PATH)) {
        return;
    }
    uint64_t format = format_of(crashed->disk, MANIFEST_PATH);
    REQUIRE(format == FORMAT_1 || crashed->uses_format_2, "the store needlessly left format 1");
    struct view *listed = decode_manifest(crashed->disk, MANIFEST_PATH);
    path_list files;
    disk_find(crashed->disk, STORE_PATH, "", &files);
    for (size_t i = 0; i < files.count; i++) {
        file_kind kind = LOG_FILE;
        uint64_t number = 0;
        if (siftkv_parse_name(file_name_of(files.paths[i]), &kind, &number) &&
            view_lists(listed, kind, number)) {
            REQUIRE(format_of(crashed->disk, files.paths[i]) <= format,
                    "%s is of a later format than the manifest", files.paths[i]);
        }
    }
    siftkv_view_release(listed);
}

static void check_recovery(workload *crashed, uint64_t *random)
{
    uint64_t before = disk_hash(crashed->disk);
    promise_check(&crashed->promise, crashed->disk);
    workload_run(crashed, "verify");
    REQUIRE(disk_hash(crashed->disk) == before, "reading changed the store");
    check_formats(crashed);

    /* The writer must recover just what the reader saw, and make it durable. */
    crashed->promise.count = crashed->promise.returned + 1;
    crashed->promise.backup_path[0] = '\0';
    workload_run(crashed, "open");
    check_nothing_is_left_over(crashed);
    if (random_below(random, 2)) {
        workload_run(crashed, random_below(random, 8) ? "put sync delete" : "read put sync delete");
    }
    promise_check_after_power_cut(&crashed->promise, crashed->disk,
                                  random_below(random, 2) ? random : NULL);
}

static void check_caught_crashes(workload *running, const char *word)
{
    (void)word;
    crash_catcher *catcher = running->context;
    catch_crashes(catcher);
    for (size_t i = 0; i < catcher->caught_count; i++) {
        workload *crashed = &catcher->caught[i];
        if (!catcher->crashes_once &&
            random_below(&catcher->random, STATES_PER_SECOND_CRASH) == 0) {
            workload again = workload_after_process_death(crashed);
            second_crash_count++;
            crash_everywhere(&again, "open batch sync put close", true);
        }
        check_recovery(crashed, &catcher->random);
        workload_free(crashed);
    }
    catcher->caught_count = 0;
}

/* Frees `running`. */
static void crash_everywhere(workload *running, const char *script, bool crashes_once)
{
    crash_catcher catcher = {running, ~running->random, crashes_once, NULL, 0};
    running->after_step = check_caught_crashes;
    running->context = &catcher;
    disk_set_hook(running->disk, before_call, &catcher);
    workload_run(running, script);
    disk_set_hook(running->disk, NULL, NULL);
    workload_free(running);
    free(catcher.caught);
}

/* Runs `setup` whole, kills the process, and crashes `script` everywhere. */
static void explore(const char *setup, const char *script, size_t seed_count)
{
    static uint64_t workload_count;
    for (size_t i = 0; i < seed_count * test_rounds(); i++) {
        describe_case("\"%s\", then \"%s\", workload %zu", setup, script, i);
        workload running = workload_new(test_seed() + workload_count++);
        running.options.flags = flags;
        workload_run(&running, setup);
        workload_run(&running, "kill");
        crash_everywhere(&running, script, false);
        REQUIRE(faults_live_allocation_count() == 0, "memory leaked");
    }
}

static void creation_is_all_or_nothing(void **state)
{
    (void)state;
    explore("", "open put sync close", 4);
}

static void synced_writes_survive_and_batches_stay_whole(void **state)
{
    (void)state;
    explore("", "open put*3 sync batch delete insert sync batch*3 put*2 sync delete close", 4);
}

static void flushes_lose_nothing(void **state)
{
    (void)state;
    explore("", "open batch*3 flush-step put sync batch*2 flush delete*3 flush batch close", 3);
}

static void compactions_lose_nothing_and_bring_nothing_back(void **state)
{
    (void)state;
    explore("open batch*8 compact delete*4 flush batch flush delete*2 flush batch flush put flush",
            "open batch flush compaction-step*3 delete sync idle delete*3 compact close", 3);
}

/* The base is so large that the runs above it are merged among themselves, and stay above it. */
static void merge_above_a_large_run(const char *layers, bool uses_format_2)
{
    for (size_t i = 0; i < 3 * test_rounds(); i++) {
        describe_case("\"%s\" above a large run, workload %zu", layers, i);
        workload running = workload_new(test_seed() + i);
        workload_choose_format(&running, uses_format_2);
        running.options.write_buffer_bytes = 1 << 20;
        running.options.compression = SIFTKV_COMPRESSION_NONE;
        running.smallest_value_size = running.largest_value_size = 20;
        workload_run(&running, "open load fill*9 commit ballast compact");
        workload_run(&running, layers);
        siftkv_stats before = SIFTKV_STATS_INIT;
        MUST(siftkv_read_stats(running.db, &before));
        workload merged = workload_after_process_death(&running);
        workload_run(&merged, "open compaction-step");
        siftkv_stats after = SIFTKV_STATS_INIT;
        MUST(siftkv_read_stats(merged.db, &after));
        REQUIRE(after.run_count > 1 && after.run_count < before.run_count,
                "the first step is not a merge above the oldest run");
        workload_free(&merged);
        crash_everywhere(&running, "compaction-step read idle read close", true);
    }
}

static void deletions_outlive_a_merge_above_the_values_that_they_hide(void **state)
{
    (void)state;
    merge_above_a_large_run("delete*3 flush delete*3 flush", false);
}

/* Runs `setup` in format 1, so that the script is what makes the change. */
static void explore_format_2(const char *setup, const char *script, siftkv_filtering filtering,
                             size_t prefix_size)
{
    for (size_t i = 0; i < test_rounds(); i++) {
        describe_case("\"%s\" in format 1, then \"%s\", workload %zu", setup, script, i);
        workload running = workload_new(test_seed() + i + prefix_size);
        workload_choose_format(&running, false);
        running.options.write_buffer_bytes = 1 << 20;
        workload_run(&running, setup);
        running.uses_format_2 = true;
        running.options.filtering = filtering;
        running.options.prefix_size = prefix_size;
        crash_everywhere(&running, script, false);
    }
}

static void expired_entries_go_on_hiding_older_versions(void **state)
{
    (void)state;
    merge_above_a_large_run("put-briefly*3 flush put-briefly*3 flush put flush tick", true);
    explore_format_2("open load fill*9 commit", "load fill tick*8 commit read close",
                     SIFTKV_FILTER_BLOOM, 0);
}

static void the_manifest_turns_to_format_2_before_any_file_that_it_lists(void **state)
{
    (void)state;
    const siftkv_filtering bloom = SIFTKV_FILTER_BLOOM;
    explore_format_2("open batch", "put-briefly sync flush tick compact close", bloom, 0);
    explore_format_2("open batch close", "open load commit close", bloom, 0);
    explore_format_2("open batch kill", "open delete flush read close", bloom, 6);
    explore_format_2("open batch ballast close", "open compact read close", SIFTKV_FILTER_FUSE, 0);
}

static void tombstones_are_in_the_filters_by_key_and_by_prefix(void **state)
{
    (void)state;
    for (size_t prefix_size = 5; prefix_size <= 6; prefix_size++) {
        explore_format_2("open load fill*9 commit close", "open delete*6 flush read close",
                         SIFTKV_FILTER_BLOOM, prefix_size);
    }
}

static void range_deletes_are_synced_and_all_or_nothing(void **state)
{
    (void)state;
    explore("open load fill commit batch flush",
            "open batch delete-range put follow delete-range compaction-step read close", 3);
}

static void conditional_writes_keep_the_promises_of_plain_ones(void **state)
{
    (void)state;
    explore("open batch*3 flush", "open swap*3 sync tick swap*3 flush swap close", 2);
}

static void loads_are_all_or_nothing(void **state)
{
    (void)state;
    explore("", "open load commit put close", 1);
    explore("open batch*3", "open batch load fill put delete commit put sync load drop close", 2);
    explore("open batch*3", "open batch load-replacing put commit delete sync close", 2);
}

static void backups_appear_whole_or_not_at_all(void **state)
{
    (void)state;
    explore("open batch*4", "open batch backup put follow flush backup-reader close", 4);
}

static void new_directories_are_durable_under_a_parent_that_cannot_be_listed(void **state)
{
    (void)state;
    parent_is_unlistable = true;
    explore("", "open put sync close", 1);
    explore("open batch flush", "follow backup-reader close", 1);
    parent_is_unlistable = false;
}

static void close_syncs_everything(void **state)
{
    (void)state;
    explore("", "open put*2 close open delete put reopen batch*4 close", 3);
}

static void recovery_after_process_death_survives_a_power_cut(void **state)
{
    (void)state;
    explore("open put sync put*2", "open put sync close", 4);
    explore("open batch*5 put", "open put sync close", 4);
    explore("open put close open put", "open close", 4);
}

/* Stands for another thread, which writes while the first waits for the disk. */
static int put_during_sync(void *context, disk_call call, const char *name)
{
    (void)name;
    workload *running = context;
    if (call == CALL_SYNC_FILE) {
        disk_set_hook(running->disk, NULL, NULL);
        workload_run(running, "put");
    }
    return 0;
}

static void a_sync_does_not_vouch_for_a_write_that_came_after_it_began(void **state)
{
    (void)state;
    describe_case("a write during a sync");
    workload running = workload_new(test_seed());
    running.options.write_buffer_bytes = 1 << 16;
    running.options.sync_writes = false;
    workload_choose_format(&running, false); /* a first expiry would start a new log */
    workload_run(&running, "open put");
    disk_set_hook(running.disk, put_during_sync, &running);
    MUST(siftkv_sync(running.db));
    REQUIRE(running.write_count == 2, "the second write was not made");
    workload_run(&running, "sync");
    promise_check_after_power_cut(&running.promise, running.disk, NULL);
    workload_free(&running);
}

static void several_writers_keep_the_promises_of_one(void **state)
{
    (void)state;
    flags = SIFTKV_SHARED;
    explore("", "open put*3 sync batch*3 flush-step put reopen delete-range put close", 2);
    explore("open batch*3", "open any*40 close", 2);
    flags = 0;
}

static void random_workloads_lose_nothing(void **state)
{
    (void)state;
    do {
        explore("", "open any*50 close", 3);
    } while (distinct_states.count < REQUIRED_STATE_COUNT * test_rounds());
}

int main(void)
{
    faults_watch_memory();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(creation_is_all_or_nothing),
        cmocka_unit_test(synced_writes_survive_and_batches_stay_whole),
        cmocka_unit_test(flushes_lose_nothing),
        cmocka_unit_test(compactions_lose_nothing_and_bring_nothing_back),
        cmocka_unit_test(deletions_outlive_a_merge_above_the_values_that_they_hide),
        cmocka_unit_test(expired_entries_go_on_hiding_older_versions),
        cmocka_unit_test(the_manifest_turns_to_format_2_before_any_file_that_it_lists),
        cmocka_unit_test(tombstones_are_in_the_filters_by_key_and_by_prefix),
        cmocka_unit_test(range_deletes_are_synced_and_all_or_nothing),
        cmocka_unit_test(conditional_writes_keep_the_promises_of_plain_ones),
        cmocka_unit_test(loads_are_all_or_nothing),
        cmocka_unit_test(backups_appear_whole_or_not_at_all),
        cmocka_unit_test(new_directories_are_durable_under_a_parent_that_cannot_be_listed),
        cmocka_unit_test(close_syncs_everything),
        cmocka_unit_test(recovery_after_process_death_survives_a_power_cut),
        cmocka_unit_test(a_sync_does_not_vouch_for_a_write_that_came_after_it_began),
        cmocka_unit_test(random_workloads_lose_nothing),
        cmocka_unit_test(several_writers_keep_the_promises_of_one),
    };
    int failed = RUN_TESTS(tests);
    print_message("%zu crash points; %zu states were crashed again in recovery\n",
                  crash_point_count, second_crash_count);
    report_count(distinct_states.count, "distinct crash states recovered");
    hash_set_free(&distinct_states);
    hash_set_free(&checked_cases);
    return failed;
}
