/* The real file system: writers killed at random moments, and writes that the kernel cuts short. */
#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "engine/os/file_system.h"
#include "tests/reliability/harness.h"
#include "tests/reliability/model.h"

enum { KEYS_PER_WRITE = 3, WRITES_PER_LOAD = 37, WRITES_PER_UPKEEP = 53 };

static char directory[256];

static int make_directory(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(directory, sizeof directory, "%s/siftkv-real-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(directory) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static int remove_directory(void **state)
{
    (void)state;
    return nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Write number `serial` is a function of that number, so any process can work out the contents
 * after it. Key 0 holds the number. */
typedef struct {
    size_t keys[KEYS_PER_WRITE];
    uint32_t versions[KEYS_PER_WRITE];
} numbered_write;

static numbered_write plan_write(uint32_t serial)
{
    uint64_t random = serial;
    numbered_write write = {.versions = {make_version(serial, SMALLEST_VALUE_SIZE)}};
    for (size_t i = 1; i < KEYS_PER_WRITE; i++) {
        bool deletes = serial % WRITES_PER_LOAD != 0 && random_below(&random, 4) == 0;
        size_t size = SMALLEST_VALUE_SIZE + random_below(&random, serial % 16 ? 200 : 8000);
        write.keys[i] = 1 + random_below(&random, KEY_COUNT - 1);
        write.versions[i] = deletes ? 0 : make_version(serial, size);
    }
    return write;
}

static siftkv_status load(siftkv *db, const numbered_write *write)
{
    char storage[VALUE_CAPACITY];
    siftkv_loader *loader = NULL;
    siftkv_status status = siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader);
    for (size_t i = 0; i < KEYS_PER_WRITE && status == SIFTKV_OK; i++) {
        size_t key = write->keys[i];
        status = siftkv_loader_add(loader, key_at(key), value_of(key, write->versions[i], storage));
    }
    status = status == SIFTKV_OK ? siftkv_loader_commit(loader) : status;
    siftkv_loader_close(loader);
    return status;
}

static siftkv_status make_write(siftkv *db, uint32_t serial)
{
    char storage[VALUE_CAPACITY];
    numbered_write write = plan_write(serial);
    if (serial % WRITES_PER_LOAD == 0) {
        return load(db, &write);
    }
    siftkv_batch *batch = NULL;
    MUST(siftkv_batch_new(&batch));
    for (size_t i = 0; i < KEYS_PER_WRITE; i++) {
        size_t key = write.keys[i];
        MUST(write.versions[i]
                 ? siftkv_batch_put(batch, key_at(key), value_of(key, write.versions[i], storage))
                 : siftkv_batch_delete(batch, key_at(key)));
    }
    siftkv_status status = siftkv_write(db, batch);
    siftkv_batch_free(batch);
    return status;
}

/* The store must hold exactly the first N writes, for an N of `acknowledged` or one more. */
static uint32_t check_writes(siftkv *db, uint32_t acknowledged)
{
    uint32_t held = read_contents(db).versions[0] / VALUE_CAPACITY;
    REQUIRE(held == acknowledged || held == acknowledged + 1,
            "%u writes were acknowledged, and the store holds %u", acknowledged, held);
    contents expected = {0};
    for (uint32_t serial = 1; serial <= held; serial++) {
        numbered_write write = plan_write(serial);
        for (size_t i = 0; i < KEYS_PER_WRITE; i++) {
            expected.versions[write.keys[i]] = write.versions[i];
        }
    }
    MUST(check_contents(db, &expected, SIFTKV_OK));
    return held;
}

static uint32_t check_store(uint32_t acknowledged)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    siftkv *db = NULL;
    siftkv_status status = siftkv_open(directory, &options, &db);
    if (status == SIFTKV_NO_STORE && acknowledged == 0) {
        return 0;
    }
    MUST(status);
    uint32_t held = check_writes(db, acknowledged);
    MUST(siftkv_close(db));
    MUST(siftkv_verify(directory, NULL, NULL, NULL));
    return held;
}

static siftkv_status open_writer(size_t write_buffer_bytes, siftkv **db)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.write_buffer_bytes = write_buffer_bytes;
    return siftkv_open(directory, &options, db);
}

static _Noreturn void write_until_killed(atomic_uint *acknowledged)
{
    alarm(60); /* in case the parent is gone */
    siftkv *db = NULL;
    MUST(open_writer(4096, &db));
    for (uint32_t serial = *acknowledged + 1;; serial++) {
        MUST(make_write(db, serial));
        *acknowledged = serial;
        if (serial % WRITES_PER_UPKEEP == 0 && serial % 2 == 0) {
            MUST(siftkv_compact(db));
        } else if (serial % WRITES_PER_UPKEEP == 0) {
            MUST(siftkv_close(db));
            MUST(open_writer(4096, &db));
        }
    }
}

