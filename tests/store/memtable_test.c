/* A memtable on its own: what it gives at each moment, and how much work that takes. */
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/memtable/memtable.h"
#include "filter/hash.h"
#include "sst/base/memory.h"
#include "sst/frame.h"
#include "sst/merge.h"
#include "tests/store/fixture.h"

enum { FULL_CAPACITY = 64 << 20 };

static struct sorting_locks locks = SORTING_LOCKS_INITIALIZER;

static uint64_t hash_of(siftkv_slice key)
{
    return hash_key(key.data, key.size, 0);
}

static void put(struct memtable *memtable, siftkv_slice key, uint64_t version)
{
    const struct entry entry = {.key = key, .value = {&version, sizeof version}};
    check_ok(siftkv_memtable_reserve(memtable, entry_charge(&entry), FULL_CAPACITY));
    siftkv_memtable_add(memtable, &entry, hash_of(key));
}

static void put_number(struct memtable *memtable, uint64_t number)
{
    const uint64_t key = scramble(number);
    put(memtable, (siftkv_slice){&key, sizeof key}, number);
}

static uint64_t version_of(const struct entry *entry)
{
    return load_fixed(entry->value.data, sizeof(uint64_t));
}

static struct iterator *iterate(struct memtable *memtable, uint32_t limit)
{
    struct iterator *merge = NULL;
    check_ok(siftkv_merge_open(&merge));
    check_ok(siftkv_memtable_iterate(memtable, &locks, limit, (struct key_range){0}, merge));
    return merge;
}

/* ---- Against a model ---- */

enum { KEY_COUNT = 3000, LONGEST_KEY = 80, WRITE_COUNT = 12000, MOMENT_COUNT = 12 };

struct model {
    uint8_t bytes[KEY_COUNT][LONGEST_KEY];
    siftkv_slice keys[KEY_COUNT]; /* ascending and distinct */
    size_t count;
};

struct moment_copy {
    uint32_t limit;
    uint64_t versions[KEY_COUNT]; /* 0 for absent */
};

static int compare_slices(const void *a, const void *b)
{
    return compare_keys(*(const siftkv_slice *)a, *(const siftkv_slice *)b);
}

/* The rarer the bytes that are not zero, the longer the keys tie, and the more of them nest. */
static void make_keys(struct model *model, uint64_t *random, uint64_t rarity)
{
    for (size_t i = 0; i < KEY_COUNT; i++) {
        for (size_t j = 0; j < LONGEST_KEY; j++) {
            model->bytes[i][j] = (uint8_t)(random_below(random, rarity) ? 0 : scramble(i + j));
        }
        model->keys[i] = (siftkv_slice){model->bytes[i], random_below(random, LONGEST_KEY + 1)};
    }
    qsort(model->keys, KEY_COUNT, sizeof *model->keys, compare_slices);
    model->count = 1;
    for (size_t i = 1; i < KEY_COUNT; i++) {
        if (!keys_equal(model->keys[i], model->keys[model->count - 1])) {
            model->keys[model->count++] = model->keys[i];
        }
    }
}

/* Seeks to the key at `start`, which may be absent, and compares up to `count` keys from there. */
static void check_scan(struct memtable *memtable, const struct model *model,
                       const struct moment_copy *moment, size_t start, direction way, size_t count)
{
    struct iterator *const merge = iterate(memtable, moment->limit);
    siftkv_status status = merge->seek(merge, &model->keys[start], way);
    size_t at = way == FORWARD ? start : start - 1;
    for (; at < model->count && count > 0; at += (size_t)way) {
        if (moment->versions[at] > 0) {
            check_ok(status);
            check_bytes(merge->current->key, model->keys[at]);
            check_equal(version_of(merge->current), moment->versions[at]);
            status = merge->step(merge);
            count--;
        }
    }
    check(count == 0 || status == SIFTKV_END);
    iterator_close(merge);
}

static void check_moment(struct memtable *memtable, const struct model *model,
                         const struct moment_copy *moment)
{
    for (size_t i = 0; i < model->count; i++) {
        const siftkv_slice key = model->keys[i];
        struct entry found;
        const bool is_found =
            memtable_may_hold(memtable, hash_of(key)) &&
            siftkv_memtable_find(memtable, moment->limit, key, hash_of(key), &found);
        check_equal(is_found ? version_of(&found) : 0, moment->versions[i]);
    }
    check_scan(memtable, model, moment, 0, FORWARD, SIZE_MAX);
    check_scan(memtable, model, moment, model->count - 1, BACKWARD, SIZE_MAX);
}

