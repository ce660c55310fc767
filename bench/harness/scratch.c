#include "bench/harness/scratch.h"

#include "bench/harness/support.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WALK_DESCRIPTORS = 8, STAT_BLOCK_BYTES = 512 };

static char *directory;
static double walked_bytes; /* nftw passes no context */

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void scratch_remove(const char *path)
{
    if (nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT) {
        die("cannot remove %s: %s", path, strerror(errno));
    }
}

/* Cleaning up from outside also covers a crash, and no store can be making files meanwhile. */
static _Noreturn void supervise(pid_t child, const sigset_t *awaited)
{
    int received = 0, status = 0;
    do {
        sigwait(awaited, &received);
        if (received != SIGCHLD) {
            kill(child, SIGKILL);
        }
    } while (waitpid(child, &status, received == SIGCHLD ? WNOHANG : 0) == 0);
    while (wait(NULL) > 0) { /* for the child's own children, which die with it */
    }
    scratch_remove(directory);
    if (WIFEXITED(status)) {
        _exit(WEXITSTATUS(status));
    }
    const int cause = received == SIGCHLD ? WTERMSIG(status) : received;
    if (cause != SIGPIPE) {
        say("siftkv-bench: %s; its files are removed", strsignal(cause));
    }
    sigprocmask(SIG_UNBLOCK, awaited, NULL);
    if (sigismember(awaited, cause)) {
        raise(cause);
    }
    _exit(128 + cause);
}

static sigset_t signals_to_await(void)
{
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        struct sigaction action;
        sigaction(stops[i], NULL, &action);
        if (action.sa_handler != SIG_IGN) { /* as under nohup */
            sigaddset(&awaited, stops[i]);
        }
    }
    return awaited;
}

void scratch_enter(const char *parent)
{
    const sigset_t awaited = signals_to_await();
    sigset_t before;
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    directory = text_of("%s/siftkv-bench.XXXXXX", parent);
    if (mkdtemp(directory) == NULL) {
        die("cannot make a directory in %s: %s; choose another with --dir", parent,
            strerror(errno));
    }
    fflush(NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t child = fork();
    if (child < 0) {
        const int error = errno;
        rmdir(directory);
        die("cannot fork: %s", strerror(error));
    }
    if (child > 0) {
        supervise(child, &awaited);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

char *scratch_new_path(void)
{
    static unsigned count;
    return text_of("%s/%u", directory, count++);
}

/* It stops at the first hole, since LMDB's file ends in a long one. */
static bool copy_file(int from_directory, int to_directory, const char *name)
{
    const int from = openat(from_directory, name, O_RDONLY | O_CLOEXEC);
    const int to = openat(to_directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const off_t size = lseek(from, 0, SEEK_HOLE); /* fails for an empty file */
    bool copied = from >= 0 && to >= 0;
    for (off_t done = 0; copied && done < size;) {
        copied = copy_file_range(from, &done, to, NULL, (size_t)(size - done), 0) > 0;
    }
    return copied && close(from) == 0 && close(to) == 0;
}

char *scratch_copy(const char *path)
{
    char *const copy = scratch_new_path();
    DIR *const from = opendir(path);
    const int to = mkdir(copy, 0700) == 0 ? open(copy, O_RDONLY | O_CLOEXEC) : -1;
    bool copied = from != NULL && to >= 0;
    for (const struct dirent *entry; copied && (entry = readdir(from)) != NULL;) {
        copied = entry->d_name[0] == '.' || copy_file(dirfd(from), to, entry->d_name);
    }
    if (!copied) {
        die("cannot copy %s: %s", path, strerror(errno));
    }
    closedir(from);
    close(to);
    return copy;
}

void scratch_sync(void)
{
    const int file = open(directory, O_RDONLY | O_CLOEXEC);
    if (file < 0 || syncfs(file) != 0) {
        die("cannot sync %s: %s", directory, strerror(errno));
    }
    close(file);
}

/* A file may vanish meanwhile. LMDB's ends in a long hole. */
static int touch_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)place;
    const int file = kind == FTW_F ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return 0;
    }
    const off_t size = lseek(file, 0, SEEK_HOLE);
    void *const pages =
        size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0)
                 : MAP_FAILED;
    if (pages != MAP_FAILED) {
        munmap(pages, (size_t)size);
    }
    return close(file);
}

void disk_touch(const char *path)
{
    if (nftw(path, touch_entry, WALK_DESCRIPTORS, 0) != 0) {
        die("cannot read %s: %s", path, strerror(errno));
    }
}

static int add_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)path, (void)place;
    if (kind == FTW_F) { /* LMDB's file is sparse, and RocksDB reserves space past its log's end */
        walked_bytes += fmin((double)facts->st_size, (double)facts->st_blocks * STAT_BLOCK_BYTES);
    }
    return 0;
}

double disk_used_bytes(const char *path)
{
    walked_bytes = 0;
    if (nftw(path, add_entry, WALK_DESCRIPTORS, FTW_PHYS) != 0) {
        die("cannot measure %s: %s", path, strerror(errno));
    }
    return walked_bytes;
}

static struct statfs file_system_of(const char *path)
{
    struct statfs facts;
    if (statfs(path, &facts) != 0) {
        die("%s: %s", path, strerror(errno));
    }
    return facts;
}

double disk_free_bytes(const char *path)
{
    const struct statfs facts = file_system_of(path);
    return (double)facts.f_bavail * (double)facts.f_frsize;
}

bool disk_is_memory(const char *path)
{
    const struct statfs facts = file_system_of(path);
    return facts.f_type == TMPFS_MAGIC || facts.f_type == RAMFS_MAGIC;
}
