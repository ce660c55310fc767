/* Three processes share a store. For every N, the one that makes the Nth call of a script is killed
 * in it, and the others go on without opening the store again. Just before, another reads the
 * store, as it would beside a stopped process. The power is cut then, and after every word that
 * follows. */
#include <errno.h>
#include <string.h>

#include "tests/reliability/faults.h"
#include "tests/reliability/harness.h"
#include "tests/reliability/workload.h"

enum { REQUIRED_KILL_COUNT = 10000 };

static size_t kill_count;

typedef struct {
    workload *running;
    size_t spared_count;
    bool has_killed;
    uint64_t random;
    workload cut; /* by a power cut at the kill, to be checked once the call has returned */
} killer;

static void cut_power(workload *running, const char *word)
{
    (void)word;
    killer *self = running->context;
    uint64_t *random = random_below(&self->random, 2) ? &self->random : NULL;
    promise_check_after_power_cut(&running->promise, running->disk, random);
    if (self->cut.disk) {
        promise_check(&self->cut.promise, self->cut.disk);
        workload_free(&self->cut);
        self->cut.disk = NULL;
    }
}

/* A kill in a call that only reads leaves what a kill in the next that changes anything does. */
static int kill_in_turn(void *context, disk_call call, const char *name)
{
    (void)name;
    killer *self = context;
    if (call == CALL_OPEN || call == CALL_SIZE || call == CALL_READ || call == CALL_LIST ||
        call == CALL_MAP || self->has_killed) {
        return 0;
    }
    if (self->spared_count > 0) {
        /* So that the next call is the rest of this write, and the kill leaves it torn. */
        return --self->spared_count == 0 && call == CALL_WRITE ? SHORT_TRANSFER : 0;
    }
    self->has_killed = true;
    if (random_below(&self->random, 2)) {
        workload_read_as_another(self->running);
    }
    workload_kill_caller(self->running);
    self->cut = workload_after_power_cut(self->running, &self->random);
    self->running->after_step = cut_power;
    return 0;
}

static void check_nothing_is_left_over(workload *running)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    MUST(siftkv_read_stats(running->db, &stats));
    path_list files;
    disk_find(running->disk, STORE_PATH, ".table", &files);
    REQUIRE(files.count == stats.file_count, "%zu sorted files are on disk, and %zu in use",
            files.count, (size_t)stats.file_count);
    disk_find(running->disk, STORE_PATH, ".wal", &files);
    REQUIRE(files.count == 1, "%zu logs are on disk", files.count);
}

/* Returns false if the script ended before the kill. */
static bool run_with_kill(const workload *prepared, const char *before, const char *script,
                          size_t spared_count)
{
    workload running = workload_after_process_death(prepared);
    workload_run(&running, before);
    killer plan = {
        .running = &running, .spared_count = spared_count, .random = running.random + spared_count};
    running.context = &plan;
    disk_set_hook(running.disk, kill_in_turn, &plan);
    workload_run(&running, script);
    disk_set_hook(running.disk, NULL, NULL);
    running.after_step = NULL;
    if (running.db) {
        workload_run(&running, "drop put sync idle");
        check_nothing_is_left_over(&running);
        workload_run(&running, spared_count % 8 ? "" : "read verify");
    }
    cut_power(&running, NULL);
    workload_free(&running);
    return plan.has_killed;
}

static void explore(const char *setup, const char *before, const char *script)
{
    static uint64_t workload_count;
    workload prepared = workload_new(test_seed() + workload_count++);
    prepared.options.flags = SIFTKV_SHARED;
    workload_run(&prepared, setup);
    for (size_t spared = 0;; spared++) {
        describe_case("\"%s\", then \"%s\", killed in call %zu, workload %zu", before, script,
                      spared + 1, (size_t)workload_count);
        if (!run_with_kill(&prepared, before, script, spared)) {
            break;
        }
        kill_count++;
    }
    workload_free(&prepared);
    REQUIRE(faults_live_allocation_count() == 0, "memory leaked");
}

