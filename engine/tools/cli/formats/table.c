#include "formats/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

outcome table_open(table *rows, record_reader *reader)
{
    const record_options *options = reader->options;
    *rows = (table){.reader = reader, .source = reader->source, .options = options};
    rows->key = column_for(options->key_column != NULL ? options->key_column : "1");
    rows->value = column_for(options->value_column);
    rows->has_header = options->header || rows->key.name != NULL || rows->value.name != NULL;
    if (options->value_column == NULL) {
        rows->value.number = rows->key.number == 1 ? 2 : 1;
    }
    return rows->key.name != NULL || rows->key.number > 0 ? DONE
                                                          : FAIL("--key-column counts from 1");
}

void table_close(table *rows)
{
    free(rows->key.bytes.data);
    free(rows->value.bytes.data);
    free(rows->text.data);
    free(rows->key_heading.data);
}

static bool in_header(const table *rows)
{
    return rows->has_header && rows->row_count == 0;
}

outcome table_check_size(const table *rows, size_t size)
{
    bool is_key = rows->field_count + 1 == rows->key.number;
    if (in_header(rows)) {
        return size <= SIFTKV_MAX_KEY_SIZE
                   ? DONE
                   : refuse_too_long(rows->source, "column's name", SIFTKV_MAX_KEY_SIZE);
    }
    if (is_key && size > spelled_key_limit(rows->reader) && !rows->reader->sink->takes_long_keys) {
        return refuse_too_long(rows->source, "key", SIFTKV_MAX_KEY_SIZE);
    }
    return size <= SIFTKV_MAX_VALUE_SIZE
               ? DONE
               : refuse_too_long(rows->source, "field", SIFTKV_MAX_VALUE_SIZE);
}

