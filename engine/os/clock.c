#include "engine/os/clock.h"

#include <time.h>

static uint64_t steady_ms(struct clock *clock)
{
    (void)clock;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

struct clock *siftkv_system_clock(void)
{
    static struct clock system = {steady_ms};
    return &system;
}
