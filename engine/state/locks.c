/* A lock is one word of the control page: 0, or the number of the member that holds it. Taking a
 * free one costs no system call. A waiter sets a bit in the word and sleeps on it, as a futex.
 *
 * Nothing wakes a waiter when the holder dies. So before each sleep, and it never sleeps for long,
 * it asks whether the holder is alive, and takes the lock from one that is not. */
#include "engine/state/locks.h"

#include <limits.h>

#include "engine/state/scheduler.h"
#include "engine/state/sharing.h"

#define HAS_SLEEPERS (UINT32_C(1) << 31)

/* A write holds its lock for a few microseconds, which is less than going to sleep takes. */
enum { SPIN_COUNT = 400, LONGEST_SLEEP_MS = 50, LONG_WAIT_NS = 50 * 1000 * 1000 };

static inline bool take_word(_Atomic uint32_t *word, uint32_t from, uint32_t to)
{
    return atomic_compare_exchange_strong(word, &from, to);
}

static void release_word(_Atomic uint32_t *word, int woken_count)
{
    if (UNLIKELY(atomic_exchange(word, 0) & HAS_SLEEPERS)) {
        siftkv_futex_wake(word, woken_count);
    }
}

/* Takes the word if it is free or its holder is dead. Others may be asleep on it, so the bit is
 * set. */
static bool try_word(struct store *store, _Atomic uint32_t *word)
{
    const uint32_t seen = *word;
    if ((seen != 0 && siftkv_member_is_alive(store, seen & ~HAS_SLEEPERS)) ||
        !take_word(word, seen, store->member | HAS_SLEEPERS)) {
        return false;
    }
    if (seen != 0 && word == &store->control->holders[WRITE_LOCK]) {
        store->control->recovered_epoch = 0; /* it may have left a record or a new log half made */
        store->control->is_stalled = false;
    }
    if (seen != 0 && word == &store->control->holders[COMPACTION_LOCK]) {
        store->control->claimed_bytes = 0;
    }
    return true;
}

/* Another process may be stopped. A background thread then gives up when the handle is closed, and
 * a caller when the progress callback says so. */
static siftkv_status keep_waiting(struct store *store)
{
    if (siftkv_is_background_thread()) {
        return siftkv_scheduler_is_stopping(store->scheduler)
                   ? FAIL(SIFTKV_CANCELLED, "the store is being closed")
                   : SIFTKV_OK;
    }
    struct meter progress = siftkv_meter_for(&store->handle, 0);
    return siftkv_meter_advance(&progress, 0);
}

static siftkv_status sleep_on_word(struct store *store, _Atomic uint32_t *word, bool may_give_up)
{
    const uint32_t seen = *word;
    const bool has_timed_out = seen != 0 && take_word(word, seen, seen | HAS_SLEEPERS) &&
                               !siftkv_futex_wait(word, seen | HAS_SLEEPERS, LONGEST_SLEEP_MS);
    return has_timed_out && may_give_up && store->is_shared ? keep_waiting(store) : SIFTKV_OK;
}

static siftkv_status wait_for_word(struct store *store, _Atomic uint32_t *word)
{
    if (!take_word(word, 0, store->member)) {
        while (!try_word(store, word)) {
            TRY(sleep_on_word(store, word, true));
        }
    }
    return SIFTKV_OK;
}

static inline bool take_free_write_lock(struct store *store)
{
    struct control *const control = store->control;
    return atomic_load_explicit(&control->next_holders[WRITE_LOCK], memory_order_relaxed) == 0 &&
           take_word(&control->holders[WRITE_LOCK], 0, store->member);
}

/* Writers form no queue, which would cost each write a switch of threads. But one that comes
 * straight back for more would then keep the lock for ever, since a sleeper is slow to wake. So a
 * writer that has waited long takes a second word, and no other may have the lock before it. */
