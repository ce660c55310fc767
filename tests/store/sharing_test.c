/* Shared handles in real processes. tests/reliability/sharing_test.c has the simulated crashes. */
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/store/workers.h"

enum { PROCESS_COUNT = 4, VALUE_SIZE = 20, LOADED_KEY_COUNT = 20000 };

static fixture *sharing(void **state)
{
    fixture *const f = *state;
    f->options.flags = SIFTKV_SHARED;
    f->options.write_buffer_bytes = 16 * KIB;
    return f;
}

static siftkv *join(fixture *f)
{
    siftkv *db = NULL;
    check_ok(try_open(f, &f->path, &f->options, &db));
    return db;
}

static void *shared_memory(size_t size)
{
    void *const memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED);
    return memory;
}

static void kill_child(pid_t child)
{
    int status = 0;
    check_equal(kill(child, SIGKILL), 0);
    check_equal(waitpid(child, &status, 0), child);
    check(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void await_stop(pid_t child)
{
    int status = 0;
    check_equal(waitpid(child, &status, WUNTRACED), child);
    check(WIFSTOPPED(status));
}

/* AddressSanitizer's own locks are not safe across a fork beside a thread that is at work. */
static void let_threads_start(fixture *f)
{
    pass_time(f, 10000);
}

static size_t count_tables_on_disk(const fixture *f)
{
    glob_t tables = {0};
    (void)glob(path_in(&f->path, "*.table").text, 0, NULL, &tables);
    const size_t count = tables.gl_pathc;
    globfree(&tables);
    return count;
}

static size_t count_retired_files_held(void)
{
    glob_t links;
    check_equal(glob("/proc/self/fd/*", 0, NULL, &links), 0);
    size_t count = 0;
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char target[PATH_BYTES] = "";
        count += readlink(links.gl_pathv[i], target, sizeof target - 1) > 0 &&
                 (strstr(target, ".table (deleted)") || strstr(target, ".wal (deleted)"));
    }
    globfree(&links);
    return count;
}

/* ---- Every call, across handles ---- */

static void each_call_sees_every_write_that_has_returned(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    siftkv *const other = join(f);
    siftkv *const reader = open_reader(f);
    for (uint64_t i = 0; i < 2000; i++) { /* through many logs, flushed by either */
        siftkv *const writer = i % 3 ? f->db : other;
        siftkv *const watcher = i % 3 ? other : f->db;
        put_keys(writer, ordered_key, i, i + 1, VALUE_SIZE);
        const siftkv_slice key = KEY(ordered_key, i);
        bool found = false;
        switch (i % 5) {
        case 0:
            found = has(watcher, key);
            break;
        case 1:
            check_ok(siftkv_has_many(watcher, &key, 1, &found));
            break;
        case 2:
            found = has_prefix(watcher, key);
            break;
        case 3:
            found = count_range(watcher, &key, NULL) == 1;
            break;
        default:
            found = siftkv_put_if_absent(watcher, key, key) == SIFTKV_EXISTS;
        }
        check(found);
    }
    siftkv *snapshot = NULL;
    check_ok(siftkv_snapshot(other, &snapshot));
    check_ok(siftkv_delete_range(f->db, BOUND(ordered_key, 0), BOUND(ordered_key, 500)));
    check_equal(count_keys(other), 1500);
    load_keys(other, ordered_key, 5000, 6000, VALUE_SIZE);
    check_equal(count_keys(f->db), 2500);
    check_ok(siftkv_compact(f->db));
    check_equal(stats_of(other).run_count, 1);
    check_equal(count_keys(snapshot), 2000);
    check_ok(siftkv_close(snapshot));

    put_keys(f->db, ordered_key, 9000, 9001, VALUE_SIZE);
    const path_name copy = path_in(&f->scratch, "copy");
    check_ok(siftkv_backup(other, copy.text));
    siftkv *restored = NULL;
    check_ok(try_open(f, &copy, NULL, &restored));
    check_equal(count_keys(restored), 2501);
    check_ok(siftkv_refresh(reader));
    check_equal(count_keys(reader), 2501);
    check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
    check_ok(siftkv_close(restored));
    check_ok(siftkv_close(reader));
    check_ok(siftkv_close(other));
}

static void a_commit_shows_though_no_write_follows_it(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    siftkv *const other = join(f);
    put_keys(f->db, ordered_key, 0, 10, VALUE_SIZE);
    check_equal(count_keys(other), 10);
    check_ok(siftkv_delete_range(f->db, NULL, NULL));
    check_equal(count_keys(other), 0);
    check_ok(siftkv_close(other));
}

static void get_or_put_gives_the_value_that_won_until_it_expires(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    siftkv *const other = join(f);
    const uint64_t end_ms = f->time.clock.wall_ms(&f->time.clock) + 1000;
    const siftkv_slice keys[] = {siftkv_text("a"), siftkv_text("b"), siftkv_text("b")};
    siftkv_buffer held = {0};
    check_ok(siftkv_get_or_put(f->db, keys[0], siftkv_text("first"), end_ms, &held));
    check(!held.data);
    check_status(SIFTKV_EXISTS, siftkv_get_or_put(other, keys[0], keys[1], SIFTKV_NEVER, &held));
    check_equal(strcmp(held.data, "first"), 0);
    check_ok(siftkv_flush(other));
    check_status(SIFTKV_EXISTS, siftkv_get_or_put(f->db, keys[0], keys[1], SIFTKV_NEVER, NULL));
    check_equal(get_expiry(other, keys[0]), end_ms);

    bool inserted[3];
    check_ok(siftkv_put_many_if_absent_until(other, keys, NULL, 3, end_ms + 1, inserted));
    check(!inserted[0] && inserted[1] && !inserted[2]);
    check_equal(get_expiry(f->db, keys[1]), end_ms + 1);
    check_failure(SIFTKV_INVALID, "expiry of 0",
                  siftkv_get_or_put(other, keys[0], keys[0], 0, NULL));
    check_failure(SIFTKV_INVALID, "expiry of 0",
                  siftkv_put_many_if_absent_until(other, keys, NULL, 3, 0, inserted));

    pass_time(f, 1000);
    held.data[0] = 'F';
    check_ok(siftkv_get_or_put(other, keys[0], siftkv_text("second"), SIFTKV_NEVER, &held));
    check_equal(strcmp(held.data, "First"), 0);
    check_value(f->db, keys[0], siftkv_text("second"));
    siftkv_buffer_free(&held);
    check_ok(siftkv_close(other));
}

static void note_filtering(void *context, const siftkv_file_info *file)
{
    *(siftkv_filtering *)context = file->filtering;
}

static siftkv_filtering filtering_written_by(siftkv *db)
{
    put_keys(db, ordered_key, 0, 10, VALUE_SIZE);
    check_ok(siftkv_compact(db));
    siftkv_filtering filtering = SIFTKV_FILTER_DEFAULT;
    check_ok(siftkv_list_files(db, note_filtering, &filtering));
    return filtering;
}

static void the_last_commit_that_set_an_option_wins(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    f->options.filtering = SIFTKV_FILTER_NONE;
    siftkv *const plain = join(f);
    check_equal(filtering_written_by(f->db), SIFTKV_FILTER_BLOOM);
    check_equal(filtering_written_by(plain), SIFTKV_FILTER_NONE);
    check_equal(filtering_written_by(f->db), SIFTKV_FILTER_NONE);
    f->options.filtering = SIFTKV_FILTER_BLOOM;
    check_ok(siftkv_close(join(f)));
    check_equal(filtering_written_by(plain), SIFTKV_FILTER_BLOOM);
    check_ok(siftkv_close(plain));
}

static void a_sync_by_one_handle_serves_the_others(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    siftkv *const other = join(f);
    put_keys(other, ordered_key, 0, 3, VALUE_SIZE);
    disk_reset_meters(&f->disk);
    check_ok(siftkv_sync(f->db));
    check_equal(disk_meter(&f->disk, LOG_FILE, SYNCS), 1);
    check_ok(siftkv_sync(other));
    check_equal(disk_meter(&f->disk, LOG_FILE, SYNCS), 1);
    check_ok(siftkv_close(other));
}

/* ---- Who gets in ---- */

static void shared_and_exclusive_writers_refuse_each_other(void **state)
{
    fixture *const f = sharing(state);
    siftkv_options exclusive = SIFTKV_OPTIONS_INIT;
    siftkv *db = NULL;
    open_store(f);
    check_failure(SIFTKV_LOCKED, "open it as shared too", try_open(f, &f->path, &exclusive, &db));
    check_status(SIFTKV_LOCKED, siftkv_repair(f->path.text, NULL, NULL, NULL));
    /* This is all that siftkv 1.0 does. */
    const int file = open(path_in(&f->path, "siftkv.lock").text, O_RDWR);
    check_equal(fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), -1);
    close_store(f);
    check_equal(fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    check_failure(SIFTKV_LOCKED, "does not share", try_open(f, &f->path, &f->options, &db));
    close(file);

    check_ok(try_open(f, &f->path, &exclusive, &f->db));
    f->options.lock_wait_ms = 5;
    check_failure(SIFTKV_LOCKED, "does not share", try_open(f, &f->path, &f->options, &db));
    check_failure(SIFTKV_LOCKED, "to itself", try_open(f, &f->path, &exclusive, &db));
    f->options.read_only = true;
    check_failure(SIFTKV_INVALID, "for writers", try_open(f, &f->path, &f->options, &db));
    exclusive.flags = 2;
    check_failure(SIFTKV_INVALID, "only flag", try_open(f, &f->path, &exclusive, &db));
}

static void open_and_put(worker *self)
{
    siftkv *const db = join(self->f);
    put_keys(db, ordered_key, 0, 1, VALUE_SIZE);
    check_ok(siftkv_close(db));
}

static void an_open_waits_for_the_lock_if_asked_to(void **state)
{
    fixture *const f = *state;
    for (uint64_t flags = 0; flags <= SIFTKV_SHARED; flags++) {
        f->options.flags = 0;
        open_store(f);
        f->options.flags = flags;
        f->options.lock_wait_ms = UINT64_MAX;
        worker waiter;
        start_workers(&waiter, 1, open_and_put, f, NULL);
        wait_until_stuck(&waiter, 1);
        check(!waiter.finished);
        close_store(f);
        join_workers(&waiter, 1);
    }
}

static void put_in_child(void *context)
{
    const fixture *const f = context;
    put_keys(f->db, ordered_key, 1000, 2000, VALUE_SIZE);
    check_ok(siftkv_close(f->db));
}

static void a_deleted_lock_file_lets_no_second_group_in(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    siftkv *const other = join(f);
    check_equal(unlink(path_in(&f->path, "siftkv.lock").text), 0);
    siftkv *db = NULL;
    check_failure(SIFTKV_LOCKED, "deleted", try_open(f, &f->path, &f->options, &db));
    check_failure(SIFTKV_LOCKED, "deleted", try_open(f, &f->path, NULL, &db));
    put_keys(other, ordered_key, 0, 1000, VALUE_SIZE);
    run_in_child(put_in_child, f);
    check_equal(count_keys(f->db), 2000);
    check_ok(siftkv_close(other));
    reopen_store(f);
    check_equal(count_keys(f->db), 2000);
}

static void the_lock_file_is_never_another_file(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    const path_name second = path_in(&f->scratch, "second");
    const path_name lock = path_in(&second, "siftkv.lock");
    check_equal(mkdir(second.text, 0777), 0);
    check_equal(link(path_in(&f->path, "siftkv.lock").text, lock.text), 0); /* as `cp -al` does */
    siftkv *db = NULL;
    check_status(SIFTKV_LOCKED, try_open(f, &second, &f->options, &db));
    close_store(f);

    check_equal(unlink(lock.text), 0);
    check_equal(symlink(path_in(&f->path, "siftkv.manifest").text, lock.text), 0);
    check_failure(SIFTKV_IO_ERROR, "siftkv.lock", try_open(f, &second, &f->options, &db));
    open_store(f);
}

/* ---- Races ---- */

enum { RACED_KEY_COUNT = 3000 };

typedef struct {
    fixture *f;
    atomic_uint arrival_count;
    atomic_uint wins[RACED_KEY_COUNT];
} race;

static void increment(siftkv *db, siftkv_batch *batch, siftkv_buffer *seen)
{
    const siftkv_slice key = siftkv_text("counter");
    siftkv_status status = SIFTKV_CONFLICT;
    while (status == SIFTKV_CONFLICT) {
        const bool is_there = siftkv_get(db, key, seen) == SIFTKV_OK;
        const siftkv_slice before = slice_of(seen);
        const uint64_t next = is_there ? number_in(before) + 1 : 1;
        siftkv_batch_clear(batch);
        check_ok(siftkv_batch_expect(batch, key, is_there ? &before : NULL));
        check_ok(siftkv_batch_put(batch, key, number_slice(&next)));
        status = siftkv_write(db, batch);
    }
    check_ok(status);
}

static void race_for_keys(race *all, siftkv *db)
{
    siftkv_batch *batch = NULL;
    siftkv_buffer seen = {0};
    check_ok(siftkv_batch_new(&batch));
    for (uint64_t i = 0; i < RACED_KEY_COUNT; i++) {
        const siftkv_status status =
            siftkv_put_if_absent(db, KEY(scattered_key, i), number_slice(&i));
        check(status >= 0);
        all->wins[i] += status == SIFTKV_OK;
        if (i % 10 == 0) {
            increment(db, batch, &seen);
        }
    }
    siftkv_batch_free(batch);
    siftkv_buffer_free(&seen);
}

static void check_race(race *all, siftkv *db)
{
    for (size_t i = 0; i < RACED_KEY_COUNT; i++) {
        check_equal(all->wins[i], 1);
    }
    check_value(db, siftkv_text("counter"),
                number_slice(&(uint64_t){PROCESS_COUNT * RACED_KEY_COUNT / 10}));
    check_equal(count_keys(db), RACED_KEY_COUNT + 1);
    munmap(all, sizeof *all);
}

static void create_and_race(void *context)
{
    race *const all = context;
    for (all->arrival_count++; all->arrival_count < PROCESS_COUNT;) {
        sched_yield();
    }
    siftkv *const db = join(all->f);
    race_for_keys(all, db);
    check_ok(siftkv_close(db));
}

static void race_on_inherited_handle(void *context)
{
    race *const all = context;
    race_for_keys(all, all->f->db);
    check_ok(siftkv_close(all->f->db));
}

static race *start_race(fixture *f, void (*body)(void *), pid_t *children)
{
    race *const all = shared_memory(sizeof *all);
    all->f = f;
    for (size_t i = 0; i < PROCESS_COUNT; i++) {
        children[i] = start_child(body, all);
    }
    return all;
}

static void processes_that_create_a_store_together_win_each_key_once(void **state)
{
    fixture *const f = sharing(state);
    f->background_threads = true;
    pid_t children[PROCESS_COUNT];
    race *const all = start_race(f, create_and_race, children);
    for (size_t i = 0; i < PROCESS_COUNT; i++) {
        finish_child(children[i]);
    }
    f->options.flags = 0;
    open_store(f);
    check_race(all, f->db);
}

static void forked_children_go_on_after_their_parent_has_closed(void **state)
{
    fixture *const f = sharing(state);
    f->background_threads = true;
    for (int preloads = 0; preloads < 2; preloads++) {
        remove_tree(&f->path);
        open_store(f);
        let_threads_start(f);
        check_ok(preloads ? siftkv_preload(f->db) : SIFTKV_OK);
        pid_t children[PROCESS_COUNT];
        race *const all = start_race(f, race_on_inherited_handle, children);
        reopen_store(f);
        for (size_t i = 0; i < PROCESS_COUNT; i++) {
            finish_child(children[i]);
        }
        check_race(all, f->db);
        close_store(f);
    }
}

/* Two threads to a handle, so that one catches up in a lookup while the other writes. */
static void race_in_thread(worker *self)
{
    void **const shared = self->shared;
    race_for_keys(shared[0], self->index % 2 ? self->f->db : shared[1]);
}

static void threads_of_two_handles_win_each_key_once(void **state)
{
    fixture *const f = sharing(state);
    f->background_threads = true;
    open_store(f);
    void *shared[] = {shared_memory(sizeof(race)), join(f)};
    worker racers[PROCESS_COUNT];
    start_workers(racers, PROCESS_COUNT, race_in_thread, f, shared);
    join_workers(racers, PROCESS_COUNT);
    check_ok(siftkv_close(shared[1]));
    check_race(shared[0], f->db);
}

/* ---- Stopped and killed processes ---- */

static int64_t write_half_and_stop(struct file_system *fs, int file, const void *data, size_t size,
                                   uint64_t offset)
{
    const int64_t done = siftkv_posix_file_system()->write(fs, file, data, size / 2, offset);
    (void)raise(SIGSTOP);
    return done;
}

static void stop_in_a_write(void *context)
{
    fixture *const f = context;
    put_keys(f->db, ordered_key, 0, 1, VALUE_SIZE);
    f->disk.fs.write = write_half_and_stop;
    put_keys(f->db, ordered_key, 1, 2, VALUE_SIZE);
}

static bool give_up(void *context, uint64_t done, uint64_t total)
{
    *(bool *)context = done == 0 && total == 0;
    return false;
}

static void note_recovery(void *context, const siftkv_event *event)
{
    *(bool *)context |= event->kind == SIFTKV_EVENT_RECOVERY;
}

static void a_stopped_writer_holds_up_no_lookup_and_its_death_no_write(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    const pid_t child = start_child(stop_in_a_write, f);
    await_stop(child);
    check_equal(count_found(f->db, ordered_key, 0, 2), 1);
    siftkv *const newcomer = join(f);
    check_equal(count_keys(newcomer), 1);
    check_ok(siftkv_close(newcomer));

    bool was_asked = false;
    check_ok(siftkv_set_progress(f->db, give_up, &was_asked));
    check_status(SIFTKV_CANCELLED, siftkv_delete(f->db, KEY(ordered_key, 0)));
    check(was_asked);
    check_ok(siftkv_health(f->db));

    kill_child(child);
    put_keys(f->db, ordered_key, 2, 3, VALUE_SIZE);
    check_equal(count_keys(f->db), 2);
    bool has_recovered = false;
    check_ok(siftkv_list_events(f->db, 0, note_recovery, &has_recovered));
    check(has_recovered);
}

static bool stop_after_some_steps(void *context, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return ++*(int *)context < 4 || raise(SIGSTOP) == 0;
}

static void stop_in_a_compaction(void *context)
{
    const fixture *const f = context;
    int report_count = 0;
    check_ok(siftkv_set_progress(f->db, stop_after_some_steps, &report_count));
    check_ok(siftkv_compact(f->db));
}

/* Its steps have cut the loaded table, so the recovery finds the receipt stale. */
static void a_recovery_does_not_wait_for_a_long_compaction(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    load_keys(f->db, scattered_key, 0, 20000, VALUE_SIZE);
    load_keys(f->db, scattered_key, 20000, 20100, VALUE_SIZE);
    const pid_t compactor = start_child(stop_in_a_compaction, f);
    await_stop(compactor);
    const pid_t writer = start_child(stop_in_a_write, f);
    await_stop(writer);
    kill_child(writer);
    bool was_asked = false;
    check_ok(siftkv_set_progress(f->db, give_up, &was_asked));
    put_keys(f->db, ordered_key, 2, 3, VALUE_SIZE);
    kill_child(compactor);
    check_equal(count_keys(f->db), 20102);
}

static int64_t write_half_and_die(struct file_system *fs, int file, const void *data, size_t size,
                                  uint64_t offset)
{
    (void)siftkv_posix_file_system()->write(fs, file, data, size / 2, offset);
    _exit(EXIT_SUCCESS);
}

static void write_as_process_1(void *context)
{
    fixture *const f = context;
    check_equal(getpid(), 1);
    const uint64_t count = count_keys(f->db);
    put_keys(f->db, ordered_key, count, count + 1, VALUE_SIZE);
    f->disk.fs.write = write_half_and_die;
    put_keys(f->db, ordered_key, 1000, 1001, VALUE_SIZE);
    check(false);
}

/* The first child in a new namespace is process 1. */
static void write_in_a_container(void *context)
{
    check_equal(unshare(CLONE_NEWPID), 0);
    run_in_child(write_as_process_1, context);
}

static void note_whether_namespaces_work(void *context)
{
    *(bool *)context = unshare(CLONE_NEWPID) == 0;
}

static void writers_with_the_same_process_id_take_over_from_each_other(void **state)
{
    bool *const is_allowed = shared_memory(sizeof *is_allowed);
    run_in_child(note_whether_namespaces_work, is_allowed);
    if (!*is_allowed) {
        skip();
    }
    fixture *const f = sharing(state);
    open_store(f);
    for (size_t i = 0; i < 3; i++) {
        run_in_child(write_in_a_container, f);
    }
    check_ok(siftkv_flush(f->db));
    check_equal(count_keys(f->db), 3);
}

/* Keys that ascend go straight to tables. */
static siftkv_loader *start_long_load(siftkv *db)
{
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader));
    for (uint64_t i = 0; i < LOADED_KEY_COUNT; i++) {
        check_ok(siftkv_loader_add(loader, KEY(ordered_key, i), number_slice(&i)));
    }
    return loader;
}