static void explore_often(const char *setup, const char *before, const char *script)
{
    for (size_t i = 0; i < 4 * test_rounds(); i++) {
        explore(setup, before, script);
    }
}

static void a_creator_may_die(void **state)
{
    (void)state;
    explore_often("", "", "open put sync");
}

static void a_recovering_process_may_die(void **state)
{
    (void)state;
    explore_often("open batch*4 put", "", "open put sync");
}

static void a_writer_may_die_in_a_record_or_a_new_log(void **state)
{
    (void)state;
    explore_often("", "open", "put*2 insert swap batch*4 delete");
}

static void a_syncing_process_may_die(void **state)
{
    (void)state;
    explore_often("", "open put", "sync put sync put*2 sync");
}

static void a_flushing_or_compacting_process_may_die(void **state)
{
    (void)state;
    explore_often("open batch*5 compact close", "open delete*2 flush batch*2",
                  "flush compaction-step*2 compact");
}

static void a_loading_or_range_deleting_process_may_die(void **state)
{
    (void)state;
    explore_often("open batch*3 close", "open put", "load put idle commit delete-range");
}

static void a_closing_process_may_die(void **state)
{
    (void)state;
    explore_often("", "open put*3", "reopen put close");
}

static void any_process_may_die_in_any_call(void **state)
{
    (void)state;
    while (kill_count < REQUIRED_KILL_COUNT * test_rounds()) {
        explore("open any*15 close", "open any*4", "any*6");
    }
}

static int fail_log_syncs(void *context, disk_call call, const char *name)
{
    (void)context;
    return call == CALL_SYNC_FILE && strstr(name, ".wal") ? EIO : 0;
}

static void a_failure_ends_writing_for_all_until_a_newcomer_recovers(void **state)
{
    (void)state;
    describe_case("a sync fails in one of two handles");
    disk *where = disk_new();
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.flags = SIFTKV_SHARED;
    siftkv *handles[3];
    MUST(open_on(where, STORE_PATH, &options, &handles[0]));
    MUST(open_on(where, STORE_PATH, &options, &handles[1]));
    MUST(siftkv_put(handles[0], key_at(0), key_at(0)));
    disk_set_hook(where, fail_log_syncs, NULL);
    EXPECT(SIFTKV_IO_ERROR, siftkv_sync(handles[1]));
    disk_set_hook(where, NULL, NULL);
    EXPECT(SIFTKV_IO_ERROR, siftkv_health(handles[0]));
    REQUIRE(strstr(siftkv_last_error(), "another writer") && strstr(siftkv_last_error(), ".wal"),
            "the message does not give the cause");

    MUST(open_on(where, STORE_PATH, &options, &handles[2]));
    MUST(siftkv_put(handles[2], key_at(1), key_at(1)));
    MUST(siftkv_close(handles[2]));
    uint64_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        MUST(siftkv_count(handles[i], NULL, NULL, &count));
        REQUIRE(count == 2, "a failed handle no longer follows the store");
        EXPECT(SIFTKV_IO_ERROR, siftkv_delete(handles[i], key_at(0)));
        EXPECT(SIFTKV_IO_ERROR, siftkv_close(handles[i]));
    }
    disk *cut = disk_after_power_cut(where, NULL);
    MUST(open_reader_on(cut, STORE_PATH, &handles[0]));
    MUST(siftkv_count(handles[0], NULL, NULL, &count));
    REQUIRE(count == 2, "the write whose sync failed was not saved by the recovery");
    MUST(siftkv_close(handles[0]));
    disk_free(cut);
    disk_free(where);
}

static void records_that_a_failed_sync_lost_do_not_keep_the_store_shut(void **state)
{
    (void)state;
    describe_case("the pages of a failed sync are evicted while a failed handle stays open");
    disk *where = disk_new();
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.flags = SIFTKV_SHARED;
    siftkv *failed = NULL;
    siftkv *newcomer = NULL;
    MUST(open_on(where, STORE_PATH, &options, &failed));
    MUST(siftkv_put(failed, key_at(0), key_at(0)));
    MUST(siftkv_sync(failed));
    const char *log = STORE_PATH "/000001.wal";
    size_t synced_size = disk_get(where, log).size;
    MUST(siftkv_put(failed, key_at(1), key_at(1)));
    disk_set_hook(where, fail_log_syncs, NULL);
    EXPECT(SIFTKV_IO_ERROR, siftkv_sync(failed));
    disk_set_hook(where, NULL, NULL);
    disk_put(where, log, (siftkv_slice){disk_get(where, log).data, synced_size});

    EXPECT(SIFTKV_CORRUPT, open_on(where, STORE_PATH, &options, &newcomer));
    MUST(open_on(where, STORE_PATH, &options, &newcomer));
    uint64_t count = 0;
    MUST(siftkv_count(newcomer, NULL, NULL, &count));
    REQUIRE(count == 1, "the store does not hold just the synced write");
    MUST(siftkv_close(newcomer));
    EXPECT(SIFTKV_IO_ERROR, siftkv_close(failed));
    disk_free(where);
}

static int fail_log_writes(void *context, disk_call call, const char *name)
{
    (void)context;
    return call == CALL_WRITE && strstr(name, ".wal") ? EIO : 0;
}

static void a_failed_write_never_shows_among_the_later_ones(void **state)
{
    (void)state;
    describe_case("an append fails before its first byte");
    disk *where = disk_new();
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.flags = SIFTKV_SHARED;
    siftkv *failed = NULL;
    siftkv *newcomer = NULL;
    MUST(open_on(where, STORE_PATH, &options, &failed));
    disk_set_hook(where, fail_log_writes, NULL);
    EXPECT(SIFTKV_IO_ERROR, siftkv_put(failed, key_at(0), key_at(0)));
    disk_set_hook(where, NULL, NULL);
    MUST(open_on(where, STORE_PATH, &options, &newcomer));
    MUST(siftkv_put(newcomer, key_at(1), key_at(1)));
    uint64_t count = 0;
    MUST(siftkv_count(failed, NULL, NULL, &count));
    REQUIRE(count == 1, "the handle shows a write that is not in the store");
    MUST(siftkv_close(newcomer));
    EXPECT(SIFTKV_IO_ERROR, siftkv_close(failed));
    disk_free(where);
}

typedef struct {
    disk *where;
    siftkv *doomed, *survivor; /* of processes 1 and 0 */
    disk_call fatal_call;      /* the kill is in the call that follows the first of this kind */
    bool is_kill_due;
    uint64_t key_count, random;
} pair;

static pair open_pair(void)
{
    pair made = {.where = disk_new(), .random = test_seed()};
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.flags = SIFTKV_SHARED;
    MUST(open_on(made.where, STORE_PATH, &options, &made.survivor));
    disk_act_as(made.where, 1);
    MUST(open_on(made.where, STORE_PATH, &options, &made.doomed));
    return made;
}

static int kill_after_the_call(void *context, disk_call call, const char *name)
{
    (void)name;
    pair *self = context;
    if (self->is_kill_due) {
        disk_kill_process(self->where);
    }
    self->is_kill_due = call == self->fatal_call;
    return call == CALL_WRITE && self->fatal_call == CALL_WRITE ? SHORT_TRANSFER : 0;
}

static void bury_the_doomed(pair *self)
{
    REQUIRE(disk_process_is_dead(self->where), "the process was not killed");
    (void)siftkv_close(self->doomed);
    disk_set_hook(self->where, NULL, NULL);
    disk_act_as(self->where, 0);
}

