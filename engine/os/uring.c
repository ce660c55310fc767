#include "engine/os/file_system.h"

#include <errno.h>
#include <liburing.h>
#include <pthread.h>
#include <stdatomic.h>

enum { RING_SIZE = 64 };
typedef enum { RING_UNTRIED, RING_READY, RING_REFUSED } ring_state;

static _Thread_local struct io_uring ring;
static _Thread_local ring_state state;
static pthread_key_t exit_key;
static atomic_bool can_clean_up;

static void drop_ring(ring_state next)
{
    if (state == RING_READY) {
        io_uring_queue_exit(&ring);
    }
    state = next;
}

static void drop_ring_at_exit(void *unused)
{
    (void)unused;
    drop_ring(RING_REFUSED);
}

/* The ring's memory is shared with the parent, so a child must make its own. */
static void drop_ring_in_child(void)
{
    drop_ring(RING_UNTRIED);
}

static void arrange_clean_up(void)
{
    can_clean_up = pthread_atfork(NULL, NULL, drop_ring_in_child) == 0 &&
                   pthread_key_create(&exit_key, drop_ring_at_exit) == 0;
}

/* For a plugin that is unloaded, as in threads.c. The C library forgets the fork handler itself.
 * Other threads keep their rings, since at exit they may be using them. */
__attribute__((destructor(101))) static void delete_exit_key(void)
{
    if (atomic_exchange(&can_clean_up, false)) {
        pthread_key_delete(exit_key);
        drop_ring(RING_REFUSED);
    }
}

static bool have_ring(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (state == RING_UNTRIED) {
        pthread_once(&once, arrange_clean_up);
        const bool ready = can_clean_up && pthread_setspecific(exit_key, &ring) == 0 &&
                           io_uring_queue_init(RING_SIZE, &ring, 0) == 0;
        state = ready ? RING_READY : RING_REFUSED;
    }
    return state == RING_READY;
}

void siftkv_uring_read(struct read_request *requests, size_t count)
{
    if (count < 2 || !have_ring()) {
        return;
    }
    int queued = 0;
    for (struct io_uring_sqe *slot; (size_t)queued < count && (slot = io_uring_get_sqe(&ring));) {
        struct read_request *const request = &requests[queued++];
        io_uring_prep_read(slot, request->file, request->data, (unsigned)request->size,
                           request->offset);
        io_uring_sqe_set_data(slot, request);
    }
    const int submitted = io_uring_submit(&ring);
    /* The kernel owns the buffers until each read completes, so no error may end this wait. */
    for (int left = submitted; left > 0;) {
        struct io_uring_cqe *done = NULL;
        if (io_uring_wait_cqe(&ring, &done) == 0) {
            struct read_request *const request = io_uring_cqe_get_data(done);
            request->done = done->res > 0 ? (size_t)done->res : 0;
            io_uring_cqe_seen(&ring, done);
            left--;
        }
    }
    if (submitted != queued) {
        drop_ring(RING_REFUSED); /* or the next call would submit what is left of these */
    }
}