static void play(uint64_t *random, uint64_t rarity, uint64_t writes_per_scan)
{
    static struct model model;
    static struct moment_copy moments[MOMENT_COUNT];
    static struct moment_copy now;
    memset(&now, 0, sizeof now);
    make_keys(&model, random, rarity);
    struct memtable memtable = {.hash_seed = 0};
    for (uint64_t version = 1; version <= WRITE_COUNT; version++) {
        /* The keys in use spread out, so that the prefix which they share keeps shrinking. */
        const size_t index = random_below(random, 1 + (model.count - 1) * version / WRITE_COUNT);
        put(&memtable, model.keys[index], version);
        now.versions[index] = version;
        now.limit = memtable.used;
        if (version % (WRITE_COUNT / MOMENT_COUNT) == 0) {
            moments[(version - 1) * MOMENT_COUNT / WRITE_COUNT] = now;
        }
        if (random_below(random, writes_per_scan) == 0) {
            check_scan(&memtable, &model, &now, random_below(random, model.count),
                       random_below(random, 2) ? FORWARD : BACKWARD, 5);
        }
    }
    for (size_t i = MOMENT_COUNT; i-- > 0;) {
        check_moment(&memtable, &model, &moments[i]);
    }
    siftkv_memtable_free(&memtable);
}

static void every_moment_keeps_its_contents_as_the_memtable_grows_and_sorts(void **state)
{
    (void)state;
    uint64_t random = test_seed();
    for (uint64_t round = 0; round < test_rounds(); round++) {
        for (uint64_t rarity = 1; rarity <= 64; rarity *= 8) {
            play(&random, rarity, 3);
            play(&random, rarity, 300);
            play(&random, rarity, UINT32_MAX);
        }
    }
}

/* ---- Work, counted as the times that a call turns to another page of the arena ---- */

enum { OPEN_PAGE_COUNT = 4 }; /* a comparison reads two keys, and each may span two pages */

static struct {
    uint8_t *start;
    size_t size, page_size;
    uint8_t *open[OPEN_PAGE_COUNT];
    _Atomic uint64_t turn_count;
    struct sigaction before;
} watch;

static void turn_page(int signal_number, siginfo_t *fault, void *context)
{
    (void)signal_number;
    (void)context;
    const size_t offset = (size_t)((uint8_t *)fault->si_addr - watch.start);
    if (offset >= watch.size) {
        abort();
    }
    uint8_t **const slot = &watch.open[watch.turn_count++ % OPEN_PAGE_COUNT];
    if (*slot) {
        mprotect(*slot, watch.page_size, PROT_NONE);
    }
    *slot = watch.start + offset - offset % watch.page_size;
    mprotect(*slot, watch.page_size, PROT_READ);
}

static void start_counting(const struct memtable *memtable)
{
    uint8_t *const arena = memtable_memory(memtable)->arena;
    memset(&watch, 0, sizeof watch);
    watch.page_size = (size_t)getpagesize();
    watch.start = arena + -(uintptr_t)arena % watch.page_size;
    watch.size = memtable->used - memtable->used % watch.page_size - watch.page_size;
    const struct sigaction action = {.sa_sigaction = turn_page, .sa_flags = SA_SIGINFO};
    check(sigaction(SIGSEGV, &action, &watch.before) == 0);
    check(mprotect(watch.start, watch.size, PROT_NONE) == 0);
}

static uint64_t stop_counting(void)
{
    check(mprotect(watch.start, watch.size, PROT_READ | PROT_WRITE) == 0);
    check(sigaction(SIGSEGV, &watch.before, NULL) == 0);
    return watch.turn_count;
}

