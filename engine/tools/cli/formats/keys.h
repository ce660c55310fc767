/* A key on each line: how load, has, dedup and filter all read lists. Bytes stay as they are, but
 * for the line end (LF or CRLF), a leading byte-order mark and empty lines. Around hex digits,
 * spaces go too. */
#ifndef SIFTKV_CLI_KEYS_H
#define SIFTKV_CLI_KEYS_H

#include "io/input.h"

enum { KEY_BATCH_MAX_COUNT = 4096 };

/* What it points to lasts until the callback returns. */
typedef struct {
    const siftkv_slice *lines; /* as they were written, to print */
    const siftkv_slice *keys;  /* the same, or decoded from hex */
    size_t count;              /* 1 to KEY_BATCH_MAX_COUNT */
} key_batch;

/* Returns DONE or NOTHING to go on, or FAILED to stop. */
typedef outcome (*key_batch_fn)(void *context, const key_batch *batch);

/* Hands over all keys in order, as many at a time as have arrived: it never waits to fill a batch.
 * The keys before a bad line are handed over before it fails. Returns DONE if any call of `handle`
 * did, and otherwise NOTHING, which is a query's exit status. */
outcome read_keys(input *source, bool hex, key_batch_fn handle, void *context);

/* The same for the file at `path`, where NULL or "-" is standard input. */
outcome read_keys_from(const char *path, bool hex, key_batch_fn handle, void *context);

/* Prints the lines whose answer is `wanted`. NOTHING if there were none. */
outcome print_lines_where(const key_batch *batch, const bool *answers, bool wanted);

#endif
