#include "tests/store/fake_clock.h"

/* All is relaxed, so that it orders no threads and hides no race from ThreadSanitizer. */
static uint64_t steady_ms(struct clock *clock)
{
    return atomic_load_explicit(&((fake_clock *)clock)->steady_ms, memory_order_relaxed);
}

static uint64_t wall_ms(struct clock *clock)
{
    fake_clock *const fake = (fake_clock *)clock;
    atomic_fetch_add_explicit(&fake->wall_read_count, 1, memory_order_relaxed);
    return atomic_load_explicit(&fake->wall_ms, memory_order_relaxed);
}

void fake_clock_init(fake_clock *fake)
{
    *fake = (fake_clock){.clock = {steady_ms, wall_ms}, .wall_ms = START_MS, .steady_ms = 1};
}
