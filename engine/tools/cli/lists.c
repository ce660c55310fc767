#include "lists.h"

#include "formats/guess.h"
#include "formats/records.h"
#include "io/output.h"
#include "io/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In the order of their enums. */
const char *const format_names[] = {"lines", "csv", "tsv", "jsonl", "hosts", NULL};
const char *const load_format_names[] = {"lines", "csv", "tsv", "jsonl",
                                         "hosts", "mdb", "ldb", NULL};
const char *const space_names[] = {"keep", "trim", NULL};
const char *const empty_key_names[] = {"refuse", "skip", "keep", NULL};
const char *const bad_record_names[] = {"refuse", "skip", NULL};

/* ---- Options ---- */

enum {
    TABLES = 1 << FORMAT_CSV | 1 << FORMAT_TSV,
    FIELDS = TABLES | 1 << FORMAT_JSONL,
    SPELLED = FIELDS | 1 << FORMAT_LINES
};

static const struct {
    const char *option;
    unsigned formats;
    const char *names;
} rules[] = {
    {"delimiter", TABLES, "csv or tsv"},
    {"key-column", TABLES, "csv or tsv"},
    {"key-columns", TABLES, "csv or tsv"},
    {"value-column", TABLES, "csv or tsv"},
    {"header", TABLES, "csv or tsv"},
    {"no-quotes", TABLES, "csv or tsv"},
    {"spaces", SPELLED, "lines, csv, tsv or jsonl"},
    {"empty-keys", FIELDS, "csv, tsv or jsonl"},
    {"key-field", 1 << FORMAT_JSONL, "jsonl"},
    {"key-fields", 1 << FORMAT_JSONL, "jsonl"},
    {"bad-records", FIELDS, "tsv or jsonl"},
    {"comment", SPELLED | 1 << FORMAT_HOSTS, "lines, csv, tsv, jsonl or hosts"},
    {"no-count", 1 << FORMAT_LDB, "ldb"},
    {"skip-lines", ~0U, NULL},
    {"format", ~0U, NULL},
};

static outcome check_options_apply(const arguments *given, const record_options *options)
{
    const unsigned chosen = 1U << options->format;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (option_given(given, rules[i].option) && (rules[i].formats & chosen) == 0) {
            return FAIL("--%s needs --format %s", rules[i].option, rules[i].names);
        }
    }
    if (options->hex && (SPELLED & chosen) == 0) {
        return FAIL("--%s needs --format lines, csv, tsv or jsonl", options->hex);
    }
    if (options->skips_bad_records && options->format == FORMAT_CSV && !options->no_quotes) {
        return FAIL("--bad-records skip needs --format tsv or jsonl, since in csv a stray quote "
                    "hides where the next row starts; pass --no-quotes if quotes are data");
    }
    return options->comment == NULL || *options->comment != '\0'
               ? DONE
               : FAIL("--comment needs the text that starts a comment, such as '#'");
}

