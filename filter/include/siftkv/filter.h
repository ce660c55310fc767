/* Bloom filters without a store: five kinds behind one interface. A filter answers "certainly not
 * there" or "probably there". It never forgets a key, and it errs on absent keys at a known rate.
 *
 * Keys are any bytes, and `key` may be NULL when `size` is 0.
 * Failures. A negative status is a failure that changed nothing, and siftkv_filter_last_error()
 *   names the cause. The calls that return no status cannot fail, and do not check for NULL.
 * Threads. Any number of threads may share a filter through the calls that take it as const. A call
 *   that takes it without const, and free, must have it alone.
 *
 * The library does no I/O, never prints or exits, and needs nothing else of siftkv. */
#ifndef SIFTKV_FILTER_H
#define SIFTKV_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct siftkv_filter siftkv_filter;

/* Answers are zero or positive. Failures are negative, and later versions may add more. A number
 * that siftkv_status also has means the same there. */
typedef enum {
    SIFTKV_FILTER_OK = 0,
    SIFTKV_FILTER_NOT_FOUND = 1,
    SIFTKV_FILTER_INVALID = -1,       /* the call makes no sense */
    SIFTKV_FILTER_TOO_BIG = -2,       /* more than the kind can address */
    SIFTKV_FILTER_NO_MEMORY = -7,     /* an allocation failed */
    SIFTKV_FILTER_WRITE_FAILED = -8,  /* the callback of siftkv_filter_write returned false */
    SIFTKV_FILTER_CORRUPT = -9,       /* the bytes are damaged, cut short, or not a filter */
    SIFTKV_FILTER_NEWER_FORMAT = -10, /* saved by a later version */
    SIFTKV_FILTER_MISMATCH = -64      /* another kind, size, probe count or seed than is needed */
} siftkv_filter_status;

/* Why the last call that failed on this thread did so. Never NULL. */
const char *siftkv_filter_last_error(void);

typedef enum {
    SIFTKV_FILTER_ANY = 0,      /* blocked for a new filter; on loading, what the bytes say */
    SIFTKV_FILTER_BLOCKED = 1,  /* the fastest: all the bits of a key lie in one cache line */
    SIFTKV_FILTER_CLASSIC = 2,  /* Bloom's original: the smallest, above all at low rates */
    SIFTKV_FILTER_COUNTING = 3, /* a four-bit counter for each bit, so that keys can be removed */
    SIFTKV_FILTER_GUAVA = 4,    /* Guava's BloomFilter: strings as UTF-8, integers little-endian */
    SIFTKV_FILTER_BIP37 = 5     /* Bitcoin's; it leaks what a wallet is looking for */
} siftkv_filter_kind;

/* "blocked", "classic", "counting", "guava" or "bip37", and NULL for any other number. */
const char *siftkv_filter_kind_name(siftkv_filter_kind kind);

/* ---- Sizing ----
 * Start each struct from its _INIT. Later versions add eight-byte fields at the end. In options,
 * fields that this version does not know must be zero; in results, they are set to zero. */

/* Give `items` and `rate`, or `bit_count` with `probe_count`, `items` or both. */
typedef struct {
    size_t struct_size;
    siftkv_filter_kind kind;
    uint32_t flags;       /* bip37 only: the byte that is sent with the filter */
    uint64_t items;       /* the distinct keys expected; 0 is sized as 1 */
    double rate;          /* of false positives at that many keys: above 0 and below 1 */
    uint64_t bit_count;   /* rounded up to 512 if blocked, 64 if guava and 8 if bip37 */
    uint64_t probe_count; /* 0 picks the best; up to 8 if blocked, 50 bip37, 255 guava, else 64 */
    /* Filters with other seeds err on other keys and cannot be merged. Where an adversary picks the
     * keys, use a random one and keep it secret. This is the tweak of bip37; guava has none. */
    uint64_t seed;
} siftkv_filter_options;

typedef struct {
    size_t struct_size;
    siftkv_filter_kind kind;
    uint32_t flags;
    uint64_t items;     /* as asked for; 0 if unknown, as in a loaded guava or bip37 filter */
    double rate;        /* expected of this very size once it holds `items` keys */
    uint64_t bit_count; /* of a counting filter: its counters */
    uint64_t probe_count, seed;
    uint64_t memory_bytes; /* for the bits */
    uint64_t saved_bytes;  /* for siftkv_filter_save */
    const char *advice;    /* NULL, or a static sentence on why another kind would serve better */
} siftkv_filter_shape;

typedef struct {
    size_t struct_size;
    uint64_t set_count;     /* bits that are set, or counters that are not zero */
    double share;           /* of all bits; about a half when the filter is as full as planned */
    double estimated_items; /* distinct keys; infinity once every bit is set */
    double rate;            /* the chance that an absent key passes now */
} siftkv_filter_fill;

