#include "commands.h"

const command *const commands[] = {
    &has_command,
    NULL,
};
