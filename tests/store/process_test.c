/* A store among processes: readers beside the writer, fork, exec and limits. */
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/store/fixture.h"

enum { COUNT = 3000, VALUE_SIZE = 20 };

/* Some of the keys are in sorted files, and the last only in the log. */
static fixture *open_filled_store(void **state)
{
    fixture *const f = *state;
    f->background_threads = true;
    f->options.write_buffer_bytes = 16 * KIB;
    open_store(f);
    load_keys(f->db, scattered_key, 0, COUNT - 10, VALUE_SIZE);
    put_keys(f->db, scattered_key, COUNT - 10, COUNT, VALUE_SIZE);
    return f;
}

static void check_filled(siftkv *db)
{
    check_equal(count_found(db, scattered_key, 0, 2 * COUNT), COUNT);
    check_keys(db, scattered_key, COUNT - 100, COUNT, VALUE_SIZE);
    check_equal(count_keys(db), COUNT);
}

static size_t count_matches(const char *pattern)
{
    glob_t matches;
    check_equal(glob(pattern, 0, NULL, &matches), 0);
    const size_t count = matches.gl_pathc;
    globfree(&matches);
    return count;
}

/* ---- Read-only handles ---- */

static void set_modes(const path_name *directory, mode_t directory_mode, mode_t file_mode)
{
    glob_t files;
    check_equal(glob(path_in(directory, "*").text, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        check_equal(chmod(files.gl_pathv[i], file_mode), 0);
    }
    globfree(&files);
    check_equal(chmod(directory->text, directory_mode), 0);
}

static void read_without_privilege(void *context)
{
    enum { NOBODY = 65534 };
    fixture *const f = context;
    check_equal(chdir(f->scratch.text), 0);
    check(geteuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0));
    siftkv *db = NULL;
    check_failure(SIFTKV_IO_ERROR, "Permission denied", siftkv_open("store", NULL, &db));
    const size_t thread_count = count_matches("/proc/self/task/*");
    f->options.read_only = true;
    check_ok(siftkv_open("store", &f->options, &db));
    check_equal(count_matches("/proc/self/task/*"), thread_count);
    check_ok(siftkv_refresh(db));
    check_filled(db);
    check_ok(siftkv_verify("store", NULL, NULL, NULL));
    check_ok(siftkv_close(db));
}

static void eight_processes_read_a_write_protected_store(void **state)
{
    fixture *const f = open_filled_store(state);
    close_store(f);
    check_equal(chmod(f->scratch.text, 0755), 0);
    set_modes(&f->path, 0555, 0444);
    const uint64_t stamp = directory_stamp(&f->path);
    pid_t readers[8];
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        f->options.access = i % 2 ? SIFTKV_ACCESS_MMAP : SIFTKV_ACCESS_PREAD;
        readers[i] = start_child(read_without_privilege, f);
    }
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        finish_child(readers[i]);
    }
    check(directory_stamp(&f->path) == stamp);
    set_modes(&f->path, 0755, 0644);
}

static void a_refresh_reads_only_what_is_new(void **state)
{
    fixture *const f = open_filled_store(state);
    siftkv *reader = open_reader(f);
    check_ok(siftkv_preload(reader));
    put_keys(f->db, scattered_key, 0, 100, VALUE_SIZE);
    check_ok(siftkv_refresh(reader));
    put_keys(f->db, scattered_key, COUNT, COUNT + 1, VALUE_SIZE);
    check(!has(reader, KEY(scattered_key, COUNT)));
    disk_reset_meters(&f->disk);
    check_ok(siftkv_refresh(reader));
    check_ok(siftkv_refresh(reader));
    check_ok(siftkv_preload(reader));
    check(has(reader, KEY(scattered_key, COUNT)));
    check_equal(disk_meter(&f->disk, TABLE_FILE, READS), 0);
    check_at_most(disk_meter(&f->disk, LOG_FILE, READ_BYTES), 256);
    check_equal(disk_total(&f->disk, WRITES) + disk_total(&f->disk, SYNCS), 0);
    check_ok(siftkv_close(reader));
}

static void a_reader_keeps_its_view_when_the_store_is_removed(void **state)
{
    fixture *const f = open_filled_store(state);
    f->options.read_only = true;
    reopen_store(f);
    remove_tree(&f->path);
    check(siftkv_refresh(f->db) < 0);
    check_filled(f->db);
}

/* The writer slides a window of keys forward, one atomic step at a time. */
enum { WINDOW = 400, SLIDE = 20 };

