/* Sets in memory that answer "might this key be there?". Each hashes the key itself. */
#ifndef SIFTKV_BENCH_SET_H
#define SIFTKV_BENCH_SET_H

#include <siftkv/filter.h>
#include <siftkv/types.h>

/* The rate of false positives that every filter is sized for. */
#define SET_RATE 0.01

typedef struct {
    const char *name;
    bool exact;
    void *(*create)(uint64_t key_count);
    void (*destroy)(void *set);
    void (*add)(void *set, siftkv_slice key);
    size_t (*memory_bytes)(const void *set);
    /* Both return how many of the keys pass. The second is NULL for a set with no batch call. */
    size_t (*test_singly)(void *set, const siftkv_slice *keys, size_t count);
    size_t (*test_in_batches)(void *set, const siftkv_slice *keys, size_t count);
} set_kind;

/* The last is linked when the build finds it. */
extern const set_kind set_blocked, set_classic, set_exact, set_libbloom;

/* Dies on a failure. */
siftkv_filter *make_filter(const siftkv_filter_options *options);

#endif
