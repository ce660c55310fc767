/* Fences, blocks, tables and merges, in memory, each against a plain search of a sorted array. */
#include <stdlib.h>

#include "sst/merge.h"
#include "sst/table.h"
#include "sst/table_iterator.h"
#include "sst/table_writer.h"
#include "tests/store/checks.h"

enum { MAX_COUNT = 600, MAX_KEY_SIZE = 160, MAX_VALUE_SIZE = 300, INPUT_COUNT = 9 };

static uint64_t random_state;
static char value_pool[2 * MAX_VALUE_SIZE]; /* noise, then zeros */

static size_t below(size_t limit)
{
    return random_below(&random_state, limit);
}

/* Keys share a prefix, and then differ in few bytes: many tie in their heads or extend another. */
typedef struct {
    size_t prefix_size, longest_suffix, letter_count;
} key_style;

static key_style any_style(void)
{
    return (key_style){below(2) * below(below(4) ? 20 : 140), 1 + below(20),
                       below(2) ? 2 + below(3) : 256};
}

static siftkv_slice any_key(key_style style, uint8_t bytes[MAX_KEY_SIZE])
{
    const uint8_t letters[] = {0x00, 0xFF, 0x80, 0x7F};
    const size_t size = style.prefix_size + below(style.longest_suffix + 1);
    memset(bytes, 'p', style.prefix_size);
    for (size_t i = style.prefix_size; i < size; i++) {
        const size_t letter = below(style.letter_count);
        bytes[i] = style.letter_count > sizeof letters ? (uint8_t)letter : letters[letter];
    }
    return (siftkv_slice){bytes, size};
}

typedef struct {
    key_style style;
    size_t count;
    struct entry entries[MAX_COUNT];
    uint8_t key_bytes[MAX_COUNT][MAX_KEY_SIZE];
} sample;

static int compare_entries(const void *left, const void *right)
{
    return compare_keys(((const struct entry *)left)->key, ((const struct entry *)right)->key);
}

static struct entry any_version(siftkv_slice key)
{
    const bool deleted = below(5) == 0;
    const size_t size = deleted ? 0 : below(below(10) ? 10 : MAX_VALUE_SIZE);
    const uint64_t expiry_ms =
        deleted || below(3) ? NO_EXPIRY : 1 + below((size_t)1 << (28 + below(22)));
    return (struct entry){.key = key,
                          .value = {value_pool + below(MAX_VALUE_SIZE), size},
                          .expiry_ms = expiry_ms,
                          .is_tombstone = deleted};
}

/* At least one entry, in order and without repeats. */
static void make_sample(sample *made)
{
    made->style = any_style();
    const size_t drawn = 1 + below(below(3) ? MAX_COUNT : 4);
    for (size_t i = 0; i < drawn; i++) {
        made->entries[i] = any_version(any_key(made->style, made->key_bytes[i]));
    }
    qsort(made->entries, drawn, sizeof(struct entry), compare_entries);
    made->count = 1;
    for (size_t i = 1; i < drawn; i++) {
        if (!keys_equal(made->entries[i].key, made->entries[made->count - 1].key)) {
            made->entries[made->count++] = made->entries[i];
        }
    }
}

/* A key of the sample, one like them, or one that may lack their prefix. */
static siftkv_slice any_probe(const sample *of, uint8_t bytes[MAX_KEY_SIZE])
{
    return below(3) == 0 ? of->entries[below(of->count)].key
                         : any_key(below(5) ? of->style : any_style(), bytes);
}

static size_t count_below(const sample *in, siftkv_slice key)
{
    size_t count = 0;
    while (count < in->count && compare_keys(in->entries[count].key, key) < 0) {
        count++;
    }
    return count;
}

static const struct entry *find(const sample *in, siftkv_slice key)
{
    return bsearch(&(struct entry){.key = key}, in->entries, in->count, sizeof(struct entry),
                   compare_entries);
}

static void check_entry(const struct entry *actual, const struct entry *expected)
{
    check_bytes(actual->key, expected->key);
    check_bytes(actual->value, expected->value);
    check_equal(actual->expiry_ms, expected->expiry_ms);
    check_equal(actual->is_tombstone, expected->is_tombstone);
}

