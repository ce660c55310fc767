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

enum { MAX_KEY_PART_COUNT = 32 };

/* Zero is the default for each field. */
typedef struct {
    record_format format;
    const char *hex; /* the name of the option that spells keys in hex, if it is given */
    uint64_t skipped_line_count;
    const char *comment; /* what starts one; not empty */
    empty_key_rule empty_keys;
    space_rule spaces;      /* around a key, and in a table around any field */
    bool skips_bad_records; /* only where a record is a line: see step_over_bad_record */

    /* The columns or JSON fields that make the key. A column is a number from 1 or a name. */
    const char *key_parts[MAX_KEY_PART_COUNT];
    size_t key_part_count; /* at least 1 for csv, tsv and jsonl */

    /* csv and tsv */
    char delimiter; /* a comma, or for tsv a tab; only a default is checked against the input */
    const char *value_column; /* a number from 1 or a name; "0" is none */
    bool header, no_quotes;

    bool no_count; /* ldb: entries need not be followed by their count */
} record_options;

/* The limit is for a record that must be held whole: a line, or a row that is to be printed. */
enum { RECORD_BATCH_MAX_COUNT = 4096, MAX_RECORD_SIZE = 64 << 20 };

/* An element for each key. A line of a hosts file may have several, which then share its text and
 * its number. Only a line that is too large for one batch is spread over several. */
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

enum { MAX_CAUSE_SIZE = 512 };

/* Records with one kind of fault, which did not end the reading. */
typedef struct {
    uint64_t count, first_line;
    char first_cause[MAX_CAUSE_SIZE];
} fault_count;

typedef struct {
    uint64_t key_count;
    fault_count bad_records, empty_keys;
    fault_count other_rules;  /* hosts: rules that are not whole domains */
    const char *other_syntax; /* hosts: a name for the syntax of those before any key, or NULL */
    bool saw_binary_line;     /* hosts: more than a stray byte is wrong with a line */
} record_counts;

typedef struct {
    input *source;
    const record_options *options;
    const record_sink *sink;
    record_counts counts;
    uint64_t record_number;
    bool warned_of_cr, warned_of_mark, warned_of_spaces, warned_of_accent;
    bool may_skip;       /* set by the format: it could step over the present record */
    bool may_be_comment; /* set by the format: --comment '#' may cure a refusal here */
    bool is_skipping;    /* the latest failure was a bad record that is to be stepped over */
    siftkv_buffer long_line, joined_key;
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

/* The same for a key that is made of `parts`, one for each of the options' key_parts. Several are
 * joined by tabs, and a tab or backslash within one is escaped, so no two lists give one key. */
outcome add_record_with_key(record_reader *reader, record next, const siftkv_slice *parts,
                            const char *advice);

/* Ends the batch now, unless it has room for a record of this many keys and bytes. */
outcome reserve_batch_room(record_reader *reader, size_t key_count, size_t size);

/* Adds the lines of input_next_plain_lines, if there are any, each as a key and its own text. */
outcome add_plain_lines(record_reader *reader);

/* Gives the sink what has been added. */
outcome flush_records(record_reader *reader);

/* ---- Faults ---- */

/* Gives up on the present record. Either it reports the line and the cause, or, if the record is to
 * be skipped, it counts them for step_over_bad_record. */
PRINTF_LIKE(2) void refuse_record(record_reader *reader, const char *format, ...);
#define REFUSE(...) (refuse_record(__VA_ARGS__), (outcome)FAILED)

outcome refuse_too_long(record_reader *reader, const char *noun, size_t limit);

/* After a failure: DONE if it was a record to skip, the rest of whose line is then dropped. */
outcome step_over_bad_record(record_reader *reader);

/* For a record whose key, or a part of it, is empty or missing: DONE to keep it, NOTHING to skip it
 * and FAILED to refuse it, as the options say. */
PRINTF_LIKE(2) outcome judge_empty_key(record_reader *reader, const char *format, ...);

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
