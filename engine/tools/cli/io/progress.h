/* One progress bar on standard error, drawn only on a terminal and only once work proves long. */
#ifndef SIFTKV_CLI_PROGRESS_H
#define SIFTKV_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* The clock for how long things take. */
uint64_t monotonic_ns(void);
uint64_t monotonic_ms(void);

/* Begins a stage of work, such as "Reading". `label` must last. */
void progress_start(const char *label);

/* A siftkv_progress_fn that ignores its context: returns false once a signal has asked us to stop.
 * With a `total` of 0 the end is unknown, and `done` is shown as bytes. It reads the clock, so call
 * it for every few thousand entries rather than for each. */
bool progress_report(void *context, uint64_t done, uint64_t total);

/* Takes the bar off the screen until the next report. Messages and main() do this themselves. */
void progress_erase(void);

/* Called before data is written. If the data may reach the terminal, directly or through a pipe,
 * the bar would garble it, and so it goes for good. */
void progress_make_way(void);

#endif