static void check_iterator(struct iterator *it, const sample *expected)
{
    for (int seek = 0; seek < 60; seek++) {
        uint8_t bytes[MAX_KEY_SIZE];
        const siftkv_slice key = any_probe(expected, bytes);
        const direction way = seek % 2 ? BACKWARD : FORWARD;
        const bool from_an_end = seek < 2;
        const size_t gap =
            from_an_end ? (way == FORWARD ? 0 : expected->count) : count_below(expected, key);
        size_t at = way == FORWARD ? gap : gap - 1;
        siftkv_status status = it->seek(it, from_an_end ? NULL : &key, way);
        for (size_t left = from_an_end ? SIZE_MAX : 20; left > 0 && at < expected->count; left--) {
            check_ok(status);
            check_entry(it->current, &expected->entries[at]);
            status = it->step(it);
            at += (size_t)way;
        }
        check_status(at < expected->count ? SIFTKV_OK : SIFTKV_END, status);
    }
}

/* ---- Tables in memory ---- */

typedef struct {
    struct sink to;
    siftkv_buffer bytes;
    struct source from;
    struct window footer;
    struct table opened;
} memory_table;

static siftkv_status append_to_memory(struct sink *to, const void *data, size_t size)
{
    return buffer_append(&((memory_table *)to)->bytes, data, size);
}

static siftkv_status read_from_memory(const struct source *from, uint64_t offset, size_t size,
                                      void *to)
{
    const memory_table *const in = from->context;
    check(offset + size <= in->bytes.size);
    memcpy(to, in->bytes.data + offset, size);
    return SIFTKV_OK;
}

static void write_table_in(memory_table *made, const struct entry *entries, size_t count,
                           struct table_style style)
{
    *made = (memory_table){.to = {append_to_memory}};
    struct table_writer writer = {
        .sink = &made->to,
        .style = style,
        .info = {.store_id = 7, .number = 8, .hash_seed = 9, .sequence = 10},
    };
    for (size_t i = 0; i < count; i++) {
        check_ok(siftkv_table_writer_add(&writer, &entries[i]));
    }
    check_ok(siftkv_table_writer_finish(&writer));
    siftkv_table_writer_free(&writer);
    made->from = (struct source){"table",
                                 made->bytes.size,
                                 siftkv_file_identity(7, 8),
                                 below(2) ? (const uint8_t *)made->bytes.data : NULL,
                                 made,
                                 read_from_memory};
    made->opened.source = &made->from;
    made->opened.share = (struct table_share){.reads_pieces = below(4) > 0};
    check_ok(siftkv_footer_read(&made->footer, &made->from, &made->opened.info));
}

static void write_table(memory_table *made, const struct entry *entries, size_t count)
{
    write_table_in(made, entries, count,
                   (struct table_style){.block_size = (size_t)1 << below(16),
                                        .filter_bits_per_key = (double)below(2) * 10,
                                        .piece_block_count = below(2) * below(12),
                                        .lz4 = below(2),
                                        .ends_blocks_early = below(2)});
}

static void free_table(memory_table *made)
{
    siftkv_table_unload(&made->opened);
    siftkv_buffer_free(&made->footer.bytes);
    siftkv_buffer_free(&made->bytes);
}

/* ---- Tests: each is one trial, and is run many times ---- */

static void heads_sort_as_their_keys_do(const sample *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        const siftkv_slice key = keys->entries[i].key;
        uint8_t padded[8] = {0};
        copy_bytes(padded, key.data, MIN(key.size, sizeof padded));
        check(key_head(key) == load_big_endian_64(padded));
        check(i == 0 || key_head(keys->entries[i - 1].key) <= key_head(key));
    }
}

