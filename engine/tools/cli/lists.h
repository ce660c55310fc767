/* A user's list as every command takes it: the options that say how to read it, what is said when
 * it seems to be something else, and how its records are printed again. */
#ifndef SIFTKV_CLI_LISTS_H
#define SIFTKV_CLI_LISTS_H

#include "command.h"
#include "formats/reader.h"
#include "spelled.h"

typedef struct {
    const char *path; /* NULL or "-" is standard input */
    record_sink sink;
    bool keeps_values;      /* a table has a column of values even without --value-column */
    bool insists_on_format; /* what is evidently not plain lines is refused without --format */
    /* The store or file whose contents the list will replace, or NULL. What looks like a failed
     * download is then refused without --force, where it otherwise gets a warning. */
    const char *at_stake;

    /* Set by read_list. */
    const char *name;
    uint64_t line_count, key_count;
    const char *likelier_format; /* NULL if --format was given, or it looks like plain lines */
} list;

outcome read_list(list *file, const arguments *given);

/* Fails if the list had no keys, unless --allow-empty is given. */
outcome refuse_if_empty(const list *file, const arguments *given, const char *replaced);

void warn_of_likelier_format(const list *file);

/* Refuses the options for reading a list, for a command that has been given none. */
outcome refuse_list_options(const arguments *given, const char *needed);

/* Start it as {0}. */
typedef struct {
    uint64_t last_number; /* of the record that was printed last */
} record_printer;

/* Whether the record of the key at `index` is still to be printed, which it then counts as. */
bool printer_claims(record_printer *printer, const record_batch *batch, size_t index);

/* Prints each record once that has a key whose answer is `wanted`. */
outcome print_records_where(record_printer *printer, const record_batch *batch, const bool *answers,
                            bool wanted);

/* A sink's take_header that prints it. */
void print_header(void *context, siftkv_slice text);

/* DONE if a record was printed, and otherwise NOTHING, which is a query's exit status. */
outcome printing_outcome(const record_printer *printer);

extern const char *const format_names[], *const load_format_names[];
extern const char *const space_names[], *const empty_key_names[], *const bad_record_names[];

/* clang-format off */
#define FORMAT_OPTION \
    {.name = "format", .value = "F", .choices = format_names, \
     .help = "lines, the default, has a key on each line. hosts is a hosts file, a list of " \
             "domains or ||domain^ rules. Any of them may be compressed."}
#define RECORD_OPTIONS \
    {.name = "skip-lines", .value = "N", .help = "Ignore the first N lines, such as a title."}, \
    {.name = "comment", .value = "TEXT", \
     .help = "Ignore lines that start with TEXT. In lines and hosts it may also follow a blank, " \
             "and ends the key."}, \
    {.name = "key-field", .value = "NAME", \
     .help = "jsonl: the field with the key, a string or a number. Dots go into objects."}, \
    {.name = "key-fields", .value = "A,B", \
     .help = "jsonl: one key of several fields, which are joined by tabs."}, \
    {.name = "header", .help = "csv, tsv: the first row names the columns."}, \
    {.name = "key-column", .value = "C", \
     .help = "csv, tsv: a number from 1, or a name in any letter case, which implies --header. " \
             "The default is 1."}, \
    {.name = "key-columns", .value = "A,B", \
     .help = "csv, tsv: one key of several columns, which are joined by tabs."}, \
    {.name = "value-column", .value = "C", \
     .help = "csv, tsv: a number or a name, or 0 for none. Only load and dedup store values, and load by " \
             "default the first column that is not the key."}, \
    {.name = "delimiter", .value = "D", .help = "csv, tsv: one byte, or the word tab."}, \
    {.name = "spaces", .value = "S", .choices = space_names, \
     .help = "Whether blanks around a key or a field are data, as by default, or padding."}, \
    {.name = "no-quotes", .help = "csv, tsv: quotes are data like any other byte."}, \
    {.name = "empty-keys", .value = "E", .choices = empty_key_names, \
     .help = "csv, tsv, jsonl: what to do with a record whose key, or a part of it, is empty or " \
             "missing; refuse by default."}, \
    {.name = "bad-records", .value = "B", .choices = bad_record_names, \
     .help = "jsonl, tsv: with skip, malformed lines are counted and left out; refuse by default."}
/* clang-format on */

#endif
