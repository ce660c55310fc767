/* What the terminal behind a descriptor can show. */
#ifndef SIFTKV_CLI_TERMINAL_H
#define SIFTKV_CLI_TERMINAL_H

#include <stdbool.h>

/* Whether it is a terminal that understands escape sequences. */
bool terminal_is_capable(int descriptor);

/* The same, unless NO_COLOR is set. */
bool terminal_has_color(int descriptor);

/* Whether the user's locale is UTF-8, so that bars can be drawn in block characters. */
bool terminal_has_unicode(void);

/* 80 if it is not a terminal or does not say. */
int terminal_width(int descriptor);

#endif
