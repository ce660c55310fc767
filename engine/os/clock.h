/* The seam between the store and time, so that no test has to wait. */
#ifndef SIFTKV_ENGINE_OS_CLOCK_H
#define SIFTKV_ENGINE_OS_CLOCK_H

#include <stdint.h>

struct clock {
    /* Milliseconds from any start. It never jumps, so delays are measured on it. */
    uint64_t (*steady_ms)(struct clock *clock);
};

struct clock *siftkv_system_clock(void);

#endif
