#include "formats/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

static column column_for(const char *text)
{
    if (text == NULL) {
        return (column){0};
    }
    bool is_number = *text != '\0' && text[strspn(text, "0123456789")] == '\0';
    return is_number ? (column){.number = strtoull(text, NULL, 10)} : (column){.name = text};
}

static bool is_key_column(const table *rows, size_t number)
{
    for (size_t i = 0; i < rows->options->key_part_count; i++) {
        if (rows->keys[i].number == number) {
            return true;
        }
    }
    return false;
}

static const char *key_option(const table *rows)
{
    return rows->options->key_part_count > 1 ? "--key-columns" : "--key-column";
}

/* Unless it is named, the value is in the first column that is not part of the key. */
static void choose_value_column(table *rows)
{
    if (rows->options->value_column == NULL) {
        rows->value.number = 1;
        while (is_key_column(rows, rows->value.number)) {
            rows->value.number++;
        }
    }
}

outcome table_open(table *rows, record_reader *reader)
{
    const record_options *options = reader->options;
    *rows = (table){.reader = reader, .source = reader->source, .options = options};
    rows->rows_are_lines = options->format == FORMAT_TSV || options->no_quotes;
    rows->value = column_for(options->value_column);
    rows->has_header = options->header || rows->value.name != NULL;
    for (size_t i = 0; i < options->key_part_count; i++) {
        rows->keys[i] = column_for(options->key_parts[i]);
        rows->has_header |= rows->keys[i].name != NULL;
        if (rows->keys[i].name == NULL && rows->keys[i].number == 0) {
            return FAIL("%s counts from 1", key_option(rows));
        }
    }
    choose_value_column(rows);
    return DONE;
}

void table_close(table *rows)
{
    for (size_t i = 0; i < rows->options->key_part_count; i++) {
        free(rows->keys[i].bytes.data);
        free(rows->keys[i].heading.data);
    }
    free(rows->value.bytes.data);
    free(rows->text.data);
}

static bool in_header(const table *rows)
{
    return rows->has_header && rows->row_count == 0;
}

outcome table_check_size(const table *rows, size_t size)
{
    record_reader *reader = rows->reader;
    if (in_header(rows)) {
        return size <= SIFTKV_MAX_KEY_SIZE
                   ? DONE
                   : refuse_too_long(reader, "column's name", SIFTKV_MAX_KEY_SIZE);
    }
    if (size > spelled_key_limit(reader) && is_key_column(rows, rows->field_count + 1) &&
        !reader->sink->takes_long_keys) {
        return refuse_too_long(reader, "key", SIFTKV_MAX_KEY_SIZE);
    }
    return size <= SIFTKV_MAX_VALUE_SIZE ? DONE
                                         : refuse_too_long(reader, "field", SIFTKV_MAX_VALUE_SIZE);
}

static void start_row(table *rows, const piece *start)
{
    record_reader *reader = rows->reader;
    rows->row_line = rows->source->line_number;
    rows->starts_like_comment = rows->options->comment == NULL && starts_with(start, "#");
    reader->may_be_comment = rows->starts_like_comment || rows->only_comments;
    reader->may_skip = rows->rows_are_lines && !in_header(rows);
}

outcome table_add_text(table *rows, const char *text, size_t size)
{
    if (rows->row_line == 0) {
        start_row(rows, &(piece){.text = text, .size = size});
    }
    if (rows->reader->sink->take_header == NULL) {
        return DONE;
    }
    return rows->text.size + size <= MAX_RECORD_SIZE
               ? buffer_append(&rows->text, text, size)
               : refuse_too_long(rows->reader, "row", MAX_RECORD_SIZE);
}

/* A byte that is not UTF-8 stands for itself. */
static wint_t take_folded(siftkv_slice *text)
{
    const char *next = text->data;
    wchar_t character;
    size_t size = mbrtowc(&character, next, text->size, &(mbstate_t){0});
    if (size == 0 || size > text->size) {
        character = (uint8_t)*next;
        size = 1;
    }
    *text = (siftkv_slice){next + size, text->size - size};
    return towlower((wint_t)character);
}

static bool same_name(siftkv_slice a, siftkv_slice b)
{
    while (a.size > 0 && b.size > 0) {
        if (take_folded(&a) != take_folded(&b)) {
            return false;
        }
    }
    return a.size == b.size;
}

static outcome match_name(const table *rows, column *wanted, siftkv_slice field)
{
    if (wanted->name == NULL ||
        !same_name(without_spaces(field), without_spaces(siftkv_text(wanted->name)))) {
        return DONE;
    }
    if (wanted->number != 0) {
        return REFUSE(rows->reader,
                      "columns %zu and %zu are both named %s; give one's number, and --header",
                      wanted->number, rows->field_count, quoted(field).text);
    }
    wanted->number = rows->field_count;
    return DONE;
}

