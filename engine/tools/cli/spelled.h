/* Keys and values on the command line and on the screen: as text, or under --hex and --hex-keys as
 * hex digits. */
#ifndef SIFTKV_CLI_SPELLED_H
#define SIFTKV_CLI_SPELLED_H

#include "command.h"

typedef enum { AS_KEY, AS_VALUE } role;

bool is_spelled_in_hex(const arguments *given, role used);

/* Hex is decoded where it stands, so take each argument once. NULL gives no bytes. */
outcome take_bytes(const arguments *given, role used, char *text, siftkv_slice *bytes);

/* In hex or escaped, and so on one line. */
void print_spelled(bool hex, siftkv_slice bytes);

/* After a miss: warns if `key` looks like hex digits and the store's keys are binary, or, if hex
 * was asked for, if the store's keys are themselves hex digits. */
void warn_of_other_spelling(siftkv *db, const arguments *given, siftkv_slice key);

/* clang-format off */
#define HEX_KEY_OPTIONS \
    {.name = "hex", .help = "Keys are spelled in hex digits."}, \
    {.name = "hex-keys", .help = "The same."}
#define HEX_OPTIONS \
    {.name = "hex", .help = "Keys and values are spelled in hex digits."}, \
    {.name = "hex-keys", .help = "Only keys are."}
/* clang-format on */

#endif
