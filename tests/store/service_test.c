/* What an operator can see of a store, and what a service needs when things go wrong. */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/store/workers.h"

enum { VALUE_SIZE = 100, KEYS_IN_A_BUFFER = 100 };

typedef struct {
    siftkv_event_kind kind;
    const char *words;
    uint64_t count, last_number, last_time_ms, duration_ns;
} search;

static void match_event(void *context, const siftkv_event *event)
{
    search *const wanted = context;
    check(wanted->last_number == 0 || event->number == wanted->last_number + 1);
    check(!strchr(event->message, '\n'));
    wanted->last_number = event->number;
    if (event->kind == wanted->kind && strstr(event->message, wanted->words)) {
        wanted->count++;
        wanted->last_time_ms = event->time_ms;
        wanted->duration_ns += event->duration_ns;
    }
}

static search find_events(siftkv *db, siftkv_event_kind kind, const char *words)
{
    search wanted = {.kind = kind, .words = words};
    check_ok(siftkv_list_events(db, 0, match_event, &wanted));
    return wanted;
}

static fixture *open_small_store(void **state, bool background_threads)
{
    fixture *const f = *state;
    f->background_threads = background_threads;
    f->options.write_buffer_bytes = 16 * KIB;
    open_store(f);
    return f;
}

static void the_counters_and_events_tell_what_the_handle_did(void **state)
{
    fixture *const f = open_small_store(state, false);
    put_keys(f->db, scattered_key, 0, 10, VALUE_SIZE);
    check_status(SIFTKV_EXISTS,
                 siftkv_put_if_absent(f->db, KEY(scattered_key, 0), siftkv_text("")));
    check_ok(siftkv_sync(f->db));
    check_ok(siftkv_sync(f->db));
    check_ok(siftkv_flush(f->db));
    load_keys(f->db, scattered_key, 5, 20, VALUE_SIZE);
    check_ok(siftkv_compact(f->db));
    const siftkv_stats stats = stats_of(f->db);
    check_equal(stats.writes, 2); /* a batch and a load */
    check_equal(stats.syncs, 1);
    check_equal(stats.flushes, 1);
    check_equal(stats.compaction_steps, 1);
    check_equal(stats.stalls, 0);
    const search flushes = find_events(f->db, SIFTKV_EVENT_FLUSH, "the 10 entries of 000001.wal");
    check_equal(flushes.count, 1);
    check_equal(flushes.last_time_ms, START_MS);
    check(flushes.duration_ns > 0);
    check_equal(find_events(f->db, SIFTKV_EVENT_COMPACTION, "as was asked").count, 1);
    check_ok(siftkv_health(f->db));
}

static void the_latest_events_are_kept_in_order(void **state)
{
    fixture *const f = open_small_store(state, false);
    for (uint64_t i = 0; i < 200; i++) {
        put_keys(f->db, ordered_key, i, i + 1, VALUE_SIZE);
        check_ok(siftkv_flush(f->db));
    }
    const search flushes = find_events(f->db, SIFTKV_EVENT_FLUSH, "");
    const search steps = find_events(f->db, SIFTKV_EVENT_COMPACTION, "");
    check_equal(flushes.count + steps.count, 128);
    check_equal(flushes.last_number, 200 + stats_of(f->db).compaction_steps);

    search later = {.kind = SIFTKV_EVENT_FLUSH, .words = ""};
    check_ok(siftkv_list_events(f->db, flushes.last_number - 1, match_event, &later));
    check_ok(siftkv_list_events(f->db, UINT64_MAX, match_event, &later));
    check_equal(later.count, 1);
    check_failure(SIFTKV_INVALID, "report", siftkv_list_events(f->db, 0, NULL, NULL));
    check_failure(SIFTKV_INVALID, "NULL", siftkv_health(NULL));
}

static void put_three_buffers(worker *self)
{
    put_keys(self->f->db, scattered_key, 0, 3 * KEYS_IN_A_BUFFER, VALUE_SIZE);
}

