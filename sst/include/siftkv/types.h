/* The statuses and byte strings that every siftkv call uses. <siftkv/siftkv.h> includes this. */
#ifndef SIFTKV_TYPES_H
#define SIFTKV_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Storing more than these is SIFTKV_TOO_BIG. Looking up a longer key is a plain miss. */
#define SIFTKV_MAX_KEY_SIZE 65535UL
#define SIFTKV_MAX_VALUE_SIZE 268435456UL  /* 256 MiB */
#define SIFTKV_MAX_BATCH_SIZE 1073741824UL /* 1 GiB of keys, values and 32 bytes an entry */

#define SIFTKV_NEVER 0xFFFFFFFFFFFFFFFFUL /* the expiry of an entry that has none */

/* Answers are zero or positive. Failures are negative, and later versions may add more. */
typedef enum {
    SIFTKV_OK = 0,
    SIFTKV_NOT_FOUND = 1,
    SIFTKV_EXISTS = 2,
    SIFTKV_END = 3,            /* a cursor has no entry in that direction */
    SIFTKV_INVALID = -1,       /* the call makes no sense; nothing changed */
    SIFTKV_TOO_BIG = -2,       /* past a limit above; nothing changed */
    SIFTKV_LOCKED = -3,        /* there is another writer, and not both share */
    SIFTKV_READ_ONLY = -4,     /* a write through a read-only handle or a snapshot */
    SIFTKV_BUSY = -5,          /* something that is still open stands in the way */
    SIFTKV_NO_SPACE = -6,      /* the disk, a quota or the file size limit is full */
    SIFTKV_NO_MEMORY = -7,     /* an allocation failed */
    SIFTKV_IO_ERROR = -8,      /* any other refusal by the operating system */
    SIFTKV_CORRUPT = -9,       /* a file is damaged or missing; see siftkv_repair */
    SIFTKV_NEWER_FORMAT = -10, /* written by a later version of siftkv */
    SIFTKV_NO_STORE = -11,     /* the path holds no store, and none may be created there */
    SIFTKV_CANCELLED = -12,    /* a progress callback asked to stop */
    SIFTKV_CONFLICT = -13 /* an expectation did not hold; nothing changed and writing goes on */
} siftkv_status;

/* The status's name without its prefix, such as "NOT_FOUND". The string is static. */
const char *siftkv_status_name(siftkv_status status);

/* What went wrong in the call that just failed on this thread: the file, the offset and the cause,
 * as far as they apply. Never NULL. Read it before this thread's next siftkv call. */
const char *siftkv_last_error(void);

/* Borrowed bytes. `data` may be NULL when `size` is 0. No call keeps a slice that it is given. */
typedef struct {
    const void *data;
    size_t size;
} siftkv_slice;

/* A slice of a C string without its NUL. NULL gives the empty slice. */
siftkv_slice siftkv_text(const char *text);

/* Owned bytes. Start it as {0}, reuse it for any number of calls, then free it. */
typedef struct {
    char *data;
    size_t size, capacity;
} siftkv_buffer;

/* Releases the memory and leaves the buffer as {0}. Accepts NULL. */
void siftkv_buffer_free(siftkv_buffer *buffer);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
