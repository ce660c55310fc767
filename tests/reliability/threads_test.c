/* Crashes and faults while the store's own threads run, and several writers share its syncs. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "engine/seams.h"
#include "tests/reliability/faults.h"
#include "tests/reliability/harness.h"
#include "tests/reliability/workload.h"

enum { WRITER_COUNT = 3, KEYS_PER_WRITER = 2, SECONDS_BEFORE_A_HANG = 120 };
enum { COUNTER_KEY = 10, FIRST_SWEPT_KEY = 20, SWEPT_KEY_COUNT = 3 };

typedef struct team team;

typedef struct {
    team *team;
    siftkv *db; /* the team's, or a shared handle of its own */
    size_t index;
    pthread_t thread;
    atomic_int thread_id;
    atomic_uint synced_serial, begun_serial;
    siftkv_status status;
} writer;

/* Each writer sets its own keys to 1, 2, 3 and so on, together, until a write fails. */
struct team {
    disk *disk;
    siftkv *db;
    siftkv_options options;
    bool sync_writes;
    bool counts; /* each batch also adds one to a shared counter, by an expectation */
    atomic_uint swept_serial;
    uint32_t last_serial;
    writer writers[WRITER_COUNT];
    atomic_int running_count;
};

static void add_increment(siftkv *db, siftkv_batch *batch)
{
    char storage[VALUE_CAPACITY];
    uint32_t count = (uint32_t)read_contents(db).versions[COUNTER_KEY] / VALUE_CAPACITY;
    siftkv_slice seen = value_of(COUNTER_KEY, make_version(count, 8), storage);
    MUST(siftkv_batch_expect(batch, key_at(COUNTER_KEY), count > 0 ? &seen : NULL));
    MUST(siftkv_batch_put(batch, key_at(COUNTER_KEY),
                          value_of(COUNTER_KEY, make_version(count + 1, 8), storage)));
}

static siftkv_status write_serial(const writer *self, uint32_t serial)
{
    char storage[VALUE_CAPACITY];
    siftkv_batch *batch = NULL;
    MUST(siftkv_batch_new(&batch));
    for (size_t key = self->index; key < WRITER_COUNT * KEYS_PER_WRITER; key += WRITER_COUNT) {
        siftkv_slice value = value_of(key, make_version(serial, 60), storage);
        MUST(siftkv_batch_put(batch, key_at(key), value));
    }
    if (self->team->counts) {
        add_increment(self->db, batch);
    }
    siftkv_status status = siftkv_write(self->db, batch);
    siftkv_batch_free(batch);
    return status;
}

static void *run_writer(void *context)
{
    writer *self = context;
    team *all = self->team;
    self->thread_id = gettid();
    for (uint32_t serial = 1; serial <= all->last_serial && self->status == SIFTKV_OK; serial++) {
        self->begun_serial = serial;
        do {
            self->status = write_serial(self, serial);
        } while (self->status == SIFTKV_CONFLICT);
        bool syncs = !all->sync_writes && serial % 3 == 0;
        if (self->status == SIFTKV_OK && syncs) {
            self->status = siftkv_sync(self->db);
        }
        if (self->status == SIFTKV_OK && (syncs || all->sync_writes)) {
            self->synced_serial = serial;
        }
    }
    all->running_count--;
    return NULL;
}

static siftkv *open_handle(const team *all)
{
    struct environment where = {.fs = disk_file_system(all->disk),
                                .background_threads = true,
                                .clock = disk_clock(all->disk)};
    siftkv *db = NULL;
    MUST(siftkv_open_in(where, STORE_PATH, &all->options, &db));
    return db;
}

static void open_team(team *all, uint64_t flags, bool sync_writes, uint32_t last_serial)
{
    alarm(SECONDS_BEFORE_A_HANG);
    *all = (team){.disk = disk_new(),
                  .options = SIFTKV_OPTIONS_INIT,
                  .sync_writes = sync_writes,
                  .last_serial = last_serial};
    all->options.write_buffer_bytes = 1024;
    all->options.sync_writes = sync_writes;
    all->options.flags = flags;
    all->db = open_handle(all);
}

