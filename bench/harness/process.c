#include "bench/harness/process.h"

#include "bench/harness/support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { TEXT_BYTES = 4096, QUIET_SAMPLES = 4 };
#define SAMPLE_GAP_SECONDS 0.0005

/* Reads in one call. The text is empty if the file is missing. */
static size_t read_text(const char *path, char text[TEXT_BYTES])
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = 0;
    if (file >= 0) {
        size = read(file, text, TEXT_BYTES - 1);
        close(file);
    }
    size = size < 0 ? 0 : size;
    text[size] = '\0';
    return (size_t)size;
}

static double field(const char *text, const char *label)
{
    const char *const found = strstr(text, label);
    return found == NULL ? (double)NAN : strtod(found + strlen(label), NULL);
}

/* The kernel counts the read that fetches the counts only after it has written them down. */
static io_counts read_io(bool including_this_read)
{
    char text[TEXT_BYTES];
    const size_t size = read_text("/proc/self/io", text);
    return (io_counts){
        .read_calls = field(text, "syscr:") + (including_this_read ? 1 : 0),
        .read_bytes = field(text, "rchar:") + (including_this_read ? (double)size : 0),
        .written_bytes = field(text, "wchar:"),
        .device_read_bytes = field(text, "read_bytes:"),
    };
}

io_counts process_io(void)
{
    return read_io(true);
}

io_counts process_io_since(io_counts start)
{
    const io_counts now = read_io(false);
    return (io_counts){now.read_calls - start.read_calls, now.read_bytes - start.read_bytes,
                       now.written_bytes - start.written_bytes,
                       now.device_read_bytes - start.device_read_bytes};
}

static double status_bytes(const char *label)
{
    char text[TEXT_BYTES];
    read_text("/proc/self/status", text);
    return 1024 * field(text, label);
}

double process_resident_bytes(void)
{
    return status_bytes("VmRSS:");
}

double process_private_bytes(void)
{
    return status_bytes("RssAnon:");
}

double process_peak_bytes(void)
{
    return status_bytes("VmHWM:");
}

double process_mapped_bytes(void)
{
    return status_bytes("VmSize:");
}

static glob_t list_own(const char *pattern)
{
    glob_t found;
    if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0) {
        die("cannot list %s; is /proc mounted?", pattern);
    }
    return found;
}

size_t process_descriptor_count(void)
{
    glob_t descriptors = list_own("/proc/self/fd/*");
    const size_t count = descriptors.gl_pathc;
    globfree(&descriptors);
    return count;
}

double process_reset_peak(void)
{
    malloc_trim(0);
    const int file = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    if (file < 0) {
        return NAN;
    }
    const bool reset = write(file, "5", 1) == 1;
    close(file);
    return reset ? process_resident_bytes() : (double)NAN;
}

static size_t count_busy_threads(void)
{
    glob_t threads = list_own("/proc/self/task/*/status");
    size_t count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char text[TEXT_BYTES];
        read_text(threads.gl_pathv[i], text);
        count += strstr(text, "State:\tR") != NULL || strstr(text, "State:\tD") != NULL;
    }
    globfree(&threads);
    return count;
}

void process_wait_until_quiet(void)
{
    /* One sample could fall between one thread's end of a job and another's start of the next. */
    for (unsigned quiet = 0; quiet < QUIET_SAMPLES;) {
        quiet = count_busy_threads() <= 1 ? quiet + 1 : 0;
        process_sleep(quiet > 0 ? SAMPLE_GAP_SECONDS : 10 * SAMPLE_GAP_SECONDS);
    }
}

uint64_t process_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void process_sleep(double seconds)
{
    const struct timespec time = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
    nanosleep(&time, NULL);
}

pthread_t process_start_thread(void *(*run)(void *), void *context)
{
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, run, context);
    if (error != 0) {
        die("cannot start a thread: %s", strerror(error));
    }
    return thread;
}

bool library_contains(const char *symbol, const void *bytes, size_t size)
{
    Dl_info library;
    const bool loaded = dladdr(dlsym(RTLD_NEXT, symbol), &library) != 0;
    const int file = loaded ? open(library.dli_fname, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return false;
    }
    const size_t file_size = (size_t)lseek(file, 0, SEEK_END);
    void *const contents = mmap(NULL, file_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (contents == MAP_FAILED) {
        return false;
    }
    const bool found = memmem(contents, file_size, bytes, size) != NULL;
    munmap(contents, file_size);
    return found;
}

const char *library_assertions(const char *symbol)
{
    static const char callee[] = "__assert_fail";
    return library_contains(symbol, callee, sizeof callee) ? WITH_ASSERTIONS : "";
}
