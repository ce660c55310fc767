/* What Linux knows about this process. It judges every store by the same yardstick, whatever the
 * store says of itself. A figure that the kernel does not offer is NaN. */
#ifndef SIFTKV_BENCH_PROCESS_H
#define SIFTKV_BENCH_PROCESS_H

#include <stdint.h>

typedef struct {
    double read_calls, read_bytes, written_bytes; /* by system calls, so not through a mapping */
    double device_read_bytes;
} io_counts;

io_counts process_io(void);
io_counts process_io_since(io_counts start);

double process_resident_bytes(void);
double process_peak_bytes(void);

/* Gives freed memory back, starts the peak anew, and returns the resident size. */
double process_reset_peak(void);

/* Returns once no other thread is running or waiting for the disk. */
void process_wait_until_quiet(void);

/* A monotonic clock, for pacing and for the latency of single calls. */
uint64_t process_now_ns(void);

#endif
