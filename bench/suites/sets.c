/* The filter alone: against other filters and an exact set. */
#include "bench/sets/set.h"
#include "bench/suites/lookups.h"
#include "bench/suites/suites.h"

#include <inttypes.h>

typedef struct {
    resource resource;
    const set_kind *kind;
    void *set;
} held_set;

static held_set held_sets[] = {
    {.kind = &set_blocked},
    {.kind = &set_classic},
#ifdef BENCH_BLOOM
    {.kind = &set_libbloom},
#endif
    {.kind = &set_exact},
};

static void release(resource *owned)
{
    held_set *const held = (held_set *)owned;
    if (held->set != NULL) {
        held->kind->destroy(held->set);
    }
    held->set = NULL;
}

static held_set *filled(held_set *held)
{
    if (held->set == NULL) {
        held->set = held->kind->create(work.keys->count);
        for (uint64_t i = 0; i < work.keys->count; i++) {
            key_space space;
            held->kind->add(held->set, key_set_stored(work.keys, i, &space));
        }
    }
    return held;
}

static void run_adds(const trial *self, stopwatch *watch)
{
    held_set *const held = self->subject;
    release(&held->resource);
    stopwatch_start(watch, work.keys->count);
    filled(held);
    stopwatch_stop(watch);

    const key_list *const present = key_set_present(work.keys);
    if (held->kind->test_singly(held->set, present->keys, present->count) != present->count) {
        die_of_wrong_answer(held->kind->name, true);
    }
    const key_list *const absent = key_set_absent(work.keys);
    const size_t passed = held->kind->test_singly(held->set, absent->keys, absent->count);
    stopwatch_note(watch, "false_positive_percent", 100 * share(passed, absent->count));
    stopwatch_note(watch, "bytes", share(held->kind->memory_bytes(held->set), work.keys->count));
}

typedef struct {
    const held_set *held;
    bool in_batches;
    size_t passed; /* by the last call */
} prober;

static void probe(void *context, key_span span)
{
    prober *const self = context;
    const set_kind *const kind = self->held->kind;
    self->passed = (self->in_batches ? kind->test_in_batches
                                     : kind->test_singly)(self->held->set, span.keys, span.count);
}

static void run_probes(const trial *self, stopwatch *watch)
{
    const held_set *const held = filled(self->subject);
    prober state = {.held = held, .in_batches = self->parameter > 1};
    const key_span span = warm_up(self, span_of(key_set_absent(work.keys)), probe, &state);
    stopwatch_start(watch, span.count);
    probe(&state, span);
    stopwatch_stop(watch);
    if (held->kind->exact && state.passed > 0) {
        die_of_wrong_answer(held->kind->name, false);
    }
    if (state.in_batches &&
        state.passed != held->kind->test_singly(held->set, span.keys, span.count)) {
        die("wrong answer: %s passes other keys in batches than singly", held->kind->name);
    }
}

static void enter_each_set(const char *row, trial_fn run, unsigned batch_keys)
{
    plan_keep(&work.keys->resource);
    for (size_t i = 0; i < COUNT_OF(held_sets); i++) {
        held_set *const held = &held_sets[i];
        held->resource.release = release;
        plan_keep(&held->resource);
        if (batch_keys == 1 || held->kind->test_in_batches != NULL) {
            plan_enter(
                (trial){.row = row,
                        .entrant = held->kind->name,
                        .label = text_of("%" PRIu64 " %s", work.keys->count, work.keys->origin),
                        .run = run,
                        .subject = held,
                        .parameter = batch_keys});
        }
    }
}

static void plan_filter(void)
{
    enter_each_set("filter-add", run_adds, 1);
    plan_rounds(work.options.load_rounds);
    enter_each_set("filter", run_probes, 1);
    enter_each_set("filter-batch", run_probes, LOOKUP_BATCH_KEYS);
    plan_rounds(work.options.rounds);
}

static void report_filter(void)
{
    print_table("Filters sized for 1%, and an exact set; hashing is included",
                (const column[]){{"ns a miss", "filter", "ns", 1},
                                 {"libbloom", "filter", "ns", SPEED_UP},
                                 {"in batches of 64", "filter-batch", "ns", 1},
                                 {"ns an add", "filter-add", "ns", 1},
                                 {"false positives %", "filter-add", "false_positive_percent", 3},
                                 {"bytes a key", "filter-add", "bytes", 2},
                                 {0}});
}

const suite filter_suite = {.name = "filter",
                            .summary = "the filter alone, against libbloom and a hash set",
                            .takes = TAKES_KEYS,
                            .plan = plan_filter,
                            .report = report_filter};
