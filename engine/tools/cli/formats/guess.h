/* Guesses what an input is, for a warning or a refusal. A guess never changes how it is read. */
#ifndef SIFTKV_CLI_GUESS_H
#define SIFTKV_CLI_GUESS_H

#include "io/input.h"

/* Each text is words to follow "looks like", or NULL. The first two end in the options to pass. */

/* From the name and the first line, where there is hardly a doubt. */
const char *evident_format(const char *name, const piece *first);

/* From the name and the first bytes: also JSON lines, hosts files and tables of any name. A table
 * must have `least_row_count` rows there, since a comma in one line says little. */
const char *likely_format(const char *name, siftkv_slice head, size_t least_row_count);

/* What a failed download leaves in place of a list: a web page or a server's error message. */
const char *likely_web_page(siftkv_slice head);

/* Whether the first bytes are packed, or otherwise no text in any encoding. */
bool looks_binary(siftkv_slice head);

#endif
