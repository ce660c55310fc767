/* The formats that load reads. Each reader takes its input to the end, hands every entry to a sink,
 * and returns DONE, or FAILED with the line number and the cause. A sink may get entries before a
 * failure, so it must be able to drop them. */
#ifndef SIFTKV_CLI_ENTRIES_H
#define SIFTKV_CLI_ENTRIES_H

#include "io/input.h"

typedef struct {
    /* The slices are within the store's limits, and last for the call. */
    outcome (*add)(void *context, siftkv_slice key, siftkv_slice value);
    void *context;
} entry_sink;

/* A key on each line, as in keys.h, with an empty value. */
outcome read_lines(input *source, bool hex, const entry_sink *sink);

/* What mdb_dump writes, for one database without duplicate keys. */
outcome read_mdb(input *source, const entry_sink *sink);

/* What ldb dump --hex and ldb scan --hex write. If `needs_count`, entries in the form of a dump
 * must be followed by its count, which shows that none were cut off. */
outcome read_ldb(input *source, bool needs_count, const entry_sink *sink);

typedef enum { SPACES_UNSAID, SPACES_KEEP, SPACES_TRIM } space_rule;
typedef enum { EMPTY_KEYS_REFUSE, EMPTY_KEYS_SKIP, EMPTY_KEYS_KEEP } empty_key_rule;

/* Zero is the default for each field. */
typedef struct {
    bool tsv;       /* a row is a line, and a quote inside a field is data */
    char delimiter; /* a comma, or for tsv a tab; only a default is checked against the input */
    const char *key_column, *value_column; /* a number from 1 or a name; a value of "0" is none */
    bool header, hex, no_quotes;
    space_rule spaces;
    empty_key_rule empty_keys;
} table_options;

/* csv and tsv. */
outcome read_delimited(input *source, const table_options *options, const entry_sink *sink);

/* ---- What the readers share ---- */

/* Afterwards `buffer->data` is not NULL. Its owner frees it with free(). */
outcome buffer_append(siftkv_buffer *buffer, const char *bytes, size_t size);

siftkv_slice buffer_slice(const siftkv_buffer *buffer);

/* Without the spaces and tabs at either end. */
siftkv_slice without_spaces(siftkv_slice text);

/* Whether the line is a hash in hex, a colon and a count, as in a Have I Been Pwned list. */
bool is_hash_and_count(const piece *line);

/* Each reports the latest line, and returns FAILED. */
outcome refuse_too_long(const input *source, const char *noun, size_t limit);
outcome refuse_not_hex(const input *source, siftkv_slice text, const char *advice);

#endif
