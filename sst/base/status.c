#include "sst/base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_MESSAGE_SIZE];

void siftkv_set_error(const char *format, ...)
{
    char message[sizeof last_error] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, sizeof last_error);
}

const char *siftkv_last_error(void)
{
    return last_error;
}

const char *siftkv_status_name(siftkv_status status)
{
    switch (status) {
    case SIFTKV_OK:
        return "OK";
    case SIFTKV_NOT_FOUND:
        return "NOT_FOUND";
    case SIFTKV_EXISTS:
        return "EXISTS";
    case SIFTKV_END:
        return "END";
    case SIFTKV_INVALID:
        return "INVALID";
    case SIFTKV_TOO_BIG:
        return "TOO_BIG";
    case SIFTKV_LOCKED:
        return "LOCKED";
    case SIFTKV_READ_ONLY:
        return "READ_ONLY";
    case SIFTKV_BUSY:
        return "BUSY";
    case SIFTKV_NO_SPACE:
        return "NO_SPACE";
    case SIFTKV_NO_MEMORY:
        return "NO_MEMORY";
    case SIFTKV_IO_ERROR:
        return "IO_ERROR";
    case SIFTKV_CORRUPT:
        return "CORRUPT";
    case SIFTKV_NEWER_FORMAT:
        return "NEWER_FORMAT";
    case SIFTKV_NO_STORE:
        return "NO_STORE";
    case SIFTKV_CANCELLED:
        return "CANCELLED";
    case SIFTKV_CONFLICT:
        return "CONFLICT";
    }
    return "UNKNOWN";
}