typedef struct {
    fixture *f;
    _Atomic uint64_t window_start, pass_count;
    _Atomic bool over;
} race;

static uint64_t check_window(siftkv *db)
{
    siftkv_cursor *cursor = NULL;
    siftkv_slice value;
    uint64_t start = 0;
    check_ok(siftkv_cursor_open(db, NULL, NULL, &cursor));
    for (uint64_t i = 0; i < WINDOW; i++) {
        siftkv_slice key;
        check_ok(siftkv_cursor_next(cursor, &key, &value));
        if (i == 0) {
            memcpy(&start, value.data, sizeof start);
        }
        check_bytes(key, KEY(ordered_key, start + i));
    }
    check_status(SIFTKV_END, siftkv_cursor_next(cursor, NULL, NULL));
    siftkv_cursor_close(cursor);
    return start;
}

static void read_beside_the_writer(void *context)
{
    race *const shared = context;
    siftkv *follower = open_reader(shared->f);
    while (!shared->over) {
        const uint64_t written = shared->window_start;
        siftkv *fresh = open_reader(shared->f);
        const uint64_t opened_at = check_window(fresh);
        check_ok(siftkv_close(fresh));
        check_ok(siftkv_refresh(follower));
        check(written <= opened_at && opened_at <= check_window(follower));
        check_ok(siftkv_verify(shared->f->path.text, NULL, NULL, NULL));
        shared->pass_count++;
    }
}

static void slide_window(siftkv *db, uint64_t first_new, uint64_t end)
{
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    for (uint64_t number = first_new; number < end; number++) {
        check_ok(siftkv_batch_put(batch, KEY(ordered_key, number),
                                  (siftkv_slice){&number, sizeof number}));
        if (number >= WINDOW) {
            check_ok(siftkv_batch_delete(batch, KEY(ordered_key, number - WINDOW)));
        }
    }
    check_ok(siftkv_write(db, batch));
    siftkv_batch_free(batch);
}

static void readers_that_race_compaction_always_see_one_state(void **state)
{
    fixture *const f = *state;
    race *const shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(shared != MAP_FAILED);
    shared->f = f;
    f->options.write_buffer_bytes = 6 * KIB;
    open_store(f);
    slide_window(f->db, 0, WINDOW);
    const pid_t readers[] = {start_child(read_beside_the_writer, shared),
                             start_child(read_beside_the_writer, shared)};
    f->background_threads = true;
    for (uint64_t step = 0; step < 1200 * test_rounds(); step++) {
        if (step % 200 == 0) {
            reopen_store(f);
        }
        slide_window(f->db, WINDOW + step * SLIDE, WINDOW + (step + 1) * SLIDE);
        shared->window_start += SLIDE;
    }
    shared->over = true;
    finish_child(readers[0]);
    finish_child(readers[1]);
    check(shared->pass_count > 0);
    munmap(shared, sizeof *shared);
}

/* ---- Fork and exec ---- */

static void check_locked(void *context)
{
    const fixture *const f = context;
    siftkv *second = NULL;
    check_status(SIFTKV_LOCKED, siftkv_open(f->path.text, NULL, &second));
}

static void use_inherited_writer(void *context)
{
    fixture *const f = context;
    const siftkv_slice key = KEY(scattered_key, 0);
    siftkv_loader *loader = NULL;
    siftkv_cursor *cursor = NULL;
    bool found = false;
    check_failure(SIFTKV_INVALID, "fork", siftkv_put(f->db, key, key));
    check_status(SIFTKV_INVALID, siftkv_has(f->db, key, &found));
    check_status(SIFTKV_INVALID, siftkv_put_if_absent(f->db, key, key));
    check_status(SIFTKV_INVALID, siftkv_cursor_open(f->db, NULL, NULL, &cursor));
    check_status(SIFTKV_INVALID, siftkv_loader_open(f->db, SIFTKV_LOAD_REPLACE, &loader));
    check_status(SIFTKV_INVALID, siftkv_sync(f->db));
    check_status(SIFTKV_INVALID, siftkv_flush(f->db));
    check_status(SIFTKV_INVALID, siftkv_wait_idle(f->db));
    check_status(SIFTKV_INVALID, siftkv_compact(f->db));
    check_ok(siftkv_close(f->db));
    check_locked(f);
}

