#include "bench/data/key_set.h"

#include "bench/data/values.h"
#include "bench/harness/support.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_ABSENT_KEYS = 10 * 1000 * 1000,
    ABSENT_KEYS_A_STORED_KEY = 20,
    MAX_PRESENT_KEYS = 2 * 1000 * 1000,
    MAX_SKEWED_KEYS = 6 * 1000 * 1000,
    URL_DIGITS = 16
};

#define FIRST_ABSENT_KEY (FIRST_SPARE_KEY / 2)
#define ZIPF_EXPONENT 0.99

static const char URL_PREFIX[] = "https://www.example.com/catalog/departments/products/details?id=";
_Static_assert(sizeof URL_PREFIX - 1 + URL_DIGITS == URL_KEY_BYTES, "the parts make up the key");

static key_set *sets;

char value_filler[MAX_VALUE_BYTES];

__attribute__((constructor)) static void make_filler(void)
{
    for (size_t i = 0; i < MAX_VALUE_BYTES; i++) {
        value_filler[i] = (char)scramble(i);
    }
}

siftkv_slice generate_key(key_shape shape, uint64_t number, key_space *space)
{
    const uint64_t words[] = {scramble(2 * number), scramble(2 * number + 1)};
    if (shape != KEYS_URL) {
        memcpy(space->bytes, words, RANDOM_KEY_BYTES);
        return (siftkv_slice){space->bytes, RANDOM_KEY_BYTES};
    }
    char *const digits = mempcpy(space->bytes, URL_PREFIX, sizeof URL_PREFIX - 1);
    for (unsigned i = 0; i < URL_DIGITS; i++) {
        digits[i] = "0123456789abcdef"[(words[0] >> (4 * i)) % 16];
    }
    return (siftkv_slice){space->bytes, URL_KEY_BYTES};
}

siftkv_slice key_set_stored(const key_set *set, uint64_t index, key_space *space)
{
    return set->shape == KEYS_LISTED ? set->listed.keys[index]
                                     : generate_key(set->shape, index, space);
}

static void release_lookups(resource *self)
{
    key_set *const set = (key_set *)self;
    key_list_free(&set->present);
    key_list_free(&set->skewed);
    key_list_free(&set->sorted);
    if (set->shape != KEYS_LISTED) {
        key_list_free(&set->absent);
    }
}

static key_set *new_set(key_shape shape, uint64_t count)
{
    key_set *const set = allocate(1, sizeof *set);
    *set = (key_set){
        .resource.release = release_lookups, .shape = shape, .count = count, .next = sets};
    sets = set;
    return set;
}

static key_set *find_set(key_shape shape, uint64_t count)
{
    key_set *set = sets;
    while (set != NULL && (set->shape != shape || set->count != count)) {
        set = set->next;
    }
    return set;
}

key_set *key_set_generated(key_shape shape, uint64_t count)
{
    key_set *set = find_set(shape, count);
    if (set != NULL) {
        return set;
    }
    set = new_set(shape, count);
    set->origin = shape == KEYS_URL ? "URLs of 80 bytes" : "random 16-byte keys";
    set->mean_size = set->longest_size = shape == KEYS_URL ? URL_KEY_BYTES : RANDOM_KEY_BYTES;
    return set;
}

typedef struct {
    siftkv_slice lowest, highest;
    key_space spaces[2];
} key_range;

static void find_range(const key_set *set, key_range *range)
{
    range->lowest = key_set_stored(set, 0, &range->spaces[0]);
    range->highest = key_set_stored(set, 0, &range->spaces[1]);
    for (uint64_t i = 1; i < set->count; i++) {
        key_space space;
        const siftkv_slice key = key_set_stored(set, i, &space);
        if (compare_keys(key, range->lowest) < 0) {
            range->lowest = key_set_stored(set, i, &range->spaces[0]);
        } else if (compare_keys(key, range->highest) > 0) {
            range->highest = key_set_stored(set, i, &range->spaces[1]);
        }
    }
}

