#ifndef SIFTKV_ENGINE_OS_RANDOM_H
#define SIFTKV_ENGINE_OS_RANDOM_H

#include <errno.h>
#include <unistd.h>

#include "engine/os/file.h"

static inline siftkv_status random_number(uint64_t *number)
{
    return check_os(getentropy(number, sizeof *number) == 0 ? 0 : -errno, "get a random number",
                    "getentropy", NULL);
}

#endif
