/* Splits csv and tsv into fields: csv through libcsv, and tsv at every delimiter. */
#include "formats/formats.h"
#include "formats/table.h"

#include <csv.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CSV_GROWTH_BYTES = 1 << 20 };

typedef struct {
    table rows;
    bool tsv; /* a row is a line, and a quote inside a field is data */
    char delimiter;
    bool delimiter_given;
    size_t doubted_line_count; /* how many more lines to search for signs of another dialect */
    siftkv_buffer field;       /* of the plain splitter */
    struct csv_parser parser;
    outcome state;    /* libcsv's callbacks cannot return one */
    bool at_inner_cr; /* libcsv is being given a CR that is not at the end of a line */
} splitter;

/* ---- Signs that the file is not what the options say ---- */

/* The first of `candidates` that is outside quotes, or NULL. */
static const char *find_unquoted(const piece *line, const char *candidates)
{
    bool in_quotes = false;
    for (const char *next = line->text; next < line->text + line->size; next++) {
        in_quotes ^= *next == '"';
        if (!in_quotes && *next != '\0' && strchr(candidates, *next) != NULL) {
            return next;
        }
    }
    return NULL;
}

/* Another delimiter than ours that the line seems to have, or NULL. `first` is its first of ours.
 */
static const char *find_rival(const splitter *split, const piece *line, const char *first)
{
    /* In csv, a;1,5 has a comma, but only as a decimal point. In tsv, a tab settles it. */
    const char *rivals = first == NULL ? ",;\t|" : split->tsv ? "" : ";\t";
    const char *rival = find_unquoted(line, rivals);
    if (first == NULL && counted_hash_size(line) > 0) {
        rival = ":";
    }
    return split->delimiter_given || (first != NULL && rival != NULL && first < rival) ? NULL
                                                                                       : rival;
}

static bool seems_padded(const splitter *split, const piece *line, const char *first)
{
    return !split->tsv && split->rows.options->spaces == SPACES_UNSAID && split->delimiter != ' ' &&
           first != NULL && first + 1 < line->text + line->size && first[1] == ' ';
}

static outcome check_dialect(splitter *split, const piece *line)
{
    if (split->doubted_line_count == 0 || line->size == 0) {
        return DONE;
    }
    const input *source = split->rows.source;
    const char *first = find_unquoted(line, (char[]){split->delimiter, '\0'});
    const char *rival = find_rival(split, line, first);
    bool opens_quote = first == NULL && line->text[0] == '"' && line->text[line->size - 1] != '"';
    split->doubted_line_count = first != NULL || opens_quote ? 0 : split->doubted_line_count - 1;
    if (rival == NULL && !seems_padded(split, line, first)) {
        return DONE;
    }
    if (starts_with(line, "#") && split->rows.options->comment == NULL) {
        return FAIL_AT(source, "this line looks like a comment; pass --comment '#', or if it is a "
                               "row, give the file's --delimiter and --spaces");
    }
    if (rival == NULL) {
        return FAIL_AT(source,
                       "a space follows the delimiter; pass --spaces trim if it is padding, or "
                       "--spaces keep if it is data, or --skip-lines %" PRIu64
                       " if this line is a title",
                       source->line_number);
    }
    const phrase seen = quoted((siftkv_slice){rival, 1});
    return FAIL_AT(source,
                   "fields seem to be separated by %s; pass --delimiter %s, or --delimiter %s if "
                   "that is data, or --skip-lines %" PRIu64 " if this line is a title",
                   seen.text, seen.text, quoted((siftkv_slice){&split->delimiter, 1}).text,
                   source->line_number);
}

/* Spreadsheets read and write a first line of sep=; to name the delimiter. */
static outcome take_separator_line(splitter *split)
{
    piece line;
    outcome peeked = input_peek(split->rows.source, &line);
    if (peeked != DONE || line.size != strlen("sep=;") || !starts_with(&line, "sep=") ||
        isalnum((uint8_t)line.text[line.size - 1])) {
        return peeked;
    }
    if (!split->delimiter_given) {
        split->delimiter = line.text[line.size - 1];
        split->delimiter_given = true;
    }
    const record_sink *sink = split->rows.reader->sink;
    if (sink->take_header != NULL) {
        sink->take_header(sink->context, (siftkv_slice){line.text, line.size});
    }
    return input_skip_lines(split->rows.source, 1);
}

