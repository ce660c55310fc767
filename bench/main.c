#include "bench/harness/scratch.h"
#include "bench/suites/suites.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Returns words for the choice, which the caller frees. So does the next function. */
static char *take_lines(const bench_options *options)
{
    const char *const path = options->keys_path;
    work.lines = read_lines(path, options->hex_keys, SIZE_MAX);
    key_list_sort(&work.lines);
    key_list_shuffle(&work.lines);
    const size_t parts = work.queries.count > 0 ? 1 : 2; /* one of two is held out */
    if (work.lines.count < parts * MIN_KEYS) {
        die("%s has %zu distinct lines, and %zu are needed", path, work.lines.count,
            parts * MIN_KEYS);
    }
    work.keys =
        keys_from_lines(path, &work.lines, smaller(work.lines.count / parts, options->key_count));
    if (work.queries.count > 0) {
        return text_of("%" PRIu64 " of the %zu distinct lines of %s", work.keys->count,
                       work.lines.count, path);
    }
    return text_of("%" PRIu64 " lines of %s, and %zu others held out as absent keys",
                   work.keys->count, path, key_set_absent(work.keys)->count);
}

static char *choose_keys(const bench_options *options)
{
    if (options->keys_path != NULL) {
        return take_lines(options);
    }
    if (options->store_path == NULL) {
        work.keys = key_set_generated(KEYS_RANDOM, options->key_count);
        return text_of("%" PRIu64 " %s", work.keys->count, work.keys->origin);
    }
    work.keys =
        keys_from_store(options->store_path, options->key_count, &work.queries, &work.facts);
    work.value_size = smaller(work.facts.mean_value_size, MAX_VALUE_BYTES);
    if (work.facts.bits_per_key > 0) {
        work.bits_per_key =
            (unsigned)fmin(fmax(round(work.facts.bits_per_key), 1), MAX_BITS_PER_KEY);
    }
    return text_of("%" PRIu64 " keys of the store %s", work.keys->count, options->store_path);
}

static char *choose_data(const bench_options *options)
{
    if (options->queries_path != NULL) {
        work.queries = read_lines(options->queries_path, options->hex_keys, MAX_QUERIES);
    }
    work.value_size = VALUE_BYTES;
    work.bits_per_key = FILTER_BITS_PER_KEY;
    char *const words = choose_keys(options);
    if ((options->given & TAKES_VALUE_SIZE) != 0) {
        work.value_size = options->value_size;
    }
    if ((options->given & TAKES_BITS) != 0) {
        work.bits_per_key = options->bits_per_key;
    }
    work.answers = answers_to(&work.queries, work.keys);
    return words;
}

static void choose_stores(void)
{
    work.drivers[work.driver_count++] = &driver_siftkv;
    if (!work.options.peers) {
        return;
    }
    if (work.keys->longest_size <= driver_lmdb.max_key_size) {
        work.drivers[work.driver_count++] = &driver_lmdb;
    } else {
        say("LMDB is left out: it cannot hold keys above %zu bytes", driver_lmdb.max_key_size);
    }
#ifdef BENCH_ROCKSDB
    work.drivers[work.driver_count++] = &driver_rocksdb;
#else
    say("RocksDB is left out: the build did not find it (librocksdb-dev)");
#endif
#ifdef BENCH_LEVELDB
    work.drivers[work.driver_count++] = &driver_leveldb;
#else
    say("LevelDB is left out: the build did not find it (libleveldb-dev)");
#endif
#ifdef BENCH_SQLITE3
    work.drivers[work.driver_count++] = &driver_sqlite;
#else
    say("SQLite is left out: the build did not find it (libsqlite3-dev)");
#endif
}

/* Frees `value`. */
static void describe(FILE *output, const char *key, char *value)
{
    stopwatch_describe(key, value);
    if (!work.options.listing) {
        fprintf(output, "%s: %s\n", key, value);
    }
    free(value);
}

static void check_disk(void)
{
    const char *const place = work.options.scratch_parent;
    const double needed = plan_disk_bytes(), available = disk_free_bytes(place);
    if (needed > available) {
        die("this run needs up to %.0f MiB in %s, which has %.0f MiB free; use --dir or fewer "
            "--keys",
            needed / MIB, place, available / MIB);
    }
}

int main(int argc, char **argv)
{
    work.options = parse_options(argc, argv, suites, suite_count);
    scratch_enter(work.options.scratch_parent);
    char *const data = choose_data(&work.options);
    choose_stores();
    plan_suites();
    if (!work.options.listing) {
        check_disk();
    }

    FILE *const output = work.options.format != NULL ? stderr : stdout;
    describe(output, "data", data);
    for (size_t i = 0; i < work.driver_count; i++) {
        describe(output, work.drivers[i]->name, work.drivers[i]->describe());
    }
    fflush(output);
    results_print_to(output);
    if (plan_run(work.options.format) == 0) {
        die("nothing was measured; --benchmark_list_tests names what the chosen suites hold");
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        die("cannot write the results: %s", strerror(errno));
    }
    return EXIT_SUCCESS;
}
