/* A clock that stands still until a test moves it. */
#ifndef SIFTKV_TESTS_STORE_FAKE_CLOCK_H
#define SIFTKV_TESTS_STORE_FAKE_CLOCK_H

#include <stdatomic.h>

#include "engine/os/clock.h"

/* Where the wall clock starts: in 2001, so that the system's cannot be mistaken for it. */
#define START_MS UINT64_C(1000000000000)

/* Any thread may set the times. Setting only `wall_ms` is a jump. */
typedef struct {
    struct clock clock; /* first, so that its functions can find the rest */
    _Atomic uint64_t wall_ms, steady_ms;
    _Atomic uint64_t wall_read_count;
} fake_clock;

void fake_clock_init(fake_clock *fake);

#endif
