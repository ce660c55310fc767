#include "formats/reader.h"

#include "io/encoding.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

/* ---- Handing over ---- */

outcome flush_records(record_reader *reader)
{
    const record_sink *sink = reader->sink;
    const outcome result =
        reader->batch.count > 0 ? sink->take(sink->context, &reader->batch) : DONE;
    reader->batch.count = reader->copied_size = 0;
    return result;
}

/* Makes `bytes` last as long as the batch. False if there is no room for a copy. */
static bool keep(record_reader *reader, siftkv_slice *bytes)
{
    if (bytes->size == 0 || input_holds(reader->source, *bytes)) {
        return true;
    }
    if (bytes->size > sizeof reader->copies - reader->copied_size) {
        return false;
    }
    bytes->data = memcpy(reader->copies + reader->copied_size, bytes->data, bytes->size);
    reader->copied_size += bytes->size;
    return true;
}

outcome add_record(record_reader *reader, record next)
{
    /* A record that cannot be kept ends the batch, which then goes while it is still valid. */
    const bool kept =
        keep(reader, &next.key) && keep(reader, &next.value) && keep(reader, &next.text);
    record_batch *batch = &reader->batch;
    reader->record_number += !next.continues;
    reader->counts.key_count++;
    batch->keys[batch->count] = next.key;
    batch->values[batch->count] = next.value;
    batch->texts[batch->count] = next.text;
    batch->numbers[batch->count++] = reader->record_number;
    return kept && batch->count < RECORD_BATCH_MAX_COUNT ? DONE : flush_records(reader);
}

outcome reserve_batch_room(record_reader *reader, size_t key_count, size_t size)
{
    const bool fits = reader->batch.count + key_count <= RECORD_BATCH_MAX_COUNT &&
                      reader->copied_size + size <= sizeof reader->copies;
    return fits ? DONE : flush_records(reader);
}

outcome add_plain_lines(record_reader *reader)
{
    record_batch *batch = &reader->batch;
    const size_t count =
        input_next_plain_lines(reader->source, batch->keys + batch->count,
                               RECORD_BATCH_MAX_COUNT - batch->count, SIFTKV_MAX_KEY_SIZE);
    for (size_t i = batch->count; i < batch->count + count; i++) {
        batch->values[i] = (siftkv_slice){0};
        batch->texts[i] = batch->keys[i];
        batch->numbers[i] = ++reader->record_number;
    }
    batch->count += count;
    reader->counts.key_count += count;
    return batch->count < RECORD_BATCH_MAX_COUNT ? DONE : flush_records(reader);
}

size_t spelled_key_limit(const record_reader *reader)
{
    return (reader->options->hex ? 2 : 1) * SIFTKV_MAX_KEY_SIZE;
}

static outcome add_hex_record(record_reader *reader, record next, const char *advice)
{
    char decoded[SIFTKV_MAX_KEY_SIZE];
    const siftkv_slice digits = next.key;
    if (hex_decode(digits.data, digits.size, decoded)) {
        next.key = (siftkv_slice){decoded, digits.size / 2};
        return add_record(reader, next);
    }
    const char *option = reader->options->hex;
    if (count_hex_digits(digits) == digits.size) {
        return REFUSE(reader,
                      "--%s needs pairs of hex digits, and %s has an odd number, %zu; leave out "
                      "--%s to take them as text",
                      option, quoted(digits).text, digits.size, option);
    }
    return REFUSE(reader, "--%s needs pairs of hex digits, not %s%s", option, quoted(digits).text,
                  advice);
}

siftkv_slice without_padding(const record_reader *reader, siftkv_slice key)
{
    const record_options *options = reader->options;
    return options->hex || options->spaces == SPACES_TRIM ? without_spaces(key) : key;
}

static void warn_of_spaces(record_reader *reader, siftkv_slice key)
{
    if (reader->options->spaces == SPACES_UNSAID && !reader->warned_of_spaces &&
        without_spaces(key).size < key.size) {
        input_warn(reader->source, &reader->warned_of_spaces,
                   "the key %s starts or ends with a blank, which is taken "
                   "as data; pass --spaces trim if it is padding, or --spaces keep",
                   quoted(key).text);
    }
}