static outcome offer(const table *rows, column *wanted, siftkv_slice field)
{
    if (in_header(rows)) {
        RETURN_IF_FAILED(match_name(rows, wanted, field));
    }
    if (rows->field_count != wanted->number) {
        return DONE;
    }
    wanted->bytes.size = 0;
    return buffer_append(&wanted->bytes, field.data, field.size);
}

static bool labels_totals(siftkv_slice field)
{
    static const char *const labels[] = {"total", "totals", "total:", "grand total"};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (field.size == strlen(labels[i]) &&
            strncasecmp(field.data, labels[i], field.size) == 0) {
            return true;
        }
    }
    return false;
}

outcome table_add_field(table *rows, siftkv_slice field)
{
    RETURN_IF_FAILED(table_check_size(rows, field.size));
    if (++rows->field_count > MAX_FIELD_COUNT) {
        return REFUSE(rows->reader, "the row has more fields than the limit of %s",
                      grouped(MAX_FIELD_COUNT).text);
    }
    if (rows->field_count == 1) {
        rows->starts_like_totals = labels_totals(field);
    }
    if (without_spaces(field).size > 0) {
        rows->filled_count = rows->field_count;
        rows->fills_unnamed |= rows->field_count == rows->unnamed_column;
    } else if (in_header(rows) && rows->filled_count > 0 && rows->unnamed_column == 0) {
        rows->unnamed_column = rows->field_count;
    }
    for (size_t i = 0; i < rows->options->key_part_count; i++) {
        RETURN_IF_FAILED(offer(rows, &rows->keys[i], field));
    }
    return offer(rows, &rows->value, field);
}

/* Checks that the first row has the column, and makes all others need it. */
static outcome require_column(table *rows, const column *wanted, const char *flag)
{
    uint64_t line = rows->source->line_number;
    if (wanted->name != NULL && wanted->number == 0) {
        return REFUSE(rows->reader,
                      "no column is named %s; check %s and --delimiter, or if this line is a "
                      "title above the header, pass --skip-lines %" PRIu64,
                      quoted(siftkv_text(wanted->name)).text, flag, line);
    }
    if (wanted->number > rows->field_count) {
        return REFUSE(rows->reader,
                      "%s is %zu, but the row has %s; check --delimiter, or if this line is a "
                      "title, pass --skip-lines %" PRIu64,
                      flag, wanted->number, counted(rows->field_count, "field").text, line);
    }
    rows->least_width = rows->least_width < wanted->number ? rows->width : rows->least_width;
    return DONE;
}

/* The first row settles the columns, and the shape that all other rows must have. */
static outcome settle_shape(table *rows)
{
    rows->first_row_line = rows->source->line_number;
    rows->width = rows->field_count;
    rows->least_width = rows->has_header ? rows->filled_count : rows->width;
    for (size_t i = 0; i < rows->options->key_part_count; i++) {
        RETURN_IF_FAILED(require_column(rows, &rows->keys[i], key_option(rows)));
    }
    choose_value_column(rows);
    if (rows->options->value_column == NULL && rows->value.number > rows->width) {
        return DONE; /* the key takes every column, and values are empty */
    }
    return require_column(rows, &rows->value, "--value-column");
}

static outcome refuse_shape(table *rows, bool follows_title)
{
    phrase advice = {"an empty field still needs its delimiter"};
    if (follows_title ||
        (rows->field_count >= rows->least_width && rows->row_count <= MAX_TITLE_ROW_COUNT)) {
        snprintf(advice.text, sizeof advice.text,
                 "if the lines above are a title, pass --skip-lines %" PRIu64,
                 rows->streak_line - 1);
    } else if (rows->field_count >= rows->least_width) {
        advice = rows->rows_are_lines
                     ? (phrase){"only in csv, and in quotes, can a field hold the delimiter"}
                     : (phrase){"a field that holds the delimiter needs quotes"};
    }
    return REFUSE(rows->reader, "the row has %s, but line %" PRIu64 " has %zu; %s",
                  counted(rows->field_count, "field").text, rows->first_row_line, rows->width,
                  advice.text);
}

