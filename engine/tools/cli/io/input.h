/* Lines from a file, a pipe or memory, through a buffer of fixed size. Every format is read through
 * this, so all agree on line ends and the byte-order mark, and all refuse what is not plain text.
 */
#ifndef SIFTKV_CLI_INPUT_H
#define SIFTKV_CLI_INPUT_H

#include "io/messages.h"

/* Holds the longest key in its longest spelling, so only values ever come in pieces. */
enum { INPUT_BUFFER_SIZE = 256 * 1024 };

typedef struct {
    const char *name;      /* for messages */
    uint64_t line_number;  /* of the latest piece; the first line is 1 */
    bool cr_may_end_lines; /* set before reading, for a format in which a bare CR is not data */

    /* The rest is private. */
    int descriptor; /* -1 for memory */
    siftkv_slice memory;
    char *buffer;
    size_t start, end; /* of the bytes not yet handed out */
    uint64_t bytes_read, total_bytes;
    char line_end;
    bool ended, inside_line, typed;
} input;

/* A line, or part of one that is longer than the buffer. */
typedef struct {
    const char *text; /* without the line end, which follows it in memory */
    size_t size;
    size_t ending_size; /* 1 for LF or CR, 2 for CRLF, and 0 for none */
    bool ends_line;
} piece;

/* NULL or "-" is standard input. `path` and `bytes` must outlast the input. Close it even if
 * opening failed. Reading reports to the progress bar, if one has been started. */
outcome input_open(input *source, const char *path);
outcome input_open_memory(input *source, siftkv_slice bytes);
void input_close(input *source);

/* Gives the next piece, or NOTHING at the end. Flushes standard output before each read. */
outcome input_next(input *source, piece *next);

/* Gives the next piece only if that takes no read, and so leaves earlier pieces valid. */
bool input_next_buffered(input *source, piece *next);

/* Between lines: shows what input_next will give. */
outcome input_peek(input *source, piece *next);

outcome input_skip_lines(input *source, uint64_t count);

bool starts_with(const piece *line, const char *prefix);

/* Reports "NAME: line N: " and the message, for the latest line. */
PRINTF_LIKE(2) void input_complain(const input *source, const char *format, ...);
#define FAIL_AT(...) (input_complain(__VA_ARGS__), (outcome)FAILED)

#endif
