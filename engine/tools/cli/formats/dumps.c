/* Reads the dumps of LMDB and RocksDB. Both spell bytes in hex, on lines of any length. */
#include "formats/formats.h"
#include "io/encoding.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    input *source;
    record_reader *records;
    piece line; /* what is left of the present piece */
    siftkv_buffer key, value;
    bool printable; /* mdb_dump -p: only bytes after a backslash are in hex */
    bool saw_escape, needs_count;
} dump_reader;

_Static_assert(2 * SIFTKV_MAX_KEY_SIZE + sizeof "0x ==> 0x" < INPUT_BUFFER_SIZE,
               "the first piece of an ldb line reaches its value");

static outcome advance(dump_reader *reader)
{
    return input_next(reader->source, &reader->line);
}

static outcome advance_past_empty_lines(dump_reader *reader)
{
    outcome result;
    do {
        result = advance(reader);
    } while (result == DONE && reader->line.size == 0);
    return result;
}

/* `missing` is what the dump lacks if there is no next line. */
static outcome need_line(dump_reader *reader, const char *missing)
{
    outcome result = advance(reader);
    return result == NOTHING
               ? FAIL_AT(reader->source, "the dump is cut short: %s is missing", missing)
               : result;
}

static bool take(piece *line, const char *prefix)
{
    if (!starts_with(line, prefix)) {
        return false;
    }
    line->text += strlen(prefix);
    line->size -= strlen(prefix);
    return true;
}

static bool is(const piece *line, const char *text)
{
    return line->size == strlen(text) && starts_with(line, text);
}

static phrase shown(const piece *line)
{
    return quoted((siftkv_slice){line->text, line->size});
}

/* Both decoders work in place on `bytes` from `*decoded` on, and move that mark. A last character
 * that is not yet complete stays after the mark, for the next piece to finish. */
static outcome decode_hex(dump_reader *reader, siftkv_buffer *bytes, size_t *decoded)
{
    char *text = bytes->data + *decoded;
    size_t pair_count = (bytes->size - *decoded) / 2;
    size_t odd_count = (bytes->size - *decoded) % 2;
    if (!hex_decode(text, 2 * pair_count, text)) {
        return FAIL_AT(reader->source, "%s is not hex digits", shown(&reader->line).text);
    }
    memmove(text + pair_count, text + 2 * pair_count, odd_count);
    *decoded += pair_count;
    bytes->size = *decoded + odd_count;
    return DONE;
}

static outcome refuse_backslash(const dump_reader *reader)
{
    return FAIL_AT(reader->source, "a backslash is not followed by another or by two hex digits; "
                                   "older mdb_dump -p writes this, so dump without -p");
}

static outcome decode_printable(dump_reader *reader, siftkv_buffer *bytes, size_t *decoded)
{
    const char *next = bytes->data + *decoded;
    const char *end = bytes->data + bytes->size;
    for (; next < end; ++*decoded) {
        char byte = *next;
        if (byte != '\\') {
            next++;
        } else if (end - next >= 2 && next[1] == '\\') {
            next += 2;
        } else if (end - next < 3) {
            break;
        } else if (hex_decode(next + 1, 2, &byte)) {
            next += 3;
        } else {
            return refuse_backslash(reader);
        }
        reader->saw_escape |= byte < ' ' || byte > '~' || byte == '\\';
        bytes->data[*decoded] = byte;
    }
    memmove(bytes->data + *decoded, next, (size_t)(end - next));
    bytes->size = *decoded + (size_t)(end - next);
    return DONE;
}

/* Decodes the rest of the line piece by piece, so that a bad one is never held whole. */
static outcome decode_line(dump_reader *reader, siftkv_buffer *bytes)
{
    bool is_key = bytes == &reader->key;
    size_t limit = is_key ? SIFTKV_MAX_KEY_SIZE : SIFTKV_MAX_VALUE_SIZE;
    size_t decoded = bytes->size = 0;
    for (;;) {
        RETURN_IF_FAILED(buffer_append(bytes, reader->line.text, reader->line.size));
        RETURN_IF_FAILED(
            (reader->printable ? decode_printable : decode_hex)(reader, bytes, &decoded));
        if (decoded > limit) {
            return refuse_too_long(reader->records, is_key ? "key" : "value", limit);
        }
        if (reader->line.ends_line) {
            break;
        }
        RETURN_IF_FAILED(need_line(reader, "the end of the line"));
    }
    if (decoded == bytes->size) {
        return DONE;
    }
    if (reader->line.ending_size == 0) {
        return FAIL_AT(reader->source, "the dump is cut short in the middle of a byte");
    }
    return reader->printable
               ? refuse_backslash(reader)
               : FAIL_AT(reader->source, "an odd character, %s, follows the pairs of hex digits",
                         quoted((siftkv_slice){bytes->data + decoded, 1}).text);
}

static outcome add_entry(const dump_reader *reader)
{
    return add_record(reader->records, (record){.key = buffer_slice(&reader->key),
                                                .value = buffer_slice(&reader->value)});
}

/* ---- mdb_dump ---- */

static outcome read_mdb_setting(dump_reader *reader)
{
    const piece *line = &reader->line;
    if (!line->ends_line || memchr(line->text, '=', line->size) == NULL) {
        return FAIL_AT(reader->source, "expected name=value or HEADER=END, not %s",
                       shown(line).text);
    }
    if (is(line, "dupsort=1") || is(line, "duplicates=1")) {
        return FAIL_AT(reader->source,
                       "%s: this is a dupsort database, with several values for a "
                       "key, and a store holds one",
                       shown(line).text);
    }
    if (is(line, "format=print") || is(line, "format=bytevalue")) {
        reader->printable = is(line, "format=print");
    } else if (starts_with(line, "format=") ||
               (starts_with(line, "type=") && !is(line, "type=btree"))) {
        return FAIL_AT(reader->source, "%s is not supported", shown(line).text);
    }
    return DONE;
}

static outcome read_mdb_header(dump_reader *reader)
{
    RETURN_IF_FAILED(need_line(reader, "VERSION=3"));
    if (!is(&reader->line, "VERSION=3")) {
        return FAIL_AT(reader->source, "mdb_dump's output starts with VERSION=3, not %s",
                       shown(&reader->line).text);
    }
    for (;;) {
        RETURN_IF_FAILED(need_line(reader, "HEADER=END"));
        if (is(&reader->line, "HEADER=END")) {
            return DONE;
        }
        RETURN_IF_FAILED(read_mdb_setting(reader));
    }
}

static outcome read_mdb_bytes(dump_reader *reader, siftkv_buffer *bytes)
{
    if (!take(&reader->line, " ")) {
        return FAIL_AT(reader->source, "expected a space and %s, not %s",
                       bytes == &reader->key ? "a key, or DATA=END" : "a value",
                       shown(&reader->line).text);
    }
    return decode_line(reader, bytes);
}

static outcome read_mdb_end(dump_reader *reader)
{
    outcome more = advance_past_empty_lines(reader);
    if (more == DONE && starts_with(&reader->line, "VERSION=")) {
        return FAIL_AT(reader->source, "the dump holds several databases, and a store is one; "
                                       "dump each with mdb_dump -s NAME");
    }
    if (more == DONE) {
        return FAIL_AT(reader->source, "%s follows DATA=END", shown(&reader->line).text);
    }
    RETURN_IF_FAILED(more);
    if (reader->saw_escape) {
        note("%s has backslash escapes. mdb_dump -p up to 0.9.24 writes a backslash in the data "
             "the same way, so a dump without -p is safer",
             reader->source->bytes.name);
    }
    return DONE;
}

static outcome read_mdb_section(dump_reader *reader)
{
    RETURN_IF_FAILED(read_mdb_header(reader));
    for (;;) {
        RETURN_IF_FAILED(need_line(reader, "DATA=END"));
        if (is(&reader->line, "DATA=END")) {
            return read_mdb_end(reader);
        }
        RETURN_IF_FAILED(read_mdb_bytes(reader, &reader->key));
        RETURN_IF_FAILED(need_line(reader, "the last key's value"));
        RETURN_IF_FAILED(read_mdb_bytes(reader, &reader->value));
        RETURN_IF_FAILED(add_entry(reader));
    }
}

/* ---- ldb ---- */

static outcome read_ldb_entry(dump_reader *reader)
{
    piece rest = reader->line;
    bool has_key = take(&rest, "0x");
    const char *space = memchr(rest.text, ' ', rest.size);
    piece key = {.text = rest.text,
                 .size = space != NULL ? (size_t)(space - rest.text) : rest.size,
                 .ending_size = 1,
                 .ends_line = true};
    if (has_key && key.size > 2 * SIFTKV_MAX_KEY_SIZE) {
        return refuse_too_long(reader->records, "key", SIFTKV_MAX_KEY_SIZE);
    }
    rest.text += key.size;
    rest.size -= key.size;
    bool from_scan = take(&rest, " : 0x");
    if (!has_key || !(from_scan || take(&rest, " ==> 0x"))) {
        return FAIL_AT(reader->source, "expected 0xKEY ==> 0xVALUE, as from ldb dump --hex, not %s",
                       shown(&reader->line).text);
    }
    reader->needs_count &= !from_scan;
    reader->line = key;
    RETURN_IF_FAILED(decode_line(reader, &reader->key));
    reader->line = rest;
    RETURN_IF_FAILED(decode_line(reader, &reader->value));
    if (reader->line.ending_size == 0) {
        return FAIL_AT(reader->source, "the dump may be cut short: its last entry has no line end");
    }
    return add_entry(reader);
}

static outcome read_ldb_count(dump_reader *reader, uint64_t entry_count)
{
    char digits[sizeof "18446744073709551615"];
    snprintf(digits, sizeof digits, "%" PRIu64, entry_count);
    if (!is(&reader->line, digits)) {
        return FAIL_AT(reader->source, "the dump holds %s, but its count says %s",
                       counted(entry_count, "key").text, shown(&reader->line).text);
    }
    outcome more = advance_past_empty_lines(reader);
    RETURN_IF_FAILED(more);
    return more == NOTHING ? DONE
                           : FAIL_AT(reader->source, "%s follows the count that ends the dump",
                                     shown(&reader->line).text);
}

static outcome read_ldb_entries(dump_reader *reader)
{
    outcome more;
    for (uint64_t count = 0; (more = advance_past_empty_lines(reader)) == DONE; count++) {
        if (take(&reader->line, "Keys in range: ")) {
            return read_ldb_count(reader, count);
        }
        RETURN_IF_FAILED(read_ldb_entry(reader));
    }
    RETURN_IF_FAILED(more);
    if (reader->needs_count) {
        return FAIL_AT(reader->source, "the dump is cut short: 'Keys in range' is missing; if it "
                                       "came from ldb scan, which has no count, pass --no-count");
    }
    return DONE;
}

static outcome release(dump_reader *reader, outcome result)
{
    free(reader->key.data);
    free(reader->value.data);
    return result;
}

outcome read_mdb(record_reader *records)
{
    dump_reader reader = {.source = records->source, .records = records};
    return release(&reader, read_mdb_section(&reader));
}

outcome read_ldb(record_reader *records)
{
    dump_reader reader = {.source = records->source, .records = records};
    reader.needs_count = !records->options->no_count;
    return release(&reader, read_ldb_entries(&reader));
}
