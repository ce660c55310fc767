/* Fails the Nth I/O call or allocation of each scenario, for every N, once and from then on. */
#include <errno.h>
#include <string.h>

#include "tests/reliability/damage.h"
#include "tests/reliability/faults.h"
#include "tests/reliability/harness.h"
#include "tests/reliability/workload.h"

enum { REQUIRED_FAULT_COUNT = 10000 };

static size_t fault_counts[FAULT_KIND_COUNT], fault_count;
static uint64_t flags; /* of the workloads that `explore` makes */

/* Whatever failed, nothing acknowledged is lost, even if the power goes next, and once the fault
 * has passed the store takes writes again. */
static void check_aftermath(workload *hurt)
{
    hurt->tolerated = SIFTKV_OK;
    REQUIRE(disk_open_count(hurt->disk) == 0, "descriptors leaked");
    REQUIRE(faults_live_allocation_count() == 0, "memory leaked");
    promise_check_after_power_cut(&hurt->promise, hurt->disk, &hurt->random);
    hurt->promise.backup_path[0] = '\0';
    workload_run(hurt, "open put sync");
    promise_check_after_power_cut(&hurt->promise, hurt->disk, NULL);
}

/* Reading needs no room, so a full disk must not disturb it. */
static void read_on_a_full_disk(workload *hurt, const char *word)
{
    (void)word;
    if (hurt->failure_count > 0) {
        hurt->after_step = NULL;
        if (hurt->db) {
            MUST(check_contents(hurt->db, promise_present(&hurt->promise), SIFTKV_OK));
        }
        promise seen_by_reader = hurt->promise;
        promise_check(&seen_by_reader, hurt->disk);
    }
}

/* Returns false if the script ended before the fault. */
static bool run_with_fault(const workload *prepared, const char *script, fault_plan plan)
{
    workload hurt = workload_after_process_death(prepared);
    hurt.tolerated = fault_status(plan.kind);
    if (hurt.tolerated == SIFTKV_NO_SPACE && plan.lasting) {
        hurt.after_step = read_on_a_full_disk;
    }
    faults_begin(hurt.disk, plan);
    workload_run(&hurt, script);
    bool reached = faults_end(hurt.disk);
    hurt.after_step = NULL;
    check_aftermath(&hurt);
    workload_free(&hurt);
    return reached;
}

static void fail_every_call(const workload *prepared, const char *script, fault_plan plan)
{
    for (plan.spared = 0;; plan.spared++) {
        describe_case("\"%s\", %s %s call %zu", script, fault_name(plan.kind),
                      plan.lasting ? "from" : "at", plan.spared + 1);
        if (!run_with_fault(prepared, script, plan)) {
            return;
        }
        fault_counts[plan.kind]++;
        fault_count++;
    }
}

/* Runs `setup` without faults and kills the process. Then `script` meets each fault. */
static void explore(const char *setup, const char *script)
{
    static uint64_t workload_count;
    for (size_t round = 0; round < test_rounds(); round++) {
        for (fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
            for (int lasting = 0; lasting < 2; lasting++) {
                workload prepared = workload_new(test_seed() + workload_count++);
                prepared.options.flags = flags;
                workload_run(&prepared, setup);
                workload_run(&prepared, "kill");
                fail_every_call(&prepared, script, (fault_plan){kind, 0, lasting});
                workload_free(&prepared);
            }
        }
    }
}

#define SEVERAL_RUNS "open batch*5 compact delete*3 flush batch flush "

static void a_failed_creation_can_be_tried_again(void **state)
{
    (void)state;
    explore("", "open put sync close");
}

static void a_failed_write_is_whole_or_absent(void **state)
{
    (void)state;
    explore("open batch close", "open put sync batch insert delete sync put batch*2 put close");
}

static void a_failed_recovery_loses_nothing(void **state)
{
    (void)state;
    explore("open batch*3 sync batch*2 put", "open put sync close");
}

static int refuse_tables(void *context, disk_call call, const char *name)
{
    (void)context;
    return call == CALL_CREATE && strstr(name, ".table") ? EIO : 0;
}

static void a_close_that_fails_still_syncs_the_log(void **state)
{
    (void)state;
    describe_case("the flush of a close fails");
    workload hurt = workload_new(test_seed());
    workload_choose_format(&hurt, false);
    hurt.options.sync_writes = false;
    hurt.options.write_buffer_bytes = 1024;
    hurt.largest_value_size = 24;
    workload_run(&hurt, "open");
    for (path_list logs = {0}; logs.count < 2; disk_find(hurt.disk, STORE_PATH, ".wal", &logs)) {
        workload_run(&hurt, "put");
    }
    hurt.tolerated = SIFTKV_IO_ERROR;
    disk_set_hook(hurt.disk, refuse_tables, NULL);
    workload_run(&hurt, "close");
    REQUIRE(hurt.failure_count == 1, "the close did not fail");
    promise_synced(&hurt.promise);
    promise_check_after_power_cut(&hurt.promise, hurt.disk, NULL);
    workload_free(&hurt);
}

