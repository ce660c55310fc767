#include "commands.h"

const command *const commands[] = {
    &has_command,          &import_lmdb_command,  &export_lmdb_command, &filter_size_command,
    &filter_build_command, &filter_query_command, &filter_info_command, NULL,
};
