/* filter size, build, query and info: Bloom filters without a store. */
#include "commands.h"
#include "filter_file.h"
#include "io/output.h"
#include "lists.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* In the order of siftkv_filter_kind. */
static const char *const kind_names[] = {"blocked", "classic", "counting", "guava", "bip37", NULL};

static outcome check_filter(siftkv_filter_status status)
{
    return status < 0 ? FAIL("%s", siftkv_filter_last_error()) : DONE;
}

static siftkv_filter_kind chosen_kind(const arguments *given)
{
    return option_given(given, "kind")
               ? (siftkv_filter_kind)(SIFTKV_FILTER_BLOCKED + option_choice(given, "kind"))
               : SIFTKV_FILTER_ANY;
}

static outcome read_rate(const char *text, double *rate)
{
    char *end = NULL;
    *rate = strtod(text, &end);
    if (strcmp(end, "%") == 0) {
        *rate /= 100;
        end++;
    }
    if (*end != '\0' || !(*rate > 0 && *rate < 1)) {
        return FAIL("--rate takes a number above 0 and below 1, such as 0.01 or 1%%, not %s",
                    quoted(siftkv_text(text)).text);
    }
    return DONE;
}

static outcome read_seed_and_flags(const arguments *given, siftkv_filter_options *options)
{
    const bool bip37 = options->kind == SIFTKV_FILTER_BIP37;
    if (!bip37 && (option_given(given, "tweak") || option_given(given, "flags"))) {
        return FAIL("--tweak and --flags need --kind bip37");
    }
    if (bip37 && option_given(given, "seed")) {
        return FAIL("the seed of a bip37 filter is its --tweak");
    }
    uint64_t flags = 0;
    RETURN_IF_FAILED(option_integer(given, "seed", 0, UINT64_MAX, &options->seed));
    RETURN_IF_FAILED(option_integer(given, "tweak", 0, UINT32_MAX, &options->seed));
    RETURN_IF_FAILED(option_integer(given, "flags", 0, UINT8_MAX, &flags));
    options->flags = (uint32_t)flags;
    return DONE;
}

/* Reads the options, works out the shape, and passes on any advice. */
static outcome plan(const arguments *given, siftkv_filter_options *options,
                    siftkv_filter_shape *shape)
{
    if (option_given(given, "rate") == option_given(given, "bits")) {
        return FAIL("%s needs --rate or --bits, and only one of them", given->command->name);
    }
    options->kind = chosen_kind(given);
    RETURN_IF_FAILED(option_integer(given, "items", 0, UINT64_MAX, &options->items));
    RETURN_IF_FAILED(option_integer(given, "bits", 1, UINT64_MAX, &options->bit_count));
    RETURN_IF_FAILED(option_integer(given, "probes", 1, UINT64_MAX, &options->probe_count));
    if (option_given(given, "rate")) {
        RETURN_IF_FAILED(read_rate(option_text(given, "rate"), &options->rate));
    }
    RETURN_IF_FAILED(read_seed_and_flags(given, options));
    RETURN_IF_FAILED(check_filter(siftkv_filter_size(options, shape)));
    if (shape->advice != NULL) {
        note("%s (--kind classic)", shape->advice);
    }
    return DONE;
}

static void print_shape(const siftkv_filter_shape *shape)
{
    print("kind: %s\n", siftkv_filter_kind_name(shape->kind));
    print("bits: %" PRIu64 "\n", shape->bit_count);
    print("probes: %" PRIu64 "\n", shape->probe_count);
    print("bytes: %" PRIu64 "\n", shape->memory_bytes);
    print("file bytes: %" PRIu64 "\n", shape->saved_bytes);
    if (shape->items > 0) {
        print("items: %" PRIu64 "\n", shape->items);
        print("bits a key: %.2f\n", 8 * (double)shape->memory_bytes / (double)shape->items);
        print("rate: %.4g\n", shape->rate);
    }
}

static outcome run_size(const arguments *given)
{
    siftkv_filter_options options = SIFTKV_FILTER_OPTIONS_INIT;
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    RETURN_IF_FAILED(plan(given, &options, &shape));
    print_shape(&shape);
    return DONE;
}

/* ---- build ---- */

typedef struct {
    siftkv_filter_key keys[RECORD_BATCH_MAX_COUNT];
    bool answers[RECORD_BATCH_MAX_COUNT];
} filter_batch;

static void take_keys(filter_batch *taken, const record_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        taken->keys[i] = (siftkv_filter_key){batch->keys[i].data, batch->keys[i].size};
        taken->answers[i] = false;
    }
}

typedef struct {
    siftkv_filter *filter;
    uint64_t key_count, new_count;
} building;

static outcome add_batch(void *context, const record_batch *batch)
{
    building *work = context;
    filter_batch taken;
    take_keys(&taken, batch);
    siftkv_filter_add_many(work->filter, taken.keys, batch->count, taken.answers);
    work->key_count += batch->count;
    for (size_t i = 0; i < batch->count; i++) {
        work->new_count += !taken.answers[i];
    }
    return DONE;
}

