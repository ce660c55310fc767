/* The suites that are presets of the one workload: their rows, and the columns of their tables. */
#include "bench/suites/suites.h"
#include "bench/suites/workload.h"

/* clang-format off */
#define ROWS(...) .workloads = (const workload[]){__VA_ARGS__, {0}}
#define TABLE(caption, ...) .title = (caption), .columns = (const column[]){__VA_ARGS__, {0}}

/* Two columns: a row's time, and its speed-up over one of its lines. */
#define TIME(heading, row, baseline) {heading, row, "ns", 0}, {baseline, row, "ns", SPEED_UP}

#define WITH_FILTERS "siftkv siftkv-fuse siftkv-fuse-14 rocksdb rocksdb-ribbon"

/* SQLite is left out, since each thread would need a connection with a cache of its own. */
#define THREADED_PEERS " lmdb rocksdb leveldb"

/* ---- The user's own work ---- */

const suite lookups_suite = {
    .name = "lookups", .summary = "your queries or hit ratio, with filters on and off",
    .takes = TAKES_DATA | TAKES_QUERIES | TAKES_HIT_RATIO,
    ROWS({.row = "lookups", .entrants = "siftkv siftkv-filters-off" PEERS, .compacted = true,
          .queries = QUERIES_ASKED},
         {.row = "lookups-batch", .entrants = "siftkv siftkv-filters-off rocksdb",
          .compacted = true, .queries = QUERIES_ASKED, .in_batches = true}),
    TABLE("Lookups with the data in memory",
          TIME("ns a lookup", "lookups", "siftkv-filters-off"),
          {FASTEST_PEER, "lookups", "ns", SPEED_UP},
          {"block reads a lookup", "lookups", "block_reads", 4},
          {"ns in batches of 64", "lookups-batch", "ns", 0})};

#define COLD(name, batched) \
    {.row = (name), .entrants = "siftkv siftkv-filters-off siftkv-fuse rocksdb rocksdb-ribbon", \
     .compacted = true, .mode = OPEN_DIRECT, .queries = QUERIES_ASKED, .in_batches = (batched)}

const suite cold_suite = {
    .name = "cold", .summary = "the same from the device; misses unless you ask otherwise",
    .takes = TAKES_DATA | TAKES_QUERIES | TAKES_HIT_RATIO,
    ROWS(COLD("cold", false), COLD("cold-batch", true)),
    TABLE("Lookups with direct I/O, which of the peers only RocksDB has",
          TIME("ns a lookup", "cold", FASTEST_PEER),
          {"device reads a lookup", "cold", "read_calls", 4},
          {"ns in batches of 64", "cold-batch", "ns", 0})};

/* ---- Misses ---- */

static void advise_filters(void)
{
    if (result("filters-rate", "on", "filter_bytes") == 0 ||
        result("filters-rate", "on", "files") == 0) {
        say("This store has no filters yet; `siftkv compact --bits-per-key 10` makes them.");
    }
}

const suite filters_suite = {
    .name = "filters", .summary = "misses with filters on and off (the default)",
    .takes = TAKES_DATA, .report = advise_filters,
    ROWS({.row = "filters", .entrants = "on off", .compacted = true},
         {.row = "filters-rate", .entrants = "on", .compacted = true, .run = run_census,
          .turns = TURNS_ONE}),
    TABLE("Misses with filters on and off", TIME("ns a miss", "filters", "off"),
          {"block reads a miss", "filters", "block_reads", 4},
          {"false positives %", "filters-rate", "false_positive_percent", 3},
          {"predicted %", "filters-rate", "predicted_percent", 3},
          {"filter bytes a key", "filters-rate", "filter_bytes", 2})};

const suite miss_suite = {
    .name = "miss", .summary = "misses after random writes", .takes = TAKES_DATA,
    ROWS({.row = "miss", .entrants = "siftkv siftkv-fuse" PEERS}),
    TABLE("Misses with no manual compaction", TIME("ns a miss", "miss", FASTEST_PEER))};

const suite batch_suite = {
    .name = "batch", .summary = "misses in batches of 64", .takes = TAKES_DATA,
    ROWS({.row = "batch", .entrants = "siftkv siftkv-fuse" PEERS, .in_batches = true}),
    TABLE("Misses in batches of 64 (one by one in LMDB, LevelDB and SQLite)",
          TIME("ns a miss", "batch", FASTEST_PEER))};