static void stop_in_a_load(void *context)
{
    const fixture *const f = context;
    (void)start_long_load(f->db);
    (void)raise(SIGSTOP);
}

static void unfinished_tables_stay_while_their_process_lives(void **state)
{
    fixture *const f = sharing(state);
    f->background_threads = true;
    open_store(f);
    let_threads_start(f);
    const pid_t child = start_child(stop_in_a_load, f);
    await_stop(child);
    const size_t count = count_tables_on_disk(f);
    check(count > 0);
    reopen_store(f);
    pass_time(f, 10000);
    check_equal(count_tables_on_disk(f), count);
    kill_child(child);
    pass_time(f, 10000);
    check_equal(count_tables_on_disk(f), 0);
}

static void compact_in_child(void *context)
{
    const fixture *const f = context;
    check_equal(count_retired_files_held(), 0);
    check_ok(siftkv_compact(f->db));
}

static void hold_nothing(void *context)
{
    (void)context;
    check_equal(count_retired_files_held(), 0);
}

static void a_process_that_makes_no_calls_lets_go_of_retired_files(void **state)
{
    fixture *const f = sharing(state);
    f->background_threads = true;
    open_store(f);
    load_keys(f->db, scattered_key, 0, 3000, VALUE_SIZE);
    put_keys(f->db, scattered_key, 0, 10, VALUE_SIZE);
    let_threads_start(f);
    run_in_child(compact_in_child, f);
    check(count_retired_files_held() > 0);
    run_in_child(hold_nothing, NULL);
    pass_time(f, 10000);
    check_equal(count_retired_files_held(), 0);
}

