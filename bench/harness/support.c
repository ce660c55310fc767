#include "bench/harness/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void clear_progress(void)
{
    if (isatty(STDERR_FILENO)) {
        fputs("\r\033[K", stderr);
    }
}

void die(const char *format, ...)
{
    clear_progress();
    va_list arguments;
    va_start(arguments, format);
    fputs("siftkv-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    /* Exit handlers would pull the peers' static objects from under their running threads. */
    _exit(EXIT_TROUBLE);
}

void say(const char *format, ...)
{
    clear_progress();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

void show_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO)) {
        return;
    }
    clear_progress();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

static void *granted(void *memory)
{
    if (memory == NULL) {
        die("out of memory; try fewer --keys");
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return granted(calloc(larger(count, 1), size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return granted(reallocarray(memory, larger(count, 1), size));
}

char *text_of(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return granted(size < 0 ? NULL : text);
}

void *make_room(void *array, size_t count, size_t size)
{
    const bool full = (count & (count - 1)) == 0;
    return full ? reallocate(array, 2 * count, size) : array;
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_doubles(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
}

double quantile(const double *values, size_t count, double fraction)
{
    const double place = fraction * (double)(count - 1);
    const size_t below = (size_t)place, above = smaller(below + 1, count - 1);
    return values[below] + (values[above] - values[below]) * (place - (double)below);
}
