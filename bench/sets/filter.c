#include "bench/harness/support.h"
#include "bench/sets/set.h"
#include "bench/stores/driver.h"

static void check(siftkv_filter_status status)
{
    if (status != SIFTKV_FILTER_OK) {
        die("filter: %s", siftkv_filter_last_error());
    }
}

siftkv_filter *make_filter(const siftkv_filter_options *options)
{
    siftkv_filter *filter;
    check(siftkv_filter_new(options, &filter));
    return filter;
}

static void *create(siftkv_filter_kind kind, uint64_t key_count)
{
    siftkv_filter_options options = SIFTKV_FILTER_OPTIONS_INIT;
    options.kind = kind;
    options.items = key_count;
    options.rate = SET_RATE;
    return make_filter(&options);
}

static void *create_blocked(uint64_t key_count)
{
    return create(SIFTKV_FILTER_BLOCKED, key_count);
}

static void *create_classic(uint64_t key_count)
{
    return create(SIFTKV_FILTER_CLASSIC, key_count);
}

static void destroy(void *set)
{
    siftkv_filter_free(set);
}

static void add(void *set, siftkv_slice key)
{
    siftkv_filter_add(set, key.data, key.size);
}

static size_t memory_bytes(const void *set)
{
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    check(siftkv_filter_read_shape(set, &shape));
    return shape.memory_bytes;
}

static size_t test_singly(void *set, const siftkv_slice *keys, size_t count)
{
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        passed += siftkv_filter_may_contain(set, keys[i].data, keys[i].size);
    }
    return passed;
}

static size_t test_in_batches(void *set, const siftkv_slice *keys, size_t count)
{
    size_t passed = 0;
    for (size_t first = 0; first < count; first += LOOKUP_BATCH_KEYS) {
        const size_t batch_count = smaller(LOOKUP_BATCH_KEYS, count - first);
        siftkv_filter_key batch[LOOKUP_BATCH_KEYS];
        for (size_t i = 0; i < batch_count; i++) {
            batch[i] = (siftkv_filter_key){keys[first + i].data, keys[first + i].size};
        }
        bool maybe[LOOKUP_BATCH_KEYS];
        siftkv_filter_may_contain_many(set, batch, batch_count, maybe);
        for (size_t i = 0; i < batch_count; i++) {
            passed += maybe[i];
        }
    }
    return passed;
}

const set_kind set_blocked = {"blocked", false,        create_blocked, destroy,
                              add,       memory_bytes, test_singly,    test_in_batches};
const set_kind set_classic = {"classic", false,        create_classic, destroy,
                              add,       memory_bytes, test_singly,    test_in_batches};
