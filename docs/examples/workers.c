/* Pre-forked workers that carry out each request once, as a service with idempotency keys does.
 *
 *     workers STORE COUNT REQUEST...
 *
 * Every one of COUNT workers is given every request, as if a client had retried it against each.
 * The one that wins a request prints it, and the others learn who that was. A request is remembered
 * for a day, so a later run prints only new ones.
 *
 * The parent opens the store once, and the handle goes on working in its children. Each could as
 * well open the store itself. Any of them may be killed at any time without harming the others. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <siftkv/siftkv.h>

enum { DAY_MS = 24 * 60 * 60 * 1000, MAX_WORKER_COUNT = 64 };

static bool succeeded(siftkv_status status)
{
    if (status < 0) {
        fprintf(stderr, "workers: %s\n", siftkv_last_error());
    }
    return status >= 0;
}

static bool serve(siftkv *db, long number, char **requests)
{
    char name[32];
    snprintf(name, sizeof name, "worker %ld", number);
    siftkv_buffer winner = {0};
    siftkv_status status = SIFTKV_OK;
    for (; *requests && status >= 0; requests++) {
        status = siftkv_get_or_put(db, siftkv_text(*requests), siftkv_text(name),
                                   siftkv_now_ms() + DAY_MS, &winner);
        if (status == SIFTKV_OK) {
            printf("%s: done by %s\n", *requests, name);
        } else if (status == SIFTKV_EXISTS) {
            fprintf(stderr, "%s: %s leaves it to %s\n", *requests, name, winner.data);
        }
    }
    siftkv_buffer_free(&winner);
    return succeeded(status);
}

int main(int argument_count, char **arguments)
{
    char *end = NULL;
    const long count = argument_count >= 3 ? strtol(arguments[2], &end, 10) : 0;
    if (count < 1 || count > MAX_WORKER_COUNT || *end != '\0') {
        fputs("usage: workers STORE COUNT REQUEST..., with COUNT from 1 to 64\n", stderr);
        return EXIT_FAILURE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that the workers' lines do not mix */
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.flags = SIFTKV_SHARED;
    siftkv *db = NULL;
    bool ok = succeeded(siftkv_open(arguments[1], &options, &db));
    for (long number = 1; ok && number <= count; number++) {
        const pid_t child = fork();
        if (child == 0) {
            ok = serve(db, number, arguments + 3);
            return succeeded(siftkv_close(db)) && ok ? EXIT_SUCCESS : EXIT_FAILURE;
        }
        if (child < 0) {
            perror("workers: fork");
            ok = false;
        }
    }
    for (int status = 0; wait(&status) > 0;) {
        ok = ok && status == 0;
    }
    return succeeded(siftkv_close(db)) && ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
