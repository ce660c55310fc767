#include "filter/contract.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[256];

const char *siftkv_filter_last_error(void)
{
    return last_error;
}

void siftkv_filter_set_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
}

siftkv_filter_status siftkv_filter_take_struct(void *ours, size_t size, size_t first_size,
                                               const void *theirs)
{
    const size_t *const their_size = theirs;
    if (their_size == NULL || *their_size < first_size) {
        return FAIL(SIFTKV_FILTER_INVALID, "options must start from SIFTKV_FILTER_OPTIONS_INIT");
    }
    for (size_t i = size; i < *their_size; i++) {
        if (((const uint8_t *)theirs)[i] != 0) {
            return FAIL(SIFTKV_FILTER_INVALID, "an option is set that this version does not know");
        }
    }
    memset(ours, 0, size);
    memcpy(ours, theirs, *their_size < size ? *their_size : size);
    return SIFTKV_FILTER_OK;
}

siftkv_filter_status siftkv_filter_give_struct(const void *ours, size_t size, size_t first_size,
                                               void *theirs)
{
    size_t *const their_size = theirs;
    if (their_size == NULL || *their_size < first_size) {
        return FAIL(SIFTKV_FILTER_INVALID, "the struct for the result must start from its _INIT");
    }
    const size_t shared_size = *their_size < size ? *their_size : size;
    memset(their_size + 1, 0, *their_size - sizeof(size_t));
    memcpy(their_size + 1, (const size_t *)ours + 1, shared_size - sizeof(size_t));
    return SIFTKV_FILTER_OK;
}
