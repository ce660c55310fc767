/* Turns rows of fields into records: finds the key's and the value's columns, and refuses rows that
 * do not fit the first. delimited.c splits the text and feeds this. */
#ifndef SIFTKV_CLI_TABLE_H
#define SIFTKV_CLI_TABLE_H

#include "formats/reader.h"

/* How far into a file a title may reach. */
enum { MAX_TITLE_ROW_COUNT = 8 };

enum { MAX_FIELD_COUNT = 1000000 };

typedef struct {
    const char *name; /* to look for in the header, or NULL */
    size_t number;    /* from 1; 0 while there is none */
    siftkv_buffer bytes;
} column;

typedef struct {
    record_reader *reader;
    input *source;                 /* the reader's */
    const record_options *options; /* likewise */
    column key, value;
    siftkv_buffer text; /* of this row so far, if the sink wants it */
    bool has_header;
    siftkv_buffer key_heading; /* the header's name for the key */
    bool warned_of_header;
    size_t unnamed_column; /* the header's first blank after a name, or 0 */
    bool fills_unnamed;
    size_t field_count,
        filled_count;          /* in this row: so far, and up to the last that is not blank */
    size_t width, least_width; /* the fields that a row may fill, and that it must have */
    uint64_t row_count, first_row_line;
} table;

/* Call table_close even if this fails. */
outcome table_open(table *rows, record_reader *reader);
void table_close(table *rows);

/* Whether the field that comes next may hold `size` bytes. */
outcome table_check_size(const table *rows, size_t size);

/* A row's text comes before the fields that were split from it. */
outcome table_add_text(table *rows, const char *text, size_t size);
outcome table_add_field(table *rows, siftkv_slice field);
outcome table_end_row(table *rows);

#endif