/* A third of the kills are timed from the fork, so that they fall in creation or recovery. */
static void pick_a_moment(const atomic_uint *acknowledged, pid_t child, uint64_t *random)
{
    uint32_t target = *acknowledged + (random_below(random, 3) ? random_below(random, 40) : 0);
    siginfo_t ended = {0};
    while (*acknowledged < target && ended.si_pid == 0) {
        waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    nanosleep(&(struct timespec){.tv_nsec = (long)random_below(random, 4000000)}, NULL);
}

static void sigkill_at_any_moment_loses_no_write_that_returned(void **state)
{
    (void)state;
    atomic_uint *acknowledged =
        mmap(NULL, sizeof *acknowledged, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(acknowledged != MAP_FAILED, "no shared memory");
    uint64_t random = test_seed();
    size_t kill_count = 100 * test_rounds();
    for (size_t i = 0; i < kill_count; i++) {
        describe_case("kill %zu", i);
        fflush(NULL);
        pid_t child = fork();
        REQUIRE(child >= 0, "fork failed");
        if (child == 0) {
            write_until_killed(acknowledged);
        }
        pick_a_moment(acknowledged, child, &random);
        int status = 0;
        REQUIRE(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child, "no child");
        REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "the writer died by itself");
        *acknowledged = check_store(*acknowledged);
    }
    REQUIRE(*acknowledged > kill_count, "the writers hardly wrote");
    munmap(acknowledged, sizeof *acknowledged);
    report_count(kill_count, "kills survived on the real file system");
}

static size_t count_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    REQUIRE(listing, "cannot list this process's descriptors");
    size_t count = 0;
    while (readdir(listing)) {
        count++;
    }
    closedir(listing);
    return count;
}

static void limit_file_size(rlim_t size)
{
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_FSIZE, &limit) == 0, "getrlimit failed");
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0, "setrlimit failed");
}

/* Returns the first failure. The log passes the limit, or the sorted file that a flush makes. */
static siftkv_status write_until_full(siftkv *db, uint32_t *acknowledged, bool flushes)
{
    siftkv_status status = SIFTKV_OK;
    while (status == SIFTKV_OK) {
        status = make_write(db, *acknowledged + 1);
        *acknowledged += status == SIFTKV_OK;
        if (status == SIFTKV_OK && flushes) {
            status = siftkv_compact(db);
        }
    }
    return status;
}

static void a_write_cut_short_by_the_file_size_limit_loses_nothing(void **state)
{
    (void)state;
    signal(SIGXFSZ, SIG_IGN);
    uint64_t random = test_seed();
    uint32_t acknowledged = 0;
    size_t descriptor_count = count_descriptors();
    for (size_t i = 0; i < 16 * test_rounds(); i++) {
        size_t limit = 1 + random_below(&random, 6000);
        describe_case("files limited to %zu bytes", limit);
        siftkv *db = NULL;
        MUST(open_writer(1 << 20, &db));
        MUST(make_write(db, ++acknowledged));
        MUST(siftkv_flush(db));

        limit_file_size(limit);
        siftkv_status status = write_until_full(db, &acknowledged, i % 2 == 1);
        limit_file_size(RLIM_INFINITY);
        EXPECT(SIFTKV_NO_SPACE, status);
        REQUIRE(strstr(siftkv_last_error(), directory), "the message does not name the file");
        check_writes(db, acknowledged);
        status = siftkv_close(db);
        REQUIRE(status == SIFTKV_OK || status == SIFTKV_NO_SPACE, "close failed in another way");
        acknowledged = check_store(acknowledged);
    }
    REQUIRE(count_descriptors() == descriptor_count, "descriptors leaked");
}

/* No test here can cut the real power. But only a sync that reaches the kernel fails on a pipe. */
static void the_real_sync_reaches_the_kernel(void **state)
{
    (void)state;
    struct file_system *fs = siftkv_posix_file_system();
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(fs->sync(fs, ends[1]), -EINVAL);
    assert_int_equal(fs->sync_all(fs, -1), -EBADF);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_real_sync_reaches_the_kernel),
        cmocka_unit_test_setup_teardown(sigkill_at_any_moment_loses_no_write_that_returned,
                                        make_directory, remove_directory),
        cmocka_unit_test_setup_teardown(a_write_cut_short_by_the_file_size_limit_loses_nothing,
                                        make_directory, remove_directory),
    };
    return RUN_TESTS(tests);
}
