/* Every command. */
#ifndef SIFTKV_CLI_COMMANDS_H
#define SIFTKV_CLI_COMMANDS_H

#include "command.h"

extern const command has_command;
extern const command import_lmdb_command, export_lmdb_command;
extern const command filter_size_command, filter_build_command, filter_query_command,
    filter_info_command;

/* In the order of the help, ending in NULL. */
extern const command *const commands[];

#endif
