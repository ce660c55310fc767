/* Where errors are born, and how they travel. */
#ifndef SIFTKV_SST_BASE_STATUS_H
#define SIFTKV_SST_BASE_STATUS_H

#include <assert.h>
#include <siftkv/types.h>

enum { ERROR_MESSAGE_SIZE = 1024 };

/* Sets this thread's siftkv_last_error(), which may itself be one of the arguments. */
__attribute__((cold, format(printf, 1, 2))) void siftkv_set_error(const char *format, ...);

/* Records the message, and has the value `status`. */
#define FAIL(status, ...) (siftkv_set_error(__VA_ARGS__), (status))
#define FAIL_NO_MEMORY() FAIL(SIFTKV_NO_MEMORY, "out of memory")

/* Returns any status but SIFTKV_OK to the caller. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const siftkv_status tried_ = (call);                                                       \
        if (tried_ != SIFTKV_OK) {                                                                 \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

/* Asserts a rule of the list in docs/architecture.md, in the builds that tests use. It is for our
 * own bugs alone: bad bytes on disk are errors. */
#ifdef NDEBUG
#define INVARIANT(number, condition) ((void)(false && (condition)))
#else
#define INVARIANT(number, condition) assert("invariant " #number && (condition))
#endif

/* Inside the library, as outside, SIFTKV_END means only that an iterator or a scan has nothing
 * more, and SIFTKV_NOT_FOUND only that a key is not there. This is for loops that run to the end.
 */
static inline siftkv_status end_is_ok(siftkv_status status)
{
    return status == SIFTKV_END ? SIFTKV_OK : status;
}

#endif