outcome table_add_text(table *rows, const char *text, size_t size)
{
    if (rows->reader->sink->take_header == NULL) {
        return DONE;
    }
    return rows->text.size + size <= MAX_RECORD_SIZE
               ? buffer_append(&rows->text, text, size)
               : refuse_too_long(rows->source, "row", MAX_RECORD_SIZE);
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
        return FAIL_AT(rows->source, "columns %zu and %zu are both named %s; give one's number",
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

outcome table_add_field(table *rows, siftkv_slice field)
{
    RETURN_IF_FAILED(table_check_size(rows, field.size));
    if (++rows->field_count > MAX_FIELD_COUNT) {
        return FAIL_AT(rows->source, "the row has more fields than the limit of %s",
                       grouped(MAX_FIELD_COUNT).text);
    }
    if (without_spaces(field).size > 0) {
        rows->filled_count = rows->field_count;
        rows->fills_unnamed |= rows->field_count == rows->unnamed_column;
    } else if (in_header(rows) && rows->filled_count > 0 && rows->unnamed_column == 0) {
        rows->unnamed_column = rows->field_count;
    }
    RETURN_IF_FAILED(offer(rows, &rows->key, field));
    return offer(rows, &rows->value, field);
}

static outcome check_column(const table *rows, const column *wanted, const char *flag)
{
    uint64_t line = rows->source->line_number;
    if (wanted->name != NULL && wanted->number == 0) {
        return FAIL_AT(rows->source,
                       "no column is named %s; check %s and --delimiter, or if this line is a "
                       "title above the header, pass --skip-lines %" PRIu64,
                       quoted(siftkv_text(wanted->name)).text, flag, line);
    }
    if (wanted->number > rows->field_count) {
        return FAIL_AT(rows->source,
                       "%s is %zu, but the row has %s; check --delimiter, or if this line is a "
                       "title, pass --skip-lines %" PRIu64,
                       flag, wanted->number, counted(rows->field_count, "field").text, line);
    }
    return DONE;
}

/* The first row settles the columns, and the shape that all other rows must have. */
static outcome settle_shape(table *rows)
{
    rows->first_row_line = rows->source->line_number;
    rows->width = rows->field_count;
    rows->least_width = rows->has_header ? rows->filled_count : rows->width;
    if (rows->options->value_column == NULL) {
        rows->value.number = rows->key.number != 1 ? 1 : rows->width > 1 ? 2 : 0;
    }
    RETURN_IF_FAILED(check_column(rows, &rows->key, "--key-column"));
    RETURN_IF_FAILED(check_column(rows, &rows->value, "--value-column"));
    if (rows->least_width < rows->key.number || rows->least_width < rows->value.number) {
        rows->least_width = rows->width;
    }
    return DONE;
}

static outcome check_shape(const table *rows)
{
    uint64_t line = rows->source->line_number;
    bool fits = rows->field_count >= rows->least_width && rows->filled_count <= rows->width;
    /* A spreadsheet pads a title with delimiters, so it fits. It has gaps, though. */
    if (fits && rows->row_count == 1 && rows->fills_unnamed && rows->key.name == NULL) {
        return FAIL_AT(rows->source,
                       "column %zu has no name in line %" PRIu64 "; if that is a title above the "
                       "header, pass --skip-lines %" PRIu64 ", or else name the --key-column",
                       rows->unnamed_column, rows->first_row_line, line - 1);
    }
    if (fits) {
        return DONE;
    }
    phrase advice = {"a field that holds the delimiter needs quotes"};
    if (rows->field_count < rows->least_width) {
        advice = (phrase){"an empty field still needs its delimiter"};
    } else if (rows->row_count <= MAX_TITLE_ROW_COUNT) {
        snprintf(advice.text, sizeof advice.text,
                 "if the lines above are a title, pass --skip-lines %" PRIu64, line - 1);
    }
    return FAIL_AT(rows->source, "the row has %s, but line %" PRIu64 " has %zu; %s",
                   counted(rows->field_count, "field").text, rows->first_row_line, rows->width,
                   advice.text);
}

static outcome take_header(table *rows)
{
    const record_sink *sink = rows->reader->sink;
    if (sink->take_header != NULL) {
        sink->take_header(sink->context, buffer_slice(&rows->text));
    }
    return buffer_append(&rows->key_heading, rows->key.bytes.data, rows->key.bytes.size);
}

static void warn_of_repeated_header(table *rows, siftkv_slice key)
{
    if (key.size > 0 && key.size == rows->key_heading.size &&
        memcmp(key.data, rows->key_heading.data, key.size) == 0) {
        input_warn(rows->source, &rows->warned_of_header,
                   "the key %s is the name of its column, and is taken as "
                   "data; if files were joined here, give them to siftkv separately",
                   quoted(key).text);
    }
}

static outcome add_row(table *rows)
{
    siftkv_slice key = buffer_slice(&rows->key.bytes);
    warn_of_repeated_header(rows, key);
    if (rows->options->hex) {
        key = without_spaces(key);
    }
    if (key.size == 0 && rows->options->empty_keys == EMPTY_KEYS_SKIP) {
        return DONE;
    }
    if (key.size == 0 && rows->options->empty_keys == EMPTY_KEYS_REFUSE) {
        return FAIL_AT(rows->source,
                       "the key, in column %zu, is empty; pass --empty-keys skip, or "
                       "--empty-keys keep for the empty key",
                       rows->key.number);
    }
    const record next = {
        .key = key, .value = buffer_slice(&rows->value.bytes), .text = buffer_slice(&rows->text)};
    return add_spelled_record(rows->reader, next,
                              rows->row_count > 0 ? "" : "; if this is a header, pass --header");
}

static outcome take_row(table *rows)
{
    RETURN_IF_FAILED(rows->row_count == 0 ? settle_shape(rows) : check_shape(rows));
    RETURN_IF_FAILED(in_header(rows) ? take_header(rows) : add_row(rows));
    rows->row_count++;
    return DONE;
}

outcome table_end_row(table *rows)
{
    outcome result = rows->filled_count > 0 ? take_row(rows) : DONE;
    rows->field_count = rows->filled_count = 0;
    rows->value.bytes.size = rows->text.size = 0;
    return result;
}
