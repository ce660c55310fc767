/* Where this layer's bytes come from and go to. The engine puts files behind both. */
#ifndef SIFTKV_SST_SOURCE_H
#define SIFTKV_SST_SOURCE_H

#include <inttypes.h>

#include "sst/base/bytes.h"

/* Bytes that do not change. Safe from any thread. */
struct source {
    const char *name; /* for messages */
    uint64_t size;
    uint64_t identity;     /* what the checksums of its frames are tied to */
    const uint8_t *mapped; /* all the bytes, if they are in memory */
    const void *context;   /* for `read`, so that a source can be copied */
    /* Reads exactly `size` bytes, which the caller has checked to lie within the source. */
    siftkv_status (*read)(const struct source *source, uint64_t offset, size_t size, void *to);
};

struct sink {
    siftkv_status (*append)(struct sink *sink, const void *data, size_t size);
};

#define FAIL_DAMAGED(from, offset, cause)                                                          \
    FAIL(SIFTKV_CORRUPT, "%s: offset %" PRIu64 ": %s", (from)->name, (uint64_t)(offset), (cause))

/* The part of a source that one reader read last. Start it as {0}, and free `bytes` afterwards. A
 * read that continues the last one, in either direction, fetches further and further ahead. */
struct window {
    siftkv_buffer bytes;
    uint64_t offset;
    size_t readahead_size;
};

/* Points `*bytes` at a range of the source, until the next read through this window. */
siftkv_status siftkv_window_read(struct window *window, const struct source *source,
                                 uint64_t offset, uint64_t size, const uint8_t **bytes);

#endif
