#include "bench/options.h"

#include "bench/data/key_set.h"
#include "bench/harness/support.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_KEYS = 10 * 1000 * 1000, MAX_KEYS = 1000 * 1000 * 1000, MAX_ROUNDS = 1000 };

static const suite *const *menu;
static size_t menu_count;

static void print_help(void)
{
    puts(
        "Usage: siftkv-bench [OPTION]...\n"
        "Times siftkv and checks every answer. With no options: misses with filters on and off.\n"
        "\n"
        "Data\n"
        "  --keys N           store N random 16-byte keys (10M; K and M may follow a number),\n"
        "                     or at most N of the keys below\n"
        "  --keys-from FILE   store half of the lines and look up the others; - is standard input\n"
        "  --store DIR        measure this store without changing it; the suites other than\n"
        "                     filters and cold load their own copies of its keys\n"
        "  --dir DIR          where to make stores ($TMPDIR, or /var/tmp); they are removed\n"
        "\n"
        "What to run\n"
        "  --peers            add LMDB, and RocksDB, LevelDB and SQLite if built with them;\n"
        "                     alone, it runs write,filters,miss,batch,hit,scan\n"
        "  --cold             the suite cold\n"
        "  --bloom-1970       the suite bloom-1970\n"
        "  --suite A,B        these suites, or all:");
    for (size_t i = 0; i < menu_count; i++) {
        printf("      %-14s %s\n", menu[i]->name, menu[i]->summary);
    }
    puts("\n"
         "Google Benchmark's flags pass through, among them\n"
         "  --benchmark_filter=REGEX    only these measurements, such as ^miss/siftkv/\n"
         "  --benchmark_list_tests      their names\n"
         "  --benchmark_repetitions=N   turns for each store (5); tables show the median\n"
         "  --benchmark_min_time=S      seconds a turn (0.25), or until the keys run out\n"
         "  --benchmark_out=FILE        every measurement, as JSON\n"
         "  --benchmark_format=FORMAT   the same on standard output: json, csv or console\n"
         "  --load-repetitions N        turns for the measurements that load a store (1)\n"
         "  --runs N                    passes over the main suites, on the same stores (1)\n"
         "\n"
         "The exit status is 2 after a wrong answer or any other failure, and otherwise 0.");
}

static uint64_t parse_count(const char *flag, const char *text, uint64_t least, uint64_t most)
{
    char *end;
    const uint64_t number = strtoull(text, &end, 10);
    const int suffix = toupper((unsigned char)*end);
    const uint64_t unit = suffix == 'K' ? 1000 : suffix == 'M' ? 1000 * 1000 : 1;
    if (!isdigit((unsigned char)*text) || end[unit > 1] != '\0' || number > most / unit ||
        number * unit < least) {
        die("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", flag, least, most,
            text);
    }
    return number * unit;
}

static double parse_seconds(const char *text)
{
    char *end;
    const double seconds = strtod(text, &end);
    if (!(seconds > 0 && seconds <= 3600) || (*end != '\0' && strcmp(end, "s") != 0)) {
        die("--benchmark_min_time takes seconds, above 0 and up to 3600, not '%s'", text);
    }
    return seconds;
}

static uint64_t parse_suites(const char *names)
{
    uint64_t chosen = 0;
    char *const copy = text_of("%s", names);
    for (char *rest = copy, *name; (name = strsep(&rest, ",")) != NULL;) {
        const char *const wanted = strcmp(name, "churn") == 0 ? "window" : name; /* its old name */
        uint64_t matching = 0;
        for (size_t i = 0; i < menu_count; i++) {
            const bool match = strcmp(wanted, menu[i]->name) == 0 || strcmp(name, "all") == 0;
            matching |= (uint64_t)match << i;
        }
        if (matching == 0) {
            die("there is no suite '%s'; --help lists them", name);
        }
        chosen |= matching;
    }
    free(copy);
    return chosen;
}

static const char *after(const char *argument, const char *prefix)
{
    return strncmp(argument, prefix, strlen(prefix)) == 0 ? argument + strlen(prefix) : NULL;
}

