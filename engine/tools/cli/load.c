#include "commands.h"
#include "formats/entries.h"
#include "io/progress.h"
#include "store.h"

#include <string.h>
#include <strings.h>

typedef enum { FORMAT_LINES, FORMAT_CSV, FORMAT_TSV, FORMAT_MDB, FORMAT_LDB } format;
static const char *const format_names[] = {"lines", "csv", "tsv", "mdb", "ldb", NULL};
static const char *const space_names[] = {"keep", "trim", NULL};
static const char *const empty_key_names[] = {"refuse", "skip", "keep", NULL};

typedef struct {
    input source;
    siftkv_loader *loader;
    uint64_t entry_count;
} load_job;

static outcome check_options_apply(const arguments *given, format chosen)
{
    enum { TABLES = 1 << FORMAT_CSV | 1 << FORMAT_TSV };
    static const struct {
        const char *option;
        unsigned formats;
        const char *names;
    } rules[] = {
        {"delimiter", TABLES, "csv or tsv"},
        {"key-column", TABLES, "csv or tsv"},
        {"value-column", TABLES, "csv or tsv"},
        {"header", TABLES, "csv or tsv"},
        {"no-quotes", TABLES, "csv or tsv"},
        {"spaces", TABLES, "csv or tsv"},
        {"empty-keys", TABLES, "csv or tsv"},
        {"hex", TABLES | 1 << FORMAT_LINES, "lines, csv or tsv"},
        {"no-count", 1 << FORMAT_LDB, "ldb"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (option_given(given, rules[i].option) && (rules[i].formats & 1U << chosen) == 0) {
            return FAIL("--%s needs --format %s", rules[i].option, rules[i].names);
        }
    }
    return DONE;
}

static outcome read_delimiter(const char *text, char *delimiter)
{
    if (text != NULL && (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)) {
        text = "\t";
    }
    if (text != NULL && (strlen(text) != 1 || strchr("\"\r\n", *text) != NULL)) {
        return FAIL("--delimiter takes tab, or one byte that is not a quote or a line end, not %s",
                    quoted(siftkv_text(text)).text);
    }
    *delimiter = *(text != NULL ? text : "");
    return DONE;
}

static outcome read_table(input *source, const arguments *given, const entry_sink *sink)
{
    table_options options = {
        .tsv = option_choice(given, "format") == FORMAT_TSV,
        .key_column = option_text(given, "key-column"),
        .value_column = option_text(given, "value-column"),
        .header = option_given(given, "header"),
        .hex = option_given(given, "hex"),
        .empty_keys = (empty_key_rule)option_choice(given, "empty-keys"),
        .no_quotes = option_given(given, "no-quotes"),
    };
    if (option_given(given, "spaces")) {
        options.spaces = option_choice(given, "spaces") == 0 ? SPACES_KEEP : SPACES_TRIM;
    }
    RETURN_IF_FAILED(read_delimiter(option_text(given, "delimiter"), &options.delimiter));
    return read_delimited(source, &options, sink);
}

static bool contains(const piece *line, const char *text)
{
    return memmem(line->text, line->size, text, strlen(text)) != NULL;
}

/* The flags for a file that would load as lines but hardly as its owner meant, or NULL. */
static const char *likelier_flags(const char *name, const piece *first)
{
    const char *dot = strrchr(name, '.');
    if (starts_with(first, "VERSION=3")) {
        return "mdb_dump's output; pass --format mdb";
    }
    if (starts_with(first, "Keys in range: ") ||
        (starts_with(first, "0x") && (contains(first, " ==> 0x") || contains(first, " : 0x")))) {
        return "ldb's output; pass --format ldb";
    }
    if (is_hash_and_count(first)) {
        return "a list of hashes and counts; pass --format csv --delimiter : --hex";
    }
    if (dot != NULL && strcasecmp(dot, ".csv") == 0) {
        return "a csv file; pass --format csv";
    }
    return dot != NULL && strcasecmp(dot, ".tsv") == 0 ? "a tsv file; pass --format tsv" : NULL;
}

static outcome check_plain_list(input *source)
{
    piece first;
    outcome peeked = input_peek(source, &first);
    const char *advice = peeked == DONE ? likelier_flags(source->name, &first) : NULL;
    if (advice != NULL) {
        source->line_number++;
        return FAIL_AT(source, "this looks like %s, or --format lines to make each line a key",
                       advice);
    }
    return peeked;
}

static outcome read_entries(input *source, const arguments *given, const entry_sink *sink)
{
    const format chosen = (format)option_choice(given, "format");
    source->cr_may_end_lines = chosen != FORMAT_LINES;
    uint64_t skipped_count = 0;
    RETURN_IF_FAILED(option_integer(given, "skip-lines", 0, UINT64_MAX, &skipped_count));
    RETURN_IF_FAILED(input_skip_lines(source, skipped_count));
    if (!option_given(given, "format")) {
        RETURN_IF_FAILED(check_plain_list(source));
    }
    switch (chosen) {
    case FORMAT_CSV:
    case FORMAT_TSV:
        return read_table(source, given, sink);
    case FORMAT_MDB:
        return read_mdb(source, sink);
    case FORMAT_LDB:
        return read_ldb(source, !option_given(given, "no-count"), sink);
    default:
        return read_lines(source, option_given(given, "hex"), sink);
    }
}

static outcome add_entry(void *context, siftkv_slice key, siftkv_slice value)
{
    load_job *job = context;
    job->entry_count++;
    return check(siftkv_loader_add(job->loader, key, value));
}

static outcome fill_and_commit(load_job *job, siftkv *db, const arguments *given)
{
    bool replace = option_given(given, "replace");
    RETURN_IF_FAILED(input_open(&job->source, given->operands[1]));
    RETURN_IF_FAILED(check(
        siftkv_loader_open(db, replace ? SIFTKV_LOAD_REPLACE : SIFTKV_LOAD_MERGE, &job->loader)));
    progress_start("Reading");
    RETURN_IF_FAILED(read_entries(&job->source, given, &(entry_sink){add_entry, job}));
    if (replace && job->entry_count == 0 && !option_given(given, "allow-empty")) {
        return FAIL("%s holds no keys, so --replace would empty the store; pass --allow-empty if "
                    "that is meant",
                    job->source.name);
    }
    progress_start("Storing");
    RETURN_IF_FAILED(check(siftkv_loader_commit(job->loader)));
    if (!option_given(given, "quiet")) {
        uint64_t key_count = siftkv_loader_key_count(job->loader);
        note("%s read, %s stored, %s", counted(job->source.line_number, "line").text,
             counted(key_count, "key").text,
             counted(job->entry_count - key_count, "duplicate").text);
    }
    return DONE;
}

static outcome load(siftkv *db, const arguments *given)
{
    load_job job = {0};
    outcome result = fill_and_commit(&job, db, given);
    siftkv_loader_close(job.loader);
    input_close(&job.source);
    return result;
}

static outcome run_load(const arguments *given)
{
    RETURN_IF_FAILED(check_options_apply(given, (format)option_choice(given, "format")));
    return with_store(given, STORE_CREATE, load);
}

const command load_command = {
    .name = "load",
    .operands = {"STORE", "[FILE]"},
    .summary = "Load a list, a table or a dump, all or nothing",
    .description =
        "Creates the store if need be. The input may be in any order and of any size, and of "
        "equal keys the last wins. A load that fails or is stopped leaves the store as it was.\n",
    .options =
        {
            {.name = "format",
             .value = "F",
             .choices = format_names,
             .help = "lines, the default, has a key on each line and stores empty values. mdb is "
                     "from mdb_dump, and ldb from ldb dump --hex."},
            {.name = "replace", .help = "Make the input the whole contents, instead of adding it."},
            {.name = "allow-empty", .help = "Let --replace empty the store."},
            {.name = "hex", .help = "Keys are spelled in hex digits."},
            {.name = "skip-lines",
             .value = "N",
             .help = "Ignore the first N lines, such as a title."},
            {.name = "header", .help = "csv, tsv: the first row names the columns."},
            {.name = "key-column",
             .value = "C",
             .help = "csv, tsv: a number from 1, or a name in any letter case, which implies "
                     "--header. The default is 1."},
            {.name = "value-column",
             .value = "C",
             .help = "csv, tsv: likewise, or 0 for empty values. The default is the first column "
                     "that is not the key."},
            {.name = "delimiter", .value = "D", .help = "csv, tsv: one byte, or the word tab."},
            {.name = "spaces",
             .value = "S",
             .choices = space_names,
             .help =
                 "csv, tsv: whether spaces around a field are data, as by default, or padding."},
            {.name = "empty-keys",
             .value = "E",
             .choices = empty_key_names,
             .help =
                 "csv, tsv: what to do with a row whose key field is empty; refuse by default."},
            {.name = "no-quotes", .help = "csv, tsv: quotes are data like any other byte."},
            {.name = "no-count",
             .help = "ldb: accept input with no closing count, as from ldb scan."},
            FILE_OPTIONS,
            {.name = "quiet", .help = "Do not report the lines read, keys stored and duplicates."},
        },
    .examples =
        {
            "siftkv load words.db /usr/share/dict/words",
            "zcat domains.txt.gz | siftkv load blocked.db --replace",
            "siftkv load users.db users.csv --format csv --key-column email",
            "siftkv load pwned.db pwned.txt --format csv --delimiter : --hex",
            "mdb_dump old.lmdb | siftkv load new.db --format mdb",
        },
    .run = run_load,
};
