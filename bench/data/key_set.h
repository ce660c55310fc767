/* The keys of a workload: those to store, and those to look up. Every run makes the same ones. */
#ifndef SIFTKV_BENCH_KEY_SET_H
#define SIFTKV_BENCH_KEY_SET_H

#include "bench/data/key_list.h"
#include "bench/harness/plan.h"

typedef enum {
    KEYS_RANDOM, /* 16 random bytes */
    KEYS_URL,    /* a shared prefix of 64 bytes, then 16 random hex digits */
    KEYS_LISTED  /* the user's */
} key_shape;

enum { RANDOM_KEY_BYTES = 16, URL_KEY_BYTES = 80, MIN_KEYS = 10 };

/* Generated keys with numbers from here on are in no set, neither as stored nor as absent keys. */
#define FIRST_SPARE_KEY (UINT64_C(1) << 50)

typedef struct {
    char bytes[URL_KEY_BYTES];
} key_space;

typedef struct key_set {
    resource resource;
    key_shape shape;
    uint64_t count;     /* of stored keys */
    const char *origin; /* words that follow the count: "lines of words.txt" */
    size_t mean_size, longest_size;
    key_list listed;                          /* the stored keys, for KEYS_LISTED */
    key_list absent, present, skewed, sorted; /* use the functions below */
    struct key_set *next;
} key_set;

/* Key number `number` of a generated shape, written to `space`. */
siftkv_slice generate_key(key_shape shape, uint64_t number, key_space *space);

/* The one set of this shape and size. Sets last until the process ends. */
key_set *key_set_generated(key_shape shape, uint64_t count);

/* Takes over both lists, which are in random order, hold no repeats and share no key. */
key_set *key_set_listed(const char *origin, key_list stored, key_list absent);

/* The one set that has the first `count` keys of `set`, or `set` itself if it has no more. */
key_set *key_set_part(key_set *set, uint64_t count);

/* Stored key `index`, which may be written to `space`. The order is random. */
siftkv_slice key_set_stored(const key_set *set, uint64_t index, key_space *space);

/* Distinct keys that are not stored, but have the stored keys' shape and lie within their range. */
const key_list *key_set_absent(key_set *set);

/* Distinct stored keys, drawn evenly from old and new ones. */
const key_list *key_set_present(key_set *set);

/* Stored keys with repeats, as YCSB draws them: the chance of a key falls with its rank by Zipf's
 * law, and the ranks are scattered over the keys. */
const key_list *key_set_skewed(key_set *set);

/* All the stored keys, in order. */
const key_list *key_set_sorted(key_set *set);

#endif