static void the_events_say_why_a_write_stalled(void **state)
{
    fixture *const f = open_small_store(state, true);
    disk_hold(&f->disk, TABLE_FILE, WRITES);
    worker writer;
    start_workers(&writer, 1, put_three_buffers, f, NULL);
    disk_wait_until_held(&f->disk);
    wait_until_stuck(&writer, 1);
    disk_release(&f->disk);
    join_workers(&writer, 1);
    const search stalls = find_events(f->db, SIFTKV_EVENT_STALL, "both write buffers were full");
    check(stalls.count > 0 && stalls.duration_ns > 0);
    check_equal(stats_of(f->db).stalls, stalls.count);
    check(stats_of(f->db).stall_ns > 0);

    f->background_threads = false;
    reopen_store(f);
    for (uint64_t i = 0; stats_of(f->db).compaction_steps == 0; i += KEYS_IN_A_BUFFER) {
        put_keys(f->db, scattered_key, i, i + KEYS_IN_A_BUFFER, VALUE_SIZE);
    }
    check_equal(find_events(f->db, SIFTKV_EVENT_STALL, "too many runs").count, 1);
}

static struct file_system sound_disk;
static atomic_int table_write_error, table_sync_error;

static bool is_table(struct file_system *fs, int file)
{
    return ((watched_disk *)fs)->kinds[file] == TABLE_FILE;
}

static int64_t failing_write(struct file_system *fs, int file, const void *data, size_t size,
                             uint64_t offset)
{
    return table_write_error && is_table(fs, file) ? -table_write_error
                                                   : sound_disk.write(fs, file, data, size, offset);
}

static int failing_sync(struct file_system *fs, int file)
{
    return table_sync_error && is_table(fs, file) ? -table_sync_error : sound_disk.sync(fs, file);
}

static void the_events_say_why_background_work_failed(void **state)
{
    fixture *const f = *state;
    sound_disk = f->disk.fs;
    f->disk.fs.write = failing_write;
    f->disk.fs.sync = failing_sync;
    open_small_store(state, true);

    table_write_error = EDQUOT;
    put_keys(f->db, scattered_key, 0, 3 * KEYS_IN_A_BUFFER / 2, VALUE_SIZE);
    pass_time(f, 0);
    check_equal(find_events(f->db, SIFTKV_EVENT_FAILURE, "writing goes on").count, 1);
    check_equal(find_events(f->db, SIFTKV_EVENT_FAILURE, ".table: cannot write").count, 1);
    check_ok(siftkv_health(f->db));
    table_write_error = 0;
    pass_time(f, 10000);
    check_equal(stats_of(f->db).flushes, 1);

    table_sync_error = EIO;
    for (uint64_t i = 0; siftkv_health(f->db) == SIFTKV_OK; i++) {
        check_at_most(i, 100 * KEYS_IN_A_BUFFER);
        (void)siftkv_put(f->db, KEY(scattered_key, i), KEY(scattered_key, i));
        pass_time(f, 0);
    }
    table_sync_error = 0;
    disk_reset_meters(&f->disk);
    check_failure(SIFTKV_IO_ERROR, ".table: cannot sync", siftkv_health(f->db));
    check_equal(disk_total(&f->disk, READS) + disk_total(&f->disk, WRITES), 0);
    check_equal(find_events(f->db, SIFTKV_EVENT_FAILURE, "writing has ended").count, 1);
    check_equal(find_events(f->db, SIFTKV_EVENT_FAILURE, ".table: cannot sync").count, 1);
    check_status(SIFTKV_IO_ERROR, siftkv_close(f->db));
    f->db = NULL;
    open_store(f);
    check_equal(find_events(f->db, SIFTKV_EVENT_RECOVERY, "died or failed").count, 1);
}

static atomic_int refused_manifest_count;