static void fences_count_the_keys_up_to_any_key(const sample *keys)
{
    const siftkv_slice prefix = {keys->entries[0].key.data, below(keys->style.prefix_size + 1)};
    size_t suffix_bytes = 0;
    for (size_t i = 0; i < keys->count; i++) {
        suffix_bytes += keys->entries[i].key.size - prefix.size;
    }
    void *const memory = malloc(siftkv_fences_size(keys->count, suffix_bytes));
    struct fences set;
    siftkv_fences_start(&set, memory, keys->count, prefix);
    for (size_t i = 0; i < keys->count; i++) {
        siftkv_fences_add(&set, keys->entries[i].key);
    }
    siftkv_fences_finish(&set);
    for (int probe = 0; probe < 100; probe++) {
        uint8_t bytes[MAX_KEY_SIZE];
        const siftkv_slice key = any_probe(keys, bytes);
        check_equal(fences_rank(&set, key), count_below(keys, key) + (find(keys, key) != NULL));
        size_t rank = 0;
        if (fences_rank_quickly(&set, key, &rank)) {
            check_equal(rank, fences_rank(&set, key));
        }
        if (fences_rank_all_quickly(&set, key, &rank)) {
            check_equal(rank, fences_rank(&set, key));
            check(rank == keys->count || !starts_with(keys->entries[rank].key, key));
        }
    }
    free(memory);
}

static void a_key_has_a_prefix_only_if_every_byte_agrees(const sample *keys)
{
    const siftkv_slice key = keys->entries[below(keys->count)].key;
    uint8_t bytes[MAX_KEY_SIZE + 1] = {0};
    copy_bytes(bytes, key.data, key.size);
    check(!starts_with_by_words(key, (siftkv_slice){bytes, key.size + 1}));
    for (size_t size = 1; size <= key.size; size++) {
        check(starts_with_by_words(key, (siftkv_slice){bytes, size}));
        for (size_t changed = 0; changed < size; changed++) {
            bytes[changed] ^= 1;
            check(!starts_with_by_words(key, (siftkv_slice){bytes, size}));
            bytes[changed] ^= 1;
        }
    }
}

static void check_finds(memory_table *made, const sample *written, struct block_cache *cache)
{
    for (int probe = 0; probe < 100; probe++) {
        uint8_t bytes[MAX_KEY_SIZE];
        const siftkv_slice key = any_probe(written, bytes);
        const struct entry *const expected = find(written, key);
        struct table_reader reader = {.cache = {.cache = cache, .lane = (uint32_t)probe}};
        struct search_room room;
        struct entry found;
        check_status(expected ? SIFTKV_OK : SIFTKV_NOT_FOUND,
                     siftkv_table_find(&made->opened, key, (struct table_search){0}, &reader, &room,
                                       &found));
        if (expected) {
            check_entry(&found, expected);
        }
        siftkv_table_reader_free(&reader);
    }
}

/* Cached blocks are searched by their guides. The budgets run from one segment to room for all. */
static void a_cache_changes_no_answer_of_a_table(const sample *written)
{
    memory_table made;
    write_table(&made, written->entries, written->count);
    struct block_cache *cache = NULL;
    check_ok(siftkv_cache_new((size_t)16 << 10 << below(9), &cache));
    const size_t empty_bytes = siftkv_cache_bytes(cache);
    check_finds(&made, written, cache);
    struct iterator *it = NULL;
    check_ok(siftkv_table_iterate(&made.opened, &it));
    ((struct table_iterator *)it)->reader.cache.cache = cache;
    for (int probe = 0; probe < 100; probe++) {
        uint8_t bytes[MAX_KEY_SIZE];
        const siftkv_slice key = any_probe(written, bytes);
        const direction way = below(2) ? FORWARD : BACKWARD;
        size_t at = count_below(written, key) - (way == BACKWARD);
        siftkv_status status = it->seek(it, &key, way);
        for (int step = 0; step < 3 && at < written->count; step++, at += (size_t)way) {
            check_ok(status);
            check_entry(it->current, &written->entries[at]);
            status = it->step(it);
        }
        check_status(at < written->count ? SIFTKV_OK : SIFTKV_END, status);
    }
    iterator_close(it);
    free_table(&made);
    check_equal(siftkv_cache_bytes(cache), empty_bytes);
    siftkv_cache_free(cache);
}