/* ---- At every delimiter ---- */

/* Spreadsheets quote tsv fields as they do csv, and other programs never quote. So quotes go only
 * if they enclose the whole field, with those inside doubled. */
static outcome unquote(const splitter *split, char *text, size_t *size)
{
    size_t closing = 1;
    while (closing < *size &&
           (text[closing] != '"' || (closing + 1 < *size && text[closing + 1] == '"'))) {
        closing += text[closing] == '"' ? 2 : 1;
    }
    if (closing >= *size) {
        return REFUSE(split->rows.reader,
                      "a field opens a quote and does not close it; pass --no-quotes if it is "
                      "data, or --format csv --delimiter %s if the field goes on",
                      quoted((siftkv_slice){&split->delimiter, 1}).text);
    }
    if (closing + 1 == *size) {
        *size = 0;
        for (size_t i = 1; i < closing; i += text[i] == '"' ? 2 : 1) {
            text[(*size)++] = text[i];
        }
    }
    return DONE;
}

static outcome end_plain_field(splitter *split)
{
    const record_options *options = split->rows.options;
    siftkv_slice field = buffer_slice(&split->field);
    split->field.size = 0;
    if (options->spaces == SPACES_TRIM) {
        field = without_spaces(field);
    }
    char *text = split->field.data + ((const char *)field.data - split->field.data);
    if (!options->no_quotes && field.size > 0 && text[0] == '"') {
        RETURN_IF_FAILED(unquote(split, text, &field.size));
    }
    return table_add_field(&split->rows, field);
}

static outcome split_at_delimiters(splitter *split, const piece *line)
{
    warn_of_inner_cr(split->rows.reader, line);
    RETURN_IF_FAILED(table_add_text(&split->rows, line->text, line->size));
    const char *end = line->text + line->size;
    for (const char *next = line->text;;) {
        const char *stop = memchr(next, split->delimiter, (size_t)(end - next));
        RETURN_IF_FAILED(
            buffer_append(&split->field, next, (size_t)((stop != NULL ? stop : end) - next)));
        if (stop == NULL) {
            break;
        }
        RETURN_IF_FAILED(end_plain_field(split));
        next = stop + 1;
    }
    if (!line->ends_line) {
        return table_check_size(&split->rows, split->field.size);
    }
    RETURN_IF_FAILED(end_plain_field(split));
    return table_end_row(&split->rows);
}

static outcome split_plainly(splitter *split, const piece *line)
{
    if (split_at_delimiters(split, line) != FAILED) {
        return DONE;
    }
    split->field.size = 0;
    table_drop_row(&split->rows);
    return step_over_bad_record(split->rows.reader);
}

/* ---- Through libcsv ---- */

static void on_field(void *text, size_t size, void *context)
{
    splitter *split = context;
    if (split->state == DONE) {
        split->state = table_add_field(&split->rows, (siftkv_slice){text, size});
    }
}

/* Outside quotes, a CR in a file of LF lines is either the line end of a file that was joined to
 * it, or a field that lacks its quotes. Only a full row of several fields speaks for the first. */
static outcome check_row_ended_by_cr(splitter *split)
{
    table *rows = &split->rows;
    if (rows->field_count < 2 || rows->field_count < rows->least_width) {
        return REFUSE(rows->reader,
                      "a CR stands inside a field that has no quotes; pass --no-quotes if it is "
                      "data, or if it is a line end, %s",
                      input_pipe_advice(rows->source, CR_TO_LF).text);
    }
    input_warn(rows->source, &rows->reader->warned_of_cr,
               "a CR inside the line is taken as the end of a row; if "
               "it is data, quote its field or pass --no-quotes");
    return DONE;
}

static void on_row(int terminator, void *context)
{
    (void)terminator;
    splitter *split = context;
    if (split->state == DONE && split->at_inner_cr && split->rows.filled_count > 0) {
        split->state = check_row_ended_by_cr(split);
    }
    if (split->state == DONE) {
        split->state = table_end_row(&split->rows);
    }
}

static int is_never_space(unsigned char byte)
{
    (void)byte;
    return 0;
}