OUT_OF_LINE static siftkv_status wait_to_write(struct store *store)
{
    _Atomic uint32_t *const word = &store->control->holders[WRITE_LOCK];
    _Atomic uint32_t *const next = &store->control->next_holders[WRITE_LOCK];
    for (size_t i = 0; i < SPIN_COUNT; i++) {
        relax_cpu();
        if (atomic_load_explicit(word, memory_order_relaxed) == 0 && take_free_write_lock(store)) {
            return SIFTKV_OK;
        }
    }
    const uint64_t start_ns = siftkv_steady_ns();
    uint32_t stalled_holder = 0;
    bool is_next = false;
    siftkv_status status = SIFTKV_OK;
    while (status == SIFTKV_OK) {
        is_next =
            is_next || (siftkv_steady_ns() - start_ns > LONG_WAIT_NS && try_word(store, next));
        const bool may_take = is_next || *next == 0;
        if (may_take && try_word(store, word)) {
            break;
        }
        if (!may_take) { /* the last unlock may have woken this one in place of the next */
            siftkv_futex_wake(word, INT_MAX);
        }
        stalled_holder = store->control->is_stalled ? *word & ~HAS_SLEEPERS : stalled_holder;
        status = sleep_on_word(store, may_take ? word : next, true);
        /* What was written meanwhile is replayed here, where it holds up nobody. A failure comes
         * again under the lock. */
        if (status == SIFTKV_OK && store_is_recovered(store)) {
            (void)siftkv_catch_up(&store->handle);
        }
    }
    if (is_next) {
        release_word(next, INT_MAX);
    }
    TRY(status);
    if (stalled_holder != 0 && !siftkv_is_background_thread()) {
        store->counters.stalls++;
        store->counters.stall_ns += siftkv_steady_ns() - start_ns;
        if (stalled_holder != store->member) { /* or else the holder has recorded why */
            siftkv_record_event(store, SIFTKV_EVENT_STALL, start_ns,
                                "a write waited for another process, whose own write was waiting "
                                "for a flush or compaction");
        }
    }
    return SIFTKV_OK;
}

/* The other locks are held for long, so whoever waits takes the second word at once. A thread that
 * compacts step after step has to get past that, and cannot hog the lock. */
static siftkv_status wait_in_turn(struct store *store, lock_name name)
{
    _Atomic uint32_t *const next = &store->control->next_holders[name];
    TRY(wait_for_word(store, next));
    const siftkv_status status = wait_for_word(store, &store->control->holders[name]);
    release_word(next, 1);
    return status;
}

/* The last holder of the commit lock died or failed, perhaps after it had renamed the manifest. */
static siftkv_status finish_abandoned_commit(struct store *store)
{
    TRY(siftkv_note_failure(store, siftkv_directory_sync(&store->home)));
    store->control->commit_count++;
    store->control->change_count++;
    store->control->is_committing = false;
    return SIFTKV_OK;
}

OUT_OF_LINE static siftkv_status catch_up_under(struct store *store, lock_name name)
{
    TRY(siftkv_store_failure(store));
    if (name == WRITE_LOCK) {
        if (store_is_recovered(store)) {
            TRY(siftkv_catch_up(&store->handle));
            store->log = siftkv_newest_log(store);
        }
        return SIFTKV_OK;
    }
    if (store->control->is_committing && name == COMMIT_LOCK) {
        TRY(finish_abandoned_commit(store));
    } else if (store->control->is_committing) {
        /* It may be that of a dead holder of this lock, whose work must not be planned again. */
        TRY(siftkv_lock(store, COMMIT_LOCK));
        siftkv_unlock(store, COMMIT_LOCK);
    }
    return siftkv_catch_up(&store->handle);
}

siftkv_status siftkv_lock(struct store *store, lock_name name)
{
    if (name != WRITE_LOCK) {
        TRY(wait_in_turn(store, name));
    } else if (UNLIKELY(!take_free_write_lock(store))) {
        TRY(wait_to_write(store));
    }
    if (!store->is_shared && store->control->epoch == store->epoch) {
        return SIFTKV_OK;
    }
    const siftkv_status status = catch_up_under(store, name);
    if (status != SIFTKV_OK) {
        siftkv_unlock(store, name);
    }
    return status;
}

void siftkv_unlock(struct store *store, lock_name name)
{
    /* One sync may have served all who wait for it. */
    release_word(&store->control->holders[name], name == SYNC_LOCK ? INT_MAX : 1);
}

bool siftkv_try_lock(struct store *store, lock_name name)
{
    _Atomic uint32_t *const word = &store->control->holders[name];
    return take_word(word, 0, store->member) || try_word(store, word);
}

siftkv_status siftkv_await_unlock(struct store *store, lock_name name, bool may_give_up)
{
    return sleep_on_word(store, &store->control->holders[name], may_give_up);
}
