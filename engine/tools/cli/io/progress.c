#include "io/progress.h"

#include "io/phrase.h"
#include "io/signals.h"
#include "io/terminal.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_DRAW_MS = 500, REDRAW_MS = 100, BAR_WIDTH = 30 };

static struct {
    const char *label; /* NULL when there is no bar */
    uint64_t started_ms, next_draw_ms;
    bool on_screen;
} bar;

uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_ms(void)
{
    return monotonic_ns() / 1000000;
}

void progress_start(const char *label)
{
    bar.label = terminal_is_capable(STDERR_FILENO) ? label : NULL;
    bar.started_ms = monotonic_ms();
    if (!bar.on_screen) {
        bar.next_draw_ms = bar.started_ms + FIRST_DRAW_MS;
    }
}

static phrase describe(uint64_t done, uint64_t total, double seconds)
{
    phrase line;
    if (total == 0) {
        snprintf(line.text, sizeof line.text, "%.20s %.20s in %.0f s", bar.label,
                 in_units(done).text, seconds);
        return line;
    }
    double share = done < total ? (double)done / (double)total : 1;
    char cells[BAR_WIDTH + 1] = {0};
    memset(cells, '.', BAR_WIDTH);
    memset(cells, '#', (size_t)(share * BAR_WIDTH));
    snprintf(line.text, sizeof line.text, "%.20s %3d%% [%s]", bar.label, (int)(share * 100), cells);
    if (share > 0.01 && seconds > 1) {
        size_t size = strlen(line.text);
        snprintf(line.text + size, sizeof line.text - size, " %.0f s left",
                 seconds * (1 - share) / share);
    }
    return line;
}

bool progress_report(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    uint64_t now = bar.label != NULL ? monotonic_ms() : 0;
    if (bar.label != NULL && now >= bar.next_draw_ms) {
        bar.next_draw_ms = now + REDRAW_MS;
        /* A job in the background leaves the prompt alone. */
        pid_t foreground = tcgetpgrp(STDERR_FILENO);
        if (foreground < 0 || foreground == getpgrp()) {
            fprintf(stderr, "\r%.*s\033[K", terminal_width(STDERR_FILENO) - 1,
                    describe(done, total, (double)(now - bar.started_ms) / 1000).text);
            fflush(stderr);
            bar.on_screen = true;
        }
    }
    return !stop_requested();
}

void progress_erase(void)
{
    if (bar.on_screen) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
        bar.on_screen = false;
    }
}

void progress_make_way(void)
{
    struct stat target;
    if (bar.label != NULL && (fstat(STDOUT_FILENO, &target) != 0 || !S_ISREG(target.st_mode))) {
        progress_erase();
        bar.label = NULL;
    }
}
