/* What Linux knows about this process. It judges every store by the same yardstick, whatever the
 * store says of itself. A figure that the kernel does not offer is NaN. */
#ifndef SIFTKV_BENCH_PROCESS_H
#define SIFTKV_BENCH_PROCESS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    double read_calls, read_bytes, written_bytes; /* by system calls, so not through a mapping */
    double device_read_bytes;
} io_counts;

io_counts process_io(void);
io_counts process_io_since(io_counts start);

double process_resident_bytes(void);
double process_private_bytes(void); /* resident, and backed by no file */
double process_peak_bytes(void);
double process_mapped_bytes(void);
size_t process_descriptor_count(void);

/* Gives freed memory back, starts the peak anew, and returns the resident size. */
double process_reset_peak(void);

/* Returns once no other thread is running or waiting for the disk. */
void process_wait_until_quiet(void);

/* A monotonic clock, for pacing and for the latency of single calls. */
uint64_t process_now_ns(void);

void process_sleep(double seconds);
pthread_t process_start_thread(void *(*run)(void *), void *context);

/* Whether the file of the loaded library that defines `symbol` holds these bytes. False if the
 * library was linked statically. */
bool library_contains(const char *symbol, const void *bytes, size_t size);

/* Words to add to a peer's description if its library checks assertions, or else none. */
#define WITH_ASSERTIONS "; this build has assertions, which slow it"
const char *library_assertions(const char *symbol);

#endif
