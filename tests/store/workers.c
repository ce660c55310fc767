#include "tests/store/workers.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *run_worker(void *context)
{
    worker *const self = context;
    self->id = gettid();
    self->body(self);
    self->finished = true;
    return NULL;
}

void start_workers(worker *workers, size_t count, void (*body)(worker *), fixture *f, void *shared)
{
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){.body = body, .f = f, .shared = shared, .index = i};
        check_equal(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
    }
}

void join_workers(worker *workers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        check_equal(pthread_join(workers[i].thread, NULL), 0);
    }
}

static bool is_asleep(pid_t thread)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
    const int file = open(text, O_RDONLY);
    const ssize_t size = file < 0 ? 0 : read(file, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    if (file >= 0) {
        close(file);
    }
    return strstr(text, ") S ") != NULL;
}

/* Workers that queue for a lock also sleep for a moment, so it takes several looks in a row. */
void wait_until_stuck(worker *workers, size_t count)
{
    for (int quiet_looks = 0; quiet_looks < 20; quiet_looks++) {
        for (size_t i = 0; i < count; i++) {
            while (!workers[i].finished && !is_asleep(workers[i].id)) {
                quiet_looks = 0;
                sched_yield();
            }
        }
    }
}

fixture *open_busy_store(void **state)
{
    fixture *const f = *state;
    f->background_threads = true;
    f->options.write_buffer_bytes = 16 * KIB;
    open_store(f);
    return f;
}

siftkv_slice number_slice(const uint64_t *number)
{
    return (siftkv_slice){number, sizeof *number};
}

uint64_t number_in(siftkv_slice value)
{
    uint64_t number = 0;
    check_equal(value.size, sizeof number);
    memcpy(&number, value.data, sizeof number);
    return number;
}