/* The two keys are given one hash, and so one bucket. Their versions fill 5,900 pages of 4 KiB. */
static void a_million_overwrites_are_in_no_readers_way(void **state)
{
    (void)state;
    enum { VERSION_COUNT = 1000000, STRIDE = VERSION_COUNT / 10, HASH = 7 };
    struct memtable memtable = {.hash_seed = 0};
    check_ok(siftkv_memtable_reserve(&memtable, FULL_CAPACITY, FULL_CAPACITY));
    const siftkv_slice keys[] = {siftkv_text("a"), siftkv_text("b"), siftkv_text("c")};
    siftkv_memtable_add(&memtable, &(struct entry){.key = keys[2]}, HASH);
    uint32_t limits[VERSION_COUNT / STRIDE] = {0};
    for (uint64_t version = 0; version < VERSION_COUNT; version++) {
        const struct entry entry = {.key = keys[version % 2], .value = {&version, sizeof version}};
        siftkv_memtable_add(&memtable, &entry, HASH);
        if (version % STRIDE == 0) {
            limits[version / STRIDE] = memtable.used;
        }
    }
    iterator_close(iterate(&memtable, memtable.used));

    struct entry found;
    start_counting(&memtable);
    check(siftkv_memtable_find(&memtable, memtable.used, keys[2], HASH, &found));
    check(!siftkv_memtable_find(&memtable, memtable.used, siftkv_text("d"), HASH, &found));
    check_at_most(stop_counting(), 3);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        start_counting(&memtable);
        check(siftkv_memtable_find(&memtable, limits[i], keys[0], HASH, &found));
        check_equal(version_of(&found), i * STRIDE);
        struct iterator *const merge = iterate(&memtable, limits[i]);
        check_ok(merge->seek(merge, NULL, FORWARD));
        check_equal(version_of(merge->current), i * STRIDE);
        iterator_close(merge);
        check_range(stop_counting(), 1, 300);
    }
    siftkv_memtable_free(&memtable);
}

/* Digit by digit, the keys would be passed over 500 times. */
static void nested_keys_are_sorted_in_few_passes(void **state)
{
    (void)state;
    enum { NESTED_COUNT = 1500 };
    static const uint8_t zeros[NESTED_COUNT];
    struct memtable memtable = {.hash_seed = 0};
    for (size_t size = 0; size < NESTED_COUNT; size++) {
        put(&memtable, (siftkv_slice){zeros, size}, size);
    }
    start_counting(&memtable);
    struct iterator *const merge = iterate(&memtable, memtable.used);
    const size_t page_count = memtable.used / watch.page_size;
    check_range(stop_counting(), 1, 50 * page_count);
    size_t count = 0;
    for (siftkv_status status = merge->seek(merge, NULL, FORWARD); status == SIFTKV_OK;
         status = merge->step(merge)) {
        check_equal(merge->current->key.size, count++);
    }
    check_equal(count, NESTED_COUNT);
    iterator_close(merge);
    siftkv_memtable_free(&memtable);
}

static void a_seek_beside_a_busy_writer_looks_at_few_entries(void **state)
{
    (void)state;
    enum { WRITE_TOTAL = 100000, SEEK_COUNT = 100 };
    struct memtable memtable = {.hash_seed = 0};
    for (uint64_t i = 0; i < WRITE_TOTAL; i++) {
        put_number(&memtable, i);
        if (i % 7 == 0) {
            iterator_close(iterate(&memtable, memtable.used));
            size_t count = 0;
            for (const struct ordering *at = memtable.orderings; at; at = at->older) {
                count++;
            }
            check_at_most(count, 3);
        }
    }
    struct iterator *const merge = iterate(&memtable, memtable.used);
    start_counting(&memtable);
    for (uint64_t i = 0; i < SEEK_COUNT; i++) {
        const uint64_t key = scramble(i);
        check_ok(merge->seek(merge, &(siftkv_slice){&key, sizeof key}, FORWARD));
        check_equal(version_of(merge->current), i);
    }
    check_range(stop_counting(), 1, 4 * SEEK_COUNT);
    iterator_close(merge);
    siftkv_memtable_free(&memtable);
}

/* ---- A sort that is held up, in its first allocation ---- */

static sem_t is_sorting, may_go_on;
static atomic_bool holds_next_sort;

static void *held_map_pages(size_t size, page_use use)
{
    if (atomic_exchange(&holds_next_sort, false)) {
        check(sem_post(&is_sorting) == 0 && sem_wait(&may_go_on) == 0);
    }
    return siftkv_system_allocator.map_pages(size, use);
}

static void *count_in_thread(void *db)
{
    check_equal(count_keys(db), 200);
    return NULL;
}

static void count_in_child(void *db)
{
    check_equal(count_keys(db), 200);
}