static void an_index_gives_back_each_separator(const sample *written)
{
    memory_table made;
    write_table(&made, written->entries, written->count);
    struct table *const table = &made.opened;
    struct index_piece piece = {0};
    siftkv_buffer separator = {0};
    uint64_t offset = 0;
    for (size_t number = 0; number < table->info.block_count; number++) {
        struct block_place place;
        check_ok(siftkv_table_place_of_block(table, number, &piece, &place));
        check_equal(place.offset, offset);
        offset += place.size;
        struct index_group group;
        check_ok(siftkv_table_group_of_block(table, number, &piece, &group));
        check_ok(siftkv_group_separator(&group, number, &separator));
        check(siftkv_group_separator_starts(&group, number, buffer_slice(&separator)));
        uint8_t bytes[MAX_KEY_SIZE];
        const siftkv_slice key = any_probe(written, bytes);
        check_equal(siftkv_group_separator_starts(&group, number, key),
                    starts_with(key, buffer_slice(&separator)));
        check_ok(siftkv_table_place_of_key(table, buffer_slice(&separator), NULL, &piece, &place));
        check_equal(place.number, number);
    }
    siftkv_buffer_free(&piece.window.bytes);
    check_equal(offset, made.opened.info.index_offset);
    siftkv_buffer_free(&separator);
    free_table(&made);
}

/* Block sizes run from one entry each to one block for all. */
static void a_table_finds_and_walks_what_was_written(const sample *written)
{
    memory_table made;
    write_table(&made, written->entries, written->count);
    check_equal(made.opened.info.entry_count, written->count);
    check_bytes(made.opened.info.smallest, written->entries[0].key);
    check_bytes(made.opened.info.largest, written->entries[written->count - 1].key);
    check_ok(siftkv_table_check(&made.opened));

    check_finds(&made, written, NULL);

    struct iterator *it = NULL;
    check_ok(siftkv_table_iterate(&made.opened, &it));
    check_iterator(it, written);
    iterator_close(it);
    free_table(&made);
}

/* With this many bits a fuse filter suits even a small table, and has wide slots. */
static void a_shrunk_filter_passes_every_stored_key(const sample *written)
{
    memory_table made;
    write_table_in(&made, written->entries, written->count,
                   (struct table_style){.block_size = 4096,
                                        .filter_bits_per_key = (double)(1 + below(64)),
                                        .prefers_fuse = below(2)});
    const struct table_info *const info = &made.opened.info;
    size_t last_size = SIZE_MAX;
    for (uint32_t shrinkage = 0; siftkv_table_filter_size(info, shrinkage) > 0; shrinkage++) {
        struct loaded *filter = NULL;
        check_ok(siftkv_table_filter_load(info, &made.from, shrinkage, &filter));
        check(filter->counted_bytes <= last_size);
        last_size = filter->counted_bytes;
        for (size_t i = 0; i < written->count; i++) {
            const siftkv_slice key = written->entries[i].key;
            check(siftkv_table_filter_test(info, (void *)filter,
                                           hash_key(key.data, key.size, info->hash_seed)));
        }
        loaded_free(filter);

        const size_t at = info->filter_offset + below(table_filter_bytes(info) + FRAME_OVERHEAD);
        made.bytes.data[at] ^= 1;
        check_failure(SIFTKV_CORRUPT, "checksum",
                      siftkv_table_filter_load(info, &made.from, shrinkage, &filter));
        made.bytes.data[at] ^= 1;
    }
    check(last_size < SIZE_MAX);
    free_table(&made);
}

