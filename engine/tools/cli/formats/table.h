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
    siftkv_buffer heading; /* what the header calls it */
} column;

typedef struct {
    record_reader *reader;
    input *source;                 /* the reader's */
    const record_options *options; /* likewise */
    column keys[MAX_KEY_PART_COUNT], value;
    bool has_header;
    bool rows_are_lines; /* so no field holds the delimiter, and a bad row can be skipped */
    bool warned_of_header, warned_of_comment;

    /* The shape, which the first row settles. */
    uint64_t row_count, first_row_line;
    size_t width, least_width; /* the fields that a row may fill, and that it must have */
    size_t unnamed_column;     /* the header's first blank after a name, or 0 */
    bool fills_unnamed;
    bool only_comments;   /* every row that was taken starts with # */
    size_t misfit_streak; /* the latest rows that were all too wide or too narrow */
    uint64_t streak_line; /* where they began */

    uint64_t totals_line; /* of the latest row, if it looks like one of totals; or else 0 */

    /* The present row. */
    uint64_t row_line;   /* where it began; 0 between rows */
    siftkv_buffer text;  /* so far, if the sink wants it */
    size_t field_count;  /* so far */
    size_t filled_count; /* up to the last field that is not blank */
    bool starts_like_comment, starts_like_totals;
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

/* After the last row. */
void table_finish(const table *rows);

/* Forgets the present row. */
void table_drop_row(table *rows);

#endif