static void an_inherited_writer_fails_cleanly_and_the_parent_keeps_its_lock(void **state)
{
    fixture *const f = open_filled_store(state);
    check_ok(siftkv_wait_idle(f->db));
    const uint64_t stamp = directory_stamp(&f->path);
    run_in_child(use_inherited_writer, f);
    run_in_child(check_locked, f);
    check_locked(f);
    check(directory_stamp(&f->path) == stamp);
    check_ok(siftkv_compact(f->db));
    check_filled(f->db);
}

static void use_inherited_readers(void *context)
{
    siftkv **const readers = context;
    check_filled(readers[0]);
    check_ok(siftkv_close(readers[0]));
    check_filled(readers[1]);
    check_ok(siftkv_refresh(readers[1]));
    check_filled(readers[1]);
    check_ok(siftkv_close(readers[1]));
}

static void inherited_snapshots_and_read_only_handles_work(void **state)
{
    fixture *const f = open_filled_store(state);
    siftkv *readers[2] = {NULL, open_reader(f)};
    check_ok(siftkv_snapshot(f->db, &readers[0]));
    check_ok(siftkv_compact(f->db));
    run_in_child(use_inherited_readers, readers);
    use_inherited_readers(readers);
    check_filled(f->db);
}

static void *compact_store(void *db)
{
    check_ok(siftkv_compact(db));
    return NULL;
}

static void *refresh_and_read(void *db)
{
    check_ok(siftkv_refresh(db));
    check_filled(db);
    return NULL;
}

static void refresh_read_and_close(void *db)
{
    refresh_and_read(db);
    check_ok(siftkv_close(db));
}

/* Whatever that thread holds at the fork, nobody in the child will ever release. */
static void fork_beside_held_thread(fixture *f, file_kind kind, meter held, void *(*call)(void *),
                                    siftkv *db, void (*child_body)(void *), void *context)
{
    pthread_t thread;
    disk_hold(&f->disk, kind, held);
    check_equal(pthread_create(&thread, NULL, call, db), 0);
    disk_wait_until_held(&f->disk);
    f->disk.gate = 0; /* open to the child, while the thread sleeps on */
    run_in_child(child_body, context);
    disk_release(&f->disk);
    check_equal(pthread_join(thread, NULL), 0);
}

static void a_child_waits_for_no_thread_of_the_parent(void **state)
{
    fixture *const f = open_filled_store(state);
    fork_beside_held_thread(f, MANIFEST_FILE, WRITES, compact_store, f->db, use_inherited_writer,
                            f);
    siftkv *const reader = open_reader(f);
    fork_beside_held_thread(f, TABLE_FILE, READS, refresh_and_read, reader, refresh_read_and_close,
                            reader);
    check_ok(siftkv_close(reader));
}

typedef struct {
    fixture *f;
    siftkv_loader *loader;
} inherited_load;

static void use_inherited_loader(void *context)
{
    const inherited_load *const load = context;
    check_status(SIFTKV_INVALID, siftkv_loader_commit(load->loader));
    siftkv_loader_close(load->loader);
    check_ok(siftkv_close(load->f->db));
}

static void a_child_leaves_the_parents_load_alone(void **state)
{
    inherited_load load = {open_filled_store(state), NULL};
    check_ok(siftkv_loader_open(load.f->db, SIFTKV_LOAD_REPLACE, &load.loader));
    for (uint64_t number = 0; number < COUNT; number++) {
        check_ok(siftkv_loader_add(load.loader, KEY(ordered_key, number), siftkv_text("")));
    }
    run_in_child(use_inherited_loader, &load);
    check_ok(siftkv_loader_commit(load.loader));
    siftkv_loader_close(load.loader);
    reopen_store(load.f);
    check_equal(count_found(load.f->db, ordered_key, 0, COUNT), COUNT);
}

typedef struct {
    fixture *f;
    int started[2], go_on[2];
} orphan_plan;

static void linger(void *context)
{
    const orphan_plan *const plan = context;
    char byte = 0;
    check_equal(write(plan->started[1], &byte, 1), 1);
    close(plan->go_on[1]);
    check_equal(read(plan->go_on[0], &byte, 1), 0);
}

static void open_fork_and_die(void *context)
{
    orphan_plan *const plan = context;
    open_store(plan->f);
    put_keys(plan->f->db, scattered_key, 0, COUNT, VALUE_SIZE);
    if (fork() == 0) {
        linger(plan);
    }
}