/* Reads may succeed that do not touch the damage, but only with the right answer. */
static void damage_after_the_blocks_is_found_and_changes_no_answer(const sample *written)
{
    memory_table made;
    write_table(&made, written->entries, written->count);
    const struct table_info *const info = &made.opened.info;
    for (int flip = 0; flip < 8; flip++) {
        const size_t at = info->index_offset + below(made.bytes.size - info->index_offset);
        const char before = made.bytes.data[at];
        siftkv_buffer copy = {0};
        check_ok(siftkv_buffer_assign(&copy, buffer_slice(&made.bytes)));
        copy.data[at] = (char)(before ^ 1 << below(8));
        memory_table damaged = {.bytes = copy, .from = made.from};
        damaged.from.context = &damaged;
        damaged.from.mapped = NULL;
        damaged.opened = (struct table){.source = &damaged.from, .info = *info};
        damaged.opened.share = atomic_load(&made.opened.share);
        check_status(SIFTKV_CORRUPT, siftkv_table_check(&damaged.opened));
        for (size_t i = 0; i < written->count; i += 1 + below(8)) {
            struct table_reader reader = {0};
            struct search_room room;
            struct entry found;
            const siftkv_status status =
                siftkv_table_find(&damaged.opened, written->entries[i].key,
                                  (struct table_search){0}, &reader, &room, &found);
            if (status != SIFTKV_CORRUPT) {
                check_ok(status);
                check_entry(&found, &written->entries[i]);
            }
            siftkv_table_reader_free(&reader);
        }
        free_table(&damaged);
    }
    free_table(&made);
}

static void a_table_takes_keys_only_in_rising_order(const sample *keys)
{
    memory_table made = {.to = {append_to_memory}};
    struct table_writer writer = {.sink = &made.to, .style = {.block_size = 4096}};
    const size_t first = below(keys->count);
    check_ok(siftkv_table_writer_add(&writer, &keys->entries[first]));
    check_failure(SIFTKV_CORRUPT, "out of order",
                  siftkv_table_writer_add(&writer, &keys->entries[below(first + 1)]));
    siftkv_table_writer_free(&writer);
    free_table(&made);
}

/* Each key's newest version goes to one input, and stale ones to some of the inputs after it. */
static void a_merge_gives_the_newest_version_of_each_key(const sample *newest)
{
    static struct entry shares[INPUT_COUNT][MAX_COUNT];
    size_t counts[INPUT_COUNT] = {0};
    const size_t input_count = 1 + below(INPUT_COUNT);
    for (size_t i = 0; i < newest->count; i++) {
        const size_t owner = below(input_count);
        shares[owner][counts[owner]++] = newest->entries[i];
        for (size_t older = owner + 1 + below(2); older < input_count; older += 1 + below(2)) {
            shares[older][counts[older]++] = any_version(newest->entries[i].key);
        }
    }
    memory_table inputs[INPUT_COUNT] = {0};
    struct iterator *merge = NULL;
    check_ok(siftkv_merge_open(&merge));
    for (size_t i = 0; i < input_count; i++) {
        if (counts[i] > 0) {
            struct iterator *input = NULL;
            write_table(&inputs[i], shares[i], counts[i]);
            check_ok(siftkv_table_iterate(&inputs[i].opened, &input));
            check_ok(siftkv_merge_add(merge, input));
        }
    }
    check_iterator(merge, newest);
    iterator_close(merge);
    for (size_t i = 0; i < input_count; i++) {
        free_table(&inputs[i]);
    }
}

typedef struct {
    void (*run)(const sample *drawn);
} property;

static void run_trials(void **state)
{
    static sample drawn;
    random_state = test_seed();
    random_bytes(&random_state, value_pool, MAX_VALUE_SIZE);
    for (uint64_t trial = 0; trial < 100 * test_rounds(); trial++) {
        make_sample(&drawn);
        ((const property *)*state)->run(&drawn);
    }
}

#define PROPERTY(holds)                                                                            \
    {                                                                                              \
        .name = #holds, .test_func = run_trials, .initial_state = &(property)                      \
        {                                                                                          \
            holds                                                                                  \
        }                                                                                          \
    }

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        PROPERTY(heads_sort_as_their_keys_do),
        PROPERTY(fences_count_the_keys_up_to_any_key),
        PROPERTY(a_key_has_a_prefix_only_if_every_byte_agrees),
        PROPERTY(a_table_finds_and_walks_what_was_written),
        PROPERTY(a_cache_changes_no_answer_of_a_table),
        PROPERTY(an_index_gives_back_each_separator),
        PROPERTY(a_shrunk_filter_passes_every_stored_key),
        PROPERTY(damage_after_the_blocks_is_found_and_changes_no_answer),
        PROPERTY(a_table_takes_keys_only_in_rising_order),
        PROPERTY(a_merge_gives_the_newest_version_of_each_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
