/* What --help prints. The bash completion reads it, so keep its shape. */
#ifndef SIFTKV_CLI_HELP_H
#define SIFTKV_CLI_HELP_H

#include "command.h"

/* Lists the commands whose names start with `prefix`; "" gives the whole overview. */
void print_overview(const char *prefix);

void print_help(const command *described);

/* The operands and options that follow the command's name in a usage line. */
phrase synopsis(const command *described);

/* Such as "--limit N" or "--format mdb|ldb". */
phrase option_usage(const option_spec *option);

#endif