static void warn_of_loose_accent(record_reader *reader, siftkv_slice key)
{
    const char *mark = !reader->warned_of_accent && key.size > 1
                           ? memchr(key.data, ACCENT_BYTE, key.size - 1)
                           : NULL;
    if (mark != NULL && (mark[1] & 0xc0) == 0x80) {
        input_warn(reader->source, &reader->warned_of_accent,
                   "the key %s has an accent apart from its letter (NFD), and so differs from the "
                   "same word as it is usually typed; uconv -x nfc joins them",
                   quoted(key).text);
    }
}

static outcome add_long_record(record_reader *reader, record next)
{
    return reader->sink->takes_long_keys ? add_record(reader, next)
                                         : refuse_too_long(reader, "key", SIFTKV_MAX_KEY_SIZE);
}

outcome add_spelled_record(record_reader *reader, record next, const char *advice)
{
    if (next.key.size > spelled_key_limit(reader)) {
        return add_long_record(reader, next);
    }
    warn_of_spaces(reader, next.key);
    warn_of_loose_accent(reader, next.key);
    return reader->options->hex ? add_hex_record(reader, next, advice) : add_record(reader, next);
}

static outcome append_escaped(siftkv_buffer *key, siftkv_slice part)
{
    const char *text = part.data;
    size_t start = 0;
    for (size_t i = 0; i < part.size; i++) {
        if (text[i] == '\t' || text[i] == '\\') {
            RETURN_IF_FAILED(buffer_append(key, text + start, i - start));
            RETURN_IF_FAILED(buffer_append(key, text[i] == '\t' ? "\\t" : "\\\\", 2));
            start = i + 1;
        }
    }
    return start < part.size ? buffer_append(key, text + start, part.size - start) : DONE;
}

outcome add_record_with_key(record_reader *reader, record next, const siftkv_slice *parts,
                            const char *advice)
{
    if (reader->options->key_part_count == 1) {
        next.key = parts[0];
        return add_spelled_record(reader, next, advice);
    }
    siftkv_buffer *key = &reader->joined_key;
    key->size = 0;
    for (size_t i = 0; i < reader->options->key_part_count; i++) {
        warn_of_spaces(reader, parts[i]);
        warn_of_loose_accent(reader, parts[i]);
        RETURN_IF_FAILED(buffer_append(key, "\t", i > 0));
        RETURN_IF_FAILED(append_escaped(key, parts[i]));
    }
    next.key = buffer_slice(key);
    return key->size > SIFTKV_MAX_KEY_SIZE ? add_long_record(reader, next)
                                           : add_record(reader, next);
}

/* ---- Faults ---- */

static void count_fault(record_reader *reader, fault_count *faults, const char *cause,
                        const char *fate)
{
    if (faults->count++ > 0) {
        return;
    }
    faults->first_line = reader->source->line_number;
    snprintf(faults->first_cause, sizeof faults->first_cause, "%s", cause);
    /* The count is reported when the input ends, which behind tail -f it never does. */
    if (reader->sink->take_header != NULL && reader->source->bytes.is_pipe) {
        input_warn(reader->source, &(bool){false}, "%s this record and any like it: %s", fate,
                   cause);
    }
}

