/* Keys that the user brings. Each function dies, naming the cause, on input that it cannot use. */
#ifndef SIFTKV_BENCH_USER_KEYS_H
#define SIFTKV_BENCH_USER_KEYS_H

#include "bench/data/key_set.h"

/* The distinct lines of a file, or of standard input for "-", in random order. Line ends, empty
 * lines and a byte-order mark are dropped, as `siftkv load` drops them. */
key_list read_lines(const char *path);

/* Stores half of the lines, or `max_count` if that is fewer, and holds out the rest as absent. */
key_set *keys_from_lines(const key_list *lines, uint64_t max_count);

/* Up to `max_count` keys from all over a store, which is only read, and absent keys like them. */
key_set *keys_from_store(const char *path, uint64_t max_count);

#endif
