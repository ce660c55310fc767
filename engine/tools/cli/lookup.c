#include "lookup.h"

#include "io/progress.h"

#include <pthread.h>
#include <sched.h>

/* Starting a thread costs about as much as a few dozen hits. */
enum { MAX_THREAD_COUNT = 8, MIN_HITS_PER_THREAD = 200 };

typedef struct {
    siftkv *db;
    const siftkv_slice *keys;
    size_t count;
    bool *found;
    pthread_t thread;
    bool started, answered;
} share;

static void *answer_share(void *context)
{
    share *own = context;
    own->answered = siftkv_has_many(own->db, own->keys, own->count, own->found) == SIFTKV_OK;
    return NULL;
}

static size_t useful_thread_count(double expected_hits)
{
    size_t count = (size_t)(expected_hits / MIN_HITS_PER_THREAD);
    cpu_set_t allowed;
    if (count < 2 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        return 1;
    }
    size_t cpu_count = (size_t)CPU_COUNT(&allowed);
    count = count < cpu_count ? count : cpu_count;
    return count < MAX_THREAD_COUNT ? count : MAX_THREAD_COUNT;
}

/* Does here what no other thread has done. So a failure is met again on the thread that can ask for
 * its message, and a thread that could not start is no failure at all. */
static outcome finish_shares(share *shares, size_t share_count)
{
    outcome result = DONE;
    for (share *each = shares; each < shares + share_count; each++) {
        if (each->started) {
            pthread_join(each->thread, NULL);
        }
        if (!each->answered && result == DONE) {
            result = check(siftkv_has_many(each->db, each->keys, each->count, each->found));
        }
    }
    return result;
}

outcome look_up(lookup *state, const siftkv_slice *keys, size_t count, bool *found)
{
    const uint64_t started_ns = monotonic_ns();
    share shares[MAX_THREAD_COUNT];
    size_t share_count = useful_thread_count(state->found_share * (double)count);
    for (size_t i = 0; i < share_count; i++) {
        size_t start = count * i / share_count;
        size_t end = count * (i + 1) / share_count;
        share *each = &shares[i];
        *each = (share){.db = state->db, .keys = keys + start, .count = end - start};
        each->found = found + start;
        each->started = i > 0 && pthread_create(&each->thread, NULL, answer_share, each) == 0;
    }
    RETURN_IF_FAILED(finish_shares(shares, share_count));

    size_t found_count = 0;
    for (size_t i = 0; i < count; i++) {
        found_count += found[i];
    }
    state->elapsed_ns += monotonic_ns() - started_ns;
    state->found_count += found_count;
    state->found_share = (double)found_count / (double)count;
    return DONE;
}