static void a_failed_flush_loses_nothing(void **state)
{
    (void)state;
    explore("open put close", "open batch*2 flush-step delete flush put sync close");
}

static void a_failed_compaction_loses_nothing(void **state)
{
    (void)state;
    explore(SEVERAL_RUNS, "open delete compact put sync close");
    explore(SEVERAL_RUNS "delete flush batch flush", "open idle put close");
}

static void a_failed_load_is_whole_or_absent(void **state)
{
    (void)state;
    explore("open batch close", "open load fill put commit delete sync close");
    explore("open batch flush put close", "open load-replacing commit put sync close");
}

static void a_failed_range_delete_is_whole_or_absent(void **state)
{
    (void)state;
    explore("open batch*3 flush close", "open put delete-range put sync close");
}

static void a_failed_check_of_an_expectation_is_no_conflict(void **state)
{
    (void)state;
    explore("open batch*3 flush close", "open swap*2 tick swap*2 sync close");
}

static void a_failed_backup_is_whole_or_absent(void **state)
{
    (void)state;
    explore("open batch*2 flush close", "open put backup put sync close");
    explore("open batch*2 flush put", "follow backup-reader*3 close");
}

/* A fuse that finds no memory gives way to a Bloom filter. */
static void a_failed_fuse_filter_is_never_a_miss(void **state)
{
    (void)state;
    const fault_kind kinds[] = {FAULT_IO_ERROR, FAULT_NO_MEMORY};
    const sample_style style = {
        .write_buffer_bytes = 1 << 20, .value_size = 4, .uses_format_2 = true};
    workload prepared = make_sample(test_seed(), style, "open batch*3 ballast compact put close");
    require_fuse(prepared.disk);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        fail_every_call(&prepared, "open read compact close", (fault_plan){.kind = kinds[i]});
    }
    workload_free(&prepared);
}

static void a_failed_read_is_never_a_miss_or_an_early_end(void **state)
{
    (void)state;
    explore(SEVERAL_RUNS "kill open put close", "open inspect insert snapshot close");
}

static void a_failed_refresh_keeps_the_old_view(void **state)
{
    (void)state;
    explore("open put*2 close", "open follow put follow flush put follow close");
}

static void random_workloads_survive_every_fault(void **state)
{
    (void)state;
    do {
        explore("open any*20", "open any*12 close");
    } while (fault_count < REQUIRED_FAULT_COUNT * test_rounds());
}

static void several_writers_survive_every_fault(void **state)
{
    (void)state;
    flags = SIFTKV_SHARED;
    explore("", "open put sync batch reopen put close");
    explore("open batch*3 close", "open batch*3 sync reopen*2 insert flush-step read close");
    explore("open any*10", "open any*10 close");
    flags = 0;
}

static void a_failed_read_is_not_taken_for_damage(void **state)
{
    (void)state;
    explore(SEVERAL_RUNS "put sync put", "verify repair");
}

int main(void)
{
    faults_watch_memory();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_creation_can_be_tried_again),
        cmocka_unit_test(a_failed_write_is_whole_or_absent),
        cmocka_unit_test(a_failed_recovery_loses_nothing),
        cmocka_unit_test(a_close_that_fails_still_syncs_the_log),
        cmocka_unit_test(a_failed_flush_loses_nothing),
        cmocka_unit_test(a_failed_compaction_loses_nothing),
        cmocka_unit_test(a_failed_load_is_whole_or_absent),
        cmocka_unit_test(a_failed_range_delete_is_whole_or_absent),
        cmocka_unit_test(a_failed_check_of_an_expectation_is_no_conflict),
        cmocka_unit_test(a_failed_backup_is_whole_or_absent),
        cmocka_unit_test(a_failed_fuse_filter_is_never_a_miss),
        cmocka_unit_test(a_failed_read_is_never_a_miss_or_an_early_end),
        cmocka_unit_test(a_failed_refresh_keeps_the_old_view),
        cmocka_unit_test(a_failed_read_is_not_taken_for_damage),
        cmocka_unit_test(random_workloads_survive_every_fault),
        cmocka_unit_test(several_writers_survive_every_fault),
    };
    int failed = RUN_TESTS(tests);
    for (fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        print_message("%s: %zu\n", fault_name(kind), fault_counts[kind]);
    }
    report_count(fault_count, "injected faults survived");
    return failed;
}