void refuse_record(record_reader *reader, const char *format, ...)
{
    char cause[MAX_CAUSE_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    reader->is_skipping = reader->may_skip && reader->options->skips_bad_records;
    if (reader->is_skipping) {
        count_fault(reader, &reader->counts.bad_records, cause, "skipping");
    } else if (reader->may_be_comment) {
        input_complain(reader->source,
                       "if the lines that start with # are comments, pass --comment '#'; as data "
                       "they are refused: %s",
                       cause);
    } else {
        input_complain(reader->source, "%s%s", cause,
                       reader->may_skip ? "; --bad-records skip steps over such lines" : "");
    }
}

outcome refuse_too_long(record_reader *reader, const char *noun, size_t limit)
{
    return REFUSE(reader, "the %s is longer than the limit of %s", noun,
                  counted(limit, "byte").text);
}

outcome step_over_bad_record(record_reader *reader)
{
    if (!reader->is_skipping) {
        return FAILED;
    }
    reader->is_skipping = false;
    return input_finish_line(reader->source);
}

outcome judge_empty_key(record_reader *reader, const char *format, ...)
{
    char cause[MAX_CAUSE_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    const empty_key_rule rule = reader->options->empty_keys;
    if (rule == EMPTY_KEYS_REFUSE) {
        return FAIL_AT(reader->source,
                       "%s; pass --empty-keys skip, or --empty-keys keep to take it as empty",
                       cause);
    }
    count_fault(reader, &reader->counts.empty_keys, cause,
                rule == EMPTY_KEYS_SKIP ? "skipping" : "using an empty field in the key of");
    return rule == EMPTY_KEYS_SKIP ? NOTHING : DONE;
}

/* ---- Lines ---- */

outcome gather_line(record_reader *reader, piece *line)
{
    if (line->ends_line) {
        return DONE;
    }
    siftkv_buffer *whole = &reader->long_line;
    whole->size = 0;
    for (piece next = *line;;) {
        if (whole->size + next.size > MAX_RECORD_SIZE) {
            return refuse_too_long(reader, "line", MAX_RECORD_SIZE);
        }
        RETURN_IF_FAILED(buffer_append(whole, next.text, next.size));
        if (next.ends_line) {
            break;
        }
        RETURN_IF_FAILED(input_next(reader->source, &next));
    }
    *line = (piece){.text = whole->data, .size = whole->size, .ends_line = true};
    line->starts_line = true;
    return DONE;
}

bool is_comment_line(const record_reader *reader, const piece *line)
{
    if (reader->options->comment == NULL || !line->starts_line) {
        return false;
    }
    /* Spaces only: in tsv, a leading tab is an empty field. */
    piece rest = *line;
    while (starts_with(&rest, " ") && !starts_with(&rest, reader->options->comment)) {
        rest.text++, rest.size--;
    }
    return starts_with(&rest, reader->options->comment);
}

siftkv_slice without_comment(const record_reader *reader, siftkv_slice line)
{
    const char *comment = reader->options->comment, *text = line.data;
    for (size_t i = 0, data_size = 0; comment != NULL && i < line.size; i++) {
        if ((i == 0 || data_size < i) &&
            starts_with(&(piece){.text = text + i, .size = line.size - i}, comment)) {
            return (siftkv_slice){text, data_size};
        }
        data_size = is_blank(text[i]) ? data_size : i + 1;
    }
    return line;
}

void warn_of_inner_cr(record_reader *reader, const piece *line)
{
    if (reader->source->may_hold_strays && memchr(line->text, '\r', line->size) != NULL) {
        input_warn(reader->source, &reader->warned_of_cr,
                   "a CR inside a line is taken as data; if it is a line end, %s",
                   input_pipe_advice(reader->source, CR_TO_LF).text);
    }
}

void warn_of_inner_mark(record_reader *reader, const piece *line)
{
    if (reader->source->may_hold_strays &&
        memmem(line->text, line->size, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) != NULL) {
        input_warn(
            reader->source, &reader->warned_of_mark,
            "a byte-order mark inside a line is taken as data; if "
            "files were joined here, the first lacks its last line end, which awk 1 FILE... adds");
    }
}

/* ---- Bytes ---- */

outcome buffer_append(siftkv_buffer *buffer, const char *bytes, size_t size)
{
    size_t needed = buffer->size + size;
    if (buffer->data == NULL || needed > buffer->capacity) {
        size_t capacity = needed + needed / 2 + 1;
        char *data = realloc(buffer->data, capacity);
        if (data == NULL) {
            return FAIL("out of memory");
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    if (size > 0) {
        memcpy(buffer->data + buffer->size, bytes, size);
    }
    buffer->size = needed;
    return DONE;
}

siftkv_slice buffer_slice(const siftkv_buffer *buffer)
{
    return (siftkv_slice){buffer->data, buffer->size};
}

siftkv_slice without_spaces(siftkv_slice text)
{
    const char *start = text.data;
    size_t size = text.size;
    while (size > 0 && is_blank(*start)) {
        start++, size--;
    }
    while (size > 0 && is_blank(start[size - 1])) {
        size--;
    }
    return (siftkv_slice){start, size};
}

size_t counted_hash_size(const piece *line)
{
    const size_t shortest_hash = 32;
    const size_t colon = count_hex_digits((siftkv_slice){line->text, line->size});
    size_t end = colon + 1;
    while (end < line->size && isdigit((uint8_t)line->text[end])) {
        end++;
    }
    const bool fits =
        colon >= shortest_hash && end == line->size && end > colon + 1 && line->text[colon] == ':';
    return fits ? colon : 0;
}
