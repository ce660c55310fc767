/* Every command. */
#ifndef SIFTKV_CLI_COMMANDS_H
#define SIFTKV_CLI_COMMANDS_H

#include "command.h"

extern const command has_command;

/* In the order of the help, ending in NULL. */
extern const command *const commands[];

#endif