/* A key outside the stored range would be turned away before it reached any filter. */
static void offer_absent(key_set *set, const key_range *range, siftkv_slice key)
{
    if (compare_keys(key, range->lowest) > 0 && compare_keys(key, range->highest) < 0) {
        key_list_add(&set->absent, key);
        set->longest_size = larger(set->longest_size, key.size);
    }
}

key_set *key_set_listed(const char *origin, key_list stored, key_list absent)
{
    key_set *const set = new_set(KEYS_LISTED, stored.count);
    set->origin = origin;
    set->listed = stored;
    size_t total_size = 0;
    for (size_t i = 0; i < stored.count; i++) {
        total_size += stored.keys[i].size;
        set->longest_size = larger(set->longest_size, stored.keys[i].size);
    }
    set->mean_size = total_size / larger(stored.count, 1);
    key_range range;
    find_range(set, &range);
    for (size_t i = 0; i < absent.count && set->absent.count < MAX_ABSENT_KEYS; i++) {
        offer_absent(set, &range, absent.keys[i]);
    }
    key_list_free(&absent);
    return set;
}

static key_list copy_of(const key_list *list, size_t count)
{
    key_list copy = {0};
    for (size_t i = 0; i < count; i++) {
        key_list_add(&copy, list->keys[i]);
    }
    return copy;
}

key_set *key_set_part(key_set *set, uint64_t count)
{
    count = smaller(count, set->count);
    if (set->shape != KEYS_LISTED) {
        return key_set_generated(set->shape, count);
    }
    key_set *const part = find_set(KEYS_LISTED, count);
    return part != NULL ? part
                        : key_set_listed(set->origin, copy_of(&set->listed, count),
                                         copy_of(&set->absent, set->absent.count));
}

const key_list *key_set_absent(key_set *set)
{
    if (set->absent.count == 0) {
        if (set->shape == KEYS_LISTED) {
            die("no absent key falls between the stored ones; more keys are needed");
        }
        const uint64_t wanted = smaller(ABSENT_KEYS_A_STORED_KEY * set->count, MAX_ABSENT_KEYS);
        key_range range;
        find_range(set, &range);
        for (uint64_t number = FIRST_ABSENT_KEY; set->absent.count < wanted; number++) {
            key_space space;
            offer_absent(set, &range, generate_key(set->shape, number, &space));
        }
    }
    return &set->absent;
}

/* Steps of a prime above any count visit every index once. */
static void add_scattered(const key_set *set, uint64_t rank, key_list *list)
{
    const uint64_t step = UINT64_C(1099511628211) % set->count;
    key_space space;
    key_list_add(list, key_set_stored(set, rank * step % set->count, &space));
}

const key_list *key_set_present(key_set *set)
{
    for (uint64_t i = set->present.count; i < smaller(set->count, MAX_PRESENT_KEYS); i++) {
        add_scattered(set, i, &set->present);
    }
    return &set->present;
}

/* The first of the ascending `sums` that is above `point`. */
static uint64_t rank_at(const double *sums, uint64_t count, double point)
{
    uint64_t low = 0;
    for (uint64_t high = count - 1; low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        if (sums[middle] > point) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

const key_list *key_set_skewed(key_set *set)
{
    if (set->skewed.count == 0) {
        double *const sums = allocate(set->count, sizeof *sums), total = 0;
        for (uint64_t rank = 0; rank < set->count; rank++) {
            sums[rank] = total += pow((double)(rank + 1), -ZIPF_EXPONENT);
        }
        for (uint64_t i = 0; i < smaller(2 * set->count, MAX_SKEWED_KEYS); i++) {
            const double point = total * ldexp((double)scramble(i), -64);
            add_scattered(set, rank_at(sums, set->count, point), &set->skewed);
        }
        free(sums);
    }
    return &set->skewed;
}

const key_list *key_set_sorted(key_set *set)
{
    if (set->sorted.count == 0) {
        for (uint64_t i = 0; i < set->count; i++) {
            key_space space;
            key_list_add(&set->sorted, key_set_stored(set, i, &space));
        }
        key_list_sort(&set->sorted);
    }
    return &set->sorted;
}
