#include "io/messages.h"

#include "io/progress.h"
#include "io/signals.h"

#include <siftkv/siftkv.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list values)
{
    progress_erase();
    fputs("siftkv: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
}

void note(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say(format, values);
    va_end(values);
}

void complain(const char *format, ...)
{
    if (stop_requested()) {
        return;
    }
    va_list values;
    va_start(values, format);
    say(format, values);
    va_end(values);
}

outcome check(siftkv_status status)
{
    if (status < 0) {
        return FAIL("%s", siftkv_last_error());
    }
    return status == SIFTKV_OK ? DONE : NOTHING;
}
