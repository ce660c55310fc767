#include "commands.h"

const command *const commands[] = {
    &load_command,         &dump_command,
    &put_command,          &get_command,
    &delete_command,       &has_command,
    &dedup_command,        &scan_command,
    &count_command,        &explain_command,
    &stats_command,        &verify_command,
    &repair_command,       &compact_command,
    &backup_command,       &import_lmdb_command,
    &export_lmdb_command,  &filter_size_command,
    &filter_build_command, &filter_query_command,
    &filter_info_command,  NULL,
};
