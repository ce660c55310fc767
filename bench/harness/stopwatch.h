/* Google Benchmark, for C. It takes every time, and brings its flags and its JSON output. */
#ifndef SIFTKV_BENCH_STOPWATCH_H
#define SIFTKV_BENCH_STOPWATCH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stopwatch stopwatch;

/* A measurement starts and stops its watch once. What it does before and after is not timed. */
typedef void (*stopwatch_measure_fn)(void *context, stopwatch *watch);

/* Receives each figure of a measurement. The metric "ns" is the wall-clock time for one item. */
typedef void (*stopwatch_record_fn)(const char *name, const char *metric, double value);

/* Takes Google Benchmark's flags out of the arguments. */
void stopwatch_initialize(int *argc, char **argv);

/* Adds a fact to the "context" of the JSON output. */
void stopwatch_describe(const char *key, const char *value);

/* Measurements run in the order of these calls, and may share a name. */
void stopwatch_register(const char *name, stopwatch_measure_fn measure, void *context);

/* Runs what --benchmark_filter selects, and returns how many that was. Unless `format` is NULL,
 * Google Benchmark also prints each one in that --benchmark_format. */
size_t stopwatch_run(stopwatch_record_fn record, const char *format);

/* `item_count`, at least 1, is the number of keys or operations that the time will cover. */
void stopwatch_start(stopwatch *watch, uint64_t item_count);
void stopwatch_stop(stopwatch *watch);

/* Attaches a figure to the measurement, unless it is NaN or infinite. */
void stopwatch_note(stopwatch *watch, const char *metric, double value);

/* Says what the measurement was of, as its "label" in the JSON output. */
void stopwatch_label(stopwatch *watch, const char *text);

#ifdef __cplusplus
}
#endif
#endif
