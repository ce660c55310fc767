/* Misses against the peers: singly and in batches, in compacted stores, with long keys, and in
 * small stores. */
#include "bench/suites/lookups.h"

static void plan_misses(const char *row, key_set *keys, const char *entrants)
{
    enter((trial){.row = row, .run = run_misses}, as_written(keys), entrants);
    plan_rounds(work.options.rounds);
}

static void report_misses(const char *row, const char *title)
{
    print_table(title, (const column[]){
                           {"ns a miss", row, "ns", 1}, {FASTEST_PEER, row, "ns", SPEED_UP}, {0}});
}

static void plan_miss(void)
{
    plan_misses("miss", work.keys, "siftkv siftkv-fuse" PEERS);
}

static void report_miss(void)
{
    report_misses("miss", "Misses after random writes");
}

const suite miss_suite = {"miss", "misses after random writes", plan_miss, report_miss};

static void plan_batch(void)
{
    enter((trial){.row = "batch", .run = run_misses, .parameter = IN_BATCHES},
          as_written(work.keys), "siftkv siftkv-fuse" PEERS);
    plan_rounds(work.options.rounds);
}

static void report_batch(void)
{
    report_misses("batch", "Misses in batches of 64 (one by one in LMDB, LevelDB and SQLite)");
}

const suite batch_suite = {"batch", "misses in batches of 64", plan_batch, report_batch};

#define WITH_FILTERS "siftkv siftkv-fuse siftkv-fuse-14 rocksdb rocksdb-ribbon"

static void plan_compacted(void)
{
    enter((trial){.row = "compacted", .run = run_misses}, compacted(work.keys),
          WITH_FILTERS " leveldb");
    plan_rounds(work.options.rounds);
    enter((trial){.row = "compacted-rate", .run = run_census}, compacted(work.keys), WITH_FILTERS);
    plan_once();
}

static void report_compacted(void)
{
    print_table("Misses in compacted stores",
                (const column[]){{"ns a miss", "compacted", "ns", 1},
                                 {FASTEST_PEER, "compacted", "ns", SPEED_UP},
                                 {"block reads a miss", "compacted-rate", "block_reads", 5},
                                 {"filter and index bytes a key", "compacted-rate", "memory", 2},
                                 {0}});
}

const suite compacted_suite = {"compacted", "misses and wasted reads in compacted stores",
                               plan_compacted, report_compacted};

static void plan_url(void)
{
    plan_misses("url", key_set_generated(KEYS_URL, work.keys->count), "siftkv" PEERS);
}

static void report_url(void)
{
    report_misses("url", "Misses with 80-byte URLs that share their first 64 bytes");
}

const suite url_suite = {"url", "misses with keys that share a long prefix", plan_url, report_url};

static void plan_small(void)
{
    plan_misses("small-hundredth", fewer_keys(100), "siftkv" PEERS);
    plan_misses("small-tenth", fewer_keys(10), "siftkv" PEERS);
}

static void report_small(void)
{
    print_table("Misses in smaller stores",
                (const column[]){{"ns, a hundredth of the keys", "small-hundredth", "ns", 1},
                                 {FASTEST_PEER, "small-hundredth", "ns", SPEED_UP},
                                 {"ns, a tenth", "small-tenth", "ns", 1},
                                 {FASTEST_PEER, "small-tenth", "ns", SPEED_UP},
                                 {0}});
}

const suite small_suite = {"small", "misses with a hundredth and a tenth as many keys", plan_small,
                           report_small};