const suite shape_suite = {
    .name = "shape", .summary = "wasted reads and filter memory after random writes",
    .takes = TAKES_DATA,
    ROWS({.row = "shape", .entrants = "siftkv siftkv-fuse rocksdb", .run = run_census,
          .turns = TURNS_ONE}),
    TABLE("The shape of the stores, with no manual compaction",
          {"block reads a miss", "shape", "block_reads", 4},
          {"filter and index bytes a key", "shape", "memory", 2}, {"runs", "shape", "runs", 0},
          {"filter bits a key", "shape", "filter_bits", 2},
          {"index bytes a key", "shape", "index_bytes", 2})};

const suite compacted_suite = {
    .name = "compacted", .summary = "misses and wasted reads in compacted stores",
    .takes = TAKES_DATA,
    ROWS({.row = "compacted-rate", .entrants = WITH_FILTERS, .compacted = true, .copies = true,
          .run = run_census, .turns = TURNS_ONE},
         {.row = "compacted", .entrants = WITH_FILTERS " leveldb", .compacted = true,
          .copies = true}),
    TABLE("Misses in compacted stores", TIME("ns a miss", "compacted", FASTEST_PEER),
          {"block reads a miss", "compacted-rate", "block_reads", 5},
          {"filter and index bytes a key", "compacted-rate", "memory", 2})};

/* These are counts, which a smaller store gives as well. */
#define BITS(bits) \
    {.row = "bits-" #bits, .entrants = "siftkv siftkv-fuse rocksdb rocksdb-ribbon", \
     .compacted = true, .key_divisor = 10, .bits_per_key = (bits), .run = run_census, \
     .turns = TURNS_ONE}