static outcome check_shape(table *rows)
{
    const bool fits = rows->filled_count <= rows->width && rows->field_count >= rows->least_width;
    rows->streak_line = rows->misfit_streak > 0 ? rows->streak_line : rows->row_line;
    rows->misfit_streak = fits ? 0 : rows->misfit_streak + 1;
    if (!fits) {
        /* If a comment or a title has settled the shape, skipping would drop the whole table. */
        const bool follows_title =
            rows->row_count <= MAX_TITLE_ROW_COUNT && rows->misfit_streak > MAX_TITLE_ROW_COUNT;
        const bool follows_comments = rows->only_comments && !rows->starts_like_comment;
        rows->reader->may_skip &= !follows_title && !follows_comments;
        return refuse_shape(rows, follows_title);
    }
    /* A spreadsheet pads a title with delimiters, so it fits. It has gaps, though. */
    if (rows->row_count == 1 && rows->fills_unnamed && rows->keys[0].name == NULL) {
        rows->reader->may_skip = false;
        return REFUSE(rows->reader,
                      "column %zu has no name in line %" PRIu64 "; if that is a title above the "
                      "header, pass --skip-lines %" PRIu64 ", or else give %s by name",
                      rows->unnamed_column, rows->first_row_line, rows->row_line - 1,
                      key_option(rows));
    }
    return DONE;
}

static outcome take_header(table *rows)
{
    const record_sink *sink = rows->reader->sink;
    if (sink->take_header != NULL) {
        sink->take_header(sink->context, buffer_slice(&rows->text));
    }
    for (column *key = rows->keys; key < rows->keys + rows->options->key_part_count; key++) {
        RETURN_IF_FAILED(buffer_append(&key->heading, key->bytes.data, key->bytes.size));
    }
    return DONE;
}

static void warn_of_repeated_header(table *rows)
{
    for (const column *key = rows->keys; key < rows->keys + rows->options->key_part_count; key++) {
        if (key->bytes.size == 0 || key->bytes.size != key->heading.size ||
            memcmp(key->bytes.data, key->heading.data, key->bytes.size) != 0) {
            return;
        }
    }
    input_warn(rows->source, &rows->warned_of_header,
               "the key %s is the name of its column, and is taken as data; if files were joined "
               "here, give them to siftkv separately",
               quoted(buffer_slice(&rows->keys[0].bytes)).text);
}

static outcome add_row(table *rows)
{
    warn_of_repeated_header(rows);
    siftkv_slice parts[MAX_KEY_PART_COUNT];
    size_t empty_column = 0;
    for (size_t i = 0; i < rows->options->key_part_count; i++) {
        parts[i] = buffer_slice(&rows->keys[i].bytes);
        parts[i] = rows->options->hex ? without_spaces(parts[i]) : parts[i];
        empty_column =
            empty_column == 0 && parts[i].size == 0 ? rows->keys[i].number : empty_column;
    }
    const outcome kept =
        empty_column == 0
            ? DONE
            : judge_empty_key(rows->reader, "%s, in column %zu, is empty",
                              rows->options->key_part_count > 1 ? "a part of the key" : "the key",
                              empty_column);
    if (kept != DONE) {
        return kept == FAILED ? FAILED : DONE;
    }
    rows->totals_line = rows->starts_like_totals && rows->row_count > 1 ? rows->row_line : 0;
    const record next = {.value = buffer_slice(&rows->value.bytes),
                         .text = buffer_slice(&rows->text)};
    return add_record_with_key(rows->reader, next, parts,
                               rows->row_count > 0 ? "" : "; if this is a header, pass --header");
}

static outcome take_row(table *rows)
{
    RETURN_IF_FAILED(rows->row_count == 0 ? settle_shape(rows) : check_shape(rows));
    /* Only once a row without # follows, so that a table of colors or tags gets no warning. */
    if (rows->only_comments && !rows->starts_like_comment &&
        rows->row_count > (rows->has_header ? 1 : 0)) {
        input_warn(rows->source, &rows->warned_of_comment,
                   "the lines above start with #, and are taken as rows; pass --comment '#' if "
                   "they are comments");
    }
    RETURN_IF_FAILED(in_header(rows) ? take_header(rows) : add_row(rows));
    rows->only_comments =
        rows->starts_like_comment && (rows->only_comments || rows->row_count == 0);
    rows->row_count++;
    return DONE;
}

void table_finish(const table *rows)
{
    if (rows->totals_line > 0) {
        note("warning: %s: line %" PRIu64
             ": the last row looks like one of totals, and is taken as "
             "data; delete it from the file if it is not",
             rows->source->bytes.name, rows->totals_line);
    }
}

void table_drop_row(table *rows)
{
    rows->row_line = rows->field_count = rows->filled_count = 0;
    rows->value.bytes.size = rows->text.size = 0;
}

outcome table_end_row(table *rows)
{
    const outcome result = rows->filled_count > 0 ? take_row(rows) : DONE;
    table_drop_row(rows);
    return result;
}