static void a_child_that_outlives_the_writer_does_not_keep_its_lock(void **state)
{
    orphan_plan plan = {.f = *state};
    check(pipe(plan.started) == 0 && pipe(plan.go_on) == 0);
    run_in_child(open_fork_and_die, &plan);
    check_equal(read(plan.started[0], &(char){0}, 1), 1);
    open_store(plan.f);
    check_filled(plan.f->db);
    for (int end = 0; end < 2; end++) {
        close(plan.started[end]);
        close(plan.go_on[end]);
    }
}

static int count_descriptors_that_survive_exec(void)
{
    int count = 0;
    for (int file = 0; file < 1024; file++) {
        count += fcntl(file, F_GETFD) == 0;
    }
    return count;
}

static void every_descriptor_closes_on_exec(void **state)
{
    const int before = count_descriptors_that_survive_exec();
    fixture *const f = *state;
    f->options.access = SIFTKV_ACCESS_DIRECT;
    open_filled_store(state);
    siftkv *const reader = open_reader(f);
    check_equal(count_found(reader, scattered_key, 0, 100), 100);
    check_equal(count_descriptors_that_survive_exec(), before);
    check_ok(siftkv_close(reader));
}

/* ---- Unloading ---- */

static void *use_and_unload_library(void *context)
{
    const fixture *const f = context;
    void *const library = dlopen(SHARED_LIBRARY, RTLD_NOW);
    check(library);
#define CALL(function) ((__typeof__(&(function)))dlsym(library, #function))
    siftkv *db = NULL;
    check_ok(CALL(siftkv_open)(f->path.text, NULL, &db));
    check_ok(CALL(siftkv_put_if_absent)(db, siftkv_text("key"), siftkv_text("value")));
    check_ok(CALL(siftkv_close)(db));
    check_equal(dlclose(library), 0);
    return NULL;
}

/* The library has code to run when a thread exits, which must then still be there. */
static void a_thread_may_end_after_the_library_is_unloaded(void **state)
{
    pthread_t thread;
    check_equal(pthread_create(&thread, NULL, use_and_unload_library, *state), 0);
    check_equal(pthread_join(thread, NULL), 0);
}

/* ---- Running out of descriptors ---- */

static bool has_room(siftkv_status status)
{
    if (status != SIFTKV_OK) {
        check_failure(SIFTKV_IO_ERROR, "Too many open files", status);
    }
    return status == SIFTKV_OK;
}

static bool read_within_limit(fixture *f)
{
    siftkv *reader = NULL;
    siftkv_options options = f->options;
    options.read_only = true;
    if (!has_room(try_open(f, &f->path, &options, &reader))) {
        return false;
    }
    check_filled(reader);
    const bool refreshed = has_room(siftkv_refresh(reader));
    check_filled(reader);
    check_ok(siftkv_close(reader));
    return refreshed;
}

static bool compact_within_limit(fixture *f)
{
    if (!has_room(try_open(f, &f->path, &f->options, &f->db))) {
        return false;
    }
    const bool compacted = has_room(siftkv_compact(f->db));
    check_filled(f->db);
    return has_room(siftkv_close(f->db)) && compacted;
}

static void raise_limit_until_all_works(void *context)
{
    fixture *const f = context;
    struct rlimit limit;
    check_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = 0;
    for (bool worked = false; !worked; limit.rlim_cur++) {
        check_at_most(limit.rlim_cur, 100);
        check_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
        worked = read_within_limit(f);
        worked &= compact_within_limit(f);
        check_equal(f->disk.open_count, 0);
    }
}

static void running_out_of_descriptors_is_an_error_and_never_a_miss(void **state)
{
    fixture *const f = open_filled_store(state);
    close_store(f);
    f->background_threads = false;
    run_in_child(raise_limit_until_all_works, f);
    check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(eight_processes_read_a_write_protected_store),
        STORE_TEST(a_refresh_reads_only_what_is_new),
        STORE_TEST(a_reader_keeps_its_view_when_the_store_is_removed),
        STORE_TEST(readers_that_race_compaction_always_see_one_state),
        STORE_TEST(an_inherited_writer_fails_cleanly_and_the_parent_keeps_its_lock),
        STORE_TEST(inherited_snapshots_and_read_only_handles_work),
        STORE_TEST(a_child_waits_for_no_thread_of_the_parent),
        STORE_TEST(a_child_leaves_the_parents_load_alone),
        STORE_TEST(a_child_that_outlives_the_writer_does_not_keep_its_lock),
        STORE_TEST(every_descriptor_closes_on_exec),
        STORE_TEST(a_thread_may_end_after_the_library_is_unloaded),
        STORE_TEST(running_out_of_descriptors_is_an_error_and_never_a_miss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
