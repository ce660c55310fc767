#include "engine/os/clock.h"

#include <siftkv/siftkv.h>
#include <time.h>

enum { NS_PER_MS = 1000000 };

uint64_t siftkv_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / NS_PER_MS;
}

uint64_t siftkv_steady_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

static uint64_t steady_ms(struct clock *clock)
{
    (void)clock;
    return siftkv_steady_ns() / NS_PER_MS;
}

static uint64_t wall_ms(struct clock *clock)
{
    (void)clock;
    return siftkv_now_ms();
}

struct clock *siftkv_system_clock(void)
{
    static struct clock system = {steady_ms, wall_ms};
    return &system;
}
