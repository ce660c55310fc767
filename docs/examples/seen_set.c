/* A crawler's seen-set. Each line of input holds the links of one page, separated by spaces. It
 * prints the links that no page has had before, in this run or an earlier one.
 *
 *     echo 'https://example.org/a https://example.org/b' | seen_set STORE [SECONDS]
 *
 * With SECONDS, a link is forgotten that long after it was printed, so that it is fetched again.
 * Meeting it meanwhile does not put that off, and the store gives the space back by itself.
 *
 * Threads could share the handle: of those that find the same link, exactly one is told it is new.
 * A link is remembered before it is printed, so after a crash it is fetched at most once. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <siftkv/siftkv.h>

enum { GROUP_SIZE = 256 };

static siftkv_status print_new_links(siftkv *db, char *page)
{
    const char *const spaces = " \t\r\n";
    char *link = strtok(page, spaces);
    while (link) {
        siftkv_slice links[GROUP_SIZE];
        size_t count = 0;
        for (; link && count < GROUP_SIZE; link = strtok(NULL, spaces)) {
            links[count++] = siftkv_text(link);
        }
        /* One call checks and stores them all, with one write and almost never a read. */
        bool is_new[GROUP_SIZE];
        const siftkv_status status = siftkv_put_many_if_absent(db, links, NULL, count, is_new);
        if (status != SIFTKV_OK) {
            return status;
        }
        for (size_t i = 0; i < count; i++) {
            if (is_new[i]) {
                puts(links[i].data);
            }
        }
    }
    return SIFTKV_OK;
}

static bool succeeded(siftkv_status status)
{
    if (status < 0) {
        fprintf(stderr, "seen_set: %s\n", siftkv_last_error());
    }
    return status >= 0;
}

/* Gives 0 unless it is a number from a millisecond to some thirty years. */
static uint64_t parse_window_ms(const char *text)
{
    char *end = NULL;
    const double seconds = strtod(text, &end);
    return *end == '\0' && seconds >= 0.001 && seconds <= 1e9 ? (uint64_t)(seconds * 1000) : 0;
}

int main(int argument_count, char **arguments)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.ttl_ms = argument_count == 3 ? parse_window_ms(arguments[2]) : 0;
    if (argument_count != 2 && options.ttl_ms == 0) {
        fputs("usage: seen_set STORE [SECONDS] < PAGES, with SECONDS from 0.001 to 1e9\n", stderr);
        return EXIT_FAILURE;
    }
    siftkv *db = NULL;
    bool ok = succeeded(siftkv_open(arguments[1], &options, &db));
    char *page = NULL;
    size_t capacity = 0;
    while (ok && getline(&page, &capacity, stdin) >= 0) {
        ok = succeeded(print_new_links(db, page));
        if (fflush(stdout) != 0) {
            perror("seen_set: standard output");
            ok = false;
        }
    }
    free(page);
    /* Closing syncs, so it can fail too. */
    return succeeded(siftkv_close(db)) && ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
