#include "engine/catalog/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct file_name siftkv_name_of(file_kind kind, uint64_t number)
{
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, "%06" PRIu64 ".%s", number,
                   kind == LOG_FILE ? "wal" : "table");
    return name;
}

bool siftkv_parse_name(const char *name, file_kind *kind, uint64_t *number)
{
    char *suffix = NULL;
    *number = strtoull(name, &suffix, 10);
    *kind = strcmp(suffix, ".wal") == 0 ? LOG_FILE : TABLE_FILE;
    return *number <= INT64_MAX / 4 && strcmp(name, siftkv_name_of(*kind, *number).text) == 0;
}
