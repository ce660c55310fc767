#include "bench/data/user_keys.h"
#include "bench/harness/scratch.h"
#include "bench/suites/suites.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* Returns words for the choice, which the caller frees. */
static char *choose_keys(void)
{
    const bench_options *const options = &work.options;
    if (options->store_path != NULL) {
        work.keys = keys_from_store(options->store_path, options->key_count);
        return text_of("%" PRIu64 " keys of the store %s", work.keys->count, options->store_path);
    }
    if (options->keys_path != NULL) {
        work.lines = read_lines(options->keys_path);
        work.keys = keys_from_lines(&work.lines, options->key_count);
        return text_of("%" PRIu64 " lines of %s, and %zu others held out as absent keys",
                       work.keys->count, options->keys_path, work.keys->absent.count);
    }
    work.keys = key_set_generated(KEYS_RANDOM, options->key_count);
    return text_of("%" PRIu64 " random %d-byte keys", work.keys->count, RANDOM_KEY_BYTES);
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
    char *const data = choose_keys();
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
