#include "bench/harness/support.h"
#include "bench/sets/set.h"

#include <bloom.h>
#include <stdlib.h>

/* It refuses fewer keys, and counts its bits in an int. */
enum { MIN_ENTRIES = 1000, MAX_ENTRIES = 200 * 1000 * 1000 };

static void *create(uint64_t key_count)
{
    struct bloom *const filter = allocate(1, sizeof *filter);
    if (key_count > MAX_ENTRIES ||
        bloom_init(filter, (int)larger(key_count, MIN_ENTRIES), SET_RATE) != 0) {
        die("libbloom cannot make a filter for this many keys");
    }
    return filter;
}

static void destroy(void *set)
{
    bloom_free(set);
    free(set);
}

static void add(void *set, siftkv_slice key)
{
    bloom_add(set, key.data, (int)key.size);
}

static size_t memory_bytes(const void *set)
{
    return (size_t)((const struct bloom *)set)->bytes;
}

static size_t test_singly(void *set, const siftkv_slice *keys, size_t count)
{
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        passed += bloom_check(set, keys[i].data, (int)keys[i].size) == 1;
    }
    return passed;
}

const set_kind set_libbloom = {"libbloom", false,        create,      destroy,
                               add,        memory_bytes, test_singly, NULL};