outcome refuse_list_options(const arguments *given, const char *needed)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (option_given(given, rules[i].option)) {
            return FAIL("--%s needs %s", rules[i].option, needed);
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

/* Cuts `names`, the value of the option `plural`, at its commas. */
static outcome split_key_parts(char *names, const char *plural, record_options *options)
{
    for (const char *name; (name = strsep(&names, ",")) != NULL;) {
        if (*name == '\0') {
            return FAIL("--%s has an empty name between its commas", plural);
        }
        if (options->key_part_count == MAX_KEY_PART_COUNT) {
            return FAIL("--%s takes at most %d names", plural, MAX_KEY_PART_COUNT);
        }
        options->key_parts[options->key_part_count++] = name;
    }
    return DONE;
}

/* The parts point into `*names`, which the caller frees. */
static outcome read_key_parts(const arguments *given, record_options *options, char **names)
{
    const bool json = options->format == FORMAT_JSONL;
    const char *singular = json ? "key-field" : "key-column";
    const char *plural = json ? "key-fields" : "key-columns";
    const char *one = option_text(given, singular), *several = option_text(given, plural);
    if (several == NULL) {
        options->key_parts[options->key_part_count++] = one != NULL ? one : "1";
        return json && (one == NULL || *one == '\0') ? FAIL("--format jsonl needs --key-field NAME")
                                                     : DONE;
    }
    if (one != NULL) {
        return FAIL("--%s cannot go with --%s; give all parts of the key to --%s", singular, plural,
                    plural);
    }
    if (options->hex || option_given(given, "domains")) {
        return FAIL("--%s cannot go with --%s, since it makes one text of several fields", plural,
                    options->hex ? options->hex : "domains");
    }
    *names = strdup(several);
    RETURN_IF_FAILED(*names != NULL ? split_key_parts(*names, plural, options)
                                    : FAIL("out of memory"));
    return options->key_part_count > 1
               ? DONE
               : FAIL("--%s takes two or more names with commas between them; for one, pass --%s",
                      plural, singular);
}

static outcome read_options(const list *file, const arguments *given, record_options *options)
{
    *options = (record_options){
        .format = (record_format)option_choice(given, "format"),
        .hex = option_given(given, "hex")        ? "hex"
               : option_given(given, "hex-keys") ? "hex-keys"
                                                 : NULL,
        .comment = option_text(given, "comment"),
        .empty_keys = (empty_key_rule)option_choice(given, "empty-keys"),
        .skips_bad_records = option_choice(given, "bad-records") == 1,
        .value_column = option_text(given, "value-column"),
        .header = option_given(given, "header"),
        .no_quotes = option_given(given, "no-quotes"),
        .no_count = option_given(given, "no-count"),
    };
    if (options->value_column == NULL && !file->keeps_values) {
        options->value_column = "0";
    }
    if (option_given(given, "spaces")) {
        options->spaces = option_choice(given, "spaces") == 0 ? SPACES_KEEP : SPACES_TRIM;
    } else if (option_given(given, "domains")) {
        options->spaces = SPACES_KEEP; /* has drops them from a name itself */
    }
    RETURN_IF_FAILED(check_options_apply(given, options));
    RETURN_IF_FAILED(read_delimiter(option_text(given, "delimiter"), &options->delimiter));
    return option_integer(given, "skip-lines", 0, UINT64_MAX, &options->skipped_line_count);
}

/* ---- Reading, and doubts about what was read ---- */

static outcome check_plain_list(input *source)
{
    piece first;
    outcome peeked = input_peek(source, &first);
    const char *advice = peeked == DONE ? evident_format(source->bytes.name, &first) : NULL;
    if (advice != NULL) {
        source->line_number++;
        return FAIL_AT(source, "this looks like %s, or --format lines to make each line a key",
                       advice);
    }
    return peeked;
}

static const char *mishap_of(const input *source, record_format format, const record_counts *counts)
{
    const siftkv_slice head = input_head(source);
    bool binary;
    if (format == FORMAT_JSONL && counts->key_count > 0) {
        return NULL; /* those lines were objects with a key */
    }
    if (format == FORMAT_HOSTS && counts->key_count > 0) {
        binary = counts->saw_binary_line;
    } else {
        /* In the other formats a field may hold a NUL, and packed bytes fail to parse. */
        const bool takes_any_line = format == FORMAT_LINES || format == FORMAT_HOSTS;
        binary = looks_binary(head) || (source->saw_nul && takes_any_line);
    }
    return binary ? "compressed or binary data" : likely_web_page(head);
}

static outcome check_no_mishap(const list *file, const char *mishap)
{
    if (mishap != NULL && file->at_stake != NULL) {
        return FAIL("%s looks like %s, not a list, so %s is left as it was; pass --force if it is "
                    "meant",
                    file->name, mishap, file->at_stake);
    }
    if (mishap != NULL) {
        note("warning: %s looks like %s, not a list", file->name, mishap);
    }
    return DONE;
}

static void report_faults(const list *file, const fault_count *faults, const char *verb,
                          const char *noun, const char *detail)
{
    if (faults->count > 0) {
        note("%s: %s %s%s, the first in line %" PRIu64 ": %s", file->name, verb,
             counted(faults->count, noun).text, detail, faults->first_line, faults->first_cause);
    }
}

/* --quiet hides the counts, unless they show that the options do not fit the file at all. */
static void report_counts(const list *file, const record_options *options,
                          const record_counts *counts, bool quiet)
{
    const bool keeps = options->empty_keys == EMPTY_KEYS_KEEP;
    const uint64_t kept_count = keeps ? counts->empty_keys.count : 0;
    const uint64_t fault_total = counts->bad_records.count + counts->empty_keys.count;
    if (!quiet || fault_total + kept_count > counts->key_count) {
        report_faults(file, &counts->bad_records, "skipped", "malformed line", "");
        report_faults(file, &counts->empty_keys,
                      keeps ? "used an empty field in the key of" : "skipped", "record",
                      keeps ? "" : " with an empty or missing key");
    }
    const fault_count *other = &counts->other_rules;
    if (other->count > 0 && counts->key_count == 0) {
        note("warning: %s gives no key: its rules look like %s, such as %s in line %" PRIu64
             "; --format hosts takes '0.0.0.0 name', 'name', '*.name' and '||name^'",
             file->name, counts->other_syntax != NULL ? counts->other_syntax : "another syntax",
             other->first_cause, other->first_line);
    }
    if (!quiet) {
        report_faults(file, other, "skipped", "rule",
                      other->count == 1 ? " that is not a whole domain"
                                        : " that are not whole domains");
    }
}

static outcome read_and_judge(list *file, const arguments *given, const record_options *options,
                              input *source)
{
    const bool format_given = option_given(given, "format");
    file->name = source->bytes.name;
    progress_start("Reading");
    RETURN_IF_FAILED(start_records(source, options));
    if (file->insists_on_format && !format_given) {
        RETURN_IF_FAILED(check_plain_list(source));
    }
    record_counts counts = {0};
    if (read_records(source, options, &file->sink, &counts) == FAILED) {
        if (file->sink.take_header != NULL && counts.key_count > 0) {
            report_counts(file, options, &counts, false); /* what was printed stays printed */
        }
        /* A parser's complaint about a web page is true, but no help. */
        const char *page = likely_web_page(input_head(source));
        return page != NULL ? FAIL("%s looks like %s, not a list", file->name, page) : FAILED;
    }
    file->line_count = source->line_number;
    file->key_count = counts.key_count;
    if (!option_given(given, "force")) {
        RETURN_IF_FAILED(check_no_mishap(file, mishap_of(source, options->format, &counts)));
    }
    report_counts(file, options, &counts, option_given(given, "quiet"));
    if (!format_given) {
        /* A query speaks up only if nothing matched, and then one line is evidence enough. */
        const size_t least_row_count = file->sink.takes_long_keys ? 1 : 2;
        file->likelier_format = likely_format(file->name, input_head(source), least_row_count);
    }
    return DONE;
}

static outcome open_and_read(list *file, const arguments *given, const record_options *options)
{
    input source;
    outcome result = input_open(&source, file->path);
    if (result == DONE) {
        result = read_and_judge(file, given, options, &source);
    }
    input_close(&source);
    return result;
}

outcome read_list(list *file, const arguments *given)
{
    record_options options;
    RETURN_IF_FAILED(read_options(file, given, &options));
    char *key_names = NULL;
    outcome result = read_key_parts(given, &options, &key_names);
    if (result == DONE) {
        result = open_and_read(file, given, &options);
    }
    free(key_names);
    return result;
}

outcome refuse_if_empty(const list *file, const arguments *given, const char *replaced)
{
    if (file->key_count > 0 || option_given(given, "allow-empty")) {
        return DONE;
    }
    return FAIL("%s holds no keys, as after a failed download, so %s is not replaced; pass "
                "--allow-empty if that is meant",
                file->name, replaced);
}

void warn_of_likelier_format(const list *file)
{
    if (file->likelier_format != NULL && output_flush() == DONE) {
        note("warning: each whole line of %s was taken as a key, but it looks like %s, or --format "
             "lines if that is meant",
             file->name, file->likelier_format);
    }
}

/* ---- Printing ---- */

bool printer_claims(record_printer *printer, const record_batch *batch, size_t index)
{
    const bool is_new = printer->last_number != batch->numbers[index];
    printer->last_number = batch->numbers[index];
    return is_new;
}

outcome print_records_where(record_printer *printer, const record_batch *batch, const bool *answers,
                            bool wanted)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (answers[i] == wanted && printer_claims(printer, batch, i)) {
            print_line(batch->texts[i]);
        }
    }
    return output_state();
}

void print_header(void *context, siftkv_slice text)
{
    (void)context;
    print_line(text);
}

outcome printing_outcome(const record_printer *printer)
{
    return printer->last_number > 0 ? DONE : NOTHING;
}