static void neither_a_fork_nor_an_earlier_moment_waits_for_a_sort(void **state)
{
    fixture *const f = *state;
    open_store(f);
    siftkv *earlier = NULL;
    siftkv *later = NULL;
    put_keys(f->db, scattered_key, 0, 100, 8);
    check_ok(siftkv_snapshot(f->db, &earlier));
    check_equal(count_keys(earlier), 100);
    put_keys(f->db, scattered_key, 100, 200, 8);
    check_ok(siftkv_snapshot(f->db, &later));

    static struct allocator held;
    held = siftkv_system_allocator;
    held.map_pages = held_map_pages;
    siftkv_allocator = &held; /* its memory is the system's, so it may be swapped at any time */
    check(sem_init(&is_sorting, 0, 0) == 0 && sem_init(&may_go_on, 0, 0) == 0);
    holds_next_sort = true;
    pthread_t sorter;
    check(pthread_create(&sorter, NULL, count_in_thread, later) == 0);
    check(sem_wait(&is_sorting) == 0);
    check_equal(count_keys(earlier), 100);
    run_in_child(count_in_child, later);
    check(sem_post(&may_go_on) == 0 && pthread_join(sorter, NULL) == 0);
    siftkv_allocator = &siftkv_system_allocator;
    check_ok(siftkv_close(earlier));
    check_ok(siftkv_close(later));
}

/* ---- Huge values, which the log and the tables write in pieces ---- */

static void huge_values_survive_by_every_way_in(void **state)
{
    enum { SIZE = SMALLEST_UNCOPIED_PIECE, COUNT = 6 };
    static uint8_t bytes[2 * SIZE]; /* the first half is random, and the second compresses */
    random_bytes(&(uint64_t){test_seed()}, bytes, SIZE);
    const siftkv_slice values[COUNT] = {
        {bytes, SIZE},     {bytes + SIZE, SIZE},  {bytes, 5},
        {bytes, SIZE - 1}, {bytes + 1, SIZE + 1}, {bytes + 2, SIZE}};
    fixture *const f = *state;
    for (int has_lz4 = 0; has_lz4 <= 1; has_lz4++) {
        f->options.compression = has_lz4 ? SIFTKV_COMPRESSION_LZ4 : SIFTKV_COMPRESSION_NONE;
        open_store(f);
        numbered_key names[3 * COUNT];
        siftkv_slice keys[3 * COUNT];
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            names[i] = ordered_key(i);
            keys[i] = (siftkv_slice){&names[i], sizeof names[i]};
        }
        siftkv_batch *batch = NULL;
        check_ok(siftkv_batch_new(&batch));
        check_ok(siftkv_put_many_if_absent(f->db, keys, values, COUNT, (bool[COUNT]){0}));
        for (size_t i = 0; i < COUNT; i++) {
            check_ok(siftkv_put(f->db, keys[COUNT + i], values[i]));
            check_ok(siftkv_batch_put(batch, keys[COUNT + COUNT + i], values[i]));
        }
        check_ok(siftkv_write(f->db, batch));
        siftkv_batch_free(batch);
        for (int is_flushed = 0; is_flushed <= 1; is_flushed++) {
            siftkv *const reader = open_reader(f);
            for (size_t i = 0; i < COUNT_OF(keys); i++) {
                check_value(reader, keys[i], values[i % COUNT]);
            }
            check_equal(count_keys(reader), COUNT_OF(keys));
            check_ok(siftkv_close(reader));
            check_ok(siftkv_verify(f->path.text, NULL, NULL, NULL));
            check_ok(siftkv_flush(f->db));
        }
        close_store(f);
        check_range(directory_bytes(&f->path), (15 - 3 * has_lz4) * SIZE,
                    (15.1 - 3 * has_lz4) * SIZE);
        remove_tree(&f->path);
    }
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_moment_keeps_its_contents_as_the_memtable_grows_and_sorts),
        cmocka_unit_test(a_million_overwrites_are_in_no_readers_way),
        cmocka_unit_test(nested_keys_are_sorted_in_few_passes),
        cmocka_unit_test(a_seek_beside_a_busy_writer_looks_at_few_entries),
        STORE_TEST(neither_a_fork_nor_an_earlier_moment_waits_for_a_sort),
        STORE_TEST(huge_values_survive_by_every_way_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