/* Google Benchmark takes these flags too, but has no call that tells their values. Returns whether
 * it should see the argument: its versions disagree on whether a time has a suffix. */
static bool peek_at_flag(bench_options *options, const char *argument)
{
    const char *value;
    if ((value = after(argument, "--benchmark_repetitions=")) != NULL) {
        options->rounds = (unsigned)parse_count("--benchmark_repetitions", value, 1, MAX_ROUNDS);
    } else if ((value = after(argument, "--benchmark_min_time=")) != NULL) {
        options->seconds = parse_seconds(value);
        return false;
    } else if ((value = after(argument, "--benchmark_list_tests")) != NULL) {
        options->listing = strcmp(value, "=false") != 0;
    } else if ((value = after(argument, "--benchmark_format=")) != NULL) {
        options->format = value;
    } else if (strcmp(argument, "--help") == 0) {
        print_help();
        exit(EXIT_SUCCESS);
    }
    return true;
}

static void take_option(bench_options *options, int letter)
{
    switch (letter) {
    case 'k':
        options->key_count = parse_count("--keys", optarg, MIN_KEYS, MAX_KEYS);
        break;
    case 'l':
        options->load_rounds = (unsigned)parse_count("--load-repetitions", optarg, 1, MAX_ROUNDS);
        break;
    case 'r':
        options->runs = (unsigned)parse_count("--runs", optarg, 1, MAX_ROUNDS);
        break;
    case 'f':
        options->keys_path = optarg;
        break;
    case 's':
        options->store_path = optarg;
        break;
    case 'd':
        options->scratch_parent = optarg;
        break;
    case 'p':
        options->peers = true;
        break;
    case 'u':
        options->chosen_suites |= parse_suites(optarg);
        break;
    case 'c':
        options->chosen_suites |= parse_suites("cold");
        break;
    case 'b':
        options->chosen_suites |= parse_suites("bloom-1970");
        break;
    case 'h':
        print_help();
        exit(EXIT_SUCCESS);
    case 'v':
        printf("siftkv-bench %s\n", siftkv_version());
        exit(EXIT_SUCCESS);
    default: /* getopt_long has named the cause */
        die("--help lists the options");
    }
}

bench_options parse_options(int argc, char **argv, const suite *const *suites, size_t count)
{
    menu = suites;
    menu_count = count;
    static const struct option known[] = {
        {"keys", required_argument, NULL, 'k'},  {"keys-from", required_argument, NULL, 'f'},
        {"store", required_argument, NULL, 's'}, {"dir", required_argument, NULL, 'd'},
        {"suite", required_argument, NULL, 'u'}, {"load-repetitions", required_argument, NULL, 'l'},
        {"runs", required_argument, NULL, 'r'},  {"peers", no_argument, NULL, 'p'},
        {"cold", no_argument, NULL, 'c'},        {"bloom-1970", no_argument, NULL, 'b'},
        {"version", no_argument, NULL, 'v'},     {0}};
    const char *const temporary = getenv("TMPDIR");
    bench_options options = {
        .key_count = DEFAULT_KEYS,
        /* /tmp is often in memory. */
        .scratch_parent = temporary != NULL && *temporary != '\0' ? temporary : "/var/tmp",
        .runs = 1,
        .rounds = 5,
        .load_rounds = 1,
        .seconds = 0.25,
    };
    int kept = 1;
    for (int i = 1; i < argc; i++) {
        if (peek_at_flag(&options, argv[i])) {
            argv[kept++] = argv[i];
        }
    }
    argc = kept;
    stopwatch_initialize(&argc, argv);
    for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        take_option(&options, letter);
    }
    if (optind < argc) {
        die("unexpected argument '%s'; --help lists the options", argv[optind]);
    }
    if (options.keys_path != NULL && options.store_path != NULL) {
        die("--keys-from and --store both choose the keys; give one of them");
    }
    if (options.chosen_suites == 0) {
        options.chosen_suites =
            parse_suites(options.peers ? "write,filters,miss,batch,hit,scan" : "filters");
    }
    if (options.listing) {
        options.runs = options.rounds = options.load_rounds = 1;
    }
    return options;
}