/* Repeated lines cost nothing, so they must not warn. The keys that were certainly new prove a
 * slight excess; in a crowded filter few keys look new, and then the fill shows it. */
static outcome warn_if_overfull(const building *work, const siftkv_filter_shape *shape)
{
    if (work->key_count <= shape->items) {
        return DONE;
    }
    siftkv_filter_fill fill = SIFTKV_FILTER_FILL_INIT;
    RETURN_IF_FAILED(check_filter(siftkv_filter_read_fill(work->filter, &fill)));
    if (work->new_count > shape->items || fill.estimated_items > 1.1 * (double)shape->items) {
        note("warning: %s went into a filter for --items %" PRIu64
             ", so its false positive rate is %.4g instead of %.4g",
             counted(work->key_count, "key").text, shape->items, fill.rate, shape->rate);
    }
    return DONE;
}

static outcome check_input_survives(const char *output_path, const char *input_path)
{
    const bool piped = is_standard_input(input_path);
    struct stat target, source;
    if (stat(output_path, &target) == 0 && S_ISREG(target.st_mode) &&
        (piped ? fstat(STDIN_FILENO, &source) : stat(input_path, &source)) == 0 &&
        target.st_dev == source.st_dev && target.st_ino == source.st_ino) {
        return FAIL("%s is the input too, and the filter would replace it", output_path);
    }
    return DONE;
}

static outcome build(const arguments *given, building *work, filter_output *output)
{
    siftkv_filter_options options = SIFTKV_FILTER_OPTIONS_INIT;
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    RETURN_IF_FAILED(plan(given, &options, &shape));
    RETURN_IF_FAILED(check_input_survives(given->operands[0], given->operands[1]));
    RETURN_IF_FAILED(check_filter(siftkv_filter_new(&options, &work->filter)));
    RETURN_IF_FAILED(filter_output_open(output, given->operands[0], option_given(given, "force")));
    list file = {.path = given->operands[1],
                 .sink = {.take = add_batch, .context = work},
                 .at_stake = output->replaces_data ? output->name : NULL};
    RETURN_IF_FAILED(read_list(&file, given));
    if (output->replaces_data) {
        RETURN_IF_FAILED(refuse_if_empty(&file, given, output->name));
    }
    RETURN_IF_FAILED(filter_output_commit(output, work->filter));
    warn_of_likelier_format(&file);
    if (work->key_count == 0) {
        note("warning: the input has no keys, so the filter is empty");
    }
    return warn_if_overfull(work, &shape);
}

static outcome run_build(const arguments *given)
{
    building work = {0};
    filter_output output = {0};
    const outcome result = build(given, &work, &output);
    filter_output_close(&output);
    siftkv_filter_free(work.filter);
    return result;
}

/* ---- query and info ---- */

typedef struct {
    const siftkv_filter *filter;
    bool wanted;
    record_printer printer;
    uint64_t passed_count;
} filter_query;

static outcome answer_batch(void *context, const record_batch *batch)
{
    filter_query *asked = context;
    filter_batch taken;
    take_keys(&taken, batch);
    siftkv_filter_may_contain_many(asked->filter, taken.keys, batch->count, taken.answers);
    for (size_t i = 0; i < batch->count; i++) {
        taken.answers[i] = taken.answers[i] && batch->keys[i].size <= SIFTKV_MAX_KEY_SIZE;
        asked->passed_count += taken.answers[i];
    }
    return print_records_where(&asked->printer, batch, taken.answers, asked->wanted);
}

/* Some keys pass by chance, so here "nothing matched" means no more than chance explains. */
static outcome warn_if_only_chance(const filter_query *asked, const list *file)
{
    siftkv_filter_fill fill = SIFTKV_FILTER_FILL_INIT;
    RETURN_IF_FAILED(check_filter(siftkv_filter_read_fill(asked->filter, &fill)));
    if ((double)asked->passed_count <= 2 * fill.rate * (double)file->key_count) {
        warn_of_likelier_format(file);
    }
    return DONE;
}

static outcome query(const siftkv_filter *filter, const arguments *given)
{
    filter_query asked = {.filter = filter, .wanted = !option_given(given, "absent")};
    list file = {.path = given->operands[1],
                 .sink = {answer_batch, print_header, &asked, .takes_long_keys = true}};
    RETURN_IF_FAILED(read_list(&file, given));
    if (file.likelier_format != NULL) {
        RETURN_IF_FAILED(warn_if_only_chance(&asked, &file));
    }
    return printing_outcome(&asked.printer);
}