static void start_writers(team *all)
{
    all->running_count = WRITER_COUNT;
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        writer *each = &all->writers[i];
        each->team = all;
        each->db = all->options.flags == SIFTKV_SHARED ? open_handle(all) : all->db;
        each->index = i;
        REQUIRE(pthread_create(&each->thread, NULL, run_writer, each) == 0, "no thread");
    }
}

static void join_writers(team *all, siftkv_status expected)
{
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        pthread_join(all->writers[i].thread, NULL);
        EXPECT(expected, all->writers[i].status);
        MUST(all->writers[i].db == all->db ? SIFTKV_OK : siftkv_close(all->writers[i].db));
    }
}

static void check_power_cut(team *all, uint64_t *random)
{
    uint32_t synced[WRITER_COUNT];
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        synced[i] = all->writers[i].synced_serial;
    }
    uint32_t swept_serial = all->swept_serial;
    uint32_t write_count = 0;
    disk *cut = disk_after_power_cut(all->disk, random);
    siftkv *db = NULL;
    MUST(open_reader_on(cut, STORE_PATH, &db));
    contents held = read_contents(db);
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        uint32_t serial = held.versions[i] / VALUE_CAPACITY;
        REQUIRE(held.versions[i] == held.versions[i + WRITER_COUNT], "a batch is there in part");
        REQUIRE(serial >= synced[i], "writer %zu synced %u, and %u is left", i, synced[i], serial);
        REQUIRE(serial <= all->writers[i].begun_serial, "a write came before it was made");
        write_count += serial;
    }
    REQUIRE(!all->counts || held.versions[COUNTER_KEY] / VALUE_CAPACITY == write_count,
            "the counter has missed an increment");
    for (size_t key = FIRST_SWEPT_KEY; key < FIRST_SWEPT_KEY + SWEPT_KEY_COUNT; key++) {
        uint32_t version = (uint32_t)held.versions[key];
        REQUIRE(!version || version / VALUE_CAPACITY > swept_serial, "a deleted range is back");
    }
    MUST(siftkv_close(db));
    disk_free(cut);
}

/* The disk is so fast that threads would otherwise seldom meet inside a sync. */
static int yield_before_each_change(void *context, disk_call call, const char *name)
{
    (void)context;
    (void)name;
    if (call != CALL_READ) {
        sched_yield();
    }
    return 0;
}

static void shared_syncs_cover_every_writer_that_they_acknowledge(void **state)
{
    (void)state;
    uint64_t random = test_seed();
    for (size_t round = 0; round < 4 * test_rounds(); round++) {
        describe_case("power cuts beside three writers, round %zu", round);
        team all;
        open_team(&all, round % 4 < 2 ? 0 : SIFTKV_SHARED, round % 2 == 0, 60);
        disk_set_hook(all.disk, yield_before_each_change, NULL);
        start_writers(&all);
        do {
            check_power_cut(&all, random_below(&random, 2) ? &random : NULL);
            sched_yield();
        } while (all.running_count > 0);
        join_writers(&all, SIFTKV_OK);
        check_power_cut(&all, NULL);
        MUST(siftkv_close(all.db));
        disk_free(all.disk);
    }
}

/* Each range delete meets whatever flush or compaction is under way. */
static void *run_sweeper(void *context)
{
    team *all = context;
    char storage[VALUE_CAPACITY];
    siftkv_slice from = key_at(FIRST_SWEPT_KEY);
    for (uint32_t serial = 1; serial == 1 || all->running_count > 0; serial++) {
        for (size_t key = FIRST_SWEPT_KEY; key < FIRST_SWEPT_KEY + SWEPT_KEY_COUNT; key++) {
            siftkv_slice value = value_of(key, make_version(serial, 400), storage);
            uint64_t expiry_ms = key % 2 ? SIFTKV_NEVER : disk_now_ms(all->disk) + 1;
            MUST(siftkv_put_until(all->db, key_at(key), value, expiry_ms));
        }
        disk_pass_time(all->disk, serial % 2);
        MUST(siftkv_delete_range(all->db, &from, NULL));
        all->swept_serial = serial;
        uint64_t count = 1;
        MUST(siftkv_count(all->db, &from, NULL, &count));
        REQUIRE(count == 0, "a range that was just deleted has keys");
    }
    return NULL;
}

