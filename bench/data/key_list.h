/* Keys in memory, laid out in the order of use so that fetching the next one costs nothing. */
#ifndef SIFTKV_BENCH_KEY_LIST_H
#define SIFTKV_BENCH_KEY_LIST_H

#include <siftkv/siftkv.h>

#include <string.h>

/* Starts as {0}. */
typedef struct {
    siftkv_slice *keys;
    size_t count;
    struct key_chunk *chunk; /* owns the bytes */
} key_list;

/* Appends a copy of a key of at most SIFTKV_MAX_KEY_SIZE bytes. */
void key_list_add(key_list *list, siftkv_slice key);

/* Sorts the keys and drops repeats. */
void key_list_sort(key_list *list);

/* Whether a sorted list has the key. */
bool key_list_has(const key_list *sorted, siftkv_slice key);

/* Puts the keys in a random order, the same in every run. */
void key_list_shuffle(key_list *list);

void key_list_free(key_list *list);

/* The order of every store here: unsigned bytes. */
static inline int compare_keys(siftkv_slice a, siftkv_slice b)
{
    const size_t common = a.size < b.size ? a.size : b.size;
    const int order = common == 0 ? 0 : memcmp(a.data, b.data, common);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool starts_with(siftkv_slice key, siftkv_slice prefix)
{
    return key.size >= prefix.size && memcmp(key.data, prefix.data, prefix.size) == 0;
}

/* The output function of SplitMix64. It is a bijection, so distinct numbers stay distinct. */
static inline uint64_t scramble(uint64_t number)
{
    number = (number + 1) * UINT64_C(0x9E3779B97F4A7C15);
    number = (number ^ (number >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    number = (number ^ (number >> 27)) * UINT64_C(0x94D049BB133111EB);
    return number ^ (number >> 31);
}

#endif