static outcome feed_csv(splitter *split, const char *text, size_t size)
{
    const input *source = split->rows.source;
    size_t parsed = csv_parse(&split->parser, text, size, on_field, on_row, split);
    RETURN_IF_FAILED(split->state);
    if (parsed == size) {
        return table_check_size(&split->rows, split->parser.entry_pos);
    }
    if (csv_error(&split->parser) != CSV_EPARSE) {
        return FAIL("out of memory");
    }
    if (split->rows.row_line != 0 && split->rows.row_line < source->line_number) {
        return REFUSE(split->rows.reader,
                      "a quote is out of place, or the one in line %" PRIu64
                      " is not closed; pass --no-quotes if quotes are data",
                      split->rows.row_line);
    }
    return REFUSE(split->rows.reader,
                  "a quote is out of place; check --delimiter and --spaces, or pass "
                  "--no-quotes if quotes are data");
}

/* The line end belongs to the row's text only if the row goes on, inside quotes. */
static outcome feed_text_and_ending(splitter *split, const char *text, size_t size,
                                    size_t ending_size)
{
    RETURN_IF_FAILED(table_add_text(&split->rows, text, size));
    RETURN_IF_FAILED(feed_csv(split, text, size + ending_size));
    return split->rows.row_line != 0 ? table_add_text(&split->rows, text + size, ending_size)
                                     : DONE;
}

static outcome split_csv(splitter *split, const piece *line)
{
    /* Inside quotes every byte is data, also those that were dropped before the line. */
    const char *next = line->text - (split->rows.row_line != 0 ? line->lead_size : 0);
    const char *end = line->text + line->size;
    split->at_inner_cr = true;
    for (const char *cr; (cr = memchr(next, '\r', (size_t)(end - next))) != NULL; next = cr + 1) {
        RETURN_IF_FAILED(feed_text_and_ending(split, next, (size_t)(cr - next), 1));
    }
    split->at_inner_cr = false;
    return feed_text_and_ending(split, next, (size_t)(end - next), line->ending_size);
}

static outcome finish_csv(splitter *split)
{
    if (csv_fini(&split->parser, on_field, on_row, split) != 0) {
        split->rows.source->line_number = split->rows.row_line;
        return REFUSE(split->rows.reader,
                      "a quote is never closed; pass --no-quotes if quotes are data");
    }
    return split->state;
}

static outcome split_all(splitter *split)
{
    const record_options *options = split->rows.options;
    RETURN_IF_FAILED(take_separator_line(split));
    csv_set_delim(&split->parser, (unsigned char)split->delimiter);
    csv_set_blk_size(&split->parser, CSV_GROWTH_BYTES);
    csv_set_space_func(&split->parser, options->spaces == SPACES_TRIM ? NULL : is_never_space);

    bool plain = split->rows.rows_are_lines;
    outcome more;
    for (piece line; (more = input_next(split->rows.source, &line)) == DONE;) {
        if (split->rows.row_line == 0 && is_comment_line(split->rows.reader, &line)) {
            RETURN_IF_FAILED(gather_line(split->rows.reader, &line));
            continue;
        }
        warn_of_inner_mark(split->rows.reader, &line);
        RETURN_IF_FAILED(check_dialect(split, &line));
        RETURN_IF_FAILED(plain ? split_plainly(split, &line) : split_csv(split, &line));
    }
    RETURN_IF_FAILED(more);
    RETURN_IF_FAILED(plain ? DONE : finish_csv(split));
    table_finish(&split->rows);
    return DONE;
}

outcome read_delimited(record_reader *reader)
{
    const record_options *options = reader->options;
    splitter split = {.tsv = options->format == FORMAT_TSV,
                      .delimiter = options->delimiter,
                      .delimiter_given = options->delimiter != '\0',
                      .doubted_line_count = MAX_TITLE_ROW_COUNT};
    if (!split.delimiter_given) {
        split.delimiter = split.tsv ? '\t' : ',';
    }
    csv_init(&split.parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    outcome result = table_open(&split.rows, reader);
    if (result == DONE) {
        result = split_all(&split);
    }
    table_close(&split.rows);
    csv_free(&split.parser);
    free(split.field.data);
    return result;
}