static void misuse_loader(void *context)
{
    check_status(SIFTKV_INVALID, siftkv_loader_add(context, siftkv_text("a"), siftkv_text("")));
    check_status(SIFTKV_INVALID, siftkv_loader_commit(context));
    siftkv_loader_close(context);
}

static void make_first_call(void *context)
{
    const worker *const call = context;
    siftkv *const db = call->f->db;
    const siftkv_slice key = KEY(ordered_key, 0);
    siftkv *snapshot = NULL;
    switch (call->index) {
    case 0:
        load_keys(db, ordered_key, 0, 10, VALUE_SIZE);
        break;
    case 1:
        check_ok(siftkv_delete_range(db, &key, NULL));
        break;
    case 2:
        check_ok(siftkv_sync(db));
        break;
    case 3:
        check_ok(siftkv_wait_idle(db));
        break;
    case 4:
        check_ok(siftkv_compact(db));
        break;
    case 5:
        check(stats_of(db).entry_count > 0);
        break;
    case 6:
        check_ok(siftkv_snapshot(db, &snapshot));
        check(has(snapshot, key));
        check_ok(siftkv_close(snapshot));
        break;
    case 7:
        check_ok(siftkv_backup(db, path_in(&call->f->scratch, "copy").text));
        break;
    default: /* closing */
        break;
    }
    check_ok(siftkv_close(db));
}

