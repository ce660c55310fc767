#include "bench/options.h"

#include "bench/data/key_set.h"
#include "bench/data/values.h"
#include "bench/harness/support.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_KEYS = 10 * 1000 * 1000, MAX_KEYS = 1000 * 1000 * 1000, MAX_ROUNDS = 1000 };

/* In the order of the bits of a data_option. */
static const char *const data_flags[] = {"--keys-from", "--store",        "--queries",
                                         "--hit-ratio", "--bits-per-key", "--value-size"};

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
        "                     or at most N of the keys below, and any that --queries finds\n"
        "  --keys-from FILE   store half of the lines and look up the others; - is standard input\n"
        "  --store DIR        measure this store without changing it; peers, and lines that\n"
        "                     write or are set up otherwise, get copies of its keys\n"
        "  --queries FILE     look up these lines (the first million) in their order, in the\n"
        "                     store or among all the lines of --keys-from\n"
        "  --hit-ratio R      or make queries of which this share, from 0 to 1, is stored\n"
        "  --hex-keys         the lines of both files are in hex\n"
        "  --bits-per-key N   for the filters (10, or what the store has)\n"
        "  --value-size N     in bytes, up to 100K (100, or the store's mean); with either of\n"
        "                     these two, siftkv too gets a copy of the store's keys\n"
        "  --dir DIR          where to make stores ($TMPDIR, or /var/tmp); they are removed\n"
        "\n"
        "What to run (--queries or --hit-ratio alone runs the suite lookups)\n"
        "  --peers            add LMDB, and RocksDB, LevelDB and SQLite if built with them;\n"
        "                     alone, it runs write,filters,miss,batch,hit,scan\n"
        "  --cold             the suite cold\n"
        "  --bloom-1970       the suite bloom-1970\n"
        "  --suite A,B        these suites, or all that can honour the options above:");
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
         "  --runs N                    passes over the main lookups, on the same stores (1)\n"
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

static double parse_ratio(const char *text)
{
    char *end;
    const double ratio = strtod(text, &end);
    if (!(ratio >= 0 && ratio <= 1) || end == text || *end != '\0') {
        die("--hit-ratio takes a number from 0 to 1, such as 0.05, not '%s'", text);
    }
    return ratio;
}

/* A suite that was asked for by name must honour every option. One of a group is left out. */
static bool honours(const suite *wanted, unsigned given, bool by_name)
{
    const unsigned refused = given & ~wanted->takes;
    if (refused == 0) {
        return true;
    }
    const char *const flag = data_flags[__builtin_ctz(refused)];
    if (by_name) {
        die("the suite %s cannot honour %s; the suite lookups takes every option", wanted->name,
            flag);
    }
    say("The suite %s is left out: it cannot honour %s", wanted->name, flag);
    return false;
}

static uint64_t parse_suites(const char *names, unsigned given)
{
    uint64_t chosen = 0;
    char *const copy = text_of("%s", names);
    for (char *rest = copy, *name; (name = strsep(&rest, ",")) != NULL;) {
        const char *const wanted = strcmp(name, "churn") == 0 ? "window" : name; /* its old name */
        const bool all = strcmp(name, "all") == 0;
        bool known = false;
        for (size_t i = 0; i < menu_count; i++) {
            if (all || strcmp(wanted, menu[i]->name) == 0) {
                known = true;
                chosen |= (uint64_t)honours(menu[i], given, !all) << i;
            }
        }
        if (!known) {
            die("there is no suite '%s'; --help lists them", name);
        }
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

static void add_names(char **names, const char *more)
{
    char *const joined = *names == NULL ? text_of("%s", more) : text_of("%s,%s", *names, more);
    free(*names);
    *names = joined;
}

static void take_option(bench_options *options, int letter, char **suite_names)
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
        options->given |= TAKES_LINES;
        break;
    case 's':
        options->store_path = optarg;
        options->given |= TAKES_STORE;
        break;
    case 'q':
        options->queries_path = optarg;
        options->given |= TAKES_QUERIES;
        break;
    case 'H':
        options->hit_ratio = parse_ratio(optarg);
        options->given |= TAKES_HIT_RATIO;
        break;
    case 'B':
        options->bits_per_key =
            (unsigned)parse_count("--bits-per-key", optarg, 1, MAX_BITS_PER_KEY);
        options->given |= TAKES_BITS;
        break;
    case 'V':
        options->value_size = parse_count("--value-size", optarg, 0, MAX_VALUE_BYTES);
        options->given |= TAKES_VALUE_SIZE;
        break;
    case 'x':
        options->hex_keys = true;
        break;
    case 'd':
        options->scratch_parent = optarg;
        break;
    case 'p':
        options->peers = true;
        break;
    case 'u':
        add_names(suite_names, optarg);
        break;
    case 'c':
        add_names(suite_names, "cold");
        break;
    case 'b':
        add_names(suite_names, "bloom-1970");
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

static void refuse_conflicts(const bench_options *options)
{
    const char *const keys = options->keys_path, *const queries = options->queries_path;
    if (keys != NULL && options->store_path != NULL) {
        die("--keys-from and --store both choose the keys; give one of them");
    }
    if (queries != NULL && (options->given & TAKES_HIT_RATIO) != 0) {
        die("--queries and --hit-ratio both choose the queries; give one of them");
    }
    if (queries != NULL && (options->given & TAKES_KEYS) == 0) {
        die("--queries needs the keys to look among; give --keys-from or --store");
    }
    if (queries != NULL && keys != NULL && strcmp(queries, "-") == 0 && strcmp(keys, "-") == 0) {
        die("--keys-from and --queries cannot both read standard input");
    }
    if (options->hex_keys && keys == NULL && queries == NULL) {
        die("--hex-keys describes the lines of --keys-from or --queries, and neither is given");
    }
}

static const char *default_suites(const bench_options *options)
{
    if ((options->given & (TAKES_QUERIES | TAKES_HIT_RATIO)) != 0) {
        return "lookups";
    }
    return options->peers ? "write,filters,miss,batch,hit,scan" : "filters";
}

bench_options parse_options(int argc, char **argv, const suite *const *suites, size_t count)
{
    menu = suites;
    menu_count = count;
    static const struct option known[] = {{"keys", required_argument, NULL, 'k'},
                                          {"keys-from", required_argument, NULL, 'f'},
                                          {"store", required_argument, NULL, 's'},
                                          {"dir", required_argument, NULL, 'd'},
                                          {"suite", required_argument, NULL, 'u'},
                                          {"load-repetitions", required_argument, NULL, 'l'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"peers", no_argument, NULL, 'p'},
                                          {"cold", no_argument, NULL, 'c'},
                                          {"bloom-1970", no_argument, NULL, 'b'},
                                          {"queries", required_argument, NULL, 'q'},
                                          {"hit-ratio", required_argument, NULL, 'H'},
                                          {"bits-per-key", required_argument, NULL, 'B'},
                                          {"value-size", required_argument, NULL, 'V'},
                                          {"hex-keys", no_argument, NULL, 'x'},
                                          {"version", no_argument, NULL, 'v'},
                                          {0}};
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
    char *names = NULL;
    for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        take_option(&options, letter, &names);
    }
    if (optind < argc) {
        die("unexpected argument '%s'; --help lists the options", argv[optind]);
    }
    refuse_conflicts(&options);
    options.chosen_suites =
        parse_suites(names != NULL ? names : default_suites(&options), options.given);
    free(names);
    if (options.listing) {
        options.runs = options.rounds = options.load_rounds = 1;
    }
    return options;
}
