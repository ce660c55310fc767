#include "tests/store/checks.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t main_thread;

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    if (gettid() == main_thread) {
        _fail(file, line);
    }
    _exit(EXIT_FAILURE);
}

void check_status_at(const char *file, int line, const char *call, siftkv_status expected,
                     siftkv_status actual)
{
    if (actual != expected) {
        fail_at(file, line, "%s gave %s, not %s. %s", call, siftkv_status_name(actual),
                siftkv_status_name(expected), actual < 0 ? siftkv_last_error() : "");
    }
}

void check_range_at(const char *file, int line, const char *name, double value, double low,
                    double high)
{
    if (!(value >= low && value <= high)) {
        fail_at(file, line, "%s is %.12g, outside [%.12g, %.12g]", name, value, low, high);
    }
}

void check_equal_at(const char *file, int line, const char *name, int64_t value, int64_t expected)
{
    if (value != expected) {
        fail_at(file, line, "%s is %" PRId64 ", not %" PRId64, name, value, expected);
    }
}

void check_bytes_at(const char *file, int line, siftkv_slice actual, siftkv_slice expected)
{
    if (actual.size != expected.size ||
        (actual.size > 0 && memcmp(actual.data, expected.data, actual.size) != 0)) {
        fail_at(file, line, "these %zu bytes are not the %zu expected", actual.size, expected.size);
    }
}

void check_message_at(const char *file, int line, const char *words)
{
    if (!strstr(siftkv_last_error(), words)) {
        fail_at(file, line, "the message \"%s\" lacks \"%s\"", siftkv_last_error(), words);
    }
}

static uint64_t setting(const char *name)
{
    const char *const text = getenv(name);
    return text ? strtoull(text, NULL, 0) : 1;
}

uint64_t test_seed(void)
{
    return setting("SIFTKV_TEST_SEED");
}

uint64_t test_rounds(void)
{
    const uint64_t rounds = setting("SIFTKV_TEST_ROUNDS");
    return rounds > 0 ? rounds : 1;
}

void start_tests(int argument_count, char **arguments)
{
    main_thread = gettid();
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("SIFTKV_TEST_SEED=%" PRIu64 " SIFTKV_TEST_ROUNDS=%" PRIu64 "\n", test_seed(),
           test_rounds());
    if (argument_count > 1) {
        cmocka_set_test_filter(arguments[1]);
    }
}

/* The output function of SplitMix64. */
uint64_t scramble(uint64_t number)
{
    number = (number ^ (number >> 30)) * 0xBF58476D1CE4E5B9U;
    number = (number ^ (number >> 27)) * 0x94D049BB133111EBU;
    return number ^ (number >> 31);
}

uint64_t random_below(uint64_t *random, uint64_t limit)
{
    *random += 0x9E3779B97F4A7C15U;
    return scramble(*random) % limit;
}

void random_bytes(uint64_t *random, void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        const uint64_t word = random_below(random, UINT64_MAX);
        memcpy((char *)bytes + done, &word, size - done < sizeof word ? size - done : sizeof word);
    }
}

pid_t start_child(void (*body)(void *context), void *context)
{
    const pid_t child = fork();
    check(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* cmocka's handlers would carry on with the remaining tests in this process. */
        const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
        for (size_t i = 0; i < COUNT_OF(faults); i++) {
            signal(faults[i], SIG_DFL);
        }
        body(context);
        _exit(EXIT_SUCCESS);
    }
    return child;
}

void finish_child(pid_t child)
{
    int wait_status = 0;
    check(waitpid(child, &wait_status, 0) == child);
    check_equal(wait_status, 0);
}

void run_in_child(void (*body)(void *context), void *context)
{
    finish_child(start_child(body, context));
}

void refuse_system_call(uint32_t number)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {COUNT_OF(rules), rules};
    check_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    check_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}
