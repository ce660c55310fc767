/* The hyphenation example of Burton Bloom's paper of 1970. Simple rules hyphenate nine words in
 * ten, and the tenth is in a dictionary on disk. A filter of those words spares most of the others
 * the disk. The dictionary here is a store with its own filters off, so each visit reads a block.
 */
#include "bench/harness/process.h"
#include "bench/sets/set.h"
#include "bench/suites/lookups.h"
#include "bench/suites/suites.h"

#include <math.h>

enum { PAPER_WORDS = 500 * 1000, WORDS_AN_EXCEPTION = 10 };

typedef struct {
    const char *name; /* the allowed error */
    unsigned bit_count, probe_count;
    double paper_percent; /* of disk accesses saved */
} paper_size;

static const paper_size sizes[] = {
    {"no filter", 0, 0, NAN},
    {"1 in 2", 72800, 1, 45.0},
    {"1 in 4", 145600, 2, 67.5},
    {"1 in 8", 218400, 3, 78.7},
    {"1 in 16", 291200, 4, 84.4},
    {"1 in 32", 364000, 5, 87.2},
    {"1 in 64", 509800, 6, 88.5},
    /* The size above breaks the table's pattern. This one continues it. */
    {"1 in 64, by the pattern", 436800, 6, 88.5},
};

/* With fewer words than the paper has, the dictionary and the filters shrink in proportion. */
static size_t word_count(void)
{
    const uint64_t most =
        smaller(larger(work.options.key_count, MIN_KEYS * WORDS_AN_EXCEPTION), PAPER_WORDS);
    return work.lines.count > 0 ? smaller(work.lines.count, most) : most;
}

static siftkv_slice word(size_t index, key_space *space)
{
    return work.lines.count > 0 ? work.lines.keys[index] : generate_key(KEYS_RANDOM, index, space);
}

static siftkv_filter *filter_exceptions(const paper_size *size, const key_set *exceptions)
{
    siftkv_filter_options options = SIFTKV_FILTER_OPTIONS_INIT;
    options.kind = SIFTKV_FILTER_CLASSIC;
    options.bit_count = size->bit_count * word_count() / PAPER_WORDS;
    options.probe_count = size->probe_count;
    siftkv_filter *const filter = make_filter(&options);
    for (size_t i = 0; i < exceptions->count; i++) {
        key_space space;
        const siftkv_slice key = word(i, &space);
        siftkv_filter_add(filter, key.data, key.size);
    }
    return filter;
}

static void hyphenate(const session *dictionary, const siftkv_filter *filter,
                      size_t exception_count)
{
    for (size_t i = 0; i < word_count(); i++) {
        key_space space;
        const siftkv_slice key = word(i, &space);
        const bool passes = filter == NULL || siftkv_filter_may_contain(filter, key.data, key.size);
        if (i < exception_count && !passes) {
            die_of_wrong_answer("the filter", true);
        } else if (i < exception_count) {
            expect_present(dictionary, key);
        } else if (passes) {
            expect_absent(dictionary, key);
        }
    }
}

static void run_example(const trial *self, stopwatch *watch)
{
    const paper_size *const size = &sizes[self->parameter];
    const key_set *const exceptions = self->store->recipe.keys;
    siftkv_filter *const filter = size->bit_count > 0 ? filter_exceptions(size, exceptions) : NULL;
    siftkv *const db = fixture_store(self->store);
    session dictionary = session_open(self->store, db);
    must(siftkv_use_filters(db, false));
    const uint64_t earlier_reads = stats_of(db).block_reads;
    const io_counts start = process_io();
    stopwatch_start(watch, word_count());
    hyphenate(&dictionary, filter, exceptions->count);
    stopwatch_stop(watch);
    stopwatch_note(watch, "read_calls", process_io_since(start).read_calls);
    const uint64_t reads = stats_of(db).block_reads - earlier_reads;
    session_close(&dictionary);
    siftkv_filter_free(filter);

    stopwatch_note(watch, "words", (double)word_count());
    stopwatch_note(watch, "block_reads", (double)reads);
    if (size->bit_count > 0) {
        /* Without a filter each word costs one access, as the first line of the table shows. */
        stopwatch_note(watch, "saved_percent", 100 * (1 - share(reads, word_count())));
        stopwatch_note(watch, "paper_percent", size->paper_percent);
        stopwatch_note(watch, "bits", size->bit_count * share(word_count(), PAPER_WORDS));
    }
}

static void plan_example(void)
{
    const uint64_t exception_count = word_count() / WORDS_AN_EXCEPTION;
    key_set *const exceptions =
        work.lines.count > 0 ? keys_from_lines(work.options.keys_path, &work.lines, exception_count)
                             : key_set_generated(KEYS_RANDOM, exception_count);
    fixture *const dictionary = fixture_for((recipe){.driver = &driver_siftkv,
                                                     .keys = exceptions,
                                                     .value_size = VALUE_BYTES,
                                                     .compacted = true});
    for (unsigned i = 0; i < COUNT_OF(sizes); i++) {
        plan_enter((trial){.row = "bloom-1970",
                           .entrant = sizes[i].name,
                           .label = recipe_label(&dictionary->recipe),
                           .run = run_example,
                           .store = dictionary,
                           .parameter = i});
    }
    plan_once();
}

static void report_example(void)
{
    print_table("Bloom's hyphenation example: one word in ten is in a dictionary on disk",
                (const column[]){{"words", "bloom-1970", "words", 0},
                                 {"filter bits", "bloom-1970", "bits", 0},
                                 {"block reads", "bloom-1970", "block_reads", 0},
                                 {"read calls", "bloom-1970", "read_calls", 0},
                                 {"saved %", "bloom-1970", "saved_percent", 1},
                                 {"in the paper", "bloom-1970", "paper_percent", 1},
                                 {0}});
}

const suite bloom_1970_suite = {.name = "bloom-1970",
                                .summary = "the hyphenation example of Bloom's paper",
                                .takes = TAKES_LINES,
                                .plan = plan_example,
                                .report = report_example};
