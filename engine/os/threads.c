#include "engine/os/threads.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

_Thread_local uint32_t siftkv_thread_number;

static atomic_bool is_taken[MAX_THREAD_COUNT];
static _Atomic uint32_t number_limit;
static pthread_key_t exit_key;
static atomic_bool has_exit_key, is_unloading;

static void give_number_back(void *taken)
{
    siftkv_thread_number = 0;
    atomic_store((atomic_bool *)taken, false);
}

static void make_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, give_number_back) == 0;
}

/* In a plugin, dlclose takes give_number_back away, and no thread may call it after that. This runs
 * at exit too, while other threads may still be at work. Its priority puts it after the program's
 * own destructors. */
__attribute__((destructor(101))) static void delete_exit_key(void)
{
    is_unloading = true;
    if (atomic_exchange(&has_exit_key, false)) {
        pthread_key_delete(exit_key);
    }
}

siftkv_status siftkv_claim_thread_number(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    uint32_t number = 1;
    while (atomic_load(&is_taken[number]) || atomic_exchange(&is_taken[number], true)) {
        if (++number == MAX_THREAD_COUNT) {
            return FAIL(SIFTKV_BUSY, "%d living threads already use siftkv", MAX_THREAD_COUNT - 1);
        }
    }
    const bool will_give_back =
        has_exit_key && pthread_setspecific(exit_key, &is_taken[number]) == 0;
    if (!will_give_back && !is_unloading) {
        atomic_store(&is_taken[number], false);
        return FAIL(SIFTKV_NO_MEMORY, "out of thread-specific storage");
    }
    uint32_t limit = atomic_load(&number_limit);
    while (limit <= number && !atomic_compare_exchange_weak(&number_limit, &limit, number + 1)) {
    }
    siftkv_thread_number = number;
    return SIFTKV_OK;
}

uint32_t siftkv_thread_number_limit(void)
{
    return atomic_load(&number_limit);
}

bool siftkv_enable_process_barrier(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool siftkv_process_barrier(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool siftkv_start_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, NULL, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool siftkv_futex_wait(_Atomic uint32_t *word, uint32_t value, uint32_t at_most_ms)
{
    const struct timespec limit = {at_most_ms / 1000, at_most_ms % 1000 * 1000000L};
    return syscall(SYS_futex, word, FUTEX_WAIT, value, &limit) == 0 || errno == EAGAIN;
}

void siftkv_futex_wake(_Atomic uint32_t *word, int sleeper_count)
{
    (void)syscall(SYS_futex, word, FUTEX_WAKE, sleeper_count);
}
