/* The seam between the store and time, so that no test has to wait. */
#ifndef SIFTKV_ENGINE_OS_CLOCK_H
#define SIFTKV_ENGINE_OS_CLOCK_H

#include <stdint.h>

struct clock {
    /* Milliseconds from any start. It never jumps, so delays are measured on it. */
    uint64_t (*steady_ms)(struct clock *clock);
    /* Milliseconds since 1970, by which entries expire. */
    uint64_t (*wall_ms)(struct clock *clock);
};

struct clock *siftkv_system_clock(void);

/* Nanoseconds from any start, on the system's clock. It serves only to report durations. */
uint64_t siftkv_steady_ns(void);

/* The wall time of one call, which reads the clock at most once, and only if it needs the time. */
struct call_time {
    struct clock *clock; /* NULL once `ms` is set */
    uint64_t ms;
};

static inline uint64_t call_time_ms(struct call_time *time)
{
    if (time->clock) {
        *time = (struct call_time){.ms = time->clock->wall_ms(time->clock)};
    }
    return time->ms;
}

#endif
