/* Lookups that find something, where filters cannot help: hits, and hits mixed with misses. */
#include "bench/suites/lookups.h"

#include <stdlib.h>

enum { SMALL_STORE_DIVISOR = 50 }; /* of 10 million keys, as many as fit in the small cache */

static void plan_hit(void)
{
    enter((trial){.row = "hit", .run = run_hits}, as_written(work.keys), SIFTKV_BY_ACCESS PEERS);
    plan_rounds(work.options.rounds);
    enter((trial){.row = "hit-batch", .run = run_hits, .parameter = IN_BATCHES},
          as_written(work.keys), SIFTKV_BY_ACCESS PEERS);
    plan_rounds(work.options.rounds);
    enter((trial){.row = "hit-small", .run = run_hits}, compacted(fewer_keys(SMALL_STORE_DIVISOR)),
          SIFTKV_BY_ACCESS PEERS);
    plan_rounds(work.options.rounds);
}

static void report_hit(void)
{
    print_table("Hits on evenly drawn keys",
                (const column[]){{"ns a hit", "hit", "ns", 0},
                                 {"lmdb", "hit", "ns", SPEED_UP},
                                 {"in batches of 64", "hit-batch", "ns", 0},
                                 {"lmdb", "hit-batch", "ns", SPEED_UP},
                                 {"a fiftieth of the keys", "hit-small", "ns", 0},
                                 {"lmdb", "hit-small", "ns", SPEED_UP},
                                 {0}});
}

const suite hit_suite = {"hit", "lookups of stored keys", plan_hit, report_hit};

static const struct {
    unsigned miss_percent;
    const char *row, *heading;
} mixes[] = {{0, "mix-0", "0%"},      {25, "mix-25", "25%"}, {50, "mix-50", "50%"},
             {75, "mix-75", "75%"},   {90, "mix-90", "90%"}, {99, "mix-99", "99%"},
             {100, "mix-100", "100%"}};

typedef struct {
    siftkv_slice *keys;
    bool *stored;
    size_t count;
} mixture;

static mixture mix_keys(unsigned miss_percent)
{
    const key_list *const absent = key_set_absent(work.keys);
    const key_list *const present = key_set_present(work.keys);
    mixture mix = {.count = smaller(absent->count, present->count)};
    mix.keys = allocate(mix.count, sizeof *mix.keys);
    mix.stored = allocate(mix.count, sizeof *mix.stored);
    for (size_t i = 0, hit_count = 0; i < mix.count; i++) {
        mix.stored[i] = scramble(i) % 100 >= miss_percent;
        mix.keys[i] = mix.stored[i] ? present->keys[hit_count] : absent->keys[i - hit_count];
        hit_count += mix.stored[i];
    }
    return mix;
}

static void look_up_mixture(void *context, key_span span)
{
    const session *const access = context;
    const mixture *const mix = access->extra;
    const bool *const stored = mix->stored + (span.keys - mix->keys);
    for (size_t i = 0; i < span.count; i++) {
        if (stored[i]) {
            expect_present(access, span.keys[i]);
        } else {
            expect_absent(access, span.keys[i]);
        }
    }
}

static void run_mixture(const trial *self, stopwatch *watch)
{
    const mixture mix = mix_keys(self->parameter);
    time_lookups(self, watch, (key_span){mix.keys, mix.count}, look_up_mixture, &mix);
    free(mix.keys);
    free(mix.stored);
}

static void plan_mix(void)
{
    for (size_t i = 0; i < COUNT_OF(mixes); i++) {
        enter((trial){.row = mixes[i].row, .run = run_mixture, .parameter = mixes[i].miss_percent},
              as_written(work.keys), "siftkv siftkv-filters-off siftkv-resident" PEERS);
    }
    plan_rounds(work.options.rounds);
}

static void report_mix(void)
{
    column columns[COUNT_OF(mixes) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(mixes); i++) {
        columns[i] = (column){mixes[i].heading, mixes[i].row, "ns", 0};
    }
    print_table("ns a lookup, by the share of lookups that miss", columns);
}

const suite mix_suite = {"mix", "a sweep over the share of lookups that miss", plan_mix,
                         report_mix};
