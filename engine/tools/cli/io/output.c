#include "io/output.h"

#include "io/encoding.h"
#include "io/progress.h"
#include "io/signals.h"
#include "io/terminal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Not stdio, which forgets why a write failed and costs more for a line than a lookup does. */
static char buffer[64 * 1024];
static size_t used;
static bool failed;

outcome output_state(void)
{
    return failed || stop_requested() ? FAILED : DONE;
}

static void give_up(void)
{
    if (!failed && errno != EPIPE) {
        complain("cannot write to standard output: %s", strerror(errno));
    }
    failed = true;
}

outcome output_flush(void)
{
    if (used > 0) {
        progress_make_way();
    }
    for (size_t written = 0; written < used && output_state() == DONE;) {
        ssize_t size = write(STDOUT_FILENO, buffer + written, used - written);
        if (size >= 0) {
            written += (size_t)size;
        } else if (errno != EINTR) {
            give_up();
        }
    }
    used = 0;
    return output_state();
}

static char *room_for(size_t size)
{
    if (size > sizeof buffer - used) {
        output_flush();
    }
    return buffer + used;
}

void print_bytes(siftkv_slice bytes)
{
    for (size_t copied = 0; copied < bytes.size;) {
        size_t size = bytes.size - copied < sizeof buffer ? bytes.size - copied : sizeof buffer;
        memcpy(room_for(size), (const char *)bytes.data + copied, size);
        used += size;
        copied += size;
    }
}

void print_text(const char *text)
{
    print_bytes((siftkv_slice){text, strlen(text)});
}

void print_line(siftkv_slice bytes)
{
    /* A line that fits goes out in one write, so a stop between writes leaves no half line. */
    room_for(bytes.size + 1);
    print_bytes(bytes);
    *room_for(1) = '\n';
    used++;
}

void print_hex(siftkv_slice bytes, bool upper_case)
{
    const char *digits = upper_case ? "0123456789ABCDEF" : "0123456789abcdef";
    const uint8_t *data = bytes.data;
    for (size_t i = 0; i < bytes.size; i++) {
        char *pair = room_for(2);
        pair[0] = digits[data[i] >> 4];
        pair[1] = digits[data[i] & 15];
        used += 2;
    }
}

void print_escaped(siftkv_slice bytes)
{
    while (bytes.size > 0) {
        size_t size = escape_next(&bytes, room_for(MAX_ESCAPE_SIZE));
        used += size;
    }
}

void print(const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    int size = vasprintf(&text, format, values);
    va_end(values);
    if (size < 0) {
        give_up();
        return;
    }
    print_text(text);
    free(text);
}

void print_style(style wanted)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",
        [STYLE_RED] = "\033[31m",  [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m",
    };
    if (terminal_has_color(STDOUT_FILENO)) {
        print_text(codes[wanted]);
    }
}
