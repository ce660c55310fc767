/* The command line. */
#ifndef SIFTKV_BENCH_OPTIONS_H
#define SIFTKV_BENCH_OPTIONS_H

#include "bench/harness/plan.h"

enum { MAX_BITS_PER_KEY = 64 };

typedef struct {
    uint64_t key_count;
    const char *keys_path, *store_path, *queries_path; /* NULL unless given */
    bool hex_keys;
    double hit_ratio;
    unsigned bits_per_key;
    size_t value_size;
    unsigned given; /* the data_options; bits_per_key and value_size count only if they are */
    const char *scratch_parent;
    uint64_t chosen_suites; /* bit i stands for suites[i] */
    bool peers;
    unsigned runs, rounds, load_rounds;
    double seconds; /* for one measurement */
    bool listing;   /* --benchmark_list_tests */
    /* --benchmark_format, or NULL. With it, Google Benchmark has standard output. */
    const char *format;
} bench_options;

/* Dies, naming the cause, on a bad command line. Exits after --help and --version. */
bench_options parse_options(int argc, char **argv, const suite *const *suites, size_t count);

#endif
