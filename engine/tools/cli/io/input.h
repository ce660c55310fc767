/* Lines from a stream, through a buffer of fixed size. Every format is read through this, so all
 * agree on line ends and byte-order marks, and all refuse what is not plain text. */
#ifndef SIFTKV_CLI_INPUT_H
#define SIFTKV_CLI_INPUT_H

#include "io/stream.h"

/* The buffer holds the longest key in its longest spelling, so a key never comes in pieces. */
enum { INPUT_BUFFER_SIZE = 256 * 1024, INPUT_HEAD_SIZE = 32 * 1024 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* In UTF-8 the usual combining accents, U+0300 to U+033F, are this byte and one more. */
enum { ACCENT_BYTE = 0xcc };

typedef struct {
    stream bytes;
    uint64_t line_number;  /* of the latest piece; the first line is 1 */
    bool cr_may_end_lines; /* set before reading, for a format in which a bare CR is not data */
    bool saw_nul;          /* anywhere so far */
    bool may_hold_strays;  /* false if the buffer has no CR, byte-order mark or loose accent */

    /* Pieces stay valid until the buffer is filled again, which may also wait. This is called
     * first, if it is set. */
    outcome (*before_refill)(void *context);
    void *context;

    /* The rest is private. */
    char *buffer;
    size_t start, end; /* of the bytes not yet handed out */
    char head[INPUT_HEAD_SIZE];
    size_t head_size;
    bool cr_ends_lines, ended, inside_line;
} input;

/* A line, or part of one that is longer than the buffer. What was dropped from it still stands in
 * memory on either side of the text. */
typedef struct {
    const char *text;
    size_t size;
    size_t ending_size; /* the CRs and the LF after it */
    bool ends_line, starts_line;
    size_t lead_size; /* the byte-order marks and CRs before it, as joined files have them */
} piece;

/* As for a stream. Close it even if opening failed. */
outcome input_open(input *source, const char *path);
outcome input_open_memory(input *source, siftkv_slice bytes);
void input_close(input *source);

/* Gives the next piece, or NOTHING at the end. */
outcome input_next(input *source, piece *next);

/* The lean way through a long list. Gives up to `capacity` whole lines from the buffer, and stops
 * at the first that is empty, is longer than `longest`, or may need any other care. */
size_t input_next_plain_lines(input *source, siftkv_slice *lines, size_t capacity, size_t longest);

/* Between lines: shows what input_next will give. */
outcome input_peek(input *source, piece *next);

outcome input_skip_lines(input *source, uint64_t count);

/* Drops what is left of a line that has come in part. */
outcome input_finish_line(input *source);

/* Whether `bytes` lie in the buffer, and so last until before_refill. */
bool input_holds(const input *source, siftkv_slice bytes);

/* The first bytes that were read, from which to guess afterwards what the input was. */
siftkv_slice input_head(const input *source);

bool starts_with(const piece *line, const char *prefix);

/* Reports "NAME: line N: " and the message, for the latest line. */
PRINTF_LIKE(2) void input_complain(const input *source, const char *format, ...);
#define FAIL_AT(...) (input_complain(__VA_ARGS__), (outcome)FAILED)

/* The same as a warning, unless `*warned`, which it sets: one is enough for a file. */
PRINTF_LIKE(3) void input_warn(const input *source, bool *warned, const char *format, ...);

/* "pipe it through" and the command, which follows one that unpacks the input if that is needed. */
phrase input_pipe_advice(const input *source, const char *command);
#define CR_TO_LF "tr '\\r' '\\n'"

#endif