/* The child has let go of its view of the store, and has to load one. */
static void any_call_may_be_the_first_in_a_child(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    for (worker call = {.f = f}; call.index <= 8; call.index++) {
        put_keys(f->db, ordered_key, 0, 10, VALUE_SIZE);
        run_in_child(make_first_call, &call);
    }
}

static void a_loader_stays_with_the_parent(void **state)
{
    fixture *const f = sharing(state);
    open_store(f);
    siftkv_loader *const loader = start_long_load(f->db);
    run_in_child(misuse_loader, loader);
    check_ok(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    reopen_store(f);
    check_equal(count_keys(f->db), LOADED_KEY_COUNT);
}

/* Every process offers the same keys, each with its own number as the value, and notes the value
 * that it was told the key has. All notes on a key must agree with each other and with the store.
 */
enum { KILLS_PER_ROUND = 200, MAX_OFFERED_KEY_COUNT = 1 << 22 };

typedef struct {
    fixture *f;
    _Atomic uint64_t process_count, next_key, call_count;
    _Atomic uint32_t winners[MAX_OFFERED_KEY_COUNT];
} massacre;

static void offer_until_killed(void *context)
{
    massacre *const all = context;
    const uint64_t own = ++all->process_count;
    uint64_t random = test_seed() + own;
    all->f->options.sync_writes = own % 3 == 0;
    siftkv *const db = own % 2 && all->f->db ? all->f->db : join(all->f);
    siftkv_buffer held = {0};
    for (;; all->call_count++) {
        const uint64_t i =
            all->next_key++ / 2 % MAX_OFFERED_KEY_COUNT; /* so each is offered twice */
        const siftkv_status status =
            siftkv_get_or_put(db, KEY(scattered_key, i), number_slice(&own), SIFTKV_NEVER, &held);
        check(status >= 0);
        const uint32_t winner = status == SIFTKV_OK ? own : number_in(slice_of(&held));
        const uint32_t noted = atomic_exchange(&all->winners[i], winner);
        check(noted == 0 || noted == winner);
        if (random_below(&random, 500) == 0) { /* a range that no offered key is in */
            const siftkv_slice from = siftkv_text("scratch");
            const siftkv_slice to = siftkv_text("scratch!");
            check_ok(siftkv_put(db, from, to));
            check_ok(siftkv_delete_range(db, &from, &to));
        }
    }
}

static void check_winners(const massacre *all, siftkv *db)
{
    for (uint64_t i = 0; i <= all->next_key / 2 && i < MAX_OFFERED_KEY_COUNT; i++) {
        if (all->winners[i] != 0) {
            check_value(db, KEY(scattered_key, i), number_slice(&(uint64_t){all->winners[i]}));
        }
    }
}

static void kills_lose_no_write_and_let_no_key_be_won_twice(void **state)
{
    fixture *const f = sharing(state);
    massacre *const all = shared_memory(sizeof *all);
    all->f = f;
    uint64_t random = test_seed();
    for (uint64_t round = 0; round < test_rounds(); round++) {
        f->background_threads = false;
        open_store(f);
        f->background_threads = true;
        pid_t children[PROCESS_COUNT];
        for (size_t i = 0; i < PROCESS_COUNT; i++) {
            children[i] = start_child(offer_until_killed, all);
        }
        for (size_t kills = 0; kills < KILLS_PER_ROUND; kills++) {
            /* The others must get on after every kill. */
            const uint64_t goal = all->call_count + 1 + random_below(&random, 300);
            while (all->call_count < goal) {
                check_equal(waitpid(-1, NULL, WNOHANG), 0);
                sched_yield();
            }
            pid_t *const victim = &children[random_below(&random, PROCESS_COUNT)];
            kill_child(*victim);
            *victim = start_child(offer_until_killed, all);
        }
        for (size_t i = 0; i < PROCESS_COUNT; i++) {
            kill_child(children[i]);
        }
        check_winners(all, f->db);
        check_ok(siftkv_wait_idle(f->db));
        check_equal(count_tables_on_disk(f), stats_of(f->db).file_count);
        close_store(f);
        check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
    }
    open_store(f);
    check_winners(all, f->db);
    munmap(all, sizeof *all);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(each_call_sees_every_write_that_has_returned),
        STORE_TEST(a_commit_shows_though_no_write_follows_it),
        TIMED_TEST(get_or_put_gives_the_value_that_won_until_it_expires),
        STORE_TEST(the_last_commit_that_set_an_option_wins),
        STORE_TEST(a_sync_by_one_handle_serves_the_others),
        STORE_TEST(shared_and_exclusive_writers_refuse_each_other),
        STORE_TEST(an_open_waits_for_the_lock_if_asked_to),
        STORE_TEST(a_deleted_lock_file_lets_no_second_group_in),
        STORE_TEST(the_lock_file_is_never_another_file),
        STORE_TEST(processes_that_create_a_store_together_win_each_key_once),
        TIMED_TEST(forked_children_go_on_after_their_parent_has_closed),
        STORE_TEST(threads_of_two_handles_win_each_key_once),
        STORE_TEST(a_stopped_writer_holds_up_no_lookup_and_its_death_no_write),
        STORE_TEST(a_recovery_does_not_wait_for_a_long_compaction),
        STORE_TEST(writers_with_the_same_process_id_take_over_from_each_other),
        TIMED_TEST(unfinished_tables_stay_while_their_process_lives),
        TIMED_TEST(a_process_that_makes_no_calls_lets_go_of_retired_files),
        STORE_TEST(any_call_may_be_the_first_in_a_child),
        STORE_TEST(a_loader_stays_with_the_parent),
        STORE_TEST(kills_lose_no_write_and_let_no_key_be_won_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