static void increments_and_range_deletes_survive_power_cuts_side_by_side(void **state)
{
    (void)state;
    uint64_t random = test_seed();
    for (size_t round = 0; round < 4 * test_rounds(); round++) {
        describe_case("power cuts beside expectations and range deletes, round %zu", round);
        team all;
        open_team(&all, round % 4 < 2 ? 0 : SIFTKV_SHARED, round % 2 == 0, 40);
        all.counts = true;
        disk_set_hook(all.disk, yield_before_each_change, NULL);
        start_writers(&all);
        pthread_t sweeper;
        REQUIRE(pthread_create(&sweeper, NULL, run_sweeper, &all) == 0, "no thread");
        do {
            check_power_cut(&all, random_below(&random, 2) ? &random : NULL);
            sched_yield();
        } while (all.running_count > 0);
        join_writers(&all, SIFTKV_OK);
        pthread_join(sweeper, NULL);
        MUST(siftkv_close(all.db));
        check_power_cut(&all, NULL);
        disk_free(all.disk);
    }
}

/* Holds up the first call of one kind on a sorted file, and later fails it and all that follow. */
typedef struct {
    disk_call call;
    pthread_mutex_t closed;
    atomic_bool reached;
} gate;

static int wait_at_gate(void *context, disk_call call, const char *name)
{
    gate *self = context;
    if (call != self->call || !strstr(name, ".table")) {
        return 0;
    }
    self->reached = true;
    pthread_mutex_lock(&self->closed);
    pthread_mutex_unlock(&self->closed);
    return call == CALL_READ ? EIO : ENOSPC;
}

static bool is_asleep(int thread_id)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread_id);
    FILE *file = thread_id ? fopen(path, "r") : NULL;
    char state = 'R';
    if (file) {
        REQUIRE(fscanf(file, "%*d (%*[^)]) %c", &state) == 1, "cannot read %s", path);
        fclose(file);
    }
    return state == 'S';
}

/* A writer can doze for a moment on a mutex, so all must be seen asleep many times in a row. */
static void wait_until_stalled(const team *all, const gate *held)
{
    enum { SIGHTINGS = 50 };
    for (size_t seen = 0; seen < SIGHTINGS * WRITER_COUNT; sched_yield()) {
        REQUIRE(all->running_count == WRITER_COUNT, "a writer stopped before the fault");
        bool stalled = held->reached && is_asleep(all->writers[seen % WRITER_COUNT].thread_id);
        seen = stalled ? seen + 1 : 0;
    }
}

static void look_for_failed_table(void *context, const siftkv_event *event)
{
    *(bool *)context |= event->kind == SIFTKV_EVENT_FAILURE && strstr(event->message, ".table");
}

static void stall_writers_and_fail(disk_call call, siftkv_status expected)
{
    team all;
    gate held = {.call = call, .closed = PTHREAD_MUTEX_INITIALIZER};
    open_team(&all, 0, false, UINT32_MAX / VALUE_CAPACITY);
    pthread_mutex_lock(&held.closed);
    disk_set_hook(all.disk, wait_at_gate, &held);
    start_writers(&all);
    wait_until_stalled(&all, &held);
    pthread_mutex_unlock(&held.closed);
    join_writers(&all, expected);

    disk_set_hook(all.disk, NULL, NULL);
    /* Only a failed sync may have changed what is on disk. */
    const siftkv_status afterwards = call == CALL_SYNC_FILE ? expected : SIFTKV_OK;
    EXPECT(afterwards, siftkv_health(all.db));
    EXPECT(afterwards, siftkv_delete(all.db, key_at(COUNTER_KEY)));
    REQUIRE(afterwards == SIFTKV_OK || strstr(siftkv_last_error(), ".table"),
            "the message does not name the file");
    bool is_named = false;
    MUST(siftkv_list_events(all.db, 0, look_for_failed_table, &is_named));
    REQUIRE(is_named, "no event names the file");
    EXPECT(afterwards, siftkv_wait_idle(all.db));
    contents held_now = read_contents(all.db);
    REQUIRE(held_now.versions[0] + held_now.versions[1] + held_now.versions[2] > 0, "all is lost");
    EXPECT(afterwards, siftkv_close(all.db));
    check_power_cut(&all, NULL);
    disk_free(all.disk);
    REQUIRE(faults_live_allocation_count() == 0, "memory leaked");
}

