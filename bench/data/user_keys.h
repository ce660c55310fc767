/* Keys and queries that the user brings. Each function dies, naming the cause, on input that it
 * cannot use. */
#ifndef SIFTKV_BENCH_USER_KEYS_H
#define SIFTKV_BENCH_USER_KEYS_H

#include "bench/data/key_set.h"

/* Every turn makes all of the user's queries, so this many keeps the slowest store to seconds. */
enum { MAX_QUERIES = 1000 * 1000 };

/* The first `max_count` lines of a file, or of standard input for "-". Line ends, empty lines and a
 * byte-order mark are dropped, as `siftkv load` drops them. With `hex`, a line spells its key. */
key_list read_lines(const char *path, bool hex, size_t max_count);

/* Stores up to `max_count` of the distinct `lines` of `path`, which are in random order. The others
 * are the absent keys. */
key_set *keys_from_lines(const char *path, const key_list *lines, uint64_t max_count);

/* What a copy needs in order to be like the user's store. */
typedef struct {
    uint64_t key_count;
    size_t mean_value_size;
    double bits_per_key; /* of the oldest run; 0 without filters */
    size_t unfiltered_file_count;
} store_facts;

/* Reads a store and does not change it. The set has up to `max_count` keys from all over it, and
 * every one of the `queries` that it holds. Without queries it has absent keys like those. */
key_set *keys_from_store(const char *path, uint64_t max_count, const key_list *queries,
                         store_facts *facts);

/* For each query, whether the set stores it. The caller frees the array. */
bool *answers_to(const key_list *queries, key_set *set);

#endif