static outcome describe(const siftkv_filter *filter, const arguments *given)
{
    (void)given;
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    siftkv_filter_fill fill = SIFTKV_FILTER_FILL_INIT;
    RETURN_IF_FAILED(check_filter(siftkv_filter_read_shape(filter, &shape)));
    RETURN_IF_FAILED(check_filter(siftkv_filter_read_fill(filter, &fill)));
    print_shape(&shape);
    if (shape.kind == SIFTKV_FILTER_BIP37) {
        print("tweak: %" PRIu64 "\nflags: %" PRIu32 "\n", shape.seed, shape.flags);
    } else if (shape.kind != SIFTKV_FILTER_GUAVA) {
        print("seed: %" PRIu64 "\n", shape.seed);
    }
    print("fill: %.4f\n", fill.share);
    if (isfinite(fill.estimated_items)) {
        print("estimated items: %.0f\n", fill.estimated_items);
    } else {
        print_text("estimated items: unknown, as every bit is set\n");
    }
    print("present rate: %.4g\n", fill.rate);
    return DONE;
}

static outcome with_filter(const arguments *given,
                           outcome (*work)(const siftkv_filter *filter, const arguments *given))
{
    mapped_filter mapped;
    outcome result = map_filter(&mapped, given->operands[0], chosen_kind(given));
    if (result == DONE) {
        result = work(mapped.filter, given);
    }
    unmap_filter(&mapped);
    return result;
}

static outcome run_query(const arguments *given)
{
    if (is_standard_input(given->operands[0]) && is_standard_input(given->operands[1])) {
        return FAIL("the filter and the keys cannot both come from standard input");
    }
    return with_filter(given, query);
}

static outcome run_info(const arguments *given)
{
    return with_filter(given, describe);
}

/* clang-format off */
#define SIZE_OPTIONS \
    {.name = "items", .value = "N", .required = true, .help = "The distinct keys expected."}, \
    {.name = "rate", .value = "P", \
     .help = "The share of absent keys that may pass, such as 0.01 or 1%."}, \
    {.name = "bits", .value = "N", .help = "The filter's size, instead of --rate."}, \
    {.name = "probes", .value = "N", .help = "The bits tested for a key; the best by default."}, \
    {.name = "kind", .value = "K", .choices = kind_names, \
     .help = "The default, blocked, is the fastest, and classic is the smallest."}
#define FOREIGN_KIND_OPTION \
    {.name = "kind", .value = "K", .choices = kind_names, \
     .help = "Needed for guava and bip37 files, which do not say what they are."}
/* clang-format on */

const command filter_size_command = {
    .name = "filter size",
    .summary = "Print the bits, probes and bytes that a filter needs",
    .description = "Gives the size for --rate, or the rate for --bits.\n",
    .options = {SIZE_OPTIONS},
    .examples = {"siftkv filter size --items 1000000 --rate 0.01",
                 "siftkv filter size --items 1000000 --bits 8000000 --kind classic"},
    .run = run_size,
};

const command filter_build_command = {
    .name = "filter build",
    .operands = {"OUT", "[FILE]"},
    .summary = "Make a Bloom filter of the keys of a list",
    .description = "OUT is replaced only once the new filter is whole, and - is standard output. "
                   "With more keys than --items, a warning gives the rate that results.\n"
                   "A bip37 filter leaks what a wallet is looking for.\n",
    .options =
        {
            SIZE_OPTIONS,
            {.name = "allow-empty", .help = "Let a filter of no keys replace OUT."},
            {.name = "force",
             .help = "Replace OUT even if it is not a filter, or the input looks like HTML or "
                     "binary data."},
            {.name = "seed",
             .value = "N",
             .help = "Another seed errs on other keys; 0 by default."},
            {.name = "tweak", .value = "N", .help = "The seed of a bip37 filter."},
            {.name = "flags", .value = "N", .help = "The flags byte of a bip37 filter."},
            FORMAT_OPTION,
            HEX_KEY_OPTIONS,
            RECORD_OPTIONS,
        },
    .examples = {"siftkv filter build words.bloom words.txt --items 700000 --rate 0.01",
                 "siftkv filter build ids.guava ids.txt --items 50000 --rate 0.03 --kind guava"},
    .run = run_build,
};

const command filter_query_command = {
    .name = "filter query",
    .operands = {"FILTER", "[FILE]"},
    .summary = "Print the records that a filter may contain",
    .description = "Every key that went into the filter is printed, and others at its rate.\n",
    .options =
        {
            {.name = "absent", .help = "Print those that are certainly not in it instead."},
            FOREIGN_KIND_OPTION,
            FORMAT_OPTION,
            HEX_KEY_OPTIONS,
            RECORD_OPTIONS,
        },
    .examples = {"siftkv filter query words.bloom draft.txt --absent",
                 "siftkv filter query ids.guava candidates.txt --kind guava"},
    .run = run_query,
};

const command filter_info_command = {
    .name = "filter info",
    .operands = {"FILTER"},
    .summary = "Check a filter and print its size, fill and rate",
    .description = "The items and the rate are what it was sized for. The estimated items and the "
                   "present rate come from its bits. A FILTER of - is standard input.\n",
    .options = {FOREIGN_KIND_OPTION},
    .examples = {"siftkv filter info words.bloom"},
    .run = run_info,
};