static int check_keys_after_power_cuts(void *context, disk_call call, const char *name)
{
    (void)call;
    (void)name;
    pair *self = context;
    for (size_t i = 0; i < 16; i++) {
        disk *cut = disk_after_power_cut(self->where, &self->random);
        siftkv *reader = NULL;
        uint64_t count = 0;
        MUST(open_reader_on(cut, STORE_PATH, &reader));
        MUST(siftkv_count(reader, NULL, NULL, &count));
        REQUIRE(count == self->key_count, "%zu keys are left", (size_t)count);
        MUST(siftkv_close(reader));
        disk_free(cut);
    }
    return 0;
}

static void a_record_that_a_kill_tore_is_never_written_over(void **state)
{
    (void)state;
    describe_case("a process is killed halfway through a record");
    pair both = open_pair();
    both.fatal_call = CALL_WRITE;
    disk_set_hook(both.where, kill_after_the_call, &both);
    EXPECT(SIFTKV_IO_ERROR, siftkv_put(both.doomed, key_at(0), key_at(0)));
    bury_the_doomed(&both);
    MUST(siftkv_put(both.survivor, key_at(1), key_at(1)));
    REQUIRE(!disk_has(both.where, STORE_PATH "/000001.wal"), "the torn log is still in use");
    MUST(siftkv_close(both.survivor));
    disk_free(both.where);
}

/* No merge is due here, so the survivor makes no commit of its own before it removes leftovers. */
static void a_rename_before_a_kill_is_made_durable_before_any_file_goes(void **state)
{
    (void)state;
    describe_case("a compacting process is killed just after it has renamed the manifest");
    pair both = open_pair();
    static const char large_value[8000];
    MUST(siftkv_put(both.doomed, key_at(0), (siftkv_slice){large_value, sizeof large_value}));
    MUST(siftkv_put(both.doomed, key_at(2), (siftkv_slice){large_value, sizeof large_value}));
    MUST(siftkv_flush(both.doomed));
    MUST(siftkv_put(both.doomed, key_at(1), key_at(1)));
    MUST(siftkv_flush(both.doomed));
    both.key_count = 3;
    both.fatal_call = CALL_RENAME;
    disk_set_hook(both.where, kill_after_the_call, &both);
    EXPECT(SIFTKV_IO_ERROR, siftkv_compact(both.doomed));
    bury_the_doomed(&both);

    disk_set_hook(both.where, check_keys_after_power_cuts, &both);
    MUST(siftkv_wait_idle(both.survivor));
    disk_set_hook(both.where, NULL, NULL);
    path_list tables;
    disk_find(both.where, STORE_PATH, ".table", &tables);
    REQUIRE(tables.count == 1, "%zu sorted files are on disk after the merge", tables.count);
    MUST(siftkv_close(both.survivor));
    disk_free(both.where);
}

int main(void)
{
    faults_watch_memory();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_ends_writing_for_all_until_a_newcomer_recovers),
        cmocka_unit_test(records_that_a_failed_sync_lost_do_not_keep_the_store_shut),
        cmocka_unit_test(a_failed_write_never_shows_among_the_later_ones),
        cmocka_unit_test(a_record_that_a_kill_tore_is_never_written_over),
        cmocka_unit_test(a_rename_before_a_kill_is_made_durable_before_any_file_goes),
        cmocka_unit_test(a_creator_may_die),
        cmocka_unit_test(a_recovering_process_may_die),
        cmocka_unit_test(a_writer_may_die_in_a_record_or_a_new_log),
        cmocka_unit_test(a_syncing_process_may_die),
        cmocka_unit_test(a_flushing_or_compacting_process_may_die),
        cmocka_unit_test(a_loading_or_range_deleting_process_may_die),
        cmocka_unit_test(a_closing_process_may_die),
        cmocka_unit_test(any_process_may_die_in_any_call),
    };
    int failed = RUN_TESTS(tests);
    report_count(kill_count, "simulated kills among several writers survived");
    return failed;
}
