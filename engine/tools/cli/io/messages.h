/* How the command's functions end, and what it says on standard error. */
#ifndef SIFTKV_CLI_MESSAGES_H
#define SIFTKV_CLI_MESSAGES_H

#include "io/phrase.h"

#include <siftkv/types.h>

/* The exit statuses, as in grep. Whoever first returns FAILED has already said why. */
typedef enum { DONE = 0, NOTHING = 1, FAILED = 2 } outcome;

/* NOTHING is an answer like DONE, so after either the caller goes on. */
#define RETURN_IF_FAILED(call)                                                                     \
    do {                                                                                           \
        if ((call) == FAILED) {                                                                    \
            return FAILED;                                                                         \
        }                                                                                          \
    } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* Prints "siftkv: ", the message and a line end. */
PRINTF_LIKE(1) void note(const char *format, ...);

/* The same, unless a signal has asked us to stop, which is then the real cause. */
PRINTF_LIKE(1) void complain(const char *format, ...);

/* A macro, so that static analysis sees the result. */
#define FAIL(...) (complain(__VA_ARGS__), (outcome)FAILED)

/* Turns the status of a store call into an outcome: OK is DONE, any other answer is NOTHING, and a
 * failure is reported with siftkv_last_error(). */
outcome check(siftkv_status status);

#endif
