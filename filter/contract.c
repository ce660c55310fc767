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

siftkv_filter_status siftkv_filter_check_options(const siftkv_filter_options *options)
{
    if (options == NULL || options->struct_size < sizeof *options) {
        return FAIL(SIFTKV_FILTER_INVALID, "options must start from SIFTKV_FILTER_OPTIONS_INIT");
    }
    for (size_t i = sizeof *options; i < options->struct_size; i++) {
        if (((const uint8_t *)options)[i] != 0) {
            return FAIL(SIFTKV_FILTER_INVALID, "an option is set that this version does not know");
        }
    }
    return SIFTKV_FILTER_OK;
}

siftkv_filter_status siftkv_filter_give_struct(void *theirs, const void *ours, size_t size)
{
    size_t *const their_size = theirs;
    if (their_size == NULL || *their_size < size) {
        return FAIL(SIFTKV_FILTER_INVALID, "the struct for the result must start from its _INIT");
    }
    memset(their_size + 1, 0, *their_size - sizeof(size_t));
    memcpy(their_size + 1, (const size_t *)ours + 1, size - sizeof(size_t));
    return SIFTKV_FILTER_OK;
}