static void writers_that_wait_for_a_flush_wake_when_it_fails(void **state)
{
    (void)state;
    describe_case("a flush fails while writers wait");
    stall_writers_and_fail(CALL_WRITE, SIFTKV_NO_SPACE);
    stall_writers_and_fail(CALL_SYNC_FILE, SIFTKV_NO_SPACE);
}

/* Only a compaction reads sorted files here. */
static void writers_that_wait_for_a_compaction_wake_when_it_fails(void **state)
{
    (void)state;
    describe_case("a compaction fails while writers wait");
    stall_writers_and_fail(CALL_READ, SIFTKV_IO_ERROR);
}

static void faults_in_background_threads_lose_and_leak_nothing(void **state)
{
    (void)state;
    const fault_kind kinds[] = {FAULT_IO_ERROR, FAULT_NO_SPACE, FAULT_NO_MEMORY};
    uint64_t random = test_seed();
    for (size_t i = 0; i < 90 * test_rounds(); i++) {
        alarm(SECONDS_BEFORE_A_HANG);
        fault_plan plan = {kinds[i % COUNT_OF(kinds)], random_below(&random, 300), i % 2};
        describe_case("threads, %s at call %zu, run %zu", fault_name(plan.kind), plan.spared, i);
        workload hurt = workload_new(random_next(&random));
        hurt.background_threads = true;
        hurt.options.write_buffer_bytes = 256;
        hurt.tolerated = fault_status(plan.kind);
        faults_begin(hurt.disk, plan);
        workload_run(&hurt, "open batch*8 sync load batch*4 tick commit swap delete-range batch*4 "
                            "tick idle read close");
        faults_end(hurt.disk);
        promise_check_after_power_cut(&hurt.promise, hurt.disk, &random);
        promise_check(&hurt.promise, hurt.disk);
        workload_free(&hurt);
        REQUIRE(faults_live_allocation_count() == 0, "memory leaked");
    }
}

static void verify_finds_nothing_beside_a_busy_writer(void **state)
{
    (void)state;
    describe_case("verify beside three writers");
    team all;
    open_team(&all, 0, false, (uint32_t)(150 * test_rounds()));
    disk_set_hook(all.disk, yield_before_each_change, NULL);
    start_writers(&all);
    do {
        MUST(siftkv_verify_in(disk_file_system(all.disk), STORE_PATH, forbid_finding, NULL, NULL));
    } while (all.running_count > 0);
    join_writers(&all, SIFTKV_OK);
    MUST(siftkv_close(all.db));
    disk_free(all.disk);
}

int main(void)
{
    faults_watch_memory();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_syncs_cover_every_writer_that_they_acknowledge),
        cmocka_unit_test(increments_and_range_deletes_survive_power_cuts_side_by_side),
        cmocka_unit_test(writers_that_wait_for_a_flush_wake_when_it_fails),
        cmocka_unit_test(writers_that_wait_for_a_compaction_wake_when_it_fails),
        cmocka_unit_test(faults_in_background_threads_lose_and_leak_nothing),
        cmocka_unit_test(verify_finds_nothing_beside_a_busy_writer),
    };
    return RUN_TESTS(tests);
}
