/* Standard output. The first failure is reported and sticks, so a caller may print several things
 * and ask once. Nothing else may write to standard output. main() flushes at the end. */
#ifndef SIFTKV_CLI_OUTPUT_H
#define SIFTKV_CLI_OUTPUT_H

#include "io/messages.h"

void print_bytes(siftkv_slice bytes);
void print_text(const char *text);
void print_line(siftkv_slice bytes); /* the bytes as they are, and LF */
void print_hex(siftkv_slice bytes, bool upper_case);
void print_escaped(siftkv_slice bytes); /* see escape_next */
PRINTF_LIKE(1) void print(const char *format, ...);

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW } style;

/* Styles what follows, on a terminal and unless NO_COLOR is set. */
void print_style(style wanted);

/* FAILED once a write has failed or a signal has asked us to stop. */
outcome output_state(void);

/* Hands all that was printed to the operating system, and returns output_state(). */
outcome output_flush(void);

/* Writes records at once, after all that was printed. Record i is the bytes of `text` up to
 * `ends[i]`. Returns how many were written whole, which is fewer than `count` only after a failure
 * or a stop. A stop tears none, unless it is larger than a pipe takes at once and the reader has
 * stalled. With `among_others`, none is mixed with those of processes that do the same. */
size_t output_records(const char *text, const size_t *ends, size_t count, bool among_others);

#endif