/* clang-format off */
#ifdef __cplusplus
#define SIFTKV_FILTER_SIZED_(type) ([] { type s_{}; s_.struct_size = sizeof s_; return s_; }())
#else
#define SIFTKV_FILTER_SIZED_(type) { .struct_size = sizeof(type) }
#endif
/* clang-format on */
#define SIFTKV_FILTER_OPTIONS_INIT SIFTKV_FILTER_SIZED_(siftkv_filter_options)
#define SIFTKV_FILTER_SHAPE_INIT SIFTKV_FILTER_SIZED_(siftkv_filter_shape)
#define SIFTKV_FILTER_FILL_INIT SIFTKV_FILTER_SIZED_(siftkv_filter_fill)

/* Tells what siftkv_filter_new would make, without allocating: the size for a rate, or the rate of
 * a size. Blocked, classic and counting filters get the least size that meets the rate on their
 * true curve. Guava and bip37 filters are sized as the originals are, and can miss the rate. */
siftkv_filter_status siftkv_filter_size(const siftkv_filter_options *options,
                                        siftkv_filter_shape *shape);

/* ---- Using a filter ---- */

/* Makes an empty filter. On failure `*filter` is NULL. */
siftkv_filter_status siftkv_filter_new(const siftkv_filter_options *options,
                                       siftkv_filter **filter);

/* Accepts NULL, and a view. */
void siftkv_filter_free(const siftkv_filter *filter);

/* Adds the key, and returns whether it was probably there already. */
bool siftkv_filter_add(siftkv_filter *filter, const void *key, size_t size);

/* False is certain. True is wrong for absent keys at the filter's rate. */
bool siftkv_filter_may_contain(const siftkv_filter *filter, const void *key, size_t size);

typedef struct {
    const void *data;
    size_t size;
} siftkv_filter_key;

/* The same as `count` single calls in order, and faster on a large filter, because the cache
 * misses overlap. The answers go to an array of `count` elements; `was_there` may be NULL. */
void siftkv_filter_add_many(siftkv_filter *filter, const siftkv_filter_key *keys, size_t count,
                            bool *was_there);
void siftkv_filter_may_contain_many(const siftkv_filter *filter, const siftkv_filter_key *keys,
                                    size_t count, bool *maybe);

/* Undoes one add in a counting filter; other kinds are SIFTKV_FILTER_INVALID. A key that is
 * certainly absent is SIFTKV_FILTER_NOT_FOUND. Remove only what was added: removing a false
 * positive can make the filter forget other keys. A counter that reaches 15 stays there. */
siftkv_filter_status siftkv_filter_remove(siftkv_filter *filter, const void *key, size_t size);

/* Adds every key of `other`, which must have the same kind, bit count, probe count and seed. */
siftkv_filter_status siftkv_filter_merge(siftkv_filter *filter, const siftkv_filter *other);

siftkv_filter_status siftkv_filter_read_shape(const siftkv_filter *filter,
                                              siftkv_filter_shape *shape);

/* Tells how full the filter is. This reads all of it. */
siftkv_filter_status siftkv_filter_read_fill(const siftkv_filter *filter, siftkv_filter_fill *fill);

/* ---- Saving and loading ----
 * Blocked, classic and counting filters have a versioned, checksummed form that is the same on
 * every CPU. Guava and bip37 filters have their originals' forms, with no magic number and no
 * checksum: only their structure can be checked. */

/* Writes the shape's `saved_bytes` to `bytes`. A smaller `capacity` is SIFTKV_FILTER_INVALID. */
siftkv_filter_status siftkv_filter_save(const siftkv_filter *filter, void *bytes, size_t capacity);

/* Hands the same bytes to `write` in a few pieces, so that no copy is needed. */
typedef bool (*siftkv_filter_write_fn)(void *context, const void *bytes, size_t size);
siftkv_filter_status siftkv_filter_write(const siftkv_filter *filter, siftkv_filter_write_fn write,
                                         void *context);

/* Checks the saved form, which must be exactly `size` bytes, and copies it into a new filter. Guava
 * and bip37 must be named in `kind`; SIFTKV_FILTER_ANY reads the other three. Nothing is allocated
 * before the checks pass. On failure `*filter` is NULL. */
siftkv_filter_status siftkv_filter_load(siftkv_filter_kind kind, const void *bytes, size_t size,
                                        siftkv_filter **filter);

/* The same without the copy, as for a mapped file. The bytes must stay as they are until the view
 * is freed. Any alignment works, and a multiple of 64 is fastest. */
siftkv_filter_status siftkv_filter_view(siftkv_filter_kind kind, const void *bytes, size_t size,
                                        const siftkv_filter **view);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
