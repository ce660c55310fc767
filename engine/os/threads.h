/* What the engine needs of threads beyond pthreads. */
#ifndef SIFTKV_ENGINE_OS_THREADS_H
#define SIFTKV_ENGINE_OS_THREADS_H

#include <pthread.h>
#include <stdatomic.h>

#include "sst/base/status.h"

enum { MAX_THREAD_COUNT = 1 << 16 };

/* A small number that no other living thread has, or 0 until this thread has claimed one. It is
 * given back when the thread exits, and belongs to no store, so either may outlive the other. */
extern _Thread_local uint32_t siftkv_thread_number;
siftkv_status siftkv_claim_thread_number(void);

/* No thread has ever had a number as high as this. */
uint32_t siftkv_thread_number_limit(void);

/* A memory barrier in every thread of the process at once, which spares the others their own. It
 * may be used only if enabling it gave true, and still fails if the host has since forbidden it. */
bool siftkv_enable_process_barrier(void);
bool siftkv_process_barrier(void);

/* Starts a thread that takes none of the host's signals. */
bool siftkv_start_thread(pthread_t *thread, void *(*body)(void *), void *argument);

/* Sleeps while the word has that value, until it is woken. False if the time is up, or a signal
 * came. The word may lie in memory that processes share. */
bool siftkv_futex_wait(_Atomic uint32_t *word, uint32_t value, uint32_t at_most_ms);
void siftkv_futex_wake(_Atomic uint32_t *word, int sleeper_count);

/* For each turn of a loop that waits for another CPU. */
static inline void relax_cpu(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* An atomic maximum. */
static inline void raise_to(_Atomic uint64_t *number, uint64_t least)
{
    for (uint64_t seen = *number;
         seen < least && !atomic_compare_exchange_weak(number, &seen, least);) {
    }
}

/* Counts the owners of something shared. Dropping tells whether that was the last. */
typedef _Atomic size_t reference_count;

static inline void add_reference(reference_count *count)
{
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

static inline bool drop_reference(reference_count *count)
{
    return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif
