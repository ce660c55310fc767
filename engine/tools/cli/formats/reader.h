/* What the readers of all formats share: their options, and the batches in which their records go
 * to a sink. A reader takes its input to the end, and returns DONE, or FAILED with the line number
 * and the cause. records.h is the way in. */
#ifndef SIFTKV_CLI_READER_H
#define SIFTKV_CLI_READER_H

#include "io/input.h"

/* The dumps come last, since only load reads them. */
typedef enum {
    FORMAT_LINES,
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_JSONL,
    FORMAT_HOSTS,
    FORMAT_MDB,
    FORMAT_LDB
} record_format;

typedef enum { SPACES_UNSAID, SPACES_KEEP, SPACES_TRIM } space_rule;
typedef enum { EMPTY_KEYS_REFUSE, EMPTY_KEYS_SKIP, EMPTY_KEYS_KEEP } empty_key_rule;

/* Zero is the default for each field. */
typedef struct {
    record_format format;
    bool hex;
    uint64_t skipped_line_count;
    const char *comment; /* what starts one; not empty */
    empty_key_rule empty_keys;
    space_rule spaces; /* around a key, and in a table around any field */

    /* csv and tsv */
    char delimiter; /* a comma, or for tsv a tab; only a default is checked against the input */
    const char *key_column, *value_column; /* a number from 1 or a name; a value of "0" is none */
    bool header, no_quotes;

    const char *key_field; /* jsonl, where it is needed */
    bool no_count;         /* ldb: entries need not be followed by their count */
} record_options;

/* The limit is for a record that must be held whole: a line, or a row that is to be printed. */
enum { RECORD_BATCH_MAX_COUNT = 4096, MAX_RECORD_SIZE = 64 << 20 };

/* An element for each key. A line of a hosts file may have several, which then share its text and
 * its number, perhaps across two batches. */
typedef struct {
    size_t count; /* from 1 */
    siftkv_slice keys[RECORD_BATCH_MAX_COUNT], values[RECORD_BATCH_MAX_COUNT];
    siftkv_slice texts[RECORD_BATCH_MAX_COUNT]; /* the record as it came, without its line end */
    uint64_t numbers[RECORD_BATCH_MAX_COUNT];   /* of the record, from 1 */
} record_batch;

typedef struct {
    /* Gets all records in order, as many at a time as have arrived: no reader waits to fill a
     * batch. The slices last for the call. The records before a bad one still come. */
    outcome (*take)(void *context, const record_batch *batch);
    /* Gets a table's header, before its rows. Only a sink that has this may use the texts. */
    void (*take_header)(void *context, siftkv_slice text);
    void *context;
    bool takes_long_keys; /* a key that is too long to store is handed over, not refused */
} record_sink;

typedef struct {
    uint64_t key_count;
    uint64_t skipped_count, first_skipped_line; /* rules that are not whole domains */
} record_counts;

typedef struct {
    input *source;
    const record_options *options;
    const record_sink *sink;
    record_counts counts;
    uint64_t record_number;
    bool warned_of_cr, warned_of_mark, warned_of_spaces, warned_of_accent;
    siftkv_buffer long_line;
    record_batch batch;
    char copies[INPUT_BUFFER_SIZE]; /* of what the batch needs and the input does not hold */
    size_t copied_size;
} record_reader;

/* ---- Handing over ---- */

typedef struct {
    siftkv_slice key, value, text;
    bool continues; /* a further key of the record before */
} record;

/* The slices need last only for the call. */
outcome add_record(record_reader *reader, record next);

/* The same for a key as the input spells it: checks its size, and decodes it if it is in hex.
 * `advice` ends the message if it is not hex. */
outcome add_spelled_record(record_reader *reader, record next, const char *advice);

/* Adds the lines of input_next_plain_lines, if there are any, each as a key and its own text. */
outcome add_plain_lines(record_reader *reader);

/* Gives the sink what has been added. */
outcome flush_records(record_reader *reader);

/* ---- Lines ---- */

/* Makes `line` the whole line that it starts, up to MAX_RECORD_SIZE. */
outcome gather_line(record_reader *reader, piece *line);

/* Whether the first thing on the line is the comment of the options. */
bool is_comment_line(const record_reader *reader, const piece *line);

/* Cuts off a comment that starts the line or follows a blank, and the blanks before it. */
siftkv_slice without_comment(const record_reader *reader, siftkv_slice line);

/* Inside a line these two are data, but more often lists were joined badly. Each warns once. */
void warn_of_inner_cr(record_reader *reader, const piece *line);
void warn_of_inner_mark(record_reader *reader, const piece *line);

/* Without the blanks around it, if they are padding: with --spaces trim, and around hex digits. */
siftkv_slice without_padding(const record_reader *reader, siftkv_slice key);

/* The longest key as the input spells it. */
size_t spelled_key_limit(const record_reader *reader);

/* Reports the latest line, and returns FAILED. */
outcome refuse_too_long(const input *source, const char *noun, size_t limit);

/* ---- Bytes ---- */

/* Afterwards `buffer->data` is not NULL. Its owner frees it with free(). */
outcome buffer_append(siftkv_buffer *buffer, const char *bytes, size_t size);

siftkv_slice buffer_slice(const siftkv_buffer *buffer);

/* Without the spaces and tabs at either end. */
siftkv_slice without_spaces(siftkv_slice text);

/* The digits of the hash if the line is a hash in hex, a colon and a count, as in a Have I Been
 * Pwned list, and otherwise 0. */
size_t counted_hash_size(const piece *line);

#endif
