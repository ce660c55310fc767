/* What a kind of filter must supply, and the filter that its functions work on.
 *
 * The library's files call only those listed before them:
 *
 *     contract      failures, and structs that may grow
 *     kind, rate    this interface, and the curves of false positives
 *     kinds/        the five kinds
 *     kind_table    from a kind's number to the kind
 *     own_form      the saved form of the kinds that copy no other program
 *     sizing        from options to bits and probes
 *     filter, fill  a filter's life, its queries, and how full it is
 *     saved         saving and loading */
#ifndef SIFTKV_FILTER_KIND_H
#define SIFTKV_FILTER_KIND_H

#include "filter/contract.h"

typedef struct filter_kind filter_kind;

/* All that there is to a filter, but for its bits. */
typedef struct {
    const filter_kind *kind;
    uint64_t bit_count, probe_count, seed, items;
    uint32_t flags;
} filter_layout;

/* The queries have a table of their own, because they are chosen to suit the CPU. */
typedef struct {
    bool (*one)(const siftkv_filter *filter, const void *key, size_t size);
    /* NULL to have `one` called for each key, after the kind's `prefetch`. */
    void (*many)(const siftkv_filter *filter, const siftkv_filter_key *keys, size_t count,
                 bool *maybe);
} filter_queries;

struct siftkv_filter {
    filter_queries queries;
    filter_layout layout;
    const uint8_t *bits; /* in the order of the saved form, so that a view needs no conversion */
    uint8_t *own_bits;   /* the same, or NULL in a view */
    void *allocation;    /* holds own_bits, which are aligned within it */
};

enum { FILTER_MAX_PROBES = 255, FILTER_MAX_WRAPPING_BYTES = 64 };

/* Every saved form is a head, the bits and a tail. */
typedef struct {
    uint8_t head[FILTER_MAX_WRAPPING_BYTES], tail[FILTER_MAX_WRAPPING_BYTES];
    size_t head_size, tail_size;
} filter_wrapping;

typedef struct {
    /* With NULL for `bits`, only the sizes in the result mean anything. */
    filter_wrapping (*wrap)(const filter_layout *layout, const uint8_t *bits);
    /* Checks all `size` bytes, and sets the filter's layout and points its bits into them. */
    siftkv_filter_status (*unwrap)(const uint8_t *bytes, size_t size, siftkv_filter *filter);
} filter_form;

struct filter_kind {
    siftkv_filter_kind id;
    const char *name;
    uint32_t cell_bits;  /* the memory behind one position: 1, or 4 for a counter */
    uint32_t block_bits; /* the span of one key's probes, or 0 for the whole filter */
    uint64_t bit_count_step, max_bit_count, max_probe_count, max_seed;
    uint32_t max_flags;
    const filter_form *foreign_form; /* another program's, or NULL for our own */

    /* The expected rate of false positives once the layout's items are in. */
    double (*rate)(const filter_layout *layout);
    /* What flaws of the hashing add to the rate when `share` of the bits are set. May be NULL. */
    double (*excess_rate)(const filter_layout *layout, double share);
    /* Sets the bit and probe counts as another program does. NULL to search the `rate` curve. */
    void (*size_as_original)(filter_layout *layout, double rate);

    filter_queries queries;
    filter_queries vector_queries; /* used instead where the CPU allows; may be empty */
    bool (*add)(siftkv_filter *filter, const void *key, size_t size);
    /* Starts loading the memory of a key's first `probe_count` probes. May be NULL. */
    void (*prefetch)(const siftkv_filter *filter, const void *key, size_t size,
                     uint64_t probe_count);
    /* Adds `size` bytes of another filter's cells to `cells`. NULL where they are plain bits. */
    void (*merge)(uint8_t *cells, const uint8_t *other, size_t size);
};

/* 128 TiB: beyond any memory, and small enough for doubles to count exactly. */
#define FILTER_MAX_BIT_COUNT (UINT64_C(1) << 50)

static inline uint64_t filter_memory_bytes(const filter_layout *layout)
{
    return (layout->bit_count * layout->kind->cell_bits + 7) / 8;
}

static inline bool filter_test_bit(const uint8_t *bits, uint64_t position)
{
    return ((bits[position / 8] >> (position % 8)) & 1) != 0;
}

/* Returns whether the bit was set before. */
static inline bool filter_set_bit(uint8_t *bits, uint64_t position)
{
    const bool was_set = filter_test_bit(bits, position);
    bits[position / 8] |= (uint8_t)(1U << (position % 8));
    return was_set;
}

static inline uint64_t filter_saved_bytes(const filter_form *form, const filter_layout *layout)
{
    const filter_wrapping wrapping = form->wrap(layout, NULL);
    return wrapping.head_size + filter_memory_bytes(layout) + wrapping.tail_size;
}

/* SIFTKV_FILTER_CORRUPT unless this layout, saved in `form`, has exactly `size` bytes. */
siftkv_filter_status siftkv_filter_check_saved_size(const filter_form *form,
                                                    const filter_layout *layout, size_t size);

#endif