static int64_t write_no_manifest(struct file_system *fs, int file, const void *data, size_t size,
                                 uint64_t offset)
{
    if (((watched_disk *)fs)->kinds[file] != MANIFEST_FILE) {
        return sound_disk.write(fs, file, data, size, offset);
    }
    check(++refused_manifest_count < 100);
    return -EDQUOT;
}

/* Such a step cannot be planned any smaller. */
static void a_drop_that_has_no_room_for_its_manifest_is_not_tried_for_ever(void **state)
{
    fixture *const f = *state;
    f->options.ttl_ms = 1000;
    open_small_store(state, false);
    load_keys(f->db, ordered_key, 0, 10, VALUE_SIZE);
    pass_time(f, 1000);
    sound_disk = f->disk.fs;
    f->disk.fs.write = write_no_manifest;
    check_failure(SIFTKV_NO_SPACE, "manifest", siftkv_wait_idle(f->db));
    f->disk.fs.write = sound_disk.write;
    check_ok(siftkv_wait_idle(f->db));
    check_equal(stats_of(f->db).file_count, 0);
}

/* With 0, 1, 2 ... descriptors to spare, so that each open in a write is the one that fails. */
static void write_while_descriptors_are_short(void *context)
{
    enum { LIMIT = 128 };
    fixture *const f = context;
    open_store(f);
    check_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}), 0);
    uint64_t stored_count = 0;
    for (int spare_count = 0; spare_count < 6; spare_count++) {
        int taken[LIMIT];
        int count = 0;
        while ((taken[count] = dup(STDERR_FILENO)) >= 0) {
            count++;
        }
        for (int i = 0; i < spare_count && count > 0; i++) {
            close(taken[--count]);
        }
        siftkv_status status = SIFTKV_OK;
        while (status == SIFTKV_OK) {
            status = siftkv_put(f->db, KEY(scattered_key, stored_count), KEY(ordered_key, 0));
            stored_count += status == SIFTKV_OK;
        }
        check_failure(SIFTKV_IO_ERROR, "Too many open files", status);
        check_ok(siftkv_health(f->db));
        while (count > 0) {
            close(taken[--count]);
        }
        check_ok(siftkv_compact(f->db));
        check_equal(count_keys(f->db), stored_count);
    }
    close_store(f);
}

static void a_moment_without_descriptors_does_not_end_writing(void **state)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = 16 * KIB;
    for (f->options.flags = 0; f->options.flags <= SIFTKV_SHARED; f->options.flags++) {
        remove_tree(&f->path);
        run_in_child(write_while_descriptors_are_short, f);
    }
}

static void a_quick_close_is_as_durable_and_compacts_nothing(void **state)
{
    fixture *const f = open_small_store(state, false);
    put_keys(f->db, scattered_key, 0, 20 * KEYS_IN_A_BUFFER, VALUE_SIZE);
    check(stats_of(f->db).run_count > 12);
    disk_reset_meters(&f->disk);
    check_ok(siftkv_close_quickly(f->db));
    check_equal(disk_meter(&f->disk, TABLE_FILE, READS), 0);
    check_equal(disk_meter(&f->disk, LOG_FILE, SYNCS), 1);
    check_ok(siftkv_close_quickly(NULL));
    f->db = NULL;
    open_store(f);
    check_equal(find_events(f->db, SIFTKV_EVENT_RECOVERY, "").count, 0);
    check_equal(count_keys(f->db), 20 * KEYS_IN_A_BUFFER);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        TIMED_TEST(the_counters_and_events_tell_what_the_handle_did),
        STORE_TEST(the_latest_events_are_kept_in_order),
        STORE_TEST(the_events_say_why_a_write_stalled),
        TIMED_TEST(the_events_say_why_background_work_failed),
        TIMED_TEST(a_drop_that_has_no_room_for_its_manifest_is_not_tried_for_ever),
        STORE_TEST(a_moment_without_descriptors_does_not_end_writing),
        STORE_TEST(a_quick_close_is_as_durable_and_compacts_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
