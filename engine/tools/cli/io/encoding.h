/* Bytes as hex digits or as escaped text. */
#ifndef SIFTKV_CLI_ENCODING_H
#define SIFTKV_CLI_ENCODING_H

#include <siftkv/types.h>

/* Writes the `digit_count / 2` bytes that hex digits of either case stand for. `bytes` may overlap
 * `digits` if it starts no later. False if the count is odd or one is not a hex digit. */
bool hex_decode(const char *digits, size_t digit_count, char *bytes);

/* How many hex digits `text` starts with. */
size_t count_hex_digits(siftkv_slice text);

/* Whether the bytes are UTF-8 with no control characters but white space. */
bool is_text(siftkv_slice bytes);

enum { MAX_ESCAPE_SIZE = 4 };

/* Takes one character off the front of `bytes`, which is not empty, writes at most MAX_ESCAPE_SIZE
 * bytes for it and returns how many. Printable UTF-8 stays as it is; the rest becomes \\, \t, \n,
 * \r or \xHH, which printf %b turns back. */
size_t escape_next(siftkv_slice *bytes, char *text);

#endif
