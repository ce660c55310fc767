/* Misses against the peers: singly and in batches, with long keys, and in small stores. */
#include "bench/suites/lookups.h"

static void plan_misses(const char *row, key_set *keys)
{
    enter_each_store((trial){.row = row, .run = run_misses}, keys);
    plan_rounds(work.options.rounds);
}

static void report_misses(const char *row, const char *title, double target)
{
    print_table(title, (const column[]){{"ns a miss", row, "ns", 1},
                                        {"block reads a miss", row, "block_reads", 4},
                                        {"runs", row, "runs", 0},
                                        {0}});
    print_target("times as fast as the fastest peer", lead_over_peers(row), AT_LEAST, target);
}

static void plan_miss(void)
{
    plan_misses("miss", work.keys);
}

static void report_miss(void)
{
    report_misses("miss", "Misses after random writes", 8);
}

const suite miss_suite = {"miss", "misses after random writes", plan_miss, report_miss};

static void run_batches(const trial *self, stopwatch *watch)
{
    const key_span pool = span_of(key_set_absent(work.keys));
    time_lookups(self, watch, fixture_store(self->store), pool, miss_in_batches, NULL);
}

static void plan_batch(void)
{
    enter_each_store((trial){.row = "batch", .run = run_batches}, work.keys);
    plan_rounds(work.options.rounds);
}

static void report_batch(void)
{
    report_misses("batch", "Misses in batches of 64 (one by one in LMDB and LevelDB)", 10);
}

const suite batch_suite = {"batch", "misses in batches of 64", plan_batch, report_batch};

static void plan_url(void)
{
    plan_misses("url", key_set_generated(KEYS_URL, work.keys->count));
}

static void report_url(void)
{
    report_misses("url", "Misses with 80-byte URLs that share their first 64 bytes", 5);
}

const suite url_suite = {"url", "misses with keys that share a long prefix", plan_url, report_url};

static void plan_small(void)
{
    const uint64_t count = work.keys->count;
    plan_misses("small-hundredth", key_set_generated(KEYS_RANDOM, larger(count / 100, MIN_KEYS)));
    plan_misses("small-tenth", key_set_generated(KEYS_RANDOM, larger(count / 10, MIN_KEYS)));
}

static void report_small(void)
{
    report_misses("small-hundredth", "Misses with a hundredth as many random keys", 5);
    report_misses("small-tenth", "Misses with a tenth as many random keys", 5);
}

const suite small_suite = {"small", "misses with a hundredth and a tenth as many keys", plan_small,
                           report_small};
