#include "engine/os/clock.h"

#include <siftkv/siftkv.h>
#include <time.h>

static uint64_t read_ms(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t siftkv_now_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

static uint64_t steady_ms(struct clock *clock)
{
    (void)clock;
    return read_ms(CLOCK_MONOTONIC);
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
