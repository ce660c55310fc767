#include "io/output.h"

#include "io/encoding.h"
#include "io/progress.h"
#include "io/signals.h"
#include "io/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

/* A pipe takes up to PIPE_BUF bytes in one piece or not at all, whatever signals come. Returns
 * where the next such piece ends: after whole records, unless the next alone is larger. */
static size_t end_of_piece(size_t start, const size_t *ends, size_t count)
{
    size_t fitting = 0;
    while (fitting < count && ends[fitting] - start <= PIPE_BUF) {
        fitting++;
    }
    return fitting > 0 ? ends[fitting - 1] : start + PIPE_BUF;
}

/* After a stop, writing goes on only while it need not wait, or briefly to finish a record. */
static bool may_write(bool inside_record)
{
    const int patience_ms = 500;
    struct pollfd target = {.fd = STDOUT_FILENO, .events = POLLOUT};
    return !failed && (!stop_requested() || poll(&target, 1, inside_record ? patience_ms : 0) > 0);
}

/* Unlike flock, this lock is a process's own even on a descriptor that it has inherited. If it is
 * not taken, as after a stop, the records that fit PIPE_BUF still stay whole. */
static void lock_output(short type)
{
    fcntl(STDOUT_FILENO, stop_requested() ? F_SETLK : F_SETLKW, &(struct flock){.l_type = type});
}

size_t output_records(const char *text, const size_t *ends, size_t count, bool among_others)
{
    struct stat target = {0};
    fstat(STDOUT_FILENO, &target);
    const bool is_pipe = S_ISFIFO(target.st_mode) || S_ISSOCK(target.st_mode);
    if (used > 0 && output_flush() == FAILED) {
        return 0; /* records must not come without their header */
    }
    progress_make_way();
    if (among_others && is_pipe) {
        lock_output(F_WRLCK);
    }
    size_t whole = 0;
    for (size_t done = 0; whole < count && may_write(done > (whole > 0 ? ends[whole - 1] : 0));) {
        const size_t end =
            is_pipe ? end_of_piece(done, ends + whole, count - whole) : ends[count - 1];
        const ssize_t size = write(STDOUT_FILENO, text + done, end - done);
        if (size < 0 && errno != EINTR) {
            give_up();
        }
        done += size > 0 ? (size_t)size : 0;
        while (whole < count && ends[whole] <= done) {
            whole++;
        }
    }
    if (among_others && is_pipe) {
        lock_output(F_UNLCK);
    }
    return whole;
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