#define BITS_COLUMNS(bits) \
    {#bits " bits: reads", "bits-" #bits, "block_reads", 5}, {"bytes", "bits-" #bits, "memory", 2}

const suite bits_suite = {
    .name = "bits", .summary = "wasted reads against memory, for each kind of filter",
    .takes = TAKES_KEYS | TAKES_VALUE_SIZE,
    ROWS(BITS(6), BITS(8), BITS(10), BITS(14), BITS(18)),
    TABLE("Block reads a miss, and filter and index bytes a key", BITS_COLUMNS(6), BITS_COLUMNS(8),
          BITS_COLUMNS(10), BITS_COLUMNS(14), BITS_COLUMNS(18))};

const suite url_suite = {
    .name = "url", .summary = "misses with keys that share a long prefix",
    .takes = TAKES_BITS | TAKES_VALUE_SIZE,
    ROWS({.row = "url", .entrants = "siftkv" PEERS, .urls = true}),
    TABLE("Misses with URLs that share their first 64 bytes",
          TIME("ns a miss", "url", FASTEST_PEER))};

const suite small_suite = {
    .name = "small", .summary = "misses with a hundredth and a tenth as many keys",
    .takes = TAKES_DATA,
    ROWS({.row = "small-hundredth", .entrants = "siftkv" PEERS, .key_divisor = 100},
         {.row = "small-tenth", .entrants = "siftkv" PEERS, .key_divisor = 10}),
    TABLE("Misses in smaller stores",
          TIME("ns, a hundredth of the keys", "small-hundredth", FASTEST_PEER),
          TIME("ns, a tenth", "small-tenth", FASTEST_PEER))};

#define SCALE(name, line, multiple, ...) \
    {.row = (name), .entrants = (line), .key_multiple = (multiple), .compacted = true, __VA_ARGS__}

const suite scale_suite = {
    .name = "scale", .summary = "bulk load and misses with ten times the keys", .takes = TAKES_BITS,
    ROWS(SCALE("scale-load", "1x", 1, .run = run_load, .turns = TURNS_OF_LOADS),
         SCALE("scale-load", "10x", 10, .run = run_load, .turns = TURNS_OF_LOADS),
         SCALE("scale-miss", "1x", 1, .turns = TURNS_USUAL),
         SCALE("scale-miss", "10x", 10, .turns = TURNS_USUAL)),
    TABLE("Bulk loads, and misses in the result", {"keys", "scale-load", "keys", 0},
          {"load, ns a key", "scale-load", "ns", 0}, {"peak MiB", "scale-load", "peak_mib", 0},
          {"ns a miss", "scale-miss", "ns", 0})};

const suite threads_suite = {
    .name = "threads", .summary = "misses on two threads", .takes = TAKES_DATA,
    ROWS({.row = "threads-1", .entrants = "siftkv" THREADED_PEERS},
         {.row = "threads-2", .entrants = "siftkv" THREADED_PEERS, .run = run_two_threads}),
    TABLE("Wall-clock ns for each miss", {"one thread", "threads-1", "ns", 0},
          {"two threads", "threads-2", "ns", 0})};

const suite busy_suite = {
    .name = "busy", .summary = "the latency of misses beside a writer", .takes = TAKES_DATA,
    ROWS({.row = "busy", .entrants = "siftkv siftkv-fuse" THREADED_PEERS, .writes = true,
          .run = run_beside_writer, .turns = TURNS_LONG}),
    TABLE("ns a miss while another thread writes random 16-byte keys flat out",
          {"median", "busy", "median_ns", 0}, {"99th percentile", "busy", "p99_ns", 0},
          {"lmdb", "busy", "p99_ns", SPEED_UP}, {"99.9th", "busy", "p999_ns", 0},
          {"writes a turn", "busy", "writes", 0})};

/* ---- Hits and scans, where filters cannot help ---- */

const suite hit_suite = {
    .name = "hit", .summary = "lookups of stored keys", .takes = TAKES_DATA,
    ROWS({.row = "hit", .entrants = SIFTKV_BY_ACCESS PEERS, .hit_ratio = 1},
         {.row = "hit-batch", .entrants = SIFTKV_BY_ACCESS PEERS, .hit_ratio = 1,
          .in_batches = true},
         /* Of 10 million keys, as many as fit in the small cache. */
         {.row = "hit-small", .entrants = SIFTKV_BY_ACCESS PEERS, .hit_ratio = 1,
          .compacted = true, .key_divisor = 50}),
    TABLE("Hits on evenly drawn keys", TIME("ns a hit", "hit", "lmdb"),
          TIME("in batches of 64", "hit-batch", "lmdb"),
          TIME("a fiftieth of the keys", "hit-small", "lmdb"))};

#define MIX(misses) \
    {.row = "mix-" #misses, .entrants = "siftkv siftkv-filters-off siftkv-resident" PEERS, \
     .hit_ratio = (100 - (misses)) / 100.0}
#define MIX_COLUMN(misses) {#misses "%", "mix-" #misses, "ns", 0}

const suite mix_suite = {
    .name = "mix", .summary = "a sweep over the share of lookups that miss", .takes = TAKES_DATA,
    ROWS(MIX(0), MIX(25), MIX(50), MIX(75), MIX(90), MIX(99), MIX(100)),
    TABLE("ns a lookup, by the share of lookups that miss", MIX_COLUMN(0), MIX_COLUMN(25),
          MIX_COLUMN(50), MIX_COLUMN(75), MIX_COLUMN(90), MIX_COLUMN(99), MIX_COLUMN(100))};

const suite hot_suite = {
    .name = "hot", .summary = "what the cache keeps through a compaction", .takes = TAKES_DATA,
    ROWS({.row = "hot", .entrants = "siftkv-resident", .compacted = true, .key_divisor = 5,
          .writes = true, .run = run_hot_keys, .turns = TURNS_OF_LOADS}),
    TABLE("The first lookups of hot keys, one in 250, after every table was replaced",
          {"% that the cache serves", "hot", "cached_percent", 1},
          {"MiB in the cache", "hot", "cache_mib", 0})};

const suite seek_suite = {
    .name = "seek", .summary = "a seek and 10 entries", .takes = TAKES_DATA,
    ROWS({.row = "seek", .entrants = "siftkv siftkv-resident siftkv-mmap" PEERS, .hit_ratio = 1,
          .scan_entries = 10}),
    TABLE("A seek and 10 entries", TIME("ns", "seek", "lmdb"))};

const suite scan_suite = {
    .name = "scan", .summary = "a full scan", .takes = TAKES_DATA,
    ROWS({.row = "scan", .entrants = "siftkv" PEERS, .copies = true, .run = run_full_scan,
          .turns = TURNS_LONG}),
    TABLE("A full scan", TIME("ns a key", "scan", FASTEST_PEER))};

/* ---- Reads among writes ---- */

const suite scan_insert_suite = {
    .name = "scan-insert", .summary = "short scans and inserts, straight after many writes",
    .takes = TAKES_DATA,
    ROWS({.row = "scan-insert", .entrants = "siftkv siftkv-resident lmdb", .writes = true,
          .hit_ratio = 1, .scan_entries = 50, .write_percent = 5, .after_writes = true,
          .turns = TURNS_LONG}),
    TABLE("Scans of 50 entries and 5% inserts, straight after a tenth more random 16-byte keys",
          TIME("ns an operation", "scan-insert", "lmdb"))};

#define YCSB(name, ...) \
    {.row = (name), .entrants = "siftkv siftkv-resident" PEERS, .writes = true, \
     .queries = QUERIES_SKEWED, .turns = TURNS_LONG, __VA_ARGS__}

/* The Yahoo! Cloud Serving Benchmark. C comes first and A last, so that each finds the stores as
 * little changed as can be. */
const suite ycsb_suite = {
    .name = "ycsb", .summary = "YCSB's workloads A, B, C and E", .takes = TAKES_DATA,
    ROWS({.row = "ycsb-c", .entrants = SIFTKV_BY_ACCESS PEERS, .queries = QUERIES_SKEWED,
          .turns = TURNS_LONG},
         YCSB("ycsb-e", .write_percent = 5, .scan_entries = 100, .scans_vary = true),
         YCSB("ycsb-b", .write_percent = 5), YCSB("ycsb-a", .write_percent = 50)),
    TABLE("YCSB on Zipf keys, ns an operation", TIME("A, 50% updates", "ycsb-a", "lmdb"),
          TIME("B, 5% updates", "ycsb-b", "lmdb"), TIME("C, only hits", "ycsb-c", "lmdb"),
          TIME("E, scans and 5% inserts", "ycsb-e", "lmdb"))};

/* ---- Writes, and opening ---- */

#define LOAD(name, ...) \
    {.row = (name), .writes = true, .run = run_load, .turns = TURNS_OF_LOADS, \
     .entrants = __VA_ARGS__}

const suite write_suite = {
    .name = "write", .summary = "random writes and the bulk load", .takes = TAKES_DATA,
    ROWS(LOAD("write", "siftkv siftkv-fuse siftkv-bulk rocksdb leveldb lmdb"),
         LOAD("write", "sqlite-tenth", .key_divisor = 10)),
    TABLE("Random writes in batches of 1,000, until background work ends",
          TIME("ns a key", "write", FASTEST_PEER),
          {"bytes written a key", "write", "written_bytes", 0},
          {"disk bytes a key", "write", "disk_bytes", 0}, {"peak MiB", "write", "peak_mib", 0})};

const suite paced_suite = {
    .name = "paced", .summary = "bytes written at 20,000 keys a second", .takes = TAKES_DATA,
    ROWS(LOAD("paced", "siftkv rocksdb", .keys_a_second = 20000)),
    TABLE("A paced writer, until background work ends",
          {"bytes written a key", "paced", "written_bytes", 0},
          {"disk bytes a key", "paced", "disk_bytes", 0})};

const suite open_suite = {
    .name = "open", .summary = "open, one get and close", .takes = TAKES_DATA,
    ROWS({.row = "open-writer", .entrants = "siftkv" PEERS, .writes = true,
          .mode = OPEN_BRIEF_WRITER, .run = run_opens},
         {.row = "open-reader", .entrants = "siftkv" PEERS, .copies = true,
          .mode = OPEN_BRIEF_READER, .run = run_opens}),
    TABLE("Open, one hit and close (LevelDB has no read-only open)",
          {"ns, writable", "open-writer", "ns", 0}, {"ns, read-only", "open-reader", "ns", 0},
          {"KiB read, read-only", "open-reader", "read_kib", 0})};
/* clang-format on */
